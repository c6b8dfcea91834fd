// wgmma, and mma on narrow floats, in both tiers. The host multiplies whole matrices, and lays them
// out in registers and in shared memory as the manual's figures and canonical layouts say.
#include <bit>
#include <cmath>
#include <map>
#include <random>

#include "tests/instructions/checks.h"

namespace heddle::instructions {
namespace {

constexpr unsigned kThreads = 256;  // two warpgroups, which get the same operands
constexpr unsigned kSharedBytes = 1 << 16;
// Far enough apart for every layout.
constexpr unsigned kLeading = 8192;
constexpr unsigned kStride = 1024;

struct Element {
  explicit Element(const std::string& type, bool packed = false) : name(type) {
    static const std::map<std::string, unsigned> kBits{{"f16", 16}, {"bf16", 16}, {"tf32", 32},
                                                       {"f32", 32}, {"s32", 32},  {"b1", 1}};
    bits = kBits.contains(type) ? kBits.at(type) : packed ? 4 : 8;
  }

  [[nodiscard]] double value(uint32_t code) const {
    if (name == "s32") return static_cast<int32_t>(code);
    if (name == "s8") return static_cast<int8_t>(code);
    if (name == "u8" || name == "b1") return code;
    if (name == "ue8m0") return std::ldexp(1, static_cast<int>(code) - 127);
    if (bits > 8)
      return numberOf(Kind(bits == 32 ? "f32" : name), name == "tf32" ? code & 0xffffe000 : code);
    const int exponent_bits = name[name.size() - 3] - '0';
    const int fraction_bits = name.back() - '0';
    if (code == nonFinite() && exponent_bits >= 4) return NAN;
    if (name == "e2m1" && bits == 8) code >>= 2;
    const int exponent = static_cast<int>(code >> fraction_bits) % (1 << exponent_bits);
    const unsigned digits =
        (code % (1 << fraction_bits)) + (exponent != 0 ? 1 << fraction_bits : 0);
    const double size =
        std::ldexp(digits, std::max(exponent, 1) + 1 - (1 << (exponent_bits - 1)) - fraction_bits);
    return (code >> (exponent_bits + fraction_bits) & 1) != 0 ? -size : size;
  }

  // An infinity of the wider floats, and a NaN of those of eight bits.
  [[nodiscard]] uint32_t nonFinite() const {
    return bits == 32 ? 0x7f800000 : bits == 8 ? 0x7f : name == "f16" ? 0x7c00 : 0x7f80;
  }

  // Floats are of moderate size, so that no term hides the others.
  [[nodiscard]] uint32_t draw(std::mt19937& random) const {
    for (;;) {
      const uint32_t code = random() >> (32 - bits) & (name == "ue4m3" ? 0x7f : ~0U);
      const double size = std::abs(value(code));
      const bool is_integer = name[0] == 's' || name == "u8" || name == "b1";
      if (is_integer || (size <= 8 && (size >= 0.125 || name[0] == 'e'))) return code;
    }
  }

  std::string name;
  unsigned bits;
};

struct Shape {
  std::string modifiers;  // those before the types
  unsigned n;
  unsigned k;
  std::array<const char*, 3> types;  // of D, A and B
};

struct Product {
  Shape shape;
  bool warpgroup = false;
  bool sparse = false;
  unsigned selector = 0;
  bool spoils_b = false;  // one element of each column is not finite
  // Of wgmma. A span of 16 bytes has no swizzle.
  bool a_in_shared = false;
  unsigned span = 16;
  bool transposes = false;
  bool negates = false;
  bool keeps = true;
  // Of block scaling.
  const char* scale = nullptr;
  unsigned scales = 1;
};

class Trial {
 public:
  explicit Trial(const Product& product)
      : p_(product),
        d_(shape_.types[0]),
        a_(shape_.types[1], shape_.modifiers.find("mxf4") != std::string::npos),
        b_(shape_.types[2], a_.bits == 4) {}

  void verify(Tier tier) {
    const Matrix c = fragment(d_, shape_.n, 2, false);
    const Matrix a = expanded(p_.a_in_shared ? inShared(a_, 0, m_, kept_)
                                             : fragment(a_, kept_, 32 / a_.bits, false));
    const Matrix b = p_.warpgroup ? inShared(b_, kSharedBytes / 2, shape_.n, shape_.k)
                                  : fragment(b_, shape_.k, 32 / b_.bits, true);
    const Matrix scales_a = scales(false);
    const Matrix scales_b = scales(true);
    const auto outcome = test::PtxRunner(ptx()).run("k",
                                                    {.block = {kThreads, 1, 1},
                                                     .dynamic_shared_bytes = kSharedBytes + 8,
                                                     .force_threads = tier == Tier::Threads},
                                                    registers_.data(), shared_.data());
    ASSERT_TRUE(outcome.ok() && outcome.tier == tier) << outcome << "\n" << instruction();
    for (unsigned i = 0; i < m_ * shape_.n; ++i) {
      const unsigned row = i / shape_.n;
      const unsigned column = i % shape_.n;
      double sum = p_.keeps ? c[row][column] : 0;
      double size = std::abs(sum);
      for (unsigned k = 0; k < shape_.k; ++k) {
        if (std::isnan(a[row][k])) continue;
        const unsigned chunk = k * p_.scales / shape_.k;
        const double term =
            a[row][k] * scales_a[row][chunk] * b[column][k] * scales_b[column][chunk];
        sum += p_.negates ? -term : term;
        size += std::abs(term);
      }
      const auto [thread, bit] = placeOf(d_, row, column, 2, false);
      const uint32_t word = registers_[(bit / 32 * kThreads) + thread + (kThreads / 2)];
      const double allowed = d_.name == "s32" ? 0 : std::ldexp(size, d_.bits == 16 ? -11 : -19);
      const double found = d_.value(word >> (bit % 32) & ~0U >> (32 - d_.bits));
      ASSERT_TRUE(std::isfinite(sum) ? std::abs(found - sum) <= allowed : !std::isfinite(found))
          << found << " for " << sum << " at " << row << ", " << column << " of " << instruction();
    }
  }

 private:
  using Matrix = std::vector<std::vector<double>>;  // by rows, or by the columns of B

  // The thread and the bit of its registers. A thread has `run` adjacent elements of a line.
  static std::pair<unsigned, unsigned> placeOf(const Element& element, unsigned line,
                                               unsigned position, unsigned run, bool is_b) {
    const unsigned piece = position / (4 * run);
    const unsigned index = ((is_b ? piece : (2 * piece) + (line / 8 % 2)) * run) + (position % run);
    return {(line / 16 * 32) + (line % 8 * 4) + (position / run % 4), index * element.bits};
  }

  // Adds registers, and returns the first.
  unsigned addOperand(unsigned count) {
    const unsigned first = registers_.size() / kThreads;
    registers_.resize(size_t{first + count} * kThreads);
    std::string list;
    for (unsigned i = 0; i < count; ++i) list += (i == 0 ? "r" : ", r") + std::to_string(first + i);
    operands_.push_back(list);
    return first;
  }
  void set(unsigned first, unsigned thread, unsigned bit, uint32_t code) {
    for (; thread < kThreads; thread += 2 * m_)
      registers_[((first + (bit / 32)) * kThreads) + thread] |= code << (bit % 32);
  }

  uint32_t draw(const Element& element, unsigned line, unsigned k) {
    const bool spoiled = p_.spoils_b && &element == &b_ && k == 5 * line % shape_.k;
    return spoiled ? element.nonFinite() : element.draw(random_);
  }

  Matrix fragment(const Element& element, unsigned length, unsigned run, bool is_b) {
    Matrix matrix(is_b ? 8 : m_, std::vector<double>(length));
    const unsigned first = addOperand(length * element.bits / (is_b ? 128 : 64));
    operands_.back() = "{" + operands_.back() + "}";
    for (unsigned i = 0; i < matrix.size() * length; ++i) {
      const uint32_t code = draw(element, i / length, i % length);
      const auto [thread, bit] = placeOf(element, i / length, i % length, run, is_b);
      set(first, thread, bit, code);
      matrix[i / length][i % length] = element.value(code);
    }
    return matrix;
  }

  // In bits, before the swizzle.
  [[nodiscard]] unsigned offsetOf(const Element& element, unsigned line, unsigned k) const {
    const unsigned span = 8 * p_.span;
    const unsigned along = (p_.transposes ? line : k) * element.bits;
    const unsigned across = p_.transposes ? k : line;
    const bool swapped = p_.transposes && p_.span == 16;
    return (along % span) + (along / span * 8 * (swapped ? kStride : kLeading)) +
           (across % 8 * span) + (across / 8 * 8 * (swapped ? kLeading : kStride));
  }

  Matrix inShared(const Element& element, unsigned start, unsigned lines, unsigned length) {
    if (p_.span == 128 && !p_.transposes) start += 64;  // a later step along K
    const uint64_t mode =
        std::map<unsigned, uint64_t>{{16, 0}, {128, 1}, {64, 2}, {32, 3}}.at(p_.span);
    operands_.push_back(&element == &a_ ? "of_a" : "of_b");
    descriptors_ +=
        "add.u64 " + operands_.back() + ", base, " +
        std::to_string((start + (kLeading << 16) + (uint64_t{kStride} << 32)) >> 4 | mode << 62) +
        ";\n";
    Matrix matrix(lines, std::vector<double>(length));
    for (unsigned i = 0; i < lines * length; ++i) {
      const uint32_t code = draw(element, i / length, i % length);
      unsigned bit = (8 * start) + offsetOf(element, i / length, i % length);
      bit ^= bit / 1024 % (p_.span / 16) * 128;
      shared_.at(bit / 32) |= code << (bit % 32);
      matrix[i / length][i % length] = element.value(code);
    }
    return matrix;
  }

  // A lane describes four chunks of two rows of the wider floats, or else eight chunks of one row.
  // The result has NaNs where the matrix has no element.
  Matrix expanded(const Matrix& kept) {
    if (!p_.sparse) return kept;
    const unsigned first = addOperand(1);
    metadata_ = ", " + operands_.back() + ", " + std::to_string(p_.selector);
    operands_.pop_back();
    const unsigned length = a_.bits == 32 ? 2 : a_.bits == 4 ? 8 : 4;  // of a chunk
    Matrix dense(m_, std::vector<double>(shape_.k, NAN));
    for (unsigned i = 0; i < m_ * shape_.k / length; ++i) {
      const unsigned row = i % m_;
      const unsigned chunk = i / m_;
      const unsigned places =
          std::array{4U, 14U, 8U, 12U, 9U, 13U}[random_() % (length == 2 ? 2 : 6)];
      const unsigned holder =
          a_.bits >= 16 ? (2 * p_.selector) + (chunk / 4) : (chunk / 8 * 2) + (row / 8 % 2);
      const unsigned nibble = a_.bits >= 16 ? (chunk % 4) + (row / 8 % 2 * 4) : chunk % 8;
      set(first, (row / 16 * 32) + (row % 8 * 4) + holder, 4 * nibble, places);
      for (unsigned j = 0; j < length / 2; ++j) {
        const unsigned place = length == 8 ? (2 * (places >> (j / 2 * 2) & 3)) + (j % 2)
                                           : (places >> (2 * j) & 3) * length / 4;
        dense[row][(chunk * length) + place] = kept[row][(chunk * length / 2) + j];
      }
    }
    return dense;
  }

  // They are in the last bytes of the last lanes that can have them.
  Matrix scales(bool is_b) {
    Matrix matrix(256, std::vector<double>(p_.scales, 1));
    if (p_.scale == nullptr) return matrix;
    const unsigned first = addOperand(1);
    const unsigned byte = 4 - p_.scales;
    metadata_ += ", " + operands_.back() + ", {" + std::to_string(byte) + (is_b ? ", 3}" : ", 1}");
    operands_.pop_back();
    const Element element(p_.scale);
    for (unsigned i = 0; i < (is_b ? 8 : 16) * p_.scales; ++i) {
      const unsigned line = i / p_.scales;
      const uint32_t code = element.draw(random_);
      set(first, (line % 8 * 4) + (is_b ? 3 : 2 + (line / 8)), 8 * (byte + (i % p_.scales)), code);
      matrix[line][i % p_.scales] = element.value(code);
    }
    return matrix;
  }

  [[nodiscard]] std::string instruction() const {
    std::string text = p_.warpgroup ? (p_.sparse ? "wgmma.mma_async.sp" : "wgmma.mma_async")
                       : p_.sparse  ? "mma.sp::ordered_metadata"
                                    : "mma";
    text += ".sync.aligned.m" + std::to_string(m_) + "n" + std::to_string(shape_.n) + "k" +
            std::to_string(shape_.k) + (p_.warpgroup ? "" : ".row.col") + shape_.modifiers + "." +
            d_.name + "." + a_.name + "." + b_.name;
    const std::string operands = " " + operands_[0] + ", " + operands_[1] + ", " + operands_[2];
    if (!p_.warpgroup) {
      return text + "." + d_.name + (p_.scale != nullptr ? std::string(".") + p_.scale : "") +
             operands + ", " + operands_[0] + metadata_;
    }
    text += (a_.bits == 1 ? ".and.popc" : "") + operands + metadata_ + (p_.keeps ? ", 1" : ", 0");
    if (d_.name != "s32") text += p_.negates ? ", 1, -1" : ", -1, -1";
    const std::string transposes = p_.transposes ? ", 1" : ", 0";
    return a_.bits != 16 ? text : text + (p_.a_in_shared ? transposes : "") + transposes;
  }

  [[nodiscard]] std::string ptx() const {
    std::string loads;
    std::string stores;
    for (size_t i = 0; i < registers_.size() / kThreads; ++i) {
      const std::string place = "[own+" + std::to_string(4 * i * kThreads) + "]";
      loads += "ld.global.b32 r" + std::to_string(i) + ", " + place + ";\n";
      stores += "st.global.b32 " + place + ", r" + std::to_string(i) + ";\n";
    }
    return std::string(R"(.version 8.7
      .target sm_90a
      .address_size 64
      .extern .shared .align 1024 .b8 tiles[];
      .entry k(.param .u64 registers, .param .u64 image) {
      .reg .b32 t, r<140>; .reg .b64 own, from, base, of_a, of_b; .reg .pred p;
      mov.u32 t, %tid.x; ld.param.u64 own, [registers]; mad.wide.u32 own, t, 4, own;
      ld.param.u64 from, [image]; setp.eq.u32 p, t, 0;
      @p mbarrier.init.shared.b64 [tiles+65536], 1;
      fence.proxy.async; bar.sync 0;
      @p mbarrier.arrive.expect_tx.shared.b64 _, [tiles+65536], 65536;
      @p cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [tiles], [from], 65536, [tiles+65536];
      wait: mbarrier.try_wait.parity.shared.b64 p, [tiles+65536], 0; @!p bra wait;
      mov.u64 base, tiles; shr.u64 base, base, 4;
      )") + descriptors_ +
           loads + (p_.warpgroup ? "wgmma.fence.sync.aligned;\n" : "") + instruction() + ";\n" +
           (p_.warpgroup ? "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n"
                         : "") +
           stores + "}";
  }

  const Product p_;
  const Shape shape_ = p_.shape;
  const Element d_;
  const Element a_;
  const Element b_;
  const unsigned m_ = p_.warpgroup ? 64 : 16;
  const unsigned kept_ = p_.sparse ? shape_.k / 2 : shape_.k;
  std::mt19937 random_;
  std::vector<uint32_t> registers_;  // each for all threads, and then the next
  std::vector<uint32_t> shared_ = std::vector<uint32_t>(kSharedBytes / 4);
  std::vector<std::string> operands_;  // D, A and B
  std::string metadata_;
  std::string descriptors_;  // the PTX that computes them
};

using Tiles = testing::TestWithParam<Tier>;

TEST_P(Tiles, OfNarrowFloatsAreMultiplied) {
  const std::string mixed = ".kind::mxf8f6f4.block_scale";
  const std::string four = ".kind::mxf4nvf4.block_scale.scale_vec::4X";
  const std::vector<Product> products{
      {.shape = {"", 8, 32, {"f32", "e4m3", "e5m2"}}},
      {.shape = {"", 8, 16, {"f16", "e5m2", "e4m3"}}},
      {.shape = {"", 8, 64, {"f32", "e4m3", "e4m3"}}, .sparse = true},
      {.shape = {".kind::f8f6f4", 8, 32, {"f32", "e3m2", "e2m1"}}},
      {.shape = {".kind::f8f6f4", 8, 64, {"f16", "e2m1", "e2m3"}}, .sparse = true},
      {.shape = {mixed, 8, 32, {"f32", "e2m3", "e4m3"}}, .scale = "ue8m0"},
      {.shape = {mixed, 8, 64, {"f32", "e5m2", "e3m2"}}, .sparse = true, .scale = "ue8m0"},
      {.shape = {".kind::mxf4.block_scale", 8, 64, {"f32", "e2m1", "e2m1"}},
       .scale = "ue8m0",
       .scales = 2},
      {.shape = {four, 8, 64, {"f32", "e2m1", "e2m1"}}, .scale = "ue4m3", .scales = 4},
      {.shape = {four, 8, 128, {"f32", "e2m1", "e2m1"}},
       .sparse = true,
       .scale = "ue4m3",
       .scales = 4}};
  for (const Product& product : products) Trial(product).verify(GetParam());
}

TEST_P(Tiles, AreMultipliedByWarpgroups) {
  std::vector<Product> products{
      {.shape = {"", 256, 16, {"f16", "f16", "f16"}}, .span = 128, .negates = true},
      {.shape = {"", 24, 8, {"f32", "tf32", "tf32"}}, .span = 64, .keeps = false},
      {.shape = {"", 8, 32, {"f32", "e4m3", "e5m2"}}, .a_in_shared = true, .span = 128},
      {.shape = {"", 16, 32, {"s32", "s8", "u8"}}, .span = 32},
      {.shape = {".satfinite", 8, 64, {"s32", "u8", "s8"}},
       .sparse = true,
       .a_in_shared = true,
       .span = 64},
      {.shape = {"", 8, 256, {"s32", "b1", "b1"}}},
      {.shape = {"", 16, 32, {"f32", "f16", "f16"}},
       .sparse = true,
       .selector = 1,
       .span = 128,
       .transposes = true},
      {.shape = {"", 8, 16, {"f32", "tf32", "tf32"}}, .sparse = true}};
  for (const unsigned span : {16, 32, 64, 128}) {
    for (const bool transposes : {false, true}) {
      products.push_back(
          {.shape = {"", transposes && span == 128 ? 72U : 24U, 16, {"f32", "bf16", "bf16"}},
           .a_in_shared = true,
           .span = span,
           .transposes = transposes});
    }
  }
  for (Product& product : products) {
    product.warpgroup = true;
    Trial(product).verify(GetParam());
  }
}

TEST_P(Tiles, ThatAreSparseIgnoreTheRowsOfBThatTheyLeaveOut) {
  const std::vector<Shape> shapes{{"", 8, 32, {"f16", "f16", "f16"}},
                                  {"", 8, 32, {"f32", "bf16", "bf16"}},
                                  {"", 8, 16, {"f32", "tf32", "tf32"}},
                                  {"", 8, 64, {"f32", "e4m3", "e5m2"}}};
  for (const Shape& shape : shapes) {
    for (const bool warpgroup : {false, true}) {
      Trial({.shape = shape, .warpgroup = warpgroup, .sparse = true, .spoils_b = true})
          .verify(GetParam());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Instructions, Tiles, kTiers,
                         [](const auto& test) { return titleOf(test.param); });

}  // namespace
}  // namespace heddle::instructions
