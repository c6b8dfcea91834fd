// Random kernels as a framework has them: a row of threads with a flat index, which never wait for
// each other. The vector tier has forms that need such plainness throughout a kernel.
#pragma once

#include "tests/differential/generator.h"
#include "tests/differential/idiom_writer.h"

namespace heddle::test {

// The frame of such a kernel. Its code may leave for the label END.
class FlatWriter : public IdiomWriter {
 public:
  using IdiomWriter::IdiomWriter;

 protected:
  void begin(uint32_t blocks, uint32_t threads);
  void report();  // the variables
  Generated end();

  // That value, which only fitted code knows.
  Text argument(uint32_t value);
  Text half(const Text& opcode, Operands operands);

 private:
  unsigned halves_ = 0;
};

// As `generate`.
Generated generateFlat(uint64_t seed, const std::set<unsigned>& omitted = {});

}  // namespace heddle::test
