// Sums of products of bytes, from instructions that multiply unsigned ones by signed ones.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "translator/target/target.h"

namespace heddle::target {
namespace {

using namespace llvm;
using Kind = Bytes::Kind;

constexpr uint32_t kTops = Bytes::kTops;

// Calls the one of three intrinsics that suits the vectors' size: 128, 256 or 512 bits.
Value* callBySize(IRBuilderBase& builder, std::array<Intrinsic::ID, 3> ids,
                  SmallVector<Value*, 3> operands) {
  const auto id = ids[Log2_64(operands[0]->getType()->getPrimitiveSizeInBits() / 128)];
  const FunctionType* type = Intrinsic::getType(builder.getContext(), id);
  for (const auto [operand, wanted] : zip(operands, type->params())) {
    operand = builder.CreateBitCast(operand, wanted);
  }
  return builder.CreateIntrinsic(id, operands);
}

// For each word, the sum of the products of its four bytes in the two vectors.
Value* dotQuads(IRBuilderBase& builder, Value* unsigned_bytes, Value* signed_bytes) {
  using namespace Intrinsic;
  return callBySize(
      builder, {x86_avx512_vpdpbusd_128, x86_avx512_vpdpbusd_256, x86_avx512_vpdpbusd_512},
      {Constant::getNullValue(signed_bytes->getType()), unsigned_bytes, signed_bytes});
}

// The same for each half of a word and its two bytes. The sum saturates.
Value* dotPairs(IRBuilderBase& builder, Value* unsigned_bytes, Value* signed_bytes) {
  using namespace Intrinsic;
  return callBySize(builder,
                    {x86_ssse3_pmadd_ub_sw_128, x86_avx2_pmadd_ub_sw, x86_avx512_pmaddubs_w_512},
                    {unsigned_bytes, signed_bytes});
}

// For each word, the sum of the products of its two signed halves.
Value* dotHalves(IRBuilderBase& builder, Value* a, Value* b) {
  using namespace Intrinsic;
  return callBySize(builder, {x86_sse2_pmadd_wd, x86_avx2_pmadd_wd, x86_avx512_pmaddw_d_512},
                    {a, b});
}

// Of two factors of one kind, `a` gets its top bits flipped, and the product of `b` with those bits
// is taken away again.
Value* multiplyInWords(IRBuilderBase& builder, Bytes a, Bytes b) {
  const auto times_b = [&](Value* other) {
    return b.kind == Kind::Signed ? dotQuads(builder, other, b.words)
                                  : dotQuads(builder, b.words, other);
  };
  if (a.kind == Kind::Small || a.kind != b.kind) return times_b(a.words);
  Value* tops = ConstantInt::get(a.words->getType(), kTops);
  Value* product = times_b(builder.CreateXor(a.words, tops));
  return builder.CreateSub(product, times_b(tops));
}

// Unsigned bytes become halves, which are then signed.
Value* multiplyAsHalves(IRBuilderBase& builder, Bytes a, Bytes b) {
  const auto from = [&](uint64_t bit) {
    const auto halves = [&](Bytes bytes) {
      return builder.CreateAnd(builder.CreateLShr(bytes.words, bit), 0x00ff00ff);
    };
    Value* left = halves(a);
    return dotHalves(builder, left, halves(b));
  };
  Value* even = from(0);
  return builder.CreateAdd(even, from(8));
}

// A pair's sum saturates unless the unsigned factors are at most 128. So `a` is split into its top
// bits and the rest.
Value* multiplyInPairs(IRBuilderBase& builder, Bytes a, Bytes b) {
  const auto pairs = [&](Value* left, Value* right) { return dotPairs(builder, left, right); };
  const auto total = [&](Value* sums, int factor) {
    return dotHalves(builder, sums, ConstantInt::getSigned(sums->getType(), factor));
  };
  if (b.kind == Kind::Unsigned) std::swap(a, b);
  if (b.kind == Kind::Unsigned) return multiplyAsHalves(builder, a, b);
  if (a.kind == Kind::Small) return total(pairs(a.words, b.words), 1);
  Value* low = pairs(builder.CreateAnd(a.words, ~kTops), b.words);
  Value* top = pairs(builder.CreateAnd(a.words, kTops), b.words);
  // Two signed products can add up to 32,768, which fits only if it is negated.
  return a.kind == Kind::Signed ? total(builder.CreateSub(top, low), -1)
                                : builder.CreateAdd(total(low, 1), total(top, 1));
}

}  // namespace

Value* Target::dotBytes(IRBuilderBase& builder, ByteSums sums, Bytes a, Bytes b) {
  return sums == ByteSums::Words ? multiplyInWords(builder, a, b) : multiplyInPairs(builder, a, b);
}

}  // namespace heddle::target
