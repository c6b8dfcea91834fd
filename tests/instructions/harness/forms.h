// Reads forms.txt, and turns forms into kernels. The tests and the recorder share this.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tests/instructions/harness/operand.h"

namespace heddle::instructions {

// Adds a form for each combination of the choices in `line`.
using Names = std::map<std::string, std::string>;
void expand(const std::string& line, const Names& names, std::vector<std::string>& forms);

// The forms of each group, with all choices expanded.
std::map<std::string, std::vector<std::string>> readForms(const std::string& path);

// One kernel that runs some forms in kCases threads. It is called `forms`, and its one parameter is
// the address of `memory`, which has a row of kCases values for each input and output.
class Batch {
 public:
  explicit Batch(std::span<const std::string> forms);

  [[nodiscard]] const std::string& ptx() const { return ptx_; }
  [[nodiscard]] std::span<uint64_t> memory() { return memory_; }

  // The values of each of a form's operands, in their order. Outputs are normalised.
  [[nodiscard]] std::vector<std::vector<uint64_t>> inputs(size_t form) const;
  [[nodiscard]] std::vector<std::vector<uint64_t>> outputs(size_t form) const;
  // Sixteen hexadecimal digits that stand for the outputs.
  [[nodiscard]] std::string digest(size_t form) const;

 private:
  struct Operands {
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };

  void addForm(const std::string& form);
  std::string addOperand(const std::string& word, Operands& operands);
  size_t addRow(const Kind& kind);
  size_t inputRow(const Kind& kind, unsigned slot);
  [[nodiscard]] std::string addressOf(size_t row) const;
  [[nodiscard]] std::vector<uint64_t> valuesOf(size_t row) const;

  std::string ptx_;
  std::vector<uint64_t> memory_;
  std::vector<Kind> rows_;
  std::map<std::pair<std::string, unsigned>, size_t> input_rows_;
  std::vector<Operands> forms_;
};

// Splits forms into runs that each make a kernel of moderate size.
std::vector<std::span<const std::string>> batchesOf(std::span<const std::string> forms);

}  // namespace heddle::instructions
