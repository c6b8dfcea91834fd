#include "tests/differential/strided.h"

#include <bit>

#include "tests/differential/flat.h"

namespace heddle::test {
namespace {

class UnrolledGenerator : FlatWriter {
 public:
  using FlatWriter::FlatWriter;

  Generated kernel() {
    begin(1 + below(3), pick({32U, 64U, 100U, 128U}));
    for (budget_ = static_cast<int>(1 + below(2)); budget_ > 0;) {
      drawStatement([&] { return when(true, [&] { unrolledLoop(); }); });
    }
    report();
    return end();
  }

 private:
  enum Flaw : uint8_t {
    Offset,
    Operation,
    Bound,
    Skip,
    Remainder,
    Guard,
    Result,
    Reuse,
    Pointer,
    Step,
    Condition,
    Distance,
    Divisor,
    Entry,
    Start,
    Half,
    Flaws
  };
  enum Count : uint8_t { Guarded, Largest, WithoutOverflow, Lowered, Counts };

  [[nodiscard]] uint32_t flawed(Flaw flaw) const { return flaw_ == flaw ? 1 : 0; }
  Text integer(const Text& opcode, Operands operands) {
    return make(bits_ == "32" ? "%r" : "%d", opcode + bits_, operands);
  }
  Text extended(const Text& value) { return bits_ == "32" ? value : wide("cvt.u64.u32", {value}); }
  Text less(const Text& a, const Text& b) { return test("lt" + sign_ + bits_, {a, b}); }
  Text addressOf(const Text& index) {
    return wide("add.s64", {"%memory", bits_ == "32" ? wide("cvt.s64.s32", {index}) : index});
  }

  void unrolledLoop() {
    flaw_ = below(2 * Flaws);
    bits_ = any({"32", "32", "64"});
    sign_ = any({".s", ".u"});
    step_size_ = pick({8U, 32U, 32U, 96U, 224U, 256U});
    copies_ = pick({2U, 4U, 4U, step_size_ <= 96 ? 8U : 4U});
    step_is_known_ = !oneIn(3);
    step_ = step_is_known_ ? number(step_size_) : extended(argument(step_size_));
    parts_ = below(16);
    const Text start = extended(any({"%t", "%g", word("and.b32", {"%t", "31"})}));
    const uint32_t length = below(std::min(1500U, 12 * step_size_));
    const auto count =
        static_cast<Count>(below(step_is_known_ && sign_ == ".s" ? Counts : Lowered));
    const Text bound = count == Lowered ? number(length) : extended(argument(length));
    const Text after = fresh("L");
    if (count == Guarded && flaw_ != Guard) jumpUnless(less(start, bound), after);
    const auto [last, distance] = lastTurn(count, start, bound);
    const Text counter = integer("mov.b", {start});
    rest(counter, last, distance);
    if (flaw_ == Reuse) emit("mov.b32", {"%v2", "%v0"});
    const bool by_distance = !distance.empty() && step_is_known_ && oneIn(2);
    const uint32_t few = (copies_ - 1 + flawed(Skip)) * (by_distance ? step_size_ : 1);
    jumpIf(test("lt.u" + bits_, {by_distance ? distance : last, number(few)}), after);
    const int64_t lowering = count == Lowered ? copies_ * step_size_ : 0;
    bulk(counter, integer("add.s", {bound, number(int64_t{40} * flawed(Bound) - lowering)}),
         count == Lowered);
    if (flaw_ == Result) emit("add.s32", {"%v0", "%v0", "1"});
    place(after);
  }

  // Also gives the distance of which it is the quotient, if it is one.
  std::pair<Text, Text> lastTurn(Count count, const Text& start, const Text& bound) {
    const Text second = integer("add.s", {start, step_});
    const Text end =
        count == Guarded ? bound
        : count == Lowered
            ? integer("add.s", {integer("max.s", {start, integer("sub.s", {bound, step_})}), step_})
            : integer("max" + sign_, {bound, second});
    if (count != WithoutOverflow) {
      const Text distance =
          integer("add.s",
                  {flaw_ == Distance ? integer("neg.s", {start}) : integer("not.b", {start}), end});
      return {quotient(distance), distance};
    }
    const Text goes_on =
        integer("selp.b", {"1", "0", less(flaw_ == Distance ? start : second, bound)});
    const Text distance = integer("sub.s", {end, integer("add.s", {second, goes_on})});
    return {integer("add.s", {quotient(distance), goes_on}), ""};
  }

  Text quotient(const Text& dividend) {
    const uint32_t divisor = step_size_ << flawed(Divisor);
    if (step_is_known_ && std::has_single_bit(divisor))
      return integer("shr.u", {dividend, number(std::countr_zero(divisor))});
    if (step_is_known_ && bits_ == "32") {
      const Text odd = word("shr.u32", {dividend, "5"});
      const Text factor = number((uint64_t{1} << 32) / (divisor / 32) + 1);
      return word("cvt.u32.u64", {wide("shr.u64", {wide("mul.wide.u32", {odd, factor}), "32"})});
    }
    const Text by = integer("shl.b", {step_, number(flawed(Divisor))});
    if (bits_ == "32") return word("div.u32", {dividend, by});
    const Text result = fresh("%d");
    const Text narrow = fresh("L");
    const Text done = fresh("L");
    const Text high = wide("and.b64", {wide("or.b64", {dividend, by}), "0xffffffff00000000"});
    jumpIf(test("eq.s64", {high, "0"}), narrow);
    emit("div.u64", {result, dividend, by});
    emit("bra", {done});
    place(narrow);
    emit("cvt.u64.u32",
         {result, word("div.u32", {word("cvt.u32.u64", {dividend}), word("cvt.u32.u64", {by})})});
    place(done);
    return result;
  }

  void rest(const Text& counter, const Text& last, const Text& distance) {
    const Text most = number(copies_ - 1);
    const Text turns =
        integer("and.b", {integer("add.s", {last, number(1 + flawed(Remainder))}), most});
    const Text junction = fresh("L");
    const auto has_all = [&](const Text& value, const Text& bits) {
      return test("eq.b" + bits_, {integer("and.b", {value, bits}), bits});
    };
    if (flaw_ == Remainder || oneIn(2)) {
      jumpIf(test((flaw_ == Entry ? "le.u" : "eq.b") + bits_, {turns, number(flawed(Entry))}),
             junction);
    } else if (!distance.empty() && step_is_known_ && std::has_single_bit(step_size_) &&
               flaw_ != Divisor) {
      jumpIf(has_all(distance, number((copies_ - 1 - flawed(Entry)) * step_size_)), junction);
    } else {
      jumpIf(has_all(last, number(copies_ - 1 - flawed(Entry))), junction);
    }
    const uint32_t way = below(3);
    const Text left = way == 0   ? integer("mov.b", {turns})
                      : way == 1 ? integer("neg.s", {turns})
                                 : integer("mov.b", {"0"});
    const Text pointer = oneIn(2) ? addressOf(counter) : "";
    const Text gain = wideStep(1);
    const Text head = fresh("L");
    place(head);
    body(pointer.empty() ? addressOf(counter) : pointer, counter, false);
    emit("add.s" + bits_, {counter, counter, step_});
    if (!pointer.empty()) emit("add.s64", {pointer, pointer, gain});
    emit("add.s" + bits_, {left, left, way == 0 ? "-1" : "1"});
    jumpIf(test("ne.s" + bits_, {left, way == 2 ? turns : "0"}), head);
    place(junction);
  }

  Text wideStep(uint32_t times) {
    if (step_is_known_) return number(times * step_size_);
    return wide("mul.lo.s64",
                {bits_ == "32" ? wide("cvt.s64.s32", {step_}) : step_, number(times)});
  }

  void bulk(const Text& counter, const Text& bound, bool tests_old) {
    if (flaw_ == Start) emit("add.s32", {"%v0", "%v0", "1"});
    const Text pointer =
        oneIn(2) ? wide("add.s64", {addressOf(counter), number(flawed(Pointer))}) : "";
    const Text gain = wideStep(copies_ + flawed(Step));
    const uint32_t odd_one = below(copies_);
    const Text head = fresh("L");
    place(head);
    for (uint32_t copy = 0; copy < copies_; ++copy) {
      const Text index = integer("mad.lo.s", {step_, number(copy), counter});
      body(pointer.empty() ? addressOf(index) : wide("add.s64", {pointer, wideStep(copy)}), index,
           copy == odd_one);
    }
    if (!pointer.empty()) emit("add.s64", {pointer, pointer, gain});
    const Text old = integer("mov.b", {counter});
    emit("add.s" + bits_,
         {counter, counter, integer("mul.lo.s", {step_, number(copies_ + flawed(Step))})});
    jumpIf(less(tests_old ? old : counter, bound), head);
  }

  void body(const Text& address, const Text& index, bool may_differ) {
    const auto change = [&](Flaw flaw) { return may_differ ? flawed(flaw) : 0; };
    const Text value =
        word("ld.global.nc.u8", {"[" + address + "+" + number(change(Offset)) + "]"});
    emit("mad.lo.s32", {"%v0", "%v0", number(33 + change(Operation)), value});
    if ((parts_ & 1) != 0)
      emit("xor.b32", {"%v1", "%v1", bits_ == "32" ? index : word("cvt.u32.u64", {index})});
    if ((parts_ & 2) != 0) {
      const Text skip = fresh("L");
      jumpIf(test("gt.u32", {value, number(100 + 50 * change(Condition))}), skip);
      emit("red.global.add.u32", {wordAt(Counters, "%g"), value});
      if ((parts_ & 4) != 0) emit("add.s32", {"%v1", "%v1", "%v0"});
      place(skip);
    }
    if ((parts_ & 8) != 0) {
      const Text low = half("mov.b16", {"0"});
      const Text high = half("mov.b16", {"0"});
      emit("mov.b32", {"{" + low + ", " + high + "}", "%v0"});
      emit("mov.b32", {"%v0", change(Half) != 0 ? "{" + high + ", " + low + "}"
                                                : "{" + low + ", " + high + "}"});
    }
  }

  uint32_t flaw_ = Flaws;
  Text bits_, sign_, step_;
  uint32_t step_size_ = 0;
  bool step_is_known_ = false;
  uint32_t copies_ = 0;
  uint32_t parts_ = 0;  // of the body, as bits
};

class SweepGenerator : FlatWriter {
 public:
  using FlatWriter::FlatWriter;

  Generated kernel() {
    begin(3 + below(6), pick({16U, 32U, 64U, 40U}));
    budget_ = 1;
    drawStatement([&] { return when(true, [&] { gridStrideLoop(); }); });
    return end();
  }

 private:
  enum Flaw : uint8_t { Before, After, Carried, InShared, Late, Negative, Leaves, Reread, Flaws };

  void gridStrideLoop() {
    const uint32_t flaw = below(2 * Flaws);
    const Text step =
        word("mul.lo.s32", {word("mov.u32", {"%nctaid.x"}), word("mov.u32", {"%ntid.x"})});
    const Text sign = flaw == Negative ? ".s32" : any({".s32", ".u32"});
    const int64_t first = flaw == Late       ? 9 + below(300)
                          : flaw == Negative ? -int64_t{below(90)}
                                             : 0;
    const Text counter = word("add.s32", {"%g", number(first)});
    const Text other = word("mul.lo.s32", {"%g", "7"});
    const Text bound = argument(below(pick({100U, 900U})));
    emit(".shared .b32 scratch[64]");
    const Text own = word("mad.lo.s32", {"%t", "4", word("mov.u32", {"scratch"})});
    const Text cell = wordAt(Results, "%g");
    if (flaw == Before) emit("red.global.add.u32", {cell, "1"});
    if (flaw == InShared) emit("st.shared.u32", {"[" + own + "]", "%g"});
    if (flaw == Reread) emit("ld.global.u32", {"%v1", cell});
    if (oneIn(2)) jumpUnless(test("lt" + sign, {counter, bound}), "END");
    const Text head = fresh("L");
    place(head);
    const Text index = word("and.b32", {word("sub.s32", {counter, number(first)}), "1023"});
    Text value = word("mad.lo.s32", {counter, "%v1", other});
    if (oneIn(2))
      value = word("xor.b32", {value, word("ld.global.nc.u32", {wordAt(Noise, index)})});
    if (flaw == Carried) emit("add.s32", {"%v1", "%v1", value});
    if (flaw == InShared) {
      value = word("add.s32", {value, word("ld.shared.u32", {"[" + own + "]"})});
      emit("st.shared.u32", {"[" + own + "]", value});
    }
    if (flaw == Reread) emit("st.global.u32", {cell, value});
    if (flaw == Leaves) jumpIf(test("eq.u32", {word("and.b32", {value, "7"}), "0"}), "END");
    store(flaw == Late || flaw == Negative ? index : counter, value);
    const bool tests_old = oneIn(3);
    const Text old = word("mov.u32", {counter});
    emit("add.s32", {counter, counter, step});
    emit("add.s32", {other, other, "-5"});
    jumpIf(tests_old ? test("lt.s32", {old, word("sub.s32", {bound, step})})
                     : test(any({"lt", "le"}) + sign, {counter, bound}),
           head);
    if (flaw == After) emit("st.global.u32", {cell, counter});
  }

  // Whole lines of the cache or not, of several widths.
  void store(const Text& index, const Text& value) {
    const uint32_t form = below(4);
    const Text address = wide("mad.wide.u32", {index, form == 0 ? "2" : "4", "%memory"});
    const uint32_t start = (Mapped * kPageDistance) + pick({0U, 0U, 32U, 4U});
    const auto at = [&](uint32_t offset) {
      return "[" + address + "+" + number(start + offset) + "]";
    };
    if (form > 1) return emit("st.global.u32", {at(0), value});
    emit("st.global.u16", {at(0), value});
    if (form == 1) emit("st.global.u16", {at(2), index});
  }
};

}  // namespace

Generated generateStrided(uint64_t seed, const std::set<unsigned>& omitted) {
  return seed % 3 == 0 ? SweepGenerator(seed, omitted).kernel()
                       : UnrolledGenerator(seed, omitted).kernel();
}

}  // namespace heddle::test
