#include "tests/differential/tiles.h"

#include "tests/differential/writer.h"
#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

// The image is the page of noise. Each thread of the grid has a word in each of the next pages.
constexpr uint32_t kResults = kPageDistance;
constexpr uint32_t kOwnWords = 2 * kPageDistance;
constexpr uint32_t kTileBytes = 8192;

class TileWriter : Writer {
 public:
  using Writer::Writer;

  Generated kernel() {
    emit("ld.param.u64", {"%memory", "[memory]"});
    emit("ld.param.u32", {"%a", "[a]"});
    emit("ld.param.u32", {"%b", "[b]"});
    initialiseVariables("%g");
    forOwnWords([&](const Text& cell) { emit("st.shared.u32", {cell, "%t"}); });
    emit("bar.sync 0");
    if (flaw_ == Leaves) jumpIf(test("eq.u32", {"%t", number(below(threads()))}), "END");
    for (budget_ = static_cast<int>(1 + below(2)); budget_ > 0;)
      drawStatement([&] { return when(true, [&] { rounds(); }); });
    emit("st.global.u32", {own(kResults), digest()});
    place("END");
    return {"// grid " + number(1 + below(3)) + " block " + number(columns_) + " " + number(rows_) +
                " 1\n" + kPtxHeader + ".shared .align 16 .b8 tile[" + number(kTileBytes) +
                "];\n.entry k(.param .u64 memory, .param .u32 a, .param .u32 b) {\n" +
                declarations() + text_ + "}\n",
            statements_};
  }

 private:
  enum Flaw : uint8_t {
    Leaves,
    ReadsBefore,
    ReadsAfter,
    WritesSource,
    Overwrites,
    DataBound,
    OwnValue,
    Carries,
    Divides,
    Flaws
  };

  [[nodiscard]] uint32_t threads() const { return columns_ * rows_; }
  Text own(uint32_t page) {
    return "[" + wide("mad.wide.u32", {"%g", "4", "%memory"}) + "+" + number(page) + "]";
  }
  Text cellAt(const Text& offset) {
    return "[" + word("add.s32", {word("mov.u32", {"tile"}), offset}) + "]";
  }

  void forOwnWords(const std::function<void(const Text&)>& body) {
    const Text offset = word("shl.b32", {"%t", "2"});
    const Text head = fresh("L");
    place(head);
    body(cellAt(offset));
    emit("add.s32", {offset, offset, number(4 * threads())});
    jumpIf(test("lt.u32", {offset, number(kTileBytes)}), head);
  }

  void rounds() {
    width_ = pick({5U, 10U, 18U, 18U, 20U, 33U, 34U, 66U});
    pitch_ = width_ + below(3);
    bytes_ = pick({1U, 2U, 4U, 4U, 4U, 8U});
    count_ = std::min(width_ * (3 + below(20)) - (oneIn(4) ? below(width_) : 0),
                      kTileBytes / bytes_ / pitch_ * width_);
    round_ = word("mov.u32", {"0"});
    top_ = word("sub.s32", {word("mov.u32", {"%ctaid.x"}), "1"});
    const Text head = fresh("L");
    place(head);
    if (flaw_ == WritesSource) emit("st.global.u32", {own(kOwnWords), variable()});
    if (flaw_ == ReadsBefore) absorb(word("ld.shared.u32", {cellAt(word("shl.b32", {"%t", "2"}))}));
    fill();
    if (flaw_ == ReadsAfter) absorb(word("ld.shared.u32", {cellAt(word("shl.b32", {"%t", "2"}))}));
    emit("bar.sync 0");
    forOwnWords([&](const Text& cell) {
      emit("mad.lo.s32", {"%v0", "%v0", "33", word("ld.shared.u32", {cell})});
    });
    emit("bar.sync 0");
    emit("add.s32", {round_, round_, "1"});
    if (oneIn(2)) jumpIf(test("lt.u32", {round_, "%a"}), head);
  }

  // Some turns are peeled, and a loop takes the others.
  void fill() {
    const Text index = word("mov.u32", {"%t"});
    const Text bound = flaw_ == DataBound
                           ? word("sub.s32", {number(count_), word("and.b32", {"%v0", "63"})})
                           : number(count_);
    const Text done = fresh("L");
    const auto turn = [&] {
      jumpIf(test("ge.s32", {index, bound}), done);
      copy(index);
      emit("add.s32", {index, index, number(threads())});
    };
    for (uint32_t peeled = below(3); peeled > 0; --peeled) turn();
    const Text head = fresh("L");
    place(head);
    for (uint32_t unrolled = 1 + below(2); unrolled > 0; --unrolled) turn();
    emit("bra", {head});
    place(done);
  }

  void copy(const Text& index) {
    const Text row = oneIn(2) ? word("div.s32", {index, number(width_)})
                              : word("mul.hi.u32", {index, number((UINT32_MAX / width_) + 1)});
    const Text column = word("sub.s32", {index, word("mul.lo.s32", {row, number(width_)})});
    // A thread's turns then write one cell.
    const Text element = flaw_ == Overwrites ? word("mov.u32", {"%t"})
                                             : word("mad.lo.s32", {row, number(pitch_), column});
    const Text offset = word("mul.lo.s32", {element, number(bytes_)});
    const Text y = word("add.s32", {row, word("add.s32", {top_, round_})});
    const Text x = word("sub.s32", {column, any({"1", "%a"})});
    const Text value = wide("mov.u64", {"0"});
    const auto store = [&] { emit("st.shared.u" + number(8 * bytes_), {cellAt(offset), value}); };
    const uint32_t style = below(4);
    if (style == 0) {
      const auto clamp = [&](const Text& one, const char* most) {
        return word("min.s32", {word("max.s32", {one, "0"}), most});
      };
      read(value, clamp(y, "11"), clamp(x, "39"));
      return store();
    }
    const Text outside = fresh("L");
    const Text end = fresh("L");
    if (style == 1) store();
    jumpIf(test("ge.u32", {y, "12"}), outside);
    jumpIf(test("ge.u32", {x, "40"}), outside);
    read(value, y, x);
    if (style != 3) store();
    if (style == 2) emit("bra", {end});
    place(outside);
    if (style != 1) store();
    place(end);
  }

  void read(const Text& value, const Text& y, const Text& x) {
    const Text pixel = word("mad.lo.s32", {y, "40", x});
    emit("ld.global" + any({"", ".nc"}) + ".u" + number(8 * bytes_),
         {value, "[" + wide("mad.wide.s32", {pixel, number(bytes_), "%memory"}) + "]"});
    if (flaw_ == Divides) {
      const Text zero = word("sub.s32", {"%a", number(kArgumentA)});
      const Text skip = fresh("L");
      jumpIf(test("eq.u32", {zero, "0"}), skip);
      emit("cvt.u64.u32", {value, word("div.u32", {"%b", zero})});
      place(skip);
    }
    if (flaw_ == Carries) emit("add.s32", {"%v1", "%v1", word("cvt.u32.u64", {value})});
    const Text term = flaw_ == WritesSource ? word("ld.global.u32", {own(kOwnWords)})
                      : flaw_ == OwnValue || flaw_ == Carries ? variable()
                                                              : "%b";
    emit("add.s64", {value, value, wide("cvt.u64.u32", {term})});
  }

  const uint32_t flaw_ = below(size_t{2} * Flaws);
  const uint32_t columns_ = pick({8U, 16U, 16U, 24U, 32U, 64U, 20U});
  const uint32_t rows_ = pick({1U, 2U, 4U});
  // Of the tile that is being filled.
  uint32_t width_ = 0;
  uint32_t pitch_ = 0;
  uint32_t bytes_ = 0;
  uint32_t count_ = 0;
  Text round_;
  Text top_;
};

}  // namespace

Generated generateTiles(uint64_t seed, const std::set<unsigned>& omitted) {
  return TileWriter(seed, omitted).kernel();
}

}  // namespace heddle::test
