// Control flow, barriers and warp operations. Each statement knows which threads reach it together,
// and waits only for those.
#include "tests/differential/generator.h"

#include <algorithm>
#include <utility>

#include "tests/differential/neighbour_writer.h"
#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

constexpr unsigned kMaxDepth = 3;

struct Place {
  Scope scope = Scope::Block;
  Text mask = "-1";  // the lanes that are here, or have exited
  unsigned depth = 0;
  // Where break and continue lead, if allowed, and who must agree on taking them.
  Text leave;
  Text repeat;
  Scope jumps = Scope::Thread;
};

class Generator : NeighbourWriter {
 public:
  using NeighbourWriter::NeighbourWriter;

  Generated kernel() {
    budget_ = static_cast<int>(2 + below(oneIn(10) ? 20 : 6));
    emit("ld.param.u64", {"%memory", "[memory]"});
    emit("ld.param.u32", {"%a", "[a]"});
    emit("ld.param.u32", {"%b", "[b]"});
    initialiseVariables("%g");
    if (indices_) {
      initialiseIndices();
      initialiseArrays();
    }
    if (!barriers_ && !warps_ && !spins_ && !sums_ && oneIn(4)) thin();
    if (shared_) initialiseShared();
    if (hasTable()) initialiseTable();
    if (posts_) post();
    if (local_) initialiseLocal();
    if (stages_) initialiseStaging();
    if (sums_) {
      emit("@" + test("eq.u32", {"%t", "0"}) + " call clear");
      emit("bar.sync 0");
    }
    while (budget_ > 0) statement({});
    if (shared_) absorbShared();
    if (indices_) absorbShuffled();
    if (sums_) {
      emit("bar.sync 0");
      const Text offset = word("shl.b32", {word("rem.u32", {"%t", "12"}), "2"});
      const Text address = word("add.s32", {word("mov.u32", {"sums"}), offset});
      absorb(word("ld.shared.u32", {"[" + address + "]"}));
    }
    report();
    return {"// grid " + number(blocks_) + " block " + number(block_[0]) + " " + number(block_[1]) +
                " " + number(block_[2]) + "\n" + kPtxHeader + sharedVariables() + functions_ +
                ".entry k(.param .u64 memory, .param .u32 a, .param .u32 b) {\n" + declarations() +
                text_ + "  ret;\n}\n",
            statements_};
  }

 private:
  [[nodiscard]] Text sharedVariables() const {
    Text text = stages_ ? kHopperVariables : "";
    if (hasTable()) text += ".shared .align 16 .b8 matrices[" + number(16 * kRowsOfTable) + "];\n";
    if (indices_) text += indexedVariables();
    if (shared_) text += ".shared .align 16 .b8 owned[" + number(kPageBytes) + "];\n";
    if (posts_) text += ".shared .align 16 .b8 posted[" + number(16 * blockThreads()) + "];\n";
    if (!sums_) return text;
    text += ".shared .align 16 .b8 sums[48];\n.shared .u32 tickets;\n";
    text += ".func clear() {\n  st.shared.u32 [tickets], 0;\n";
    for (int offset = 0; offset < 48; offset += 8) {
      text += "  st.shared.u64 [sums+" + number(offset) + "], 0;\n";
    }
    return text + "  ret;\n}\n";
  }

  void report() { emit("st.global.u32", {wordAt(Results, "%g"), digest()}); }

  void statements(Place place) {
    ++place.depth;
    for (uint32_t count = 1 + below(3); count > 0; --count) statement(place);
  }

  void statement(const Place& place) {
    drawStatement([&] { return tryStatement(place); });
  }

  // Returns false if the kind of statement that it drew is not allowed here.
  bool tryStatement(const Place& place) {
    const bool nests = budget_ > 0 && place.depth < kMaxDepth;
    const bool in_warp = warps_ && place.scope != Scope::Thread;
    const bool may_wait = barriers_ && (loose_ || place.scope == Scope::Block);
    const bool whole_warps =
        in_warp && !exits_ && place.scope >= Scope::Warp && blockThreads() % 32 == 0;
    if ((indices_ || idioms_) && oneIn(5)) return when(true, [&] { readNeighbours(); });
    if (indices_ && nests && oneIn(4))
      return when(true, [&] { oneIn(4) ? branch(place) : loop(place); });
    if (indices_ && !oneIn(4)) return when(true, [&] { useIndex(!in_function_); });
    if (idioms_ && whole_warps && oneIn(5))
      return when(true, [&] {
        oneIn(3) ? multiplyFragments() : multiplyTile(place.scope == Scope::Block && !in_function_);
      });
    if (whole_warps && place.scope == Scope::Block && !in_function_ && oneIn(4))
      return when(true,
                  [&] { oneIn(2) ? keepBroadcasts() : climbTree(any({"4", "16", "WARP_SZ"})); });
    if (in_warp && oneIn(12))
      return when(true, [&] { match(word("and.b32", {variable(), "3"}), place.mask, false); });
    if (idioms_ && in_warp && oneIn(4))
      return when(true, [&] { shortcutOfWarp(place.mask, whole_warps && hasTable()); });
    if (idioms_ && oneIn(4)) return when(true, [&] { shortcut(); });
    if (idioms_ && oneIn(3)) return when(true, [&] { idiom(); });
    switch (below(37)) {
      case 0 ... 2: return when(true, [&] { assignment(); });
      case 3 ... 5: return when(nests, [&] { branch(place); });
      case 6 ... 8: return when(nests, [&] { loop(place); });
      case 9: return when(nests && oneIn(2), [&] { oneIn(2) ? tangle(place) : table(place); });
      case 10: return when(nests && !in_function_ && oneIn(2), [&] { call(place); });
      case 11 ... 13: return when(!place.leave.empty(), [&] { jump(place); });
      case 14: return when(exits_, [&] { exit(); });
      case 15 ... 18: return when(may_wait, [&] { synchronise(place); });
      case 19 ... 21: return when(in_warp, [&] { warpOperation(place, below(kWarpOperations)); });
      case 22: return when(in_warp && nests, [&] { pairAcrossPaths(place); });
      case 23: return when(true, [&] { readNoise(); });
      case 24: return when(true, [&] { accessOwned(false); });
      case 25: return when(shared_, [&] { accessOwned(true); });
      case 26 ... 27: return when(local_ && !in_function_, [&] { accessLocal(); });
      case 28: return when(oneIn(2), [&] { oneIn(4) ? storeToOneCell() : atomic(inShared()); });
      case 29: return when(spins_, [&] { lockedUpdate(inShared()); });
      case 30:
        return when(spins_ && place.depth == 0 && !exited_ && !loose_ && mail_ < kPages,
                    [&] { passMessage(mail_++); });
      case 31: return when(warps_ && oneIn(2), [&] { countActiveLanes(); });
      case 32 ... 35:
        return when(stages_ && place.scope == Scope::Block,
                    [&] { oneIn(2) ? stageInBulk() : meetInGroups(); });
      default:
        return when(place.scope == Scope::Block,
                    [&] { emit("add.s32", {"%s", "%s", expression(Scope::Block, 1)}); });
    }
  }

  [[nodiscard]] bool hasTable() const { return library_; }
  bool inShared() { return sums_ && oneIn(2); }
  Scope anyScope() {
    return pick(
        {Scope::Thread, Scope::Thread, Scope::Thread, Scope::Warp, Scope::Block, Scope::Block});
  }

  // The place of the threads that chose alike, by a choice on which `scope` agrees.
  static Place narrowed(Place place, Scope scope) {
    // A jump from here would part threads that the rest of the loop takes to be together.
    if (scope < place.scope) place.leave.clear();
    place.scope = std::min(place.scope, scope);
    return place;
  }
  bool tracksLanes(const Place& place, Scope scope) {
    return warps_ && scope == Scope::Thread && place.scope != Scope::Thread && !oneIn(4);
  }
  Text ballot(const Text& predicate, const Text& mask) {
    return word("vote.sync.ballot.b32", {predicate, mask});
  }

  void branch(const Place& outer) {
    const Scope scope = anyScope();
    const Text chosen = condition(scope);
    Place taken = narrowed(outer, scope);
    Place other = taken;
    if (tracksLanes(outer, scope)) {
      taken.scope = other.scope = Scope::Group;
      taken.mask = ballot(chosen, outer.mask);
      other.mask = word("xor.b32", {taken.mask, outer.mask});
    }
    either(
        chosen, [&] { statements(taken); },
        [&] {
          if (oneIn(2)) statements(other);
        });
  }

  template <class Then, class Else>
  void either(const Text& chosen, Then then, Else otherwise) {
    const Text second = fresh("L");
    const Text end = fresh("L");
    jumpUnless(chosen, second);
    then();
    emit("bra", {end});
    place(second);
    otherwise();
    place(end);
  }

  void loop(const Place& outer) {
    const Scope scope = anyScope();
    const bool strides = scope == Scope::Thread && oneIn(4);
    Place inner = narrowed(outer, scope);
    const bool tracks = tracksLanes(outer, scope);
    if (tracks) {
      inner.scope = Scope::Group;
      inner.mask = word("mov.b32", {outer.mask});
    } else if (oneIn(3)) {
      inner.scope = std::min(inner.scope, anyScope());
    }
    inner.jumps = inner.scope == Scope::Group ? Scope::Block : inner.scope;
    inner.leave = fresh("L");
    inner.repeat = fresh("L");
    const Text head = fresh("L");
    const Text counter = word("mov.u32", {strides ? "%g" : "0"});
    const Text limit =
        strides ? word("add.s32", {"%a", number(below(std::min(3 * gridThreads(), 1000U)))})
                : word("add.s32", {word("and.b32", {expression(scope), "3"}), number(below(3))});
    const auto goes_on = [&] {
      Text more = test(any({"lt.u32", "lt.s32"}), {counter, limit});
      if (tracks) emit("vote.sync.ballot.b32", {inner.mask, more, inner.mask});
      return more;
    };
    const bool tests_first = strides || oneIn(2);
    place(head);
    if (tests_first) jumpUnless(goes_on(), inner.leave);
    if (strides) {
      const Text address = wordAt(Strided, counter);
      emit("st.global.u32",
           {address, word("add.s32", {word("ld.global.u32", {address}), variable()})});
    } else {
      counters_.push_back(counter);
    }
    statements(inner);
    if (!strides) counters_.pop_back();
    place(inner.repeat);
    emit("add.s32", {counter, counter, strides ? number(gridThreads()) : "1"});
    tests_first ? emit("bra", {head}) : jumpIf(goes_on(), head);
    place(inner.leave);
    if (oneIn(2)) absorb(counter);
  }

  void jump(const Place& from) {
    const Scope scope = oneIn(4) ? Scope::Block : from.jumps;
    either(
        condition(scope),
        [&] {
          if (oneIn(2)) assignment();
          emit("bra", {oneIn(2) ? from.leave : from.repeat});
        },
        [] {});
  }

  void exit() {
    exited_ = true;
    const Text chosen = make("%p", "and.pred", {condition(anyScope()), condition(anyScope())});
    either(
        chosen,
        [&] {
          if (spins_ && oneIn(2)) lockedUpdate(inShared());
          if (oneIn(2)) report();
          emit(in_function_ || oneIn(2) ? "exit" : "ret");
        },
        [] {});
  }

  // Blocks that jump to one another at random, which makes loops with several entries.
  void tangle(const Place& outer) {
    const Scope scope = anyScope();
    const Text fuel = word("mov.u32", {"0"});
    const std::vector labels{fresh("L"), fresh("L"), fresh("L")};
    jumpIf(condition(scope), labels[1 + below(2)]);
    for (const Text& label : labels) {
      place(label);
      Place inner = narrowed(outer, scope);
      ++inner.depth;
      statement(inner);
      emit("add.s32", {fuel, fuel, "1"});
      const Text again = make("%p", "and.pred", {test("lt.u32", {fuel, "5"}), condition(scope)});
      jumpIf(again, labels[below(labels.size())]);
    }
  }

  // A switch whose cases may fall through.
  void table(const Place& outer) {
    const Scope scope = anyScope();
    const std::vector labels{fresh("L"), fresh("L"), fresh("L")};
    const Text end = fresh("L");
    const Text targets = fresh("L");
    const Text index = word("and.b32", {expression(scope), "3"});
    place(targets);
    emit(".branchtargets", {labels[1], labels[0], oneIn(2) ? end : labels[1], labels[2]});
    emit("brx.idx", {index, targets});
    for (const Text& label : labels) {
      place(label);
      Place inner = narrowed(outer, scope);
      ++inner.depth;
      statement(inner);
      if (!oneIn(3)) emit("bra", {end});
    }
    place(end);
  }

  void call(const Place& outer) {
    const Text name = fresh("f");
    Text caller = std::exchange(text_, {});
    auto counters = std::exchange(counters_, {});
    in_function_ = true;
    emit("mov.u64", {"%memory", "memory"});
    emit("mov.u32", {"%a", "a"});
    emit("mov.u32", {"%b", "b"});
    initialiseVariables("seed");
    if (indices_) initialiseIndices();
    statements(
        {.scope = outer.scope, .mask = outer.mask == "-1" ? "-1" : "mask", .depth = outer.depth});
    emit("mov.u32", {"result", digest()});
    functions_ +=
        ".func (.reg .b32 result) " + name +
        "(.reg .b64 memory, .reg .b32 a, .reg .b32 b, .reg .b32 seed, .reg .b32 mask) {\n" +
        declarations() + text_ + "  ret;\n}\n";
    in_function_ = false;
    counters_ = std::move(counters);
    text_ = std::move(caller);
    const Text result = fresh("%r");
    const Text mask = word("mov.b32", {outer.mask});
    emit("call", {"(" + result + ")", name, "(%memory, %a, %b, " + variable() + ", " + mask + ")"});
    absorb(result);
  }

  // Loose barriers meet others at any place, so they are all of one kind.
  void barrier() {
    if (hopper_ && oneIn(2)) return otherBarrier(!spins_);
    const Text opcode = loose_ ? "barrier" : "bar";
    switch (loose_ ? loose_kind_ : below(8)) {
      case 0: return absorb(word(opcode + ".red.popc.u32", {"0", condition(Scope::Thread)}));
      case 1: return emit(opcode + ".red.or.pred", {"%flag", "0", condition(Scope::Thread)});
      case 2: return emit(opcode + ".red.and.pred", {"%flag", "0", condition(Scope::Thread)});
      default: return emit(opcode + ".sync 0");
    }
  }

  // If barriers come in pairs, all threads post in even phases and read in odd ones.
  void synchronise(const Place& place) {
    if (!posts_ || (!loose_ && oneIn(4))) return barrier();
    post();
    barrier();
    readPosted();
    if (!loose_ && oneIn(2)) agreeOnPosted();
    if (!loose_ && place.depth < kMaxDepth && oneIn(4)) assignment();
    barrier();
  }

  static constexpr uint32_t kWarpOperations = 12;
  void warpOperation(const Place& place, uint32_t kind, bool tiles = true) {
    Text mask = place.mask;
    if (tiles && oneIn(5)) {
      const Text tile = word("shl.b32", {"255", word("and.b32", {"%lane", "24"})});
      mask = word("and.b32", {mask, tile});
    }
    const Text value = oneIn(2) ? variable() : expression(Scope::Thread, 1);
    switch (kind) {
      case 0: return emit("bar.warp.sync", {mask});
      case 1: return absorb(ballot(condition(anyScope()), mask));
      case 2: return emit("vote.sync.any.pred", {"%flag", condition(Scope::Thread), mask});
      case 3: return emit("vote.sync.all.pred", {"%flag", condition(Scope::Thread), mask});
      case 4: return match(word("and.b32", {value, any({"5", "5", "0x80000000"})}), mask, !tiles);
      case 5: return absorb(word("redux.sync.add.u32", {value, mask}));
      case 6: return absorb(word("redux.sync.min.s32", {value, mask}));
      case 7: return absorb(word("redux.sync.xor.b32", {value, mask}));
      default: return shuffle(kind - 8, value, mask, !tiles);
    }
  }

  // Two keys of 64 bits may differ in either half alone. Paths that meet need the same opcode.
  void match(const Text& key, const Text& mask, bool paired) {
    const Text opcode = !paired && oneIn(4) ? "match.all.sync" : "match.any.sync";
    if (paired || oneIn(2)) return absorb(word(opcode + ".b32", {key, mask}));
    const Text high = word("and.b32", {variable(), any({"0", "1"})});
    absorb(word(opcode + ".b64", {wide("mov.b64", {"{" + key + ", " + high + "}"}), mask}));
  }

  // What comes from a lane that takes no part is undefined, so it is dropped.
  void shuffle(uint32_t mode, const Text& value, const Text& mask, bool paired) {
    const bool whole = mask == "-1" && !exits_ && blockThreads() % 32 == 0;
    const Text lane =
        oneIn(2) ? number(below(32)) : word("and.b32", {expression(anyScope(), 1), "31"});
    const Text name = Operands{"idx", "bfly", "up", "down"}.begin()[mode];
    const uint32_t segments = whole && !paired ? pick({0, 0, 16, 24}) : 0;
    const Text bounds = whole && !paired && oneIn(3)
                            ? word("and.b32", {expression(anyScope(), 1), "31"})
                            : number(segments << 8 | (name == "up" ? 0 : 31));
    const Text result = word("shfl.sync." + name + ".b32", {value, lane, bounds, mask});
    if (whole) return absorb(result);
    const Text source =
        mode == 0
            ? lane
            : word(Operands{"xor.b32", "sub.s32", "add.s32"}.begin()[mode - 1], {"%lane", lane});
    const Text present = ballot(test("eq.u32", {"0", "0"}), mask);
    const Text bit = word("and.b32", {word("shr.u32", {present, source}), "1"});
    absorb(word("mul.lo.s32", {result, bit}));
  }

  // The lanes of one operation come to it on two paths, a step apart, or in different turns of a
  // loop.
  void pairAcrossPaths(const Place& outer) {
    const uint32_t kind = below(kWarpOperations);
    const bool waits = barriers_ && outer.scope == Scope::Block && oneIn(2);
    const bool twice = oneIn(4);
    const auto side = [&] {
      if (oneIn(2)) statements(narrowed(outer, Scope::Thread));
      if (waits) emit("barrier.sync 0");
      warpOperation(outer, kind, false);
      if (twice) warpOperation(outer, kind, false);
    };
    if (!waits && oneIn(4)) {
      const Text early = condition(Scope::Thread);
      either(early, side, [] {});
      side();
      return either(early, [] {}, side);
    }
    if (!oneIn(3)) return either(condition(Scope::Thread), side, side);
    const Text turn = word("and.b32", {expression(Scope::Thread), "1"});
    const Text counter = word("mov.u32", {"0"});
    const Text head = fresh("L");
    place(head);
    either(test("eq.u32", {turn, counter}), side, [&] { assignment(); });
    emit("add.s32", {counter, counter, "1"});
    jumpIf(test("lt.u32", {counter, "%a"}), head);
  }

  // However the lanes are grouped, the groups' sums add up to the same.
  void countActiveLanes() {
    const Text active = fresh("%r");
    emit("activemask.b32", {active});
    const Text sum = oneIn(2) ? word("redux.sync.add.u32", {variable(), active})
                              : word("popc.b32", {ballot(condition(Scope::Thread), active)});
    const Text leads = test("eq.u32", {word("bfind.u32", {active}), "%lane"});
    emit("@" + leads + " red.global.add.u32", {wordAt(Cells, "6"), sum});
  }

  // Each kernel uses a few features, which keeps it small and lets those meet often.
  const bool library_ = blockThreads() % 32 == 0 && oneIn(3);  // idioms of whole warps
  const bool barriers_ = oneIn(2);
  const bool loose_ = barriers_ && !library_ && oneIn(3);  // barriers stand in divergent code too
  const uint32_t loose_kind_ = below(8);
  const bool posts_ = barriers_ && oneIn(2);
  const bool warps_ = !loose_ && (library_ || oneIn(2));
  const bool exits_ = oneIn(3);
  const bool spins_ = oneIn(6);
  const bool shared_ = oneIn(5);
  const bool sums_ = !loose_ && oneIn(8);
  const bool idioms_ = library_ || oneIn(2);
  const bool indices_ = !library_ && oneIn(3);
  const bool local_ = oneIn(6);
  const bool hopper_ = barriers_ && !loose_ && oneIn(2);
  const bool stages_ = hopper_ && !exits_;

  unsigned mail_ = Mail;
  bool exited_ = false;
  bool in_function_ = false;
};

}  // namespace

Generated generate(uint64_t seed, const std::set<unsigned>& omitted) {
  return Generator(seed, omitted).kernel();
}

}  // namespace heddle::test
