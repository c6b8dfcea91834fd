#include "tests/differential/hopper_writer.h"

#include <bit>

namespace heddle::test {

void HopperWriter::otherBarrier(bool may_wait_for_cluster) {
  const Text all = number((blockThreads() + 31) / 32 * 32);
  switch (below(may_wait_for_cluster ? 5 : 3)) {
    case 0: return emit("bar.sync", {number(below(2)), all});
    case 1: return absorb(word("bar.red.popc.u32", {"1", all, condition(Scope::Thread)}));
    case 2: return emit("bar.sync", {oneIn(2) ? "3" : word("and.b32", {"%a", "3"})});
    default:
      emit("barrier.cluster.arrive");
      if (oneIn(2)) assignment();
      emit("barrier.cluster.wait");
  }
}

void HopperWriter::initialiseStaging() {
  emit("@" + test("eq.u32", {"%t", "0"}) + " mbarrier.init.shared.b64",
       {"[staged_barrier]", number(blockThreads())});
  emit("bar.sync 0");
}

// One thread copies a part of the noise, and all wait for it.
void HopperWriter::stageInBulk() {
  emit("bar.sync 0");
  const Text copies = "@" + test("eq.u32", {"%t", number(below(blockThreads()))});
  if (oneIn(2)) {
    copyTensor(copies);
  } else {
    const Text from = wordAt(Noise, word("and.b32", {expression(Scope::Thread), "508"}));
    emit(copies + " cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes",
         {"[staged]", from, "256", "[staged_barrier]"});
  }
  emit(copies + " mbarrier.expect_tx.shared.b64", {"[staged_barrier]", "256"});
  const Text state = wide("mbarrier.arrive.shared.b64", {"[staged_barrier]"});
  const Text again = fresh("L");
  place(again);
  jumpUnless(make("%p", "mbarrier.try_wait.shared.b64", {"[staged_barrier]", state}), again);
  const Text offset = word("and.b32", {expression(Scope::Thread), "252"});
  absorb(
      word("ld.shared.u32", {"[" + word("add.s32", {word("mov.u32", {"staged"}), offset}) + "]"}));
  if (blockThreads() % 32 == 0 && oneIn(2)) multiplyStaged();
}

// The noise as a matrix of words, and a box that may reach over its edges.
void HopperWriter::copyTensor(const Text& guard) {
  const auto set = [&](const Text& field, const Text& values) {
    const bool is_wide = field == "global_address" || field == "global_stride";
    emit(guard + " tensormap.replace.tile." + field + ".shared::cta.b1024" +
             (is_wide ? ".b64" : ".b32"),
         {"[staged_map]", values});
  };
  const unsigned width = 8U << below(3);
  emit(guard + " st.bulk.shared::cta", {"[staged_map]", "128", "0"});
  set("global_address", "%memory");
  set("rank", "1");
  set("elemtype", "2");
  set("swizzle_mode", oneIn(2) ? "0" : number(std::countr_zero(width) - 2));
  set("global_stride", "0, 128");
  set("global_dim", "0, " + number(1 + below(32)));
  set("global_dim", "1, " + number(1 + below(16)));
  set("box_dim", "0, " + number(width));
  set("box_dim", "1, " + number(64 / width));
  set("element_stride", "1, 1");
  const auto coordinate = [&](const Text& mask) {
    return word("sub.s32", {word("and.b32", {expression(Scope::Thread), mask}), "4"});
  };
  const Text column = coordinate("28");
  const Text row = coordinate("15");
  const Text map = wide("cvta.shared.u64", {"staged_map"});
  emit(guard + " cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes",
       {"[staged]", "[" + map + ", {" + column + ", " + row + "}]", "[staged_barrier]"});
}

void HopperWriter::multiplyStaged() {
  const Text a = "{" + variable() + ", %t, " + variable() + ", %g}";
  const Text first = word("mov.b32", {"0"});
  const Text sums = "{" + first + ", " + word("mov.b32", {"0"}) + ", " + word("mov.b32", {"0"}) +
                    ", " + word("mov.b32", {"0"}) + "}";
  if (blockThreads() % 128 == 0) {
    const Text start = wide("shr.u64", {wide("mov.u64", {"staged"}), "4"});
    const Text descriptor = wide("or.b64", {wide("and.b64", {start, "0x3fff"}), "0x80000"});
    emit("wgmma.fence.sync.aligned");
    emit("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.u8", {sums, a, descriptor, "1"});
    emit("wgmma.commit_group.sync.aligned");
    emit("wgmma.wait_group.sync.aligned 0");
  } else {
    emit("mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e3m2.e2m3.f32",
         {sums, a, "{%t, " + variable() + "}", sums});
  }
  absorb(first);
}

void HopperWriter::elect() {
  const Text lane = word("mov.b32", {"0"});
  emit("elect.sync", {lane + "|%flag", "-1"});
  absorb(lane);
}

// Each pair of warps has a barrier of its own, and in some only one of the two waits.
void HopperWriter::meetInGroups() {
  if (blockThreads() % 64 != 0 || blockThreads() > 64 * 12) return elect();
  const Text id = word("add.s32", {word("shr.u32", {"%t", "6"}), "4"});
  if (oneIn(2)) return absorb(word("barrier.red.popc.u32", {id, "64", condition(Scope::Thread)}));
  const Text waits = test("eq.u32", {word("and.b32", {"%t", "32"}), any({"0", "32"})});
  emit("@!" + waits + " bar.arrive", {id, "64"});
  emit("@" + waits + " bar.sync", {id, "64"});
  emit("bar.sync 0");
}

}  // namespace heddle::test
