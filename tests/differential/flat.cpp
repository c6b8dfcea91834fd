#include "tests/differential/flat.h"

#include <array>
#include <bit>
#include <utility>

#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

class FlatGenerator : FlatWriter {
 public:
  using FlatWriter::FlatWriter;

  Generated kernel() {
    const uint32_t blocks = 1 + below(3);
    begin(blocks, oneIn(4) ? 33 + below(200) : pick({64U, 128U, 256U}));
    if (!oneIn(3)) jumpUnless(test("lt.s32", {"%g", argument(gridThreads() - below(40))}), "END");
    for (budget_ = static_cast<int>(1 + below(3)); budget_ > 0;) {
      drawStatement([&] { return tryStatement(); });
    }
    report();
    return end();
  }

 private:
  bool tryStatement() {
    switch (below(20)) {
      case 0 ... 6: return when(true, [&] { convolve(); });
      case 7 ... 8: return when(true, [&] { readShifted(); });
      case 9 ... 11: return when(true, [&] { combineFields(); });
      case 12 ... 13: return when(!std::exchange(has_mapped_, true), [&] { mapPairs(); });
      case 14: return when(oneIn(6), [&] { copyAtLength(); });
      case 15 ... 18: return when(true, [&] { divideAtTheEnds(); });
      default:
        return when(true, [&] { emit("red.global.add.u32", {wordAt(Counters, "%g"), "1"}); });
    }
  }

  void readWord(const Text& index) {
    if (oneIn(4)) return readWord(word("rem.u32", {index, argument(kPageBytes / 4)}));
    const Text skip = fresh("L");
    jumpUnless(test("lt.u32", {index, number(kPageBytes / 4)}), skip);
    // This shows that no thread writes there, and is gone before shapes are found.
    const Text bounded = word("and.b32", {index, number(kPageBytes / 4 - 1)});
    const Text address = wide(any({"mad.wide.s32", "mad.wide.u32"}), {bounded, "4", "%memory"});
    emit("mad.lo.s32", {"%v0", "%v0", "33", word("ld.global.nc.u32", {"[" + address + "]"})});
    place(skip);
  }

  Text quotient(const Text& dividend, uint32_t divisor) {
    if (oneIn(3)) return quotientByProduct(dividend, divisor);
    return word(any({"div.s32", "div.u32"}),
                {dividend, oneIn(4) ? number(divisor) : argument(divisor)});
  }

  // As compilers and libraries spell it, often with a factor that is too coarse for the dividend.
  Text quotientByProduct(const Text& dividend, uint32_t divisor) {
    const uint32_t form = below(5);
    const uint32_t bits = std::bit_width(divisor - 1);
    const uint32_t shift = form < 2 ? bits : oneIn(2) ? bits - 1 : below(bits);
    const uint32_t factor = (uint64_t{1} << (32 + shift)) / divisor + pick({1U, 1U, 1U, 0U, 2U});
    const Text known = oneIn(4) ? argument(factor) : number(factor);
    if (form == 2) {
      const Text product = wide("mul.wide.u32", {dividend, known});
      return word("cvt.u32.u64", {wide("shr.u64", {product, number(32 + shift)})});
    }
    Text high = word(form == 3 ? "mul.hi.s32" : "mul.hi.u32", {dividend, known});
    if (form == 0) {
      const Text half = word("shr.u32", {word("sub.s32", {dividend, high}), "1"});
      return word("shr.u32", {word("add.s32", {half, high}), number(shift - 1)});
    }
    if (form == 1 || (form == 3 && factor > INT32_MAX)) high = word("add.s32", {high, dividend});
    if (form != 3) return word("shr.u32", {high, number(shift)});
    const Text floor = word("shr.s32", {high, number(shift)});
    return oneIn(6) ? floor
                    : word("add.s32", {floor, word("shr.u32", {any({high, dividend}), "31"})});
  }

  // Such a quotient errs first at the ends of the dividend's range.
  void divideAtTheEnds() {
    const Text unused = number(oneIn(3) ? below(3) : below(14));
    const Text near = word("mad.lo.s32", {"%g", any({"1", "-1"}), any({"0", "0x80000000"})});
    const Text lifted = word(
        "add.s32", {word("shl.b32", {near, unused}), word("shl.b32", {argument(below(2)), "31"})});
    const Text dividend = word(any({"shr.u32", "shr.u32", "shr.s32"}), {lifted, unused});
    absorb(quotientByProduct(dividend, pick({3U, 6U, 7U, 14U, 19U, 25U, 56U, 63U})));
  }

  // The index is taken apart into rows, which may be much shorter than a gang, for a loop.
  void convolve() {
    const uint32_t width = pick({3U, 5U, 7U, 14U, 28U, 33U, 56U, 100U});
    const uint32_t height = pick({3U, 7U, 28U});
    const Text flat = word("add.s32", {"%g", any({"0", "0", "0", "%a", "-9", "%b"})});
    const Text row = quotient(flat, width);
    const Text x = word("sub.s32", {flat, word("mul.lo.s32", {row, argument(width)})});
    const Text plane = quotient(row, height);
    const Text y = word("sub.s32", {row, word("mul.lo.s32", {plane, argument(height)})});
    const Text step = any({"1", "1", "2", "3", argument(1), argument(2)});
    const Text start =
        word("mad.lo.s32", {y, argument(width + below(3)), word("mul.lo.s32", {x, step})});
    const Text turn = word("mov.u32", {"0"});
    const Text head = fresh("L");
    const Text next = fresh("L");
    place(head);
    if (oneIn(2))
      jumpUnless(
          test("lt.u32", {word("add.s32", {x, word("sub.s32", {turn, "1"})}), argument(width)}),
          next);
    readWord(word("mad.lo.s32", {turn, argument(pick({1U, 30U, 300U})), start}));
    if (oneIn(2)) readWord(word("mad.lo.s32", {plane, "9", turn}));
    if (oneIn(8)) emit("red.global.add.u32", {wordAt(Counters, "%g"), "1"});
    place(next);
    emit("add.s32", {turn, turn, "1"});
    jumpIf(test("lt.s32", {turn, oneIn(4) ? word("and.b32", {x, "3"}) : "%a"}), head);
    absorb(any({x, y, plane}));
  }

  // A shift undoes a step, but for where the index wraps around.
  void readShifted() {
    const uint32_t amount = 1 + below(3);
    const uint32_t step = (1U << amount) * pick({1U, 1U, 2U}) + (oneIn(8) ? 1 : 0);
    const uint32_t start = pick({3U, 0x7fffffecU, 0U - 70});
    const Text scaled =
        word("mad.lo.s32", {"%g", number(oneIn(6) ? -int64_t{step} : step), argument(start)});
    const Text sign = any({".s", ".u"});
    const Text index =
        oneIn(4)
            ? word("cvt.u32.u64", {wide("shr" + sign + "64",
                                        {wide("shl.b64", {wide("cvt.u64.u32", {scaled}), "32"}),
                                         number(32 + amount)})})
            : word("shr" + sign + "32", {scaled, number(amount)});
    const uint32_t first = sign == ".s" ? static_cast<int32_t>(start) >> amount : start >> amount;
    readWord(word("sub.s32", {index, argument(first - below(100))}));
    absorb(index);
  }

  Text narrowArithmetic(const Text& a, const Text& b) {
    switch (below(6)) {
      case 0: return half(any({"add.s16", "sub.s16", "xor.b16", "or.b16", "mul.lo.s16"}), {a, b});
      case 1: return half(any({"shr.u16", "shr.s16", "shl.b16"}), {a, number(below(16))});
      case 2: return half("add.s16", {half("and.b16", {a, any({"15", "240", "0x8001"})}), "-8"});
      case 3:
        return half("selp.b16",
                    {a, b, test(any({"lt.s16", "gt.u16", "eq.b16"}), {a, any({b, "100", "-3"})})});
      case 4: return half(any({"cvt.s16.s8", "cvt.u16.u8"}), {a});
      default: return a;
    }
  }

  // The bytes or halves of a record, in any order and up to the page's end, meet in a sum.
  void combineFields() {
    const uint32_t size = pick({1U, 1U, 2U});
    const uint32_t count = pick({2U, 4U, 4U, 5U, 8U, 16U});
    const uint32_t first = below(count);
    const Text record = oneIn(4) ? word("and.b32", {variable(), "255"}) : "%g";
    const Text offset =
        word("mad.lo.s32",
             {record, number(size * pick({count, count, 1U, count + 3})), number(size * below(4))});
    within(Noise, offset, size * count, [&](auto at) {
      Text last = half("mov.b16", {"7"});
      for (uint32_t i = 0; i < count; ++i) {
        const Text field = half("ld.global" + any({".u", ".s"}) + number(8 * size),
                                {at(size * ((first + i) % count))});
        const Text value = narrowArithmetic(narrowArithmetic(field, last), field);
        emit("mad.lo.s32",
             {"%v1", "%v1", "33",
              word(any({"cvt.s32.s16", "cvt.u32.u16", "cvt.rn.f32.s16", "cvt.rn.f32.u8"}),
                   {value})});
        if (oneIn(12)) emit("red.global.add.u32", {wordAt(Counters, "%g"), "%v1"});
        last = field;
      }
    });
  }

  // Both halves of each word are treated alike, but now and then for one.
  void mapPairs() {
    const uint32_t count = pick({1U, 1U, 2U, 3U, 4U});
    const Text operation = any({"max.f16", "min.f16"});
    const Text offset = word("mul.lo.s32", {"%g", number(4 * count)});
    const auto split = [&](const Text& pair) {
      const std::array halves{half("mov.b16", {"0"}), half("mov.b16", {"0"})};
      emit("mov.b32", {"{" + halves[0] + ", " + halves[1] + "}", pair});
      return halves;
    };
    const auto bound = split(any({"%a", "0x3c003800", "%v2"}));
    within(Noise, offset, 8 * count, [&](auto at) {
      std::vector<Text> results;
      for (uint32_t i = 0; i < count; ++i) {
        const auto own = split(word("ld.global.nc.u32", {at(4 * i)}));
        const auto next = split(word("ld.global.nc.u32", {at(4 * (count + i))}));
        // The bound keeps NaNs out, whose bits may differ.
        const auto mapped = [&](uint32_t side) {
          const Text both = half(operation, {own[side], next[oneIn(16) ? 0 : side]});
          return half(operation, {both, half("and.b16", {bound[side], "0xbbff"})});
        };
        results.push_back(word("mov.b32", {"{" + mapped(0) + ", " + mapped(1) + "}"}));
        if (oneIn(8)) absorb(word("cvt.rzi.s32.f16", {own[1]}));
      }
      const Text address = wide("mad.wide.u32", {offset, "1", "%memory"});
      for (uint32_t i = 0; i < count; ++i) {
        emit("st.global.u32",
             {"[" + address + "+" + number(Mapped * kPageDistance + 4 * i) + "]", results[i]});
      }
    });
  }

  // So much code that it exists only under a mask.
  void copyAtLength() {
    within(Noise, word("mad.lo.s32", {"%g", "2", number(kPageBytes - 2 * below(300))}), 2,
           [&](auto at) { absorb(word("ld.global.nc.u16", {at(0)})); });
    for (int step = 0; step < 500; ++step) {
      emit("mad.lo.s32",
           {"%v2", word("xor.b32", {"%v2", word("shr.u32", {"%v2", "7"})}), "33", "%g"});
    }
    within(Packed, word("mad.lo.s32", {"%g", "2", "3800"}), 2,
           [&](auto at) { emit("st.global.u16", {at(0), "%v2"}); });
  }

  bool has_mapped_ = false;
};

}  // namespace

void FlatWriter::begin(uint32_t blocks, uint32_t threads) {
  blocks_ = blocks;
  block_ = {threads, 1, 1};
  emit("ld.param.u64", {"%memory", "[memory]"});
  emit("ld.param.u32", {"%a", "[a]"});
  emit("ld.param.u32", {"%b", "[b]"});
  emit("mov.u32", {"%t", "%tid.x"});
  emit("mad.lo.s32", {"%g", word("mov.u32", {"%ctaid.x"}), number(blockThreads()), "%t"});
  for (const char* name : {"%v0", "%v1", "%v2"}) emit("mov.u32", {name, "%a"});
}

// A sum shows a thread that has run twice.
void FlatWriter::report() {
  emit("red.global.add.u32",
       {wordAt(Results, "%g"),
        word("mad.lo.s32", {"%v0", "31", word("mad.lo.s32", {"%v1", "29", "%v2"})})});
}

Generated FlatWriter::end() {
  place("END");
  return {"// grid " + number(blocks_) + " block " + number(block_[0]) + " 1 1\n" + kPtxHeader +
              ".entry k(.param .u64 memory, .param .u32 a, .param .u32 b) {\n" + declarations() +
              "  .reg .b16 %h<" + number(halves_ + 1) + ">;\n" + text_ + "  ret;\n}\n",
          statements_};
}

Text FlatWriter::argument(uint32_t value) {
  return word("add.s32", {"%a", number(int64_t{value} - kArgumentA)});
}

Text FlatWriter::half(const Text& opcode, Operands operands) {
  const Text name = "%h" + number(halves_++);
  Text all = name;
  for (const Text& operand : operands) all += ", " + operand;
  emit(opcode, {all});
  return name;
}

Generated generateFlat(uint64_t seed, const std::set<unsigned>& omitted) {
  return FlatGenerator(seed, omitted).kernel();
}

}  // namespace heddle::test
