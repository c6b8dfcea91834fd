#include "translator/lower/exponential.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <numbers>

#include "translator/lower/basic_blocks.h"

namespace heddle::lower {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Type;

// The steps are: whole = floor(252 * saturate(x * kSlope + 0.5)) + kRounder, and
// rest = x * kLog2eLow + (x * kLog2e - (whole - kOffset)).
constexpr float kSlope = 0x1.77313ap-8F;
constexpr float kRounder = 0x1.8p23F + 1;
constexpr float kOffset = kRounder + 126;
constexpr float kLog2e = std::numbers::log2e_v<float>;
constexpr float kLog2eLow = 0x1.4ae0cp-26F;

bool areOneRegister(const Operand& a, const Operand& b) {
  return isPlainRegister(a) && isPlainRegister(b) && a.index == b.index;
}

// Whether it computes on floats and rounds so. Naming no rounding means "rn".
bool is(const Instruction* each, std::string_view mnemonic, std::string_view rounding = "rn") {
  if (each == nullptr || each->mnemonic != mnemonic) return false;
  const std::string_view own = each->which({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"});
  return (own.empty() ? "rn" : own) == rounding && each->has("sat") == (mnemonic == "cvt") &&
         llvm::all_of(each->types, [](Type type) { return type == Type::F32; });
}

class Matcher {
 public:
  explicit Matcher(ptx::Body& body) : registers_(body.registers.size()) {
    for (const auto* outer : {&body.parameters, &body.results}) {
      for (const Operand& each : *outer)
        forEachRegister(each, [&](uint32_t index) { registers_[index].is_passed = true; });
    }
    for (Instruction& each : body.instructions) {
      for (const auto [position, operand] : llvm::enumerate(each.operands)) {
        forEachRegister(operand, [&](uint32_t index) {
          Register& named = registers_[index];
          position == 0 ? named.writers.push_back(&each) : named.readers.push_back(&each);
        });
      }
    }
  }

  void joinIn(std::span<Instruction> block) {
    first_ = block.data();
    end_ = first_ + block.size();
    for (Instruction& each : block) tryToJoin(each);
  }

 private:
  void tryToJoin(Instruction& power) {
    if (!is(&power, "ex2") || power.guard || !isPlainRegister(power.operands[0])) return;
    const Instruction* low = source(&power, 1);
    if (!is(low, "fma") || !holds(low->operands[2], kLog2eLow)) return;
    const Operand x = low->operands[1];
    const Instruction* high = source(low, 3);
    if (!isProductOf(high, x, kLog2e)) return;
    const Instruction* whole = subtractedIn(*high);
    if (!is(whole, "fma", "rm") || !holds(whole->operands[2], 252) ||
        !holds(whole->operands[3], kRounder) || !is(source(whole, 1), "cvt")) {
      return;
    }
    const Instruction* start = source(source(whole, 1), 1);
    if (!isProductOf(start, x, kSlope) || !holds(start->operands[3], 0.5F)) return;
    const auto& writers = registers_[x.index].writers;
    const auto next = std::ranges::lower_bound(writers, start);
    if (next != writers.end() && *next <= &power) return;
    if (Instruction* scale = scaleOf(power, *whole))
      power.operands = {power.operands[0], std::exchange(scale->operands[0], {}), x};
  }

  // Its instructions are in their order.
  struct Register {
    std::vector<Instruction*> writers;
    std::vector<const Instruction*> readers;
    bool is_passed = false;  // to or from the function
  };

  // Null unless one instruction alone sets the register, and that always.
  [[nodiscard]] Instruction* writerOf(const Operand& operand) const {
    if (!isPlainRegister(operand)) return nullptr;
    const Register& named = registers_[operand.index];
    if (named.is_passed || named.writers.size() != 1) return nullptr;
    Instruction* writer = named.writers[0];
    return !writer->guard && areOneRegister(writer->operands[0], operand) ? writer : nullptr;
  }

  static bool isMove(const Instruction* each) {
    return each != nullptr && each->mnemonic == "mov" &&
           (each->type() == Type::B32 || each->type() == Type::F32);
  }

  // What computes an operand earlier in the basic block, behind at most one move.
  [[nodiscard]] const Instruction* source(const Instruction* reader, size_t position) const {
    const Instruction* writer = writerOf(reader->operands[position]);
    if (writer == nullptr || writer < first_ || writer >= reader) return nullptr;
    if (!isMove(writer)) return writer;
    const Instruction* moved = writerOf(writer->operands[1]);
    return moved != nullptr && moved >= first_ && moved < writer ? moved : nullptr;
  }

  [[nodiscard]] bool holds(const Operand& operand, float number) const {
    const Instruction* writer = writerOf(operand);
    const Operand& given = isMove(writer) ? writer->operands[1] : operand;
    const bool is_bits =
        given.kind == Operand::Kind::Float32 ||
        (given.kind == Operand::Kind::Integer && isMove(writer) && writer->type() == Type::B32);
    return is_bits && !given.negated && !operand.negated &&
           static_cast<uint32_t>(given.value) == std::bit_cast<uint32_t>(number);
  }

  [[nodiscard]] bool isProductOf(const Instruction* each, const Operand& x, float factor) const {
    return is(each, "fma") && areOneRegister(each->operands[1], x) &&
           holds(each->operands[2], factor);
  }

  // The `whole` of a multiply-add that adds -(whole - kOffset).
  [[nodiscard]] const Instruction* subtractedIn(const Instruction& sum) const {
    const Instruction* negation = source(&sum, 3);
    const Instruction* difference = is(negation, "neg") ? source(negation, 1) : nullptr;
    return is(difference, "add") && holds(difference->operands[2], -kOffset) ? source(difference, 1)
                                                                             : nullptr;
  }

  // What sets the other factor, if the two are only ever multiplied with each other.
  [[nodiscard]] Instruction* scaleOf(const Instruction& power, const Instruction& whole) const {
    const Operand& rest = power.operands[0];
    const auto& products = registers_[rest.index].readers;
    if (writerOf(rest) == nullptr || products.empty() || products[0]->operands.size() < 3)
      return nullptr;
    const Operand& other =
        products[0]->operands[areOneRegister(products[0]->operands[1], rest) ? 2 : 1];
    Instruction* scale = writerOf(other);
    if (scale == nullptr || scale < first_ || scale >= end_ ||
        registers_[other.index].readers != products) {
      return nullptr;
    }
    const Instruction* shift = isMove(scale) ? source(scale, 1) : scale;
    if (shift == nullptr || shift->opcode != "shl.b32" || source(shift, 1) != &whole ||
        shift->operands[2].kind != Operand::Kind::Integer || shift->operands[2].value != 23) {
      return nullptr;
    }
    const auto multiplies = [&](const Instruction* each) {
      const auto& operands = each->operands;
      return (is(each, "mul") || is(each, "fma")) &&
             (each < std::min<const Instruction*>(scale, &power) ||
              each > std::max<const Instruction*>(scale, &power)) &&
             std::ranges::is_permutation(std::span(operands).subspan(1, 2), std::array{rest, other},
                                         areOneRegister);
    };
    const bool reads_once = std::ranges::adjacent_find(products) == products.end();
    return reads_once && llvm::all_of(products, multiplies) ? scale : nullptr;
  }

  std::vector<Register> registers_;
  const Instruction* first_ = nullptr;
  const Instruction* end_ = nullptr;
};

}  // namespace

void joinExponentials(ptx::Body& body) {
  if (llvm::none_of(body.instructions, [](const Instruction& each) { return is(&each, "ex2"); }))
    return;
  Matcher matcher(body);
  for (const auto block : basicBlocksOf(body)) matcher.joinIn(block);
}

}  // namespace heddle::lower
