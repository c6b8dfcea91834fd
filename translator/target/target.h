// All that the translator knows of a CPU. Each family of CPUs defines it in a folder of its own.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class IRBuilderBase;
class Module;
class TargetMachine;
class Value;
}  // namespace llvm

namespace heddle::target {

// How many products of bytes one instruction sums.
enum class ByteSums : uint8_t { None, Pairs, Words };

// A vector of words with four bytes each.
struct Bytes {
  // Small bytes are below 128, as quantised weights often are, and so serve as either other kind.
  enum class Kind : uint8_t { Small, Unsigned, Signed };
  static constexpr uint32_t kTops = 0x80808080;

  llvm::Value* words;
  Kind kind;
};

// What the cost model needs to know.
struct Vectors {
  unsigned lanes;  // of 32 bits, in one vector
  unsigned registers;
  // Masks have registers of their own, and serve scatters and moves of any element. Without them,
  // only moves of 32 bits or more can be masked, and a masked store is slow.
  bool mask_registers;
  // Target::permute takes vectors of this many lanes.
  unsigned least_permutable;
  unsigned most_permutable;
  ByteSums byte_sums = ByteSums::None;  // in vectors of 4 to `most_permutable` lanes
  bool fuses_to_odd = false;            // it has Target::oddFma
  unsigned widest_swap = 8;             // the bytes that one compare-and-swap can take
};

// Call once, before anything else here.
void initialise();

// Differs between any two CPUs that get different code. `cpu` is as for Target.
std::string describe(std::string_view cpu);

class Target {
 public:
  // `cpu` is a name that LLVM knows, or empty for the host.
  explicit Target(std::string_view cpu);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  [[nodiscard]] llvm::TargetMachine& machine() const { return *machine_; }
  // Its own, or those of the family's member with `lanes`, whose IR LLVM can compile for any CPU.
  [[nodiscard]] Vectors vectors(unsigned lanes = 0) const;
  // Picks 32-bit elements from a power of two of vectors, by indices whose upper bits are ignored.
  static llvm::Value* permute(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> sources,
                              llvm::Value* indices);
  // For each word, the sum of the products of its four bytes. Unless their kinds are equal,
  // that of `a` comes first.
  static llvm::Value* dotBytes(llvm::IRBuilderBase& builder, ByteSums sums, Bytes a, Bytes b);
  // Intrinsic::OddFma, of floats or of one vector of them each.
  static llvm::Value* oddFma(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> operands);
  // Brings in instructions that LLVM does not choose by itself. It runs last.
  void selectInstructions(llvm::Module& module) const;

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace heddle::target
