// Statements of sm_90 and later, for places that all of a block's threads reach together. The grid
// is one cluster.
#pragma once

#include "tests/differential/index_writer.h"

namespace heddle::test {

class HopperWriter : public IndexWriter {
 public:
  using IndexWriter::IndexWriter;

 protected:
  static constexpr const char* kHopperVariables =
      ".shared .align 256 .b8 staged[256];\n.shared .align 128 .b8 staged_map[128];\n"
      ".shared .align 8 .b64 staged_barrier;\n";

  // A barrier for the whole block that is not bar.sync 0. Threads may have exited.
  void otherBarrier(bool may_wait_for_cluster);

  // These need all threads alive. The second comes after the first.
  void initialiseStaging();
  void stageInBulk();
  void meetInGroups();

 private:
  void copyTensor(const Text& guard);
  void multiplyStaged();
  void elect();
};

}  // namespace heddle::test
