// The matrix instructions in both tiers, against products on the host. The manual gives the layouts
// of mma's fragments. It leaves wmma's open, so those go from memory to memory.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <sstream>

#include "tests/instructions/checks.h"

namespace heddle::instructions {
namespace {

uint64_t field(uint64_t word, unsigned index, unsigned bits) {
  return word >> (index * bits) & (~uint64_t{0} >> (64 - bits));
}

// A type of element.
struct Format {
  explicit Format(const std::string& type)
      : name(type),
        bits(std::stoi(type.substr(type.find_first_of("123468")))),
        kind(type == "tf32" ? "f32" : type) {}

  [[nodiscard]] bool isFloat() const { return kind.fraction_bits != 0; }
  [[nodiscard]] unsigned perRegister() const { return std::max(32 / bits, 1U); }
  [[nodiscard]] double value(uint64_t element) const {
    if (isFloat()) return numberOf(kind, name == "tf32" ? element & 0xffffe000 : element);
    const bool is_negative = name[0] == 's' && element >> (bits - 1) != 0;
    return static_cast<double>(element) - (is_negative ? std::ldexp(1, static_cast<int>(bits)) : 0);
  }
  // Of an accumulator.
  [[nodiscard]] uint64_t element(double x) const {
    if (!isFloat()) return static_cast<uint32_t>(static_cast<int64_t>(x));
    if (bits == 16) return std::bit_cast<uint16_t>(static_cast<_Float16>(x));
    if (bits == 32) return std::bit_cast<uint32_t>(static_cast<float>(x));
    return normalised(kind, std::bit_cast<uint64_t>(x));
  }

  std::string name;
  unsigned bits;
  Kind kind;
};

// What the modifiers of a product say. It names the types of D, A, B and C.
struct Product {
  explicit Product(const std::string& form) : opcode(form.substr(0, form.find(' '))) {
    std::istringstream modifiers(opcode);
    for (std::string word; std::getline(modifiers, word, '.');) {
      if (word == "row" || word == "col") by_rows.push_back(word == "row");
      if (std::isdigit(word.back()) == 0) continue;
      char letter = 0;
      if (word[0] == 'm') {
        std::istringstream(word) >> letter >> m >> letter >> n >> letter >> k;
      } else {
        types.emplace_back(word);
      }
    }
  }

  [[nodiscard]] bool has(const char* text) const { return opcode.find(text) != std::string::npos; }

  // One element of D, from a row of A and a column of B.
  [[nodiscard]] uint64_t dot(const std::vector<double>& a, const std::vector<double>& b,
                             double sum) const {
    const bool differs = has(".xor");
    std::fesetround(has(".rz")   ? FE_TOWARDZERO
                    : has(".rm") ? FE_DOWNWARD
                    : has(".rp") ? FE_UPWARD
                                 : FE_TONEAREST);
    for (unsigned i = 0; i < k; ++i)
      sum = differs ? sum + std::abs(a[i] - b[i]) : std::fma(a[i], b[i], sum);
    std::fesetround(FE_TONEAREST);
    return types[0].element(has(".satfinite") ? std::clamp(sum, -0x1p31, 0x1p31 - 1) : sum);
  }

  std::string opcode;
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
  std::vector<Format> types;
  std::vector<bool> by_rows;
};

// Element `i` of the fragment that starts at input `first`.
double elementOf(const Thread& t, size_t first, unsigned i, const Format& format) {
  const unsigned count = format.perRegister();
  return format.value(field(t[first + (i / count)], i % count, format.bits));
}

void append(Results& registers, unsigned i, uint64_t element, const Format& format) {
  if (i % format.perRegister() == 0) registers.push_back(0);
  registers.back() |= element << (i % format.perRegister() * format.bits);
}

// The column of a sparse A that a row's `kept`-th element belongs in.
unsigned sparseColumn(const Thread& t, const Product& product, unsigned row, unsigned kept) {
  const unsigned bits = product.types[1].bits;
  const unsigned chunk_length = bits == 32 ? 2 : bits == 4 ? 8 : 4;
  const unsigned chunk = kept / (chunk_length / 2);
  // A lane describes four chunks of two rows of floats, or eight chunks of one row of integers.
  const unsigned lanes = product.k / chunk_length / 4;
  const unsigned holder = bits >= 16 ? chunk / 4 : (chunk / 8 * 2) + (row / 8);
  const unsigned nibble = bits >= 16 ? (chunk % 4) + (row / 8 * 4) : chunk % 8;
  const Thread other = t.inWarp((row % 8 * 4) + ((t.form.back() - '0') * lanes) + holder);
  const uint64_t places = field(other[t.inputs.size() - 1], nibble, 4);
  if (bits == 32) return (2 * chunk) + (places == 0b1110 ? 1 : 0);
  if (bits == 4) return (8 * chunk) + (2 * field(places, kept / 2 % 2, 2)) + (kept % 2);
  return (4 * chunk) + field(places, kept % 2, 2);
}

Results multiplied(const Thread& t) {
  const Product product(t.form);
  const unsigned count = product.types[1].perRegister();
  const unsigned halves = product.m / 8;
  const unsigned kept = product.has(".sp") ? product.k / 2 : product.k;
  const unsigned first_b = halves * kept / 4 / count;
  const unsigned first_c = first_b + (product.k / 4 / count);
  Results d;
  for (unsigned i = 0; i < 2 * halves; ++i) {
    const unsigned row = (t.lane() / 4) + (i / 2 * 8);
    const unsigned column = (t.lane() % 4 * 2) + (i % 2);
    std::vector<double> a(product.k);
    std::vector<double> b(product.k);
    for (unsigned k = 0; k < product.k; ++k) {
      const unsigned quarter = k / count % 4;
      const unsigned step = k / count / 4;
      b[k] =
          elementOf(t.inWarp((4 * column) + quarter), first_b + step, k % count, product.types[2]);
      if (k >= kept) continue;
      a[kept == product.k ? k : sparseColumn(t, product, row, k)] =
          elementOf(t.inWarp((row % 8 * 4) + quarter), (step * halves) + (row / 8), k % count,
                    product.types[1]);
    }
    append(d, i, product.dot(a, b, elementOf(t, first_c, i, product.types[3])), product.types[0]);
  }
  return d;
}

// mma.m8n8k4 on halves, whose C and D are of one type here.
Results multipliedInQuads(const Thread& t) {
  const Product product(t.form);
  const unsigned lane = t.lane();
  const bool of_halves = product.types[0].bits == 16;
  const auto line = [&](size_t first, bool is_own, unsigned index) {
    std::vector<double> elements;
    for (unsigned k = 0; k < 4; ++k) {
      const Thread other = t.inWarp((lane & 12) + (index / 4 * 16) + (is_own ? index % 4 : k));
      elements.push_back(elementOf(other, first, is_own ? k : index % 4, product.types[1]));
    }
    return elements;
  };
  Results d;
  for (unsigned i = 0; i < 8; ++i) {
    const unsigned row = (of_halves ? lane % 4 : (lane & 1) + (i & 2)) + (lane / 16 * 4);
    const unsigned column = of_halves ? i : (i & 4) + (lane & 2) + (i & 1);
    append(d, i,
           product.dot(line(0, product.by_rows[0], row), line(2, !product.by_rows[1], column),
                       elementOf(t, 4, i, product.types[3])),
           product.types[0]);
  }
  return d;
}

// This lane's word of a matrix whose halves `at` gives by row and column.
template <class At>
uint64_t wordOf(const Thread& t, At at) {
  const unsigned line = t.lane() / 4;
  const unsigned first = t.lane() % 4 * 2;
  if (t.has(".trans")) return at(first, line) | at(first + 1, line) << 16;
  return at(line, first) | at(line, first + 1) << 16;
}

// Each lane stores a row, and gives the address of the row of a lane that its fifth input names.
Results loadedRows(const Thread& t) {
  Results words(t.form[t.form.find(".x") + 2] - '0');
  for (unsigned i = 0; i < words.size(); ++i) {
    words[i] = wordOf(t, [&](unsigned row, unsigned column) {
      return field(t.inWarp(t.inWarp((8 * i) + row)[4] % kWarpSize)[column / 2], column % 2, 16);
    });
  }
  return words;
}

Results loadedBytes(const Thread& t) {
  const unsigned bits = t.has("b4x16") ? 4 : t.has("b6x16") ? 6 : 8;
  const bool turned = t.has(".trans");
  Results words(static_cast<size_t>(t.form[t.form.find(".x") + 2] - '0') * (turned ? 2 : 1));
  for (unsigned bit = 0; bit < 32 * words.size(); ++bit) {
    const unsigned word = bit / 32;
    const unsigned along = (t.lane() % 4 * 4) + (bit % 32 / 8);
    const unsigned row = turned ? (word / 2 * 16) + along : (word * 8) + (t.lane() / 4);
    const unsigned at = ((turned ? (word % 2 * 8) + (t.lane() / 4) : along) * bits) + (bit % 8);
    if (bit % 8 >= bits) continue;
    words[word] |= field(t.inWarp(t.inWarp(row)[4] % kWarpSize)[at / 32], at % 32, 1) << (bit % 32);
  }
  return words;
}

Results storedBytes(const Thread& t) {
  Results words(4);
  for (unsigned column = 0; column < 16; ++column) {
    const uint64_t held = t.inWarp((column % 8 * 4) + (t.lane() % 8 / 2))[t.lane() / 8];
    words[column / 4] |= field(held, (column / 8 * 2) + (t.lane() % 2), 8) << (column % 4 * 8);
  }
  return words;
}

uint64_t heldInRegisters(const Thread& t, size_t input, unsigned row, unsigned column) {
  return field(t.inWarp((4 * row) + (column / 2))[input], column % 2, 16);
}

Results storedRows(const Thread& t) {
  Results words;
  for (unsigned i = 0; i < 4; ++i) {
    words.push_back(wordOf(t.inWarp((t.lane() % 8 * 4) + i), [&](unsigned row, unsigned column) {
      return heldInRegisters(t, t.lane() / 8, row, column);
    }));
  }
  return words;
}

Results moved(const Thread& t) {
  return {
      wordOf(t, [&](unsigned row, unsigned column) { return heldInRegisters(t, 0, row, column); })};
}

const Names kNames{{"mma", "mma.sync.aligned"},
                   {"sparse", "mma.sp.sync.aligned"},
                   {"half", "f16|bf16"},
                   {"count", "1|2|4"},
                   {"rows",
                    "st.shared.v4.b32 [own_shared], $b32*4; bar.warp.sync -1; and.b32 t, $b32, 31; "
                    "mad.wide.u32 x, t, 64, warp_shared;"}};
constexpr uint32_t kStride = 67;

// clang-format off
const CheckedForms kDense({
  {"{mma}.m16n8k8.row.col.f32.{half}.{half}.f32 =f32*4, ${half}x2#*2, ${half}x2#*1, $f32#*4", multiplied},
  {"{mma}.m16n8k16.row.col.f32.{half}.{half}.f32 =f32*4, ${half}x2#*4, ${half}x2#*2, $f32#*4", multiplied},
  {"{mma}.m16n8k8.row.col.f16.f16.f16.f16 =f16x2*2, $f16x2#*2, $f16x2#*1, $f16x2#*2", multiplied},
  {"{mma}.m16n8k16.row.col.f16.f16.f16.f16 =f16x2*2, $f16x2#*4, $f16x2#*2, $f16x2#*2", multiplied},
  {"{mma}.m16n8k4.row.col.f32.tf32.tf32.f32 =f32*4, $tf32#*2, $tf32#*1, $f32#*4", multiplied},
  {"{mma}.m16n8k8.row.col.f32.tf32.tf32.f32 =f32*4, $tf32#*4, $tf32#*2, $f32#*4", multiplied},
  {"{mma}.m8n8k4.row.col{|.rz|.rm|.rp}.f64.f64.f64.f64 =f64*2, $f64*1, $f64*1, $f64*2", multiplied},
  {"{mma}.m16n8k16.row.col.f64.f64.f64.f64 =f64*4, $f64#*8, $f64#*4, $f64#*4", multiplied},
  {"{mma}.m8n8k16.row.col{|.satfinite}.s32.{s8.s8|u8.u8|s8.u8}.s32 =b32*2, $b32*1, $b32*1, $b32*2", multiplied},
  {"{mma}.m16n8k16.row.col.s32.u8.s8.s32 =b32*4, $b32*2, $b32*1, $b32*4", multiplied},
  {"{mma}.m16n8k32.row.col.s32.s8.s8.s32 =b32*4, $b32*4, $b32*2, $b32*4", multiplied},
  {"{mma}.m8n8k32.row.col.s32.{s4.u4|u4.u4}.s32 =b32*2, $b32*1, $b32*1, $b32*2", multiplied},
  {"{mma}.m16n8k32.row.col.satfinite.s32.u4.s4.s32 =b32*4, $b32*2, $b32*1, $b32*4", multiplied},
  {"{mma}.m16n8k64.row.col.s32.s4.s4.s32 =b32*4, $b32*4, $b32*2, $b32*4", multiplied},
  {"{mma}.m8n8k128.row.col.s32.b1.b1.s32.{xor|and}.popc =b32*2, $b32*1, $b32*1, $b32*2", multiplied},
  {"{mma}.m16n8k128.row.col.s32.b1.b1.s32.and.popc =b32*4, $b32*2, $b32*1, $b32*4", multiplied},
  {"{mma}.m16n8k256.row.col.s32.b1.b1.s32.xor.popc =b32*4, $b32*4, $b32*2, $b32*4", multiplied},
  {"{mma}.m8n8k4.{row|col}.{col|row}.f32.f16.f16.f32 =f32*8, $f16x2#*2, $f16x2#*2, $f32#*8", multipliedInQuads},
  {"{mma}.m8n8k4.row.col.f16.f16.f16.f16 =f16x2*4, $f16x2#*2, $f16x2#*2, $f16x2#*4", multipliedInQuads},
}, kNames, kStride);

const CheckedForms kSparse({
  {"{sparse}.m16n8k16.row.col.f32.f16.f16.f32 =f32*4, $f16x2#*2, $f16x2#*2, $f32#*4, $places, {0|3}", multiplied},
  {"{sparse}.m16n8k32.row.col.f16.f16.f16.f16 =f16x2*2, $f16x2#*4, $f16x2#*4, $f16x2#*2, $places, 0", multiplied},
  {"mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.bf16.bf16.f32 =f32*4, $bf16x2#*4, $bf16x2#*4, $f32#*4, $places, 1", multiplied},
  {"{sparse}.m16n8k8.row.col.f32.tf32.tf32.f32 =f32*4, $tf32#*2, $tf32#*2, $f32#*4, $places_tf32, 2", multiplied},
  {"{sparse}.m16n8k16.row.col.f32.tf32.tf32.f32 =f32*4, $tf32#*4, $tf32#*4, $f32#*4, $places_tf32, 1", multiplied},
  {"{sparse}.m16n8k32.row.col.s32.s8.u8.s32 =b32*4, $b32*2, $b32*2, $b32*4, $places, {0|1}", multiplied},
  {"{sparse}.m16n8k64.row.col.satfinite.s32.s8.s8.s32 =b32*4, $b32*4, $b32*4, $b32*4, $places, 0", multiplied},
  {"{sparse}.m16n8k64.row.col.s32.u4.s4.s32 =b32*4, $b32*2, $b32*2, $b32*4, $places, 1", multiplied},
  {"{sparse}.m16n8k128.row.col.s32.s4.s4.s32 =b32*4, $b32*4, $b32*4, $b32*4, $places, 0", multiplied},
}, kNames, kStride);

const CheckedForms kMoves({
  {"{rows} ldmatrix.sync.aligned.m8n8.x{count}{|.trans}.shared.b16 =b32*{count}, [x]; bar.warp.sync -1", loadedRows},
  {"{rows} cvta.shared.u64 x, x; ldmatrix.sync.aligned.m8n8.{x2.b16 =b32*2|x4.b16 =b32*4}, [x]; bar.warp.sync -1", loadedRows},
  {"stmatrix.sync.aligned.m8n8.x4{|.trans}.shared.b16 [own_shared], $b32*4; bar.warp.sync -1; ld.shared.v4.b32 =b32*4, [own_shared]", storedRows},
  {"{rows} ldmatrix.sync.aligned.m16n16.{x1.trans.shared.b8 =b32*2|x2.trans.shared.b8 =b32*4}, [x]; bar.warp.sync -1", loadedBytes},
  {"{rows} ldmatrix.sync.aligned.{m16n16.x1.trans|m8n16.x2}.shared.b8x16.{b6x16_p32|b4x16_p64} =b32*2, [x]; bar.warp.sync -1", loadedBytes},
  {"stmatrix.sync.aligned.m16n8.x4.trans.shared.b8 [own_shared], $b32*4; bar.warp.sync -1; ld.shared.v4.b32 =b32*4, [own_shared]", storedBytes},
  {"movmatrix.sync.aligned.m8n8.trans.b16 =b32, $b32", moved},
}, kNames);

// The layouts of A, B, C and D, the shape, the types, and where the matrices are. Their lines are
// padded, unless no stride is given.
const std::vector<std::string> kFragmentProducts = [] {
  std::vector<std::string> products;
  for (const char* line : {
      "{row.col.row.col|col.row.col.row}.{m16n16k16|m32n8k16|m8n32k16}.{f32.f16.f16.f32|s32.s8.s8.s32} .global",
      "{row.row.col.col|col.col.row.row}.m16n16k16.{f16.f16.f16.f16|s32.u8.u8.s32} .shared",
      "row.row.row.row.m16n16k16.{f16.f16.f16.f32|f32.f16.f16.f16|f32.f16.f16.f32} .global",
      "row.col.row.row.{m32n8k16.f16.f16.f16.f32|m8n32k16.f32.f16.f16.f16} unpadded",
      "{row.col.row.col.m16n16k16|col.row.col.row.m32n8k16|row.row.col.row.m8n32k16}.f32.bf16.bf16.f32",
      "{row.col.row.col|col.row.col.row}.{m16n16k8.f32.tf32.tf32.f32|m8n8k4.rn.f64.f64.f64.f64}",
      "row.col.{row.col.m8n8k32.satfinite.s32.s4.s4|col.row.m8n8k32.s32.u4.u4}.s32",
      "row.col.row.col.m8n8k128.{xor|and}.popc.s32.b1.b1.s32{| unpadded}"}) {
    expand(line, {}, products);
  }
  return products;
}();
// clang-format on

// A kernel in which the second of two warps loads A, B and C, multiplies, and stores D.
class FragmentProduct {
 public:
  explicit FragmentProduct(const std::string& form)
      : product_(form),
        space_(form.ends_with(".shared") || form.ends_with(".global") ? form.substr(form.size() - 7)
                                                                      : ""),
        padded_(!form.ends_with("unpadded")) {}

  [[nodiscard]] std::string ptx() const {
    const bool is_shared = space_ == ".shared";
    const auto copy = [&](const std::string& access) {
      return !is_shared
                 ? ""
                 : "{ bar.sync 0; mul.wide.u32 i, t, 4; next: add.u64 g, m, i; add.u64 s, at, i; " +
                       access +
                       "; add.u64 i, i, 256; setp.lt.u64 p, i, 16384; @p bra next; bar.sync 0; }\n";
    };
    const auto& types = product_.types;
    const bool of_halves = types[1].name == "f16";
    std::string modifiers = product_.opcode.substr(16);
    if (of_halves) modifiers = shape() + "." + types[0].name + "." + types[3].name;
    return test::kPtxHeader +
           std::string(".entry k(.param .u64 memory) {\n.shared .align 32 .b8 staged[16384];\n") +
           ".reg .b32 t, w; .reg .b64 m, at, i, g, s; .reg .pred p; .reg .b" +
           (types[0].bits == 64 ? "64" : "32") +
           " a<8>, b<8>, c<8>, d<8>;\nld.param.u64 m, [memory]; mov.u32 t, %tid.x; mov.u64 at, " +
           (is_shared ? "staged;\n" : "m;\n") + copy("ld.global.b32 w, [g]; st.shared.b32 [s], w") +
           "setp.lt.u32 p, t, 32; @p bra past;\n" + access(0) + access(1) + access(2) +
           "wmma.mma.sync.aligned" + layout(0) + layout(1) + "." + modifiers + " " + registers(3) +
           ", " + registers(0) + ", " + registers(1) + ", " + registers(2) + ";\n" + access(3) +
           "past:\n" + copy("ld.shared.b32 w, [s]; st.global.b32 [g], w") + "}";
  }

  void verify(Tier tier) const {
    std::vector<uint64_t> memory;
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
      const Format& type = format(matrix);
      const Kind kind(type.isFloat() ? type.name + "#" : "b64");
      const auto values = inputValues(kind, matrix);
      memory.resize(memory.size() + (kMatrixBytes / 8));
      for (unsigned i = 0; i < kMatrixBytes * 8 / kind.bits; ++i) {
        put(memory, (matrix * kMatrixBytes * 8) + (i * kind.bits), kind.bits,
            values[kCases - 1 - i]);
      }
    }
    std::vector<uint64_t> wanted = memory;
    const auto at = [&](unsigned matrix, unsigned row, unsigned column) {
      const unsigned bit = placeOf(matrix, row, column);
      return format(matrix).value(field(memory[bit / 64] >> (bit % 64), 0, format(matrix).bits));
    };
    for (unsigned i = 0; i < product_.m * product_.n; ++i) {
      const unsigned row = i / product_.n;
      const unsigned column = i % product_.n;
      std::vector<double> a;
      std::vector<double> b;
      for (unsigned k = 0; k < product_.k; ++k) {
        a.push_back(at(0, row, k));
        b.push_back(at(1, k, column));
      }
      put(wanted, placeOf(3, row, column), format(3).bits, product_.dot(a, b, at(2, row, column)));
    }
    const auto outcome = test::PtxRunner(ptx()).run(
        "k", {.block = {64, 1, 1}, .force_threads = tier == Tier::Threads}, memory.data());
    ASSERT_TRUE(outcome.ok() && outcome.tier == tier) << outcome << "\n" << ptx();
    EXPECT_TRUE(memory == wanted) << ptx();
  }

 private:
  static constexpr unsigned kMatrixBytes = 4096;

  static void put(std::vector<uint64_t>& memory, unsigned bit, unsigned bits, uint64_t value) {
    memory[bit / 64] ^= field(value ^ memory[bit / 64] >> (bit % 64), 0, bits) << (bit % 64);
  }

  // A matrix is a number: A, B, C and D are 0 to 3.
  [[nodiscard]] const Format& format(unsigned matrix) const {
    return product_.types[(matrix + 1) % 4];
  }
  [[nodiscard]] unsigned rows(unsigned matrix) const {
    return matrix == 1 ? product_.k : product_.m;
  }
  [[nodiscard]] unsigned columns(unsigned matrix) const {
    return matrix == 0 ? product_.k : product_.n;
  }
  [[nodiscard]] std::string layout(unsigned matrix) const {
    return product_.by_rows[matrix] ? ".row" : ".col";
  }
  [[nodiscard]] std::string shape() const {
    return product_.opcode.substr(16, product_.opcode.find('.', 16) - 16);
  }
  [[nodiscard]] unsigned stride(unsigned matrix) const {
    return (product_.by_rows[matrix] ? columns(matrix) : rows(matrix)) +
           (padded_ ? 256 / format(matrix).bits : 0);
  }
  // In bits.
  [[nodiscard]] unsigned placeOf(unsigned matrix, unsigned row, unsigned column) const {
    if (!product_.by_rows[matrix]) std::swap(row, column);
    return (matrix * kMatrixBytes * 8) + (((row * stride(matrix)) + column) * format(matrix).bits);
  }

  [[nodiscard]] std::string registers(unsigned matrix) const {
    unsigned count = rows(matrix) * columns(matrix) / kWarpSize / format(matrix).perRegister();
    if (matrix < 2 && format(matrix).name == "f16") count = 8;
    std::string list;
    for (unsigned i = 0; i < count; ++i)
      list += (i == 0 ? "{" : ", ") + std::string(1, "abcd"[matrix]) + std::to_string(i);
    return list + "}";
  }

  [[nodiscard]] std::string access(unsigned matrix) const {
    const std::string address = "[at+" + std::to_string(matrix * kMatrixBytes) + "]";
    return (matrix == 3 ? "wmma.store." : "wmma.load.") + std::string(1, "abcd"[matrix]) +
           ".sync.aligned" + layout(matrix) + "." + shape() + space_ + "." + format(matrix).name +
           " " +
           (matrix == 3 ? address + ", " + registers(matrix) : registers(matrix) + ", " + address) +
           (padded_ ? ", " + std::to_string(stride(matrix)) : "") + ";\n";
  }

  Product product_;
  std::string space_;
  bool padded_;
};

using Matrices = testing::TestWithParam<Tier>;

TEST_P(Matrices, AreMultiplied) { kDense.verify(GetParam()); }
TEST_P(Matrices, AreMultipliedWhenSparse) { kSparse.verify(GetParam()); }
TEST_P(Matrices, AreMoved) { kMoves.verify(GetParam()); }
TEST_P(Matrices, AreMultipliedFromMemory) {
  for (const std::string& form : kFragmentProducts) FragmentProduct(form).verify(GetParam());
}

INSTANTIATE_TEST_SUITE_P(Instructions, Matrices, kTiers,
                         [](const auto& test) { return titleOf(test.param); });

}  // namespace

std::string testedMatrices() {
  std::string text = kDense.text() + kSparse.text() + kMoves.text();
  for (const std::string& form : kFragmentProducts) text += FragmentProduct(form).ptx() + " ";
  return text;
}

}  // namespace heddle::instructions
