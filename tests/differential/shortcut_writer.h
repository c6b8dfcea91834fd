// What the vector tier computes in other ways than the program spells, and near misses of each.
#pragma once

#include "tests/differential/hopper_writer.h"

namespace heddle::test {

class ShortcutWriter : public HopperWriter {
 public:
  using HopperWriter::HopperWriter;

 protected:
  static constexpr uint32_t kRowsOfTable = 64;  // of 16 bytes, in the shared variable `matrices`

  void initialiseTable();
  void shortcut();
  // Whole warps must come here together.
  void multiplyFragments();
  // The whole block must, in whole warps.
  void keepBroadcasts();
  void climbTree(const Text& top);
  // All of `mask`'s lanes that have not exited must come here together.
  void shortcutOfWarp(const Text& mask, bool may_read_table);

 private:
  Text smallReal();
  void mapRecord();
  void fuseHalves();
  void raise();
  void exponentiate();
  void divideCounter();
  void claimPlaces();
  void scanCell();
  void packLanes();
  void readScale();
  void climbLadder();
  void keepBetter(unsigned depth);
  void butterfly(const Text& mask);
  void pollTogether(const Text& mask);
  void loadMatrix();

  // Each thread has one record of the page Mapped, of so many bytes.
  const uint32_t mapped_ = pick({3U, 3U, 4U, 8U, 12U, 16U, 32U});
};

}  // namespace heddle::test
