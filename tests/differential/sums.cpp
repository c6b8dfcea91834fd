#include "tests/differential/sums.h"

#include "tests/differential/writer.h"
#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

// Of `memory`, whose last page `other` may share.
constexpr uint32_t kResults = kPageDistance;
constexpr uint32_t kLastPage = 2 * kPageDistance;
// A page holds bins of words, bins of pairs, cells for operations that may be idle, and a word for
// each thread.
constexpr uint32_t kPairs = 256;
constexpr uint32_t kCells = 768;
constexpr uint32_t kOwnWords = 1536;

class SumWriter : Writer {
 public:
  using Writer::Writer;

  Generated kernel() {
    emit("ld.param.u64", {"%memory", "[memory]"});
    emit("ld.param.u64", {"%other", "[other]"});
    emit("ld.param.u32", {"%a", "[a]"});
    emit("ld.param.u32", {"%b", "[b]"});
    initialiseVariables("%g");
    for (budget_ = static_cast<int>(1 + below(6)); budget_ > 0;) statement(2);
    emit("st.global.u32", {at("%memory", "%g", 4, kResults), digest()});
    const uint32_t other = aliased_ ? kLastPage : kLastPage + kPageDistance;
    return {"// grid " + number(2 + below(3)) + " block " + any({"64", "100", "128", "160"}) +
                " 1 1 other " + number(other) + "\n" + kPtxHeader +
                ".entry k(.param .u64 memory, .param .u32 a, .param .u32 b, .param .u64 other) {\n"
                ".reg .b64 %other;\n" +
                declarations() + text_ + "}\n",
            statements_};
  }

 private:
  enum Flaw : uint8_t { ReadsBack, UsesOld, MixesWidths, KeepsPointer, Flaws };

  Text at(const Text& base, const Text& index, uint32_t bytes, uint32_t start) {
    return "[" + wide("mad.wide.u32", {index, number(bytes), base}) + "+" + number(start) + "]";
  }
  Text bin(uint32_t count) {
    const Text noise = word("ld.global.u32", {at("%memory", "%g", 4, 4 * below(256))});
    return word("and.b32", {oneIn(2) ? noise : expression(Scope::Thread), number(count - 1)});
  }

  void statement(unsigned depth) {
    drawStatement([&] {
      switch (below(10)) {
        case 0: return when(depth > 0, [&] { branch(depth - 1); });
        case 1: return when(depth > 0, [&] { loop(depth - 1); });
        case 2 ... 3: return when(true, [&] { repeatable(); });
        case 4 ... 5: return when(!is_wide_ && !holds_sizes_, [&] { addToOwnWord(); });
        default: return when(true, [&] { holds_sizes_ ? readSize() : add(); });
      }
    });
  }

  void branch(unsigned depth) {
    const Text skip = fresh("L");
    jumpIf(condition(Scope::Thread), skip);
    statement(depth);
    place(skip);
  }

  void loop(unsigned depth) {
    const Text turns = bin(4);
    const Text head = fresh("L");
    place(head);
    statement(depth);
    assignment();
    emit("sub.s32", {turns, turns, "1"});
    jumpIf(test("ge.s32", {turns, "0"}), head);
  }

  // The next page lies in the same allocation, but beyond any copy.
  void add() {
    const Text page = aliased_ || !oneIn(4) ? "0" : bin(2);
    const Text base = wide("mad.wide.u32", {page, number(kPageDistance), "%other"});
    if (is_wide_ != (flaw_ == MixesWidths && oneIn(2)))
      return emit("red.global.add.u64", {at(base, bin(64), 8, kPairs), "%wide"});
    emit("red.global.add.u32", {at(base, bin(64), 4, 0), oneIn(2) ? "1" : variable()});
  }

  void addToOwnWord() {
    const Text old = word("atom.global.add.u32", {at("%other", "%g", 4, kOwnWords), variable()});
    if (flaw_ == UsesOld) absorb(old);
    if (flaw_ == ReadsBack) absorb(word("ld.global.u32", {at("%other", "%g", 4, kOwnWords)}));
    if (aliased_) absorb(word("ld.global.u32", {at("%memory", "%g", 4, kLastPage + kOwnWords)}));
    if (flaw_ == KeepsPointer)
      absorb(word("ld.global.u32", {at(keptPointer(), "%g", 4, kOwnWords)}));
  }

  // All threads leave the same pointer there.
  Text keptPointer() {
    const Text slot = at("%memory", "0", 8, kResults + kPageBytes - 8);
    emit("st.global.u64", {slot, "%other"});
    return wide("ld.global.u64", {slot});
  }

  // Fitted code may hold a fixed cell as a constant, unless its one reader changes it first.
  void readSize() {
    const uint32_t thread = below(64);
    const uint32_t cell = kOwnWords + 4 * thread;
    const Text skip = fresh("L");
    jumpUnless(test("eq.u32", {"%g", number(thread)}), skip);
    if (aliased_ || flaw_ == ReadsBack || flaw_ == KeepsPointer) {
      const Text base = aliased_ ? "%memory" : flaw_ == ReadsBack ? "%other" : keptPointer();
      emit(any({"st.global.u32", "red.global.add.u32"}),
           {at(base, "%g", 4, kOwnWords + (aliased_ ? kLastPage : 0)), variable()});
    }
    absorb(
        word(any({"ld.global.u32", "ld.global.s8", "ld.u16"}), {"[%other+" + number(cell) + "]"}));
    place(skip);
  }

  // Each kind has its own cells. Which thread changes one is open, but not how many do.
  void repeatable() {
    const uint32_t kind = below(6);
    const Text index = bin(oneIn(3) ? 1 : 32);
    const Text cell = at("%memory", index, 4, kLastPage + kCells + (128 * kind));
    if (kind < 4) {
      const std::array operations{"max.u32", "min.s32", "or.b32", "max.s32"};
      return emit(Text("red.global.") + operations[kind], {cell, variable()});
    }
    const Text key = word("add.s32", {index, "1"});
    const Text old = kind == 4 ? word("atom.global.cas.b32", {cell, "0", key})
                               : word("atom.global.exch.b32", {cell, key});
    emit("red.global.add.u32", {at("%memory", "0", 4, kResults + kPageBytes - 16), old});
  }

  const uint32_t flaw_ = below(size_t{2} * Flaws);
  const bool aliased_ = oneIn(5);
  const bool is_wide_ = oneIn(4);
  const bool holds_sizes_ = oneIn(4);
};

}  // namespace

Generated generateSums(uint64_t seed, const std::set<unsigned>& omitted) {
  return SumWriter(seed, omitted).kernel();
}

}  // namespace heddle::test
