#include "translator/gangs/widen/addresses.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/gangs/plan/tables.h"

namespace heddle::gangs {

using namespace llvm;

Addresses::Addresses(Gang& gang, const Instruction& access)
    : Addresses(gang, getLoadStorePointerOperand(&access), getLoadStoreAddressSpace(&access),
                accessBytes(access)) {}

Addresses::Addresses(Gang& gang, const Value* value, unsigned space, int64_t size)
    : value(value),
      shape(gang.shapes[value]),
      space(space),
      size(size),
      gang_(gang),
      builder_(gang.builder) {}

Value* Addresses::at(Value* pointer, int64_t offset) {
  return offset == 0 ? pointer : builder_.CreatePtrAdd(pointer, builder_.getInt64(offset));
}

Value* Addresses::harmless() {
  return at(gang_.argument(kSharedArgument), -int64_t{kSharedMargin} / 2);
}

Value* Addresses::guarded(Value* pointer, unsigned from, unsigned count) {
  return guarded(pointer, gang_.anyActive(from, count));
}

Value* Addresses::guarded(Value* pointer, Value* active) {
  return active == builder_.getTrue() ? pointer
                                      : builder_.CreateSelect(active, pointer, harmless());
}

Value* Addresses::partPointer(unsigned part) {
  const unsigned leader = shape.leader(part * gang_.lanes());
  Value*& known = group_pointers_[leader];
  if (known != nullptr) return known;
  Value* address = gang_.lane(value, leader);
  if (shape.wrap && !gang_.allActive()) {
    // Active lanes all lie on one side of the wrap, but the leader may lie on the other.
    Value* step = builder_.CreateTrunc(
        gang_.ofFirstActiveLane(leader, ArrayRef(shape.wrap->steps).slice(leader, shape.group)),
        builder_.getInt32Ty());
    address = builder_.CreateAdd(
        address, gang_.wrapExcess(*shape.wrap, gang_.wrapIndex(value, leader), step));
  }
  known = pointerTo(gang_, address, space);
  if (isPrivateSpace(space)) known = guarded(known, leader, shape.group);
  return known;
}

Value* Addresses::sumOf(ArrayRef<const Value*> uniform) {
  Value* sum = Constant::getNullValue(gang_.scalarType(value->getType()));
  for (const auto [index, term] : enumerate(reverse(uniform))) {
    sum = index == 0 ? gang_.lane(term, 0) : builder_.CreateAdd(sum, gang_.lane(term, 0));
  }
  return sum;
}

// Splits off the uniform terms. Gathers with 32-bit indices take half the instructions, and what
// is left is often the same in each iteration of a loop.
void Addresses::decompose() {
  if (term_ != nullptr) return;
  term_ = value;
  if (isPrivateSpace(space)) return;
  auto [uniform, varying] = termsOf(value, gang_.shapes);
  if (uniform.empty() || varying == nullptr) return;
  base_ = pointerTo(gang_, sumOf(uniform), space);
  term_ = varying;

  const auto* scaled = dyn_cast<BinaryOperator>(varying);
  const auto* shift = scaled != nullptr && scaled->getOpcode() == Instruction::Shl
                          ? dyn_cast<ConstantInt>(scaled->getOperand(1))
                          : nullptr;
  if (shift != nullptr) varying = scaled->getOperand(0);
  if (!isa<SExtInst, ZExtInst>(varying) || (shift != nullptr && shift->uge(16))) return;
  extension_ = cast<CastInst>(varying);
  scale_ = int64_t{1} << (shift != nullptr ? shift->getZExtValue() : 0);
  term_ = extension_->getOperand(0);
}

Value* Addresses::compose(Value* term) {
  if (base_ == nullptr) return pointerTo(gang_, term, space);
  if (isa_and_nonnull<ZExtInst>(extension_) && term->getType()->isVectorTy() &&
      term_->getType()->isIntegerTy(32)) {
    // Gathers take signed indices, so the base moves to the middle of their range.
    constexpr int64_t kHalf = int64_t{1} << 31;
    term = builder_.CreateSExt(builder_.CreateXor(term, kHalf),
                               term->getType()->getWithNewBitWidth(64));
    return builder_.CreateGEP(ArrayType::get(builder_.getInt8Ty(), scale_),
                              at(base_, kHalf * scale_), term);
  }
  if (extension_ != nullptr) {
    term =
        builder_.CreateCast(extension_->getOpcode(), term, term->getType()->getWithNewBitWidth(64));
  }
  return builder_.CreateGEP(ArrayType::get(builder_.getInt8Ty(), scale_), base_, term);
}

Value* Addresses::pointers(unsigned part) {
  if (!shape.varying()) {
    Value* steps = gang_.constantPart(builder_.getInt64Ty(), part,
                                      [&](unsigned lane) { return shape.step(lane); });
    return builder_.CreatePtrAdd(partPointer(part), steps);
  }
  decompose();
  return compose(gang_.parts(term_)[part]);
}

Values Addresses::lanePointers(unsigned part) {
  Values result;
  if (!shape.varying() && neighboursAreSafe()) {
    for (const int64_t offset : patternOf(part).offsets) {
      result.push_back(at(partPointer(part), offset));
    }
    return result;
  }
  Value* vector = nullptr;
  if (gang_.allActive()) {
    decompose();
    vector = gang_.parts(term_)[part];
  } else {
    vector = builder_.CreateSelect(gang_.partMask(gang_.mask(), part), pointers(part),
                                   builder_.CreateVectorSplat(gang_.lanes(), harmless()));
  }
  // A load for each lane is cheaper than an extraction, so LLVM must not turn one into the other.
  Value* spilled = gang_.buffer(0);
  builder_.CreateAlignedStore(vector, spilled, Align(64), true);
  Type* type = vector->getType()->getScalarType();
  for (unsigned i = 0; i < gang_.lanes(); ++i) {
    Value* one = builder_.CreateLoad(type, builder_.CreateConstGEP1_32(type, spilled, i));
    result.push_back(gang_.allActive() ? compose(one) : one);
  }
  return result;
}

Value* Addresses::harmlessTargets(unsigned part) {
  Value* own = gang_.parts(value)[part];
  Type* type = own->getType()->getScalarType();
  Value* other = isPrivateSpace(space) ? ConstantInt::getSigned(type, -int64_t{kSharedMargin} / 2)
                                       : builder_.CreatePtrToInt(harmless(), type);
  return builder_.CreateSelect(gang_.partMask(gang_.mask(), part), own,
                               builder_.CreateVectorSplat(gang_.lanes(), other));
}

// The first active lane of each run. A run also starts with each part, and passes through inactive
// lanes that keep its step, so that a mask of data does not change their number.
Value* Addresses::startsOfPieces() {
  Value* follow = Constant::getNullValue(gang_.maskType());
  if (size % scale_ != 0) return gang_.mask();
  const auto earlier = map_to_vector(seq<int>(static_cast<int>(gang_.lanes())),
                                     [](int lane) { return std::max(lane - 1, 0); });
  for (const auto [part, term] : enumerate(gang_.parts(term_))) {
    Value* before = builder_.CreateShuffleVector(term, earlier);
    Value* follows = builder_.CreateICmpEQ(builder_.CreateSub(term, before),
                                           ConstantInt::get(term->getType(), size / scale_));
    if (mayWrap()) {
      const auto above = isa<SExtInst>(extension_) ? CmpInst::ICMP_SGT : CmpInst::ICMP_UGT;
      follows = builder_.CreateAnd(follows, builder_.CreateICmp(above, term, before));
    }
    follow = builder_.CreateOr(gang_.placeBits(follows, part), follow);
  }
  // A carry takes a start from an inactive lane to the next active one.
  Value* starts = builder_.CreateNot(follow);
  Value* idle = builder_.CreateNot(gang_.mask());
  Value* carried = builder_.CreateAdd(idle, builder_.CreateAnd(starts, idle));
  return builder_.CreateAnd(builder_.CreateOr(starts, carried), gang_.mask());
}

bool Addresses::mayWrap() const {
  return extension_ != nullptr && !(gang_.options.may_wrap && term_->getType()->isIntegerTy(32));
}

void Addresses::forEachPiece(function_ref<void(Value*, Value*, Value*)> move,
                             function_ref<void()> too_many) {
  prepareBranch();
  Value* starts = startsOfPieces();
  const Values terms = gang_.parts(term_);
  BasicBlock* few = gang_.newBlock("pieces");
  BasicBlock* many = gang_.newBlock("scattered");
  BasicBlock* done = gang_.newBlock("");
  Value* count = builder_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, starts);
  const unsigned most = gang_.width() / (size < 4 ? 2 : 4);
  builder_.CreateCondBr(builder_.CreateICmpULE(count, ConstantInt::get(count->getType(), most)),
                        few, many);
  builder_.SetInsertPoint(few);
  Value* spilled = gang_.spill(terms, 0);
  gang_.forLanes(starts, [&](Value* lane, Value* later) {
    const auto lowest = [&](Value* bits) {
      return builder_.CreateAnd(bits, builder_.CreateNeg(bits));
    };
    Value* within = builder_.CreateAnd(lane, gang_.lanes() - 1);
    Value* first = builder_.CreateSub(lane, within);
    const auto narrow = [&](Value* index) {
      return builder_.CreateZExtOrTrunc(index, gang_.maskType());
    };
    Value* own = builder_.CreateShl(ConstantInt::get(gang_.maskType(), 1), narrow(lane));
    Value* lanes = builder_.CreateAnd(builder_.CreateSub(lowest(later), own), gang_.mask());
    lanes = gang_.slice(builder_.CreateLShr(lanes, narrow(first)), 0, gang_.lanes());
    Type* type = terms[0]->getType()->getScalarType();
    Value* pointer = compose(builder_.CreateLoad(type, builder_.CreateGEP(type, spilled, lane)));
    move(first,
         builder_.CreatePtrAdd(pointer, builder_.CreateMul(within, builder_.getInt64(-size))),
         builder_.CreateBitCast(lanes, gang_.partType(builder_.getInt1Ty())));
  });
  builder_.CreateBr(done);
  builder_.SetInsertPoint(many);
  too_many();
  builder_.CreateBr(done);
  builder_.SetInsertPoint(done);
}

// What both ways read must be at hand before they part.
void Addresses::prepareBranch() {
  decompose();
  gang_.parts(value);
  gang_.parts(term_);
  for (unsigned part = 0; part < gang_.partCount(); ++part) gang_.partMask(gang_.mask(), part);
}

Value* Addresses::strays(Value* term, Value* first, int64_t stride) {
  Value* firsts = builder_.CreateVectorSplat(gang_.lanes(), first);
  Value* steps = gang_.constantPart(first->getType(), 0,
                                    [&](unsigned lane) { return lane * (stride / scale_); });
  Value* differs = builder_.CreateICmpNE(term, builder_.CreateAdd(firsts, steps));
  if (mayWrap() || (extension_ != nullptr && !gang_.allActive())) {
    const auto less = isa<SExtInst>(extension_) ? CmpInst::ICMP_SLT : CmpInst::ICMP_ULT;
    differs = builder_.CreateOr(differs, builder_.CreateICmp(less, term, firsts));
  }
  return differs;
}

Addresses::Test Addresses::testStride(int64_t stride) {
  decompose();
  const Values terms = gang_.parts(term_);
  // The test below sees one wrap of a narrow index, but not two.
  const bool fits =
      isIntN(terms[0]->getType()->getScalarSizeInBits(), stride / scale_ * (gang_.lanes() - 1));
  Test test{builder_.getInt1(stride % scale_ == 0 && fits)};
  Value* astray = nullptr;
  for (const auto [part, term] : enumerate(terms)) {
    // Under a mask, the lanes at the ends are the likeliest to be inactive and astray.
    const uint64_t sample = gang_.allActive() ? 0 : gang_.lanes() / 2;
    Value* first = builder_.CreateExtractElement(term, sample);
    first =
        builder_.CreateSub(first, ConstantInt::get(first->getType(), sample * (stride / scale_)));
    test.starts.push_back(compose(first));
    Value* differs = strays(term, first, stride);
    if (!gang_.allActive()) {
      differs = builder_.CreateAnd(differs, gang_.partMask(gang_.mask(), part));
    }
    astray = astray != nullptr ? builder_.CreateOr(astray, differs) : differs;
  }
  test.holds = builder_.CreateAnd(builder_.CreateNot(builder_.CreateOrReduce(astray)), test.holds);
  return test;
}

Addresses::Test Addresses::testSpan(Values& indices) {
  decompose();
  // Only an index of whole elements says that lanes lie a whole number of them apart.
  Test test{builder_.getInt1(scale_ == size)};
  const SmallVector<int> firsts(gang_.lanes(), 0);
  const SmallVector<int> lasts(gang_.lanes(), static_cast<int>(gang_.lanes()) - 1);
  Values astray;
  for (Value* term : gang_.parts(term_)) {
    test.starts.push_back(compose(builder_.CreateExtractElement(term, uint64_t{0})));
    if (extension_ != nullptr && (mayWrap() || term->getType()->getScalarSizeInBits() < 32)) {
      term = builder_.CreateCast(extension_->getOpcode(), term,
                                 term->getType()->getWithNewBitWidth(64));
    }
    Value* index = builder_.CreateSub(term, builder_.CreateShuffleVector(term, firsts));
    Value* most = builder_.CreateBinaryIntrinsic(
        llvm::Intrinsic::umin, builder_.CreateShuffleVector(index, lasts),
        ConstantInt::get(term->getType(), gang_.lanes() - 1));
    astray.push_back(builder_.CreateICmpUGT(index, most));
    indices.push_back(builder_.CreateZExtOrTrunc(index, gang_.partType(builder_.getInt32Ty())));
  }
  test.holds = builder_.CreateAnd(
      builder_.CreateNot(builder_.CreateOrReduce(builder_.CreateOr(astray))), test.holds);
  return test;
}

Addresses::Test Addresses::testAllLanes() {
  Test test{builder_.CreateICmpEQ(gang_.mask(), Constant::getAllOnesValue(gang_.maskType()))};
  for (unsigned part = 0; part < gang_.partCount(); ++part)
    test.starts.push_back(at(partPointer(part), shape.step(part * gang_.lanes())));
  return test;
}

Addresses::Test Addresses::testPacking() {
  decompose();
  Test test{builder_.getInt1(size % scale_ == 0)};
  Values astray;
  for (const auto [part, all] : enumerate(gang_.parts(term_))) {
    Value* term = packed(gang_, all, part);
    Value* first = builder_.CreateExtractElement(term, uint64_t{0});
    test.starts.push_back(guarded(compose(first), part * gang_.lanes(), gang_.lanes()));
    astray.push_back(builder_.CreateAnd(strays(term, first, size), packedMask(gang_, part)));
  }
  test.holds = builder_.CreateAnd(
      builder_.CreateNot(builder_.CreateOrReduce(builder_.CreateOr(astray))), test.holds);
  return test;
}

Addresses::Test Addresses::testWindow(Values& indices) {
  const int64_t vector_bytes = size * gang_.lanes();
  Test test{};
  Value* astray = nullptr;
  for (const auto [part, offsets] : enumerate(gang_.parts(value))) {
    Value* middle = builder_.CreateExtractElement(offsets, gang_.lanes() / 2);
    Value* start =
        builder_.CreateAdd(middle, builder_.getInt32(static_cast<uint32_t>(-vector_bytes)));
    test.starts.push_back(
        guarded(pointerTo(gang_, start, space), part * gang_.lanes(), gang_.lanes()));
    Value* within = builder_.CreateSub(offsets, builder_.CreateVectorSplat(gang_.lanes(), start));
    indices.push_back(builder_.CreateLShr(within, Log2_64(size)));
    Value* outside = builder_.CreateIsNotNull(
        builder_.CreateAnd(within, ~static_cast<uint32_t>(2 * vector_bytes - size)));
    if (!gang_.allActive())
      outside = builder_.CreateAnd(outside, gang_.partMask(gang_.mask(), part));
    astray = astray != nullptr ? builder_.CreateOr(astray, outside) : outside;
  }
  test.holds = builder_.CreateNot(builder_.CreateOrReduce(astray));
  return test;
}

Values Addresses::eitherWay(const Test& test, function_ref<Values(Value*, unsigned)> passed,
                            function_ref<Values()> failed) {
  prepareBranch();
  BasicBlock* fast = gang_.newBlock("strided");
  BasicBlock* slow = gang_.newBlock("scattered");
  BasicBlock* done = gang_.newBlock("");
  builder_.CreateCondBr(test.holds, fast, slow);
  builder_.SetInsertPoint(fast);
  Values results;
  for (const auto [part, start] : enumerate(test.starts)) results.append(passed(start, part));
  builder_.CreateBr(done);
  builder_.SetInsertPoint(slow);
  const Values others = failed();
  slow = builder_.GetInsertBlock();
  builder_.CreateBr(done);
  builder_.SetInsertPoint(done);
  for (const auto [result, other] : zip_equal(results, others)) {
    PHINode* either = builder_.CreatePHI(other->getType(), 2);
    either->addIncoming(std::exchange(result, either), fast);
    either->addIncoming(other, slow);
  }
  return results;
}

// Word by word, because LLVM would take a wider vector through memory.
Value* packed(Gang& gang, Value* vector, unsigned part) {
  IRBuilderBase& builder = gang.builder;
  const unsigned bits = vector->getType()->getScalarSizeInBits();
  Type* words = gang.partType(builder.getInt32Ty());
  Value* whole = builder.CreateBitCast(vector, words->getWithNewBitWidth(bits));
  Values results;
  for (unsigned from = 0; from < bits; from += 32) {
    Value* word = builder.CreateZExtOrTrunc(builder.CreateLShr(whole, from), words);
    word = builder.CreateFreeze(
        builder.CreateIntrinsic(llvm::Intrinsic::experimental_vector_compress, words,
                                {word, gang.partMask(gang.mask(), part), PoisonValue::get(words)}));
    results.push_back(builder.CreateShl(builder.CreateZExtOrTrunc(word, whole->getType()), from));
  }
  return builder.CreateBitCast(builder.CreateOr(results), vector->getType());
}

Value* packedMask(Gang& gang, unsigned part) {
  IRBuilderBase& builder = gang.builder;
  Value* active = builder.CreateZExt(gang.slice(gang.mask(), part * gang.lanes(), gang.lanes()),
                                     builder.getInt64Ty());
  Value* count = builder.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, active);
  Value* bits = builder.CreateNot(builder.CreateShl(builder.getInt64(~0ULL), count));
  return builder.CreateBitCast(builder.CreateTrunc(bits, builder.getIntNTy(gang.lanes())),
                               gang.partType(builder.getInt1Ty()));
}

Value* pointerTo(Gang& gang, Value* address, unsigned space) {
  using namespace PatternMatch;
  IRBuilderBase& builder = gang.builder;
  if (!isPrivateSpace(space)) {
    return builder.CreateIntToPtr(address, address->getType()->getWithNewType(builder.getPtrTy()));
  }
  // A valid offset is small, so a small constant moves out of its extension without a wrap.
  int64_t displacement = 0;
  Value* rest = nullptr;
  const APInt* constant = nullptr;
  while (match(address, m_Add(m_Value(rest), m_APInt(constant))) && constant->isSignedIntN(24)) {
    displacement += constant->getSExtValue();
    address = rest;
  }
  Value* base = gang.argument(space == kFrameSpace ? kFrameArgument : kSharedArgument);
  Value* offset = builder.CreateSExt(address, address->getType()->getWithNewBitWidth(64));
  if (address->getType()->isVectorTy()) {
    return builder.CreatePtrAdd(builder.CreatePtrAdd(base, builder.getInt64(displacement)), offset);
  }
  return builder.CreatePtrAdd(builder.CreatePtrAdd(base, offset), builder.getInt64(displacement));
}

}  // namespace heddle::gangs
