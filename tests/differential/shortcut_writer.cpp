#include "tests/differential/shortcut_writer.h"

#include <algorithm>
#include <utility>

#include "tests/differential/generator.h"

namespace heddle::test {
namespace {

// The page Claims has four words of counters, two lists of places, and four words for scanCell.
constexpr uint32_t kPlaces = kPageBytes / 8 - 4;

}  // namespace

void ShortcutWriter::shortcut() {
  switch (below(17)) {
    case 0 ... 2: return mapRecord();
    case 3: return fuseHalves();
    case 4: return raise();
    case 5: return exponentiate();
    case 6: return oneIn(2) ? divideCounter() : readScale();
    case 7 ... 9: return claimPlaces();
    case 10 ... 11: return scanCell();
    case 12: return climbLadder();
    case 13 ... 15: return keepBetter(2);
    default: return packLanes();
  }
}

void ShortcutWriter::shortcutOfWarp(const Text& mask, bool may_read_table) {
  if (may_read_table && oneIn(3)) return loadMatrix();
  if (oneIn(3)) pollTogether(mask);
  if (mask == "-1") butterfly(mask);
}

// Values that the block or a warp shares pass through a shuffle, and then past barriers.
void ShortcutWriter::keepBroadcasts() {
  const auto broadcast = [&](const Text& value) {
    return word("shfl.sync.idx.b32", {value, any({"0", "0", "7"}), "31", "-1"});
  };
  const Text turns = broadcast(word("and.b32", {expression(Scope::Block, 1), "3"}));
  const Text step = broadcast(expression(pick({Scope::Thread, Scope::Warp, Scope::Block}), 1));
  const Text row = word("shr.u32", {"%lane", number(below(5))});
  const Text index =
      word("mad.lo.s32", {row, constant(), word("add.s32", {step, any({"0", "%lane"})})});
  const Text turn = word("mov.u32", {"0"});
  const Text head = fresh("L");
  const Text skip = fresh("L");
  place(head);
  emit("bar.sync 0");
  if (oneIn(2)) jumpIf(condition(Scope::Thread), skip);
  absorb(index);
  within(Noise, word("shl.b32", {index, "2"}), 4, [&](auto at) { load(".global", 4, at(0)); });
  if (oneIn(4)) emit("add.s32", {index, index, "1"});
  place(skip);
  emit("add.s32", {index, index, step});
  emit("add.s32", {turn, turn, "1"});
  jumpIf(test("le.u32", {turn, turns}), head);
}

// A loop whose step doubles or halves, up to `top`. Another may lie in it.
void ShortcutWriter::climbTree(const Text& top) {
  const bool rises = oneIn(2);
  const Text step = word("mov.u32", {rises ? "1" : top});
  const Text head = fresh("L");
  const Text done = fresh("L");
  place(head);
  if (oneIn(2)) emit("bar.sync 0");
  const Text mode = any({"bfly", "down", "up"});
  const Text lane = word("and.b32", {step, "31"});
  absorb(word("shfl.sync." + mode + ".b32", {variable(), lane, mode == "up" ? "0" : "31", "-1"}));
  if (oneIn(4)) jumpIf(condition(Scope::Block), done);
  const Text skip = fresh("L");
  jumpIf(test("lt.u32", {threadId(), step}), skip);
  const Text index = word("mad.lo.s32", {threadId(), step, constant()});
  within(Noise, word("shl.b32", {index, "2"}), 4, [&](auto at) { load(".global", 4, at(0)); });
  place(skip);
  if (oneIn(3)) climbTree(step);
  emit(rises ? "shl.b32" : "shr.u32", {step, step, "1"});
  jumpIf(rises ? test("le.u32", {step, top}) : test("ne.u32", {step, "0"}), head);
  place(done);
}

// Short branches on data, with one arm or two.
void ShortcutWriter::keepBetter(unsigned depth) {
  const auto arm = [&] {
    for (uint32_t count = 1 + below(4); count > 0; --count) {
      emit(any({"add.s32", "xor.b32", "min.s32", "mul.lo.s32"}),
           {variable(), variable(), threadId()});
    }
    if (depth > 0 && oneIn(3)) keepBetter(depth - 1);
  };
  const Text other = fresh("L");
  const Text done = fresh("L");
  jumpIf(test(any({"lt.s32", "ge.u32"}), {variable(), expression(Scope::Thread, 1)}), other);
  arm();
  emit("bra", {done});
  place(other);
  if (oneIn(2)) arm();
  place(done);
}

// Neither huge nor NaN.
Text ShortcutWriter::smallReal() {
  return word("and.b32",
              {word("mad.lo.s32", {variable(), number(below(1U << 31)), "%g"}), "0xc3ffffff"});
}

// The fields of a record are treated alike, but now and then for one.
void ShortcutWriter::mapRecord() {
  const uint32_t size = mapped_ <= 4 ? 1 : mapped_ == 8 ? pick({1U, 2U, 4U}) : 4;
  const Text type = ".u" + number(8 * size);
  const bool is_real = size == 4 && !oneIn(3);
  // A real is below 2.
  const auto tamed = [&](const Text& bits) {
    return is_real ? word("and.b32", {bits, "0xbfffffff"}) : bits;
  };
  const Text factor = tamed(any({"%a", "%b", "%v0", "77"}));
  const Text operation = is_real ? any({"max.f32", "add.rn.f32", "mul.rn.ftz.f32"})
                                 : any({"min.u32", "max.u32", "add.s32", "mul.lo.s32"});
  const Text function =
      is_real ? any({"ex2.approx.f32", "ex2.approx.ftz.f32", "abs.f32"}) : "mov.b32";
  const bool in_turn = oneIn(2);
  const Text offset = word("mul.lo.s32", {"%g", number(mapped_)});
  within(Noise, offset, 2 * mapped_, [&](auto at) {
    std::vector<std::pair<uint32_t, Text>> results;
    const auto flush = [&] {
      for (const auto& [byte, value] : std::exchange(results, {})) {
        const Text address = wide("mad.wide.u32", {offset, "1", "%memory"});
        emit("st.global" + type,
             {"[" + address + "+" + number(Mapped * kPageDistance + byte) + "]", value});
      }
    };
    for (uint32_t byte = 0; byte < mapped_; byte += size) {
      const Text own = tamed(word("ld.global" + type, {at(byte)}));
      const Text next = tamed(word("ld.global" + type, {at(oneIn(24) ? mapped_ : mapped_ + byte)}));
      const Text both = word(oneIn(24) ? "xor.b32" : operation, {own, next});
      results.emplace_back(byte, word(operation, {word(function, {both}), factor}));
      if (oneIn(24)) absorb(both);
      if (in_turn) flush();
    }
    flush();
  });
}

void ShortcutWriter::fuseHalves() {
  const auto pair = [&] {
    return word("and.b32", {smallReal(), any({"0xbbffbbff", "0x83ffb803"})});
  };
  absorb(word(any({"fma.rn.f16x2", "fma.rn.bf16x2"}), {pair(), pair(), pair()}));
}

void ShortcutWriter::raise() {
  const Text power = word(any({"ex2.approx.f32", "ex2.approx.ftz.f32"}), {smallReal()});
  const Text term = oneIn(2) ? "0f3F800000" : any({"0f00800000", "0f80800001", "0f00000000"});
  const Text inverse = word("rcp.approx.ftz.f32", {word("add.rn.f32", {power, term})});
  absorb(word("fma.rn.f32", {inverse, oneIn(4) ? "0f7E000000" : "0fC0000000", term}));
}

// The steps of expf, with results from zero to infinity.
void ShortcutWriter::exponentiate() {
  const Text flush = any({".f32", ".ftz.f32"});
  const Text x = smallReal();
  const Text unit =
      word("cvt.sat.f32.f32", {word("fma.rn" + flush, {x, "0f3BBB989D", "0f3F000000"})});
  const Text whole = word("fma.rm" + flush, {unit, "0f437C0000", "0f4B400001"});
  const Text minus = word("neg.f32", {word("add" + flush, {whole, "0fCB40007F"})});
  const Text high = word("fma.rn" + flush, {x, "0f3FB8AA3B", minus});
  const Text scale = word("shl.b32", {whole, "23"});
  const Text rest = word("ex2.approx.ftz.f32", {word("fma.rn" + flush, {x, "0f32A57060", high})});
  absorb(oneIn(2) ? word("mul" + flush, {rest, scale})
                  : word("fma.rn" + flush, {scale, rest, smallReal()}));
  if (oneIn(8)) absorb(scale);
}

// A counter that starts at the thread's id is negative only if its start is moved back.
void ShortcutWriter::divideCounter() {
  const Text counter = word("sub.s32", {"%t", any({"0", "0", "5", "%a"})});
  const Text head = fresh("L");
  place(head);
  const Text bias = word("shr.u32", {word("shr.s32", {counter, "31"}), "27"});
  const Text row = word("shr.s32", {word("add.s32", {counter, bias}), "5"});
  within(Noise, word("shl.b32", {word("add.s32", {row, "1"}), "2"}), 4,
         [&](auto at) { load(".global", 4, at(0)); });
  emit("add.s32", {counter, counter, number(blockThreads())});
  jumpIf(test("lt.s32", {counter, number(below(3 * blockThreads()))}), head);
}

// An unrolled loop that leaves at an argument's count, or near it. One argument is small.
void ShortcutWriter::climbLadder() {
  const Text argument = any({"%a", "%a", "%a", "%b"});
  const Text count =
      oneIn(2) ? argument : word("min.u32", {word("add.s32", {argument, any({"-1", "1"})}), "24"});
  const Text end = fresh("L");
  for (uint32_t rung = 0; rung < 24; ++rung) {
    jumpIf(test(any({"eq.u32", "le.u32"}), {oneIn(96) ? "%lane" : count, number(rung)}), end);
    absorb(word("mad.lo.s32", {word("xor.b32", {word("shr.u32", {variable(), "3"}), "%g"}),
                               constant(), word("shl.b32", {variable(), "1"})}));
  }
  place(end);
}

// Groups of a few threads share an element, up to the page's end, and now and then out of order.
void ShortcutWriter::readScale() {
  const uint32_t size = pick({1U, 2U, 4U});
  const Text own = oneIn(4) ? word("xor.b32", {"%g", number(below(16))}) : "%g";
  const Text scaled = word("mad.lo.s32", {own, any({"8", "24", "64", "72", "-8"}), "%a"});
  const Text index =
      word("add.s32", {word("shr.s32", {scaled, "6"}), number(kPageBytes / size - 1 - below(300))});
  const Text skip = fresh("L");
  jumpUnless(test("lt.u32", {index, number(kPageBytes / size)}), skip);
  load(".global", size, "[" + wide("mad.wide.s32", {index, number(size), "%memory"}) + "]");
  place(skip);
}

// Each place gets its own number, so the page shows whether all were handed out, in any order.
void ShortcutWriter::claimPlaces() {
  const bool is_wide = oneIn(4);
  const Text count = oneIn(2) ? "1" : word("and.b32", {expression(Scope::Thread), "1"});
  const Text counter = "[%memory+" + number(Claims * kPageDistance + (is_wide ? 8 : 0)) + "]";
  if (is_wide && oneIn(2)) return emit("red.global.add.u32", {wordAt(Claims, "1"), variable()});
  const Text own = word("mov.u32", {variable()});
  const Text unclaimed = word("mov.u32", {own});
  const Text idle = fresh("L");
  const bool branches = oneIn(2);
  if (branches) jumpIf(test("eq.u32", {count, "0"}), idle);
  if (is_wide) {
    emit("cvt.u32.u64",
         {own, wide("atom.global.add.u64", {counter, wide("cvt.u64.u32", {count})})});
  } else {
    emit("atom.global.add.u32", {own, counter, count});
  }
  place(idle);
  if (branches) absorb(word("selp.b32", {own, unclaimed, test("eq.u32", {count, "0"})}));
  const Text skip = fresh("L");
  jumpIf(test("eq.u32", {count, "0"}), skip);
  jumpUnless(test("lt.u32", {own, number(kPlaces)}), skip);
  const Text index = word("add.s32", {own, number(is_wide ? 4 + kPlaces : 4)});
  emit("st.global.u32", {wordAt(Claims, index), index});
  place(skip);
}

// In any order, the changes that the threads see add up to the cell's last value.
void ShortcutWriter::scanCell() {
  const Operands operations{"max.u32", "min.s32", "or.b32", "xor.b32"};
  const uint32_t choice = below(operations.size());
  const Text& operation = operations.begin()[choice];
  const Text term = word("mul.lo.s32", {expression(Scope::Thread), number(below(1U << 31))});
  const Text old =
      word("atom.global." + operation, {wordAt(Claims, number(4 + 2 * kPlaces + choice)), term});
  emit("red.global.add.u32",
       {wordAt(Claims, "1"), word("sub.s32", {word(operation, {old, term}), old})});
}

// Two of three threads store side by side, or with a gap now and then.
void ShortcutWriter::packLanes() {
  const uint32_t size = pick({4U, 4U, 8U});
  const Text skip = fresh("L");
  jumpIf(test("eq.u32", {word("rem.u32", {"%g", "3"}), "0"}), skip);
  Text index = word("sub.s32", {"%g", word("mul.hi.u32", {"%g", "0x55555556"})});
  if (oneIn(3)) index = word("add.s32", {index, word("popc.b32", {word("shr.u32", {"%g", "6"})})});
  const Text offset =
      word("mul.lo.s32", {word("brev.b32", {word("brev.b32", {index})}), number(size)});
  within(Packed, offset, size, [&](auto at) {
    if (size == 4) return emit("st.global.u32", {at(0), offset});
    emit("st.global.u64",
         {at(0),
          wide("mad.wide.u32",
               {offset, "1",
                wide("shl.b64", {wide("cvt.u64.u32", {word("add.s32", {offset, "4"})}), "32"})})});
  });
  place(skip);
}

void ShortcutWriter::butterfly(const Text& mask) {
  const Text operation =
      any({"add.rn.f32", "add.rn.ftz.f32", "max.f32", "add.s32", "min.u32", "sub.s32"});
  Text value = smallReal();
  const bool rises = oneIn(2);
  for (uint32_t step = 0; step < 5; ++step) {
    const uint32_t bit = oneIn(24) ? 1 + below(31) : rises ? 1U << step : 16U >> step;
    const Text other =
        word("shfl.sync.bfly.b32", {value, number(bit), oneIn(24) ? "0x101f" : "31", mask});
    value = word(operation, {value, other});
    if (oneIn(24)) value = word("xor.b32", {value, any({"%lane", "%a"})});
  }
  absorb(value);
}

// A loop that could wait for memory, and which the lanes leave together.
void ShortcutWriter::pollTogether(const Text& mask) {
  const Text turn = word("mov.u32", {"0"});
  const Text head = fresh("L");
  place(head);
  const Text index = word("and.b32", {word("add.s32", {"%g", turn}), "1023"});
  const Text seen = word("ld.volatile.global.u32", {wordAt(Noise, index)});
  emit("add.s32", {turn, turn, "64"});
  const Text waits = test("lt.u32", {word("and.b32", {seen, "255"}), "3"});
  jumpIf(make("%p", "and.pred",
              {make("%p", "vote.sync.any.pred", {waits, mask}), test("lt.u32", {turn, "256"})}),
         head);
  absorb(word("vote.sync.ballot.b32", {test("lt.s32", {seen, "0"}), mask}));
}

// Rows of a table that nothing writes, at addresses with or without a fixed pattern.
void ShortcutWriter::loadMatrix() {
  const Text row = any({"%t", "%lane", "%lane", "%v0"});
  const Text swizzled =
      word("xor.b32", {word("shl.b32", {row, number(below(3))}), word("shr.u32", {row, "3"})});
  const Text offset = word("shl.b32", {word("and.b32", {swizzled, number(kRowsOfTable - 1)}), "4"});
  const Text address = word("add.s32", {word("mov.u32", {"matrices"}), offset});
  const Text first = fresh("%r");
  const Text second = fresh("%r");
  emit(Text("ldmatrix.sync.aligned.m8n8.x2") + any({"", ".trans"}) + ".shared.b16",
       {"{" + first + ", " + second + "}", "[" + address + "]"});
  absorb(first);
  absorb(second);
}

void ShortcutWriter::multiplyFragments() {
  const auto registers = [&](const std::function<Text()>& make_one) {
    std::vector<Text> names(8);
    std::ranges::generate(names, make_one);
    return names;
  };
  const auto list = [](const std::vector<Text>& names) {
    Text text;
    for (const Text& name : names) text += (text.empty() ? "{" : ", ") + name;
    return text + "}";
  };
  const auto fragment = [&](const Text& role, const Text& layout, const Text& stride) {
    const Text names = list(registers([&] { return fresh("%r"); }));
    const Text start = word("shl.b32", {word("and.b32", {expression(Scope::Warp), "7"}), "3"});
    emit("wmma.load." + role + ".sync.aligned.m16n16k16" + layout + ".global.f16",
         {names, wordAt(Noise, start), stride});
    return names;
  };
  const auto any_stride = [&] {
    return oneIn(2) ? any({"16", "40"}) : word("shl.b32", {"%a", "4"});
  };
  const Text a_layout = any({".row", ".col"});
  const Text b_layout = any({".row", ".col"});
  const Text stride = any_stride();
  std::vector<std::vector<Text>> tiles(1 + below(2));
  for (auto& sums : tiles) sums = registers([&] { return smallReal(); });
  for (uint32_t steps = 1 + below(5); steps > 0; --steps) {
    const Text a = fragment("a", a_layout, oneIn(12) ? any_stride() : stride);
    for (const auto& sums : tiles) {
      emit("wmma.mma.sync.aligned.m16n16k16" + a_layout + b_layout + ".f32.f32",
           {list(sums), a, fragment("b", b_layout, stride), list(sums)});
    }
  }
  // The noise holds NaNs.
  for (const auto& sums : tiles) {
    for (const Text& sum : sums) absorb(word("selp.b32", {"0", sum, test("nan.f32", {sum, sum})}));
  }
}

void ShortcutWriter::initialiseTable() {
  const Text index = word("mov.u32", {"%t"});
  const Text head = fresh("L");
  const Text end = fresh("L");
  place(head);
  jumpUnless(test("lt.u32", {index, number(4 * kRowsOfTable)}), end);
  const Text address = word("mad.lo.s32", {index, "4", word("mov.u32", {"matrices"})});
  emit("st.shared.u32", {"[" + address + "]", word("ld.global.u32", {wordAt(Noise, index)})});
  emit("add.s32", {index, index, number(blockThreads())});
  emit("bra", {head});
  place(end);
  emit("bar.sync 0");
}

}  // namespace heddle::test
