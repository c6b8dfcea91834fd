#include "translator/gangs/widen/gang.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Support/SaveAndRestore.h>

#include "translator/gangs/widen/set_bits.h"
#include "translator/ir/intrinsics.h"
#include "translator/ir/verify.h"

namespace heddle::gangs {

using namespace llvm;

namespace {

// The LLVM values that it consists of.
SmallVector<Value**> piecesOf(Wide& wide) {
  if (auto* mask = std::get_if<Mask>(&wide)) return {&mask->bits};
  if (auto* varying = std::get_if<Varying>(&wide))
    return to_vector_of<Value**>(make_pointer_range(varying->parts));
  auto& [leaders, indices] = std::get<Regular>(wide);
  SmallVector<Value**> pieces(make_pointer_range(leaders));
  append_range(pieces, make_pointer_range(indices));
  return pieces;
}

Type* heldType(const Value* variable) { return cast<AllocaInst>(variable)->getAllocatedType(); }

}  // namespace

Gang::Gang(IRBuilder<>& builder, const GangPlan& plan, const Invariants& invariants, Value* first,
           Gang* general)
    : builder(builder),
      plan(plan),
      options(plan.options),
      shapes(plan.analyses.shapes),
      invariants(invariants),
      first(first),
      general_(general) {}

Value* Gang::argument(unsigned index) const {
  return builder.GetInsertBlock()->getParent()->getArg(index);
}

Constant* Gang::constantMask(LaneSet lanes) const {
  return builder.getInt(
      APInt(width(), {static_cast<uint64_t>(lanes), static_cast<uint64_t>(lanes >> 64)}));
}

Type* Gang::scalarType(const Type* type) const {
  return type->isPointerTy() ? builder.getIntNTy(trackedBits(type)) : const_cast<Type*>(type);
}

VectorType* Gang::partType(const Type* type) const {
  return FixedVectorType::get(scalarType(type), lanes());
}

BasicBlock* Gang::newBlock(const Twine& name) const {
  return BasicBlock::Create(builder.getContext(), name, builder.GetInsertBlock()->getParent());
}

Constant* Gang::constantPart(Type* element, unsigned part,
                             function_ref<uint64_t(unsigned)> value_of_lane) const {
  SmallVector<Constant*, 16> elements;
  for (unsigned lane = part * lanes(); lane < (part + 1) * lanes(); ++lane) {
    elements.push_back(
        ConstantInt::get(element, value_of_lane(lane) & lowMask(element->getIntegerBitWidth())));
  }
  return ConstantVector::get(elements);
}

void Gang::beginBlock(Value* mask, LaneSet possible) {
  mask_ = mask;
  possible_ = possible;
  values_.clear();
  part_masks_.clear();
  defined_.clear();
}

void Gang::endBlock() {
  BasicBlock* edges = newBlock("edges");
  builder.CreateBr(edges);
  emitted_.push_back({{builder.GetInsertBlock(), possible_, values_}, defined_});
  builder.SetInsertPoint(edges);
}

void Gang::finish() {
  const IRBuilderBase::InsertPointGuard guard(builder);
  for (auto& [block, defined] : emitted_) {
    builder.SetInsertPoint(block.end->getTerminator());
    beginBlock(nullptr, block.possible);
    values_ = std::move(block.values);
    for (const Value* value : defined) {
      if (!ownerOf(value).variables_.contains(value)) continue;
      store(inShape(value, shapes[value]), variableOf(value));
    }
  }
}

Value* Gang::mask() const { return allActive() ? Constant::getAllOnesValue(maskType()) : mask_; }

Value* Gang::slice(Value* mask, unsigned from, unsigned count) {
  return builder.CreateTrunc(from == 0 ? mask : builder.CreateLShr(mask, from),
                             builder.getIntNTy(count));
}

Value* Gang::lastActiveLane() {
  Value* above = builder.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, mask(), builder.getTrue());
  return builder.CreateSub(builder.getInt64(width() - 1),
                           builder.CreateZExtOrTrunc(above, builder.getInt64Ty()));
}

Value* Gang::ofFirstActiveLane(unsigned from, ArrayRef<uint64_t> numbers) {
  Value* active = slice(mask(), from, numbers.size());
  active = builder.CreateOr(active, APInt::getSignMask(numbers.size()));
  Type* wide = builder.getInt64Ty();
  Value* lane = builder.CreateZExtOrTrunc(
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, active, builder.getTrue()), wide);
  if (equal(numbers, seq(numbers.size()))) return lane;
  Value* table = constantTable(*this, ConstantDataArray::get(builder.getContext(), numbers));
  return loadInvariant(builder, wide, builder.CreateGEP(wide, table, lane));
}

Value* Gang::anyActive(unsigned from, unsigned count) {
  if (possible(from, count) == 0) return builder.getFalse();
  if (allActive() || possible(from, count) << from == possible_) return builder.getTrue();
  return builder.CreateIsNotNull(slice(mask_, from, count));
}

Value* Gang::wordOf(Value* mask, unsigned part) {
  return builder.CreateZExt(slice(mask, part * lanes() & ~31U, std::min(width(), 32U)),
                            builder.getInt32Ty());
}

Value* Gang::partMask(Value* mask, unsigned part) {
  if (Value* known = part_masks_.lookup({mask, part})) return known;
  const unsigned from = part * lanes();
  Value* result = nullptr;
  if (const auto* constant = dyn_cast<ConstantInt>(mask)) {
    result = constantPart(builder.getInt1Ty(), part,
                          [&](unsigned lane) { return constant->getValue()[lane]; });
  } else if (options.mask_registers) {
    result = builder.CreateBitCast(slice(mask, from, lanes()), partType(builder.getInt1Ty()));
  } else {
    // Blends and masked moves read each lane's sign.
    Value* word = wordOf(mask, part);
    Value* shifts =
        constantPart(word->getType(), part, [](unsigned lane) { return 31 - lane % 32; });
    result =
        builder.CreateIsNeg(builder.CreateShl(builder.CreateVectorSplat(lanes(), word), shifts));
  }
  return part_masks_[{mask, part}] = result;
}

Value* Gang::spreadMask(unsigned part, ArrayRef<int> owners) {
  if (options.mask_registers || isa<Constant>(mask())) {
    Value* own = partMask(mask(), part);
    return builder.CreateShuffleVector(own, Constant::getNullValue(own->getType()), owners);
  }
  const unsigned from = part * lanes();
  SmallVector<uint32_t> bits;
  SmallVector<uint32_t> wanted;
  for (const int owner : owners) {
    bits.push_back(std::cmp_less(owner, lanes()) ? 1U << (from + owner) % 32 : 0);
    wanted.push_back(std::max(bits.back(), 1U));
  }
  Value* word = wordOf(mask(), part);
  const auto constant = [&](ArrayRef<uint32_t> words) {
    return ConstantDataVector::get(builder.getContext(), words);
  };
  return builder.CreateICmpEQ(
      builder.CreateAnd(builder.CreateVectorSplat(owners.size(), word), constant(bits)),
      constant(wanted));
}

AllocaInst* Gang::variable(Type* type) {
  BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  return new AllocaInst(type, 0, "", entry.begin());
}

Gang& Gang::ownerOf(const Value* value) {
  return general_ != nullptr && general_->shapes[value] == shapes[value] ? *general_ : *this;
}

void Gang::handOver(ArrayRef<const Value*> values) {
  beginBlock(nullptr, firstLanes(width()));
  for (const Value* value : values) {
    store(inShape(value, general_->shapes[value]), general_->variableOf(value));
  }
}

const Wide& Gang::variableOf(const Value* value) {
  const auto [entry, fresh] = ownerOf(value).variables_.try_emplace(value);
  Wide& slots = entry->second;
  if (!fresh) return slots;
  const Shape& shape = shapes[value];
  const auto several = [&](unsigned count, Type* type) {
    Values list(count);
    for (Value*& slot : list) slot = variable(type);
    return list;
  };
  if (!shape.varying()) {
    const unsigned groups = width() / shape.group;
    slots = Regular{several(groups, scalarType(value->getType())),
                    several(shape.wrap ? groups : 0, builder.getInt32Ty())};
  } else if (value->getType()->isIntegerTy(1)) {
    slots = Mask{variable(maskType())};
  } else {
    slots = Varying{several(partCount(), partType(value->getType()))};
  }
  return slots;
}

void Gang::Forms::set(Wide wide) {
  if (auto* own = std::get_if<Regular>(&wide)) regular = std::move(*own);
  if (auto* own = std::get_if<Varying>(&wide)) varying = std::move(*own);
  if (auto* own = std::get_if<Mask>(&wide)) mask = *own;
}

Gang::Forms& Gang::find(const Value* value) {
  if (const auto known = values_.find(value); known != values_.end()) return known->second;
  Wide wide;
  Type* type = scalarType(value->getType());
  if (shapes[value].isConstant()) {
    wide = Regular{{ConstantInt::get(type, shapes[value].offsets[0])}};
  } else if (isa<UndefValue>(value)) {
    wide = Regular{{Constant::getNullValue(type)}};
  } else if (auto* constant = dyn_cast<Constant>(const_cast<Value*>(value))) {
    const DataLayout& data = builder.GetInsertBlock()->getDataLayout();
    wide = Regular{{constant->getType() == type
                        ? constant
                        : ConstantFoldCastOperand(Instruction::PtrToInt, constant, type, data)}};
  } else if (Value* invariant = invariants.lookup(value)) {
    wide = Regular{{invariant}};
  } else {
    wide = variableOf(value);
    for (Value** slot : piecesOf(wide)) *slot = builder.CreateLoad(heldType(*slot), *slot);
  }
  Forms& forms = values_[value];
  forms.set(std::move(wide));
  return forms;
}

void Gang::define(const Value* value, Wide wide) {
  ir::require(std::holds_alternative<Regular>(wide) != shapes[value].varying(),
              "a value has the form of its shape");
  if (defined_.empty() || defined_.back() != value) {
    values_[value] = {};
    defined_.push_back(value);
  }
  values_[value].set(std::move(wide));
}

Value* Gang::wrapExcess(const Wrap& wrap, Value* index, Value* step) {
  Type* wide = index->getType()->getWithNewBitWidth(64);
  const auto extend = [&](Value* narrow) {
    return builder.CreateIntCast(narrow, wide, wrap.is_signed);
  };
  Value* straight = builder.CreateAdd(extend(index), builder.CreateSExt(step, wide));
  return builder.CreateMul(builder.CreateSub(extend(builder.CreateAdd(index, step)), straight),
                           ConstantInt::get(wide, wrap.scale));
}

Value* Gang::wrapIndex(const Value* value, unsigned lane) {
  const Shape& shape = shapes[value];
  Value* index = find(value).regular.indices[lane / shape.group];
  const auto step = static_cast<uint32_t>(shape.wrap->steps[lane]);
  return step == 0 ? index : builder.CreateAdd(index, builder.getInt32(step));
}

Value* Gang::lane(const Value* value, unsigned lane) {
  const Shape& shape = shapes[value];
  ir::require(!shape.varying(), "only a regular value is read by lane");
  Value* result = find(value).regular.leaders[lane / shape.group];
  if (shape.step(lane) != 0) {
    result = builder.CreateAdd(result, ConstantInt::getSigned(result->getType(), shape.step(lane)));
  }
  if (shape.wrap && shape.wrap->steps[lane] != 0) {
    Value* step = builder.getInt32(static_cast<uint32_t>(shape.wrap->steps[lane]));
    result = builder.CreateAdd(result,
                               wrapExcess(*shape.wrap, wrapIndex(value, shape.leader(lane)), step));
  }
  return result;
}

Values Gang::regularParts(const Value* value) {
  const Shape& shape = shapes[value];
  const Regular wide = find(value).regular;
  Values result;
  Value* leader = nullptr;
  for (unsigned part = 0; part < partCount(); ++part) {
    const unsigned group = part * lanes() / shape.group;
    if (part * lanes() % shape.group == 0)
      leader = builder.CreateVectorSplat(lanes(), wide.leaders[group]);
    Value* vector = leader;
    if (shape.bits != 0) {
      Constant* steps = constantPart(vector->getType()->getScalarType(), part,
                                     [&](unsigned lane) { return shape.step(lane); });
      if (!steps->isNullValue()) vector = builder.CreateAdd(vector, steps);
    }
    if (shape.wrap) {
      Value* steps = constantPart(builder.getInt32Ty(), part,
                                  [&](unsigned lane) { return shape.wrap->steps[lane]; });
      vector = builder.CreateAdd(
          vector,
          wrapExcess(*shape.wrap, builder.CreateVectorSplat(lanes(), wide.indices[group]), steps));
    }
    result.push_back(vector);
  }
  return result;
}

Values Gang::parts(const Value* value) {
  if (!find(value).varying.parts.empty()) return find(value).varying.parts;
  Values result;
  if (!shapes[value].varying()) {
    result = regularParts(value);
  } else {
    for (unsigned part = 0; part < partCount(); ++part)
      result.push_back(partMask(find(value).mask.bits, part));
  }
  return find(value).varying.parts = result;
}

Value* Gang::regularBits(const Value* value) {
  const Shape& shape = shapes[value];
  Value* result = nullptr;
  for (unsigned from = 0; from < width(); from += shape.group) {
    LaneSet flipped = 0;
    for (unsigned lane = from; lane < from + shape.group; ++lane) {
      flipped |= static_cast<LaneSet>(shape.step(lane) != 0) << lane;
    }
    Value* group = builder.CreateSelect(lane(value, from),
                                        constantMask(flipped ^ firstLanes(shape.group) << from),
                                        constantMask(flipped));
    result = result != nullptr ? builder.CreateOr(result, group) : group;
  }
  return result;
}

Value* Gang::placeBits(Value* flags, unsigned part) {
  Value* bits = builder.CreateBitCast(flags, builder.getIntNTy(lanes()));
  return builder.CreateShl(builder.CreateZExt(bits, maskType()), uint64_t{part} * lanes());
}

Value* Gang::joinBits(ArrayRef<Value*> flags) {
  Value* result = Constant::getNullValue(maskType());
  for (const auto [part, vector] : enumerate(flags)) {
    if (possible(part * lanes(), lanes()) == 0) continue;
    result = builder.CreateOr(placeBits(vector, part), result);
  }
  return result;
}

Value* Gang::bits(const Value* value) {
  if (Value* known = find(value).mask.bits) return known;
  Value* result = shapes[value].varying() ? joinBits(parts(value)) : regularBits(value);
  return find(value).mask.bits = result;
}

Wide Gang::inShape(const Value* value, const Shape& shape) {
  if (shape.varying()) {
    return value->getType()->isIntegerTy(1) ? Wide(Mask{bits(value)}) : Varying{parts(value)};
  }
  Regular wide;
  for (unsigned leader = 0; leader < width(); leader += shape.group) {
    wide.leaders.push_back(lane(value, leader));
    if (!shape.wrap) continue;
    // An index that is far from its wrap stands for none.
    wide.indices.push_back(shapes[value].wrap ? wrapIndex(value, leader)
                                              : builder.getInt32(1U << 30));
  }
  return wide;
}

void Gang::store(Wide wide, Wide variable) {
  ir::require(wide.index() == variable.index(), "a variable keeps its form");
  for (const auto [value, slot] : zip(piecesOf(wide), piecesOf(variable))) {
    builder.CreateStore(*value, *slot);
  }
}

void Gang::assign(const PHINode& phi, const Wide& wide, Value* mask, LaneSet possible) {
  const Wide slots = variableOf(&phi);
  if (mask == nullptr || !shapes[&phi].varying()) return store(wide, slots);
  if (const auto* slot = std::get_if<Mask>(&slots)) {
    Value* kept =
        builder.CreateAnd(builder.CreateLoad(maskType(), slot->bits), builder.CreateNot(mask));
    builder.CreateStore(builder.CreateOr(kept, builder.CreateAnd(std::get<Mask>(wide).bits, mask)),
                        slot->bits);
    return;
  }
  for (const auto [part, slot, vector] :
       enumerate(std::get<Varying>(slots).parts, std::get<Varying>(wide).parts)) {
    if ((possible >> part * lanes() & firstLanes(lanes())) == 0) continue;
    Value* old = builder.CreateLoad(vector->getType(), slot);
    builder.CreateStore(builder.CreateSelect(partMask(mask, part), vector, old), slot);
  }
}

void Gang::clear(const PHINode& phi) {
  Wide slots = variableOf(&phi);
  for (Value** slot : piecesOf(slots)) {
    // Masks are merged by logic, which would spread an undefined bit.
    builder.CreateStore(std::holds_alternative<Mask>(slots) ? Constant::getNullValue(maskType())
                                                            : UndefValue::get(heldType(*slot)),
                        *slot);
  }
}

Value* Gang::buffer(unsigned index) {
  while (buffers_.size() <= index) {
    AllocaInst* space = variable(ArrayType::get(builder.getInt128Ty(), width()));
    space->setAlignment(Align(64));
    buffers_.push_back(space);
  }
  return buffers_[index];
}

Value* Gang::warpRegisters(const char* role, unsigned count) {
  AllocaInst*& space = warp_registers_[{role, count}];
  if (space == nullptr) {
    space = variable(ArrayType::get(builder.getInt32Ty(), uint64_t{count} * kWarpSize));
    space->setAlignment(Align(64));
    space->setMetadata(role, MDNode::get(builder.getContext(), {}));
  }
  return space;
}

namespace {

// Vectors of other integers have no array's layout.
Type* storedType(Type* type) {
  if (!type->isIntOrIntVectorTy()) return type;
  return type->getWithNewBitWidth(std::max<unsigned>(8, PowerOf2Ceil(type->getScalarSizeInBits())));
}

Value* resize(IRBuilderBase& builder, Value* value, Type* type) {
  return value->getType() == type ? value : builder.CreateZExtOrTrunc(value, type);
}

}  // namespace

Value* Gang::spill(ArrayRef<Value*> parts, unsigned index) {
  for (const auto [part, vector] : enumerate(parts)) {
    if (vector == nullptr) continue;
    Type* type = storedType(vector->getType());
    builder.CreateAlignedStore(resize(builder, vector, type),
                               builder.CreateConstGEP1_32(type, buffer(index), part), Align(1));
  }
  return buffer(index);
}

Value* Gang::spillActive(ArrayRef<Value*> parts, unsigned index) {
  Values active(parts);
  for (const auto [part, vector] : enumerate(active)) {
    if (possible(part * lanes(), lanes()) == 0) vector = nullptr;
  }
  return spill(active, index);
}

Values Gang::reload(Value* buffer, const Type* type) {
  Type* stored = storedType(partType(type));
  Values result;
  for (unsigned part = 0; part < partCount(); ++part) {
    Value* vector = builder.CreateAlignedLoad(
        stored, builder.CreateConstGEP1_32(stored, buffer, part), Align(1));
    result.push_back(resize(builder, vector, partType(type)));
  }
  return result;
}

void Gang::forAllLanes(unsigned count, function_ref<void(Value*)> body) {
  const unsigned unrolled = options.compact ? 1 : std::min(count, 8U);
  BasicBlock* before = builder.GetInsertBlock();
  BasicBlock* loop = newBlock("lanes");
  builder.CreateBr(loop);
  builder.SetInsertPoint(loop);
  PHINode* first_lane = builder.CreatePHI(builder.getInt64Ty(), 2);
  first_lane->addIncoming(builder.getInt64(0), before);
  for (unsigned i = 0; i < unrolled; ++i) body(builder.CreateAdd(first_lane, builder.getInt64(i)));
  Value* next = builder.CreateAdd(first_lane, builder.getInt64(unrolled));
  first_lane->addIncoming(next, builder.GetInsertBlock());
  BasicBlock* after = newBlock("lanes.done");
  builder.CreateCondBr(builder.CreateICmpNE(next, builder.getInt64(count)), loop, after);
  builder.SetInsertPoint(after);
}

void Gang::forActiveLanes(function_ref<void(Value*)> body) {
  forLanes(mask(), [&](Value* lane, Value* /*later*/) { body(lane); });
}

void Gang::forLanes(Value* lanes, function_ref<void(Value*, Value*)> body) {
  BasicBlock* loop = newBlock("lane");
  builder.CreateBr(loop);
  Value* again = forSetBits(builder, loop, lanes, body);
  BasicBlock* after = newBlock("lanes.done");
  builder.CreateCondBr(again, loop, after);
  builder.SetInsertPoint(after);
}

void Gang::onlyIf(Value* condition, function_ref<void()> body) {
  if (condition == builder.getTrue()) return body();
  BasicBlock* taken = newBlock("");
  BasicBlock* after = newBlock("");
  builder.CreateCondBr(condition, taken, after);
  builder.SetInsertPoint(taken);
  // What the body reads does not dominate the code behind it.
  const SaveAndRestore values(values_);
  const SaveAndRestore masks(part_masks_);
  body();
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
}

void Gang::forSomeLanes(Value* mask, function_ref<void()> body) {
  const SaveAndRestore active(mask_, mask);
  onlyIf(builder.CreateIsNotNull(mask), body);
}

SmallVector<Wide, 2> Gang::eachLane(ArrayRef<const Value*> inputs, ArrayRef<Type*> results,
                                    LaneBody body, bool is_short) {
  Values operands;
  for (const auto [index, input] : enumerate(inputs)) {
    operands.push_back(shapes[input].uniform() ? lane(input, 0) : spillActive(parts(input), index));
  }
  SmallVector<Wide, 2> wides;
  if (width() == 1) {
    for (Value* result : body(operands)) wides.emplace_back(Regular{{result}});
    return wides;
  }
  const Values spilled = operands;
  const auto each = [&](Value* current) {
    operands = spilled;
    for (const auto [operand, input] : zip(operands, inputs)) {
      if (shapes[input].uniform()) continue;
      Type* type = scalarType(input->getType());
      Type* stored = storedType(type);
      operand = resize(
          builder, builder.CreateLoad(stored, builder.CreateGEP(stored, operand, current)), type);
    }
    for (const auto [index, result] : enumerate(body(operands))) {
      Type* stored = storedType(result->getType());
      builder.CreateStore(resize(builder, result, stored),
                          builder.CreateGEP(stored, buffer(inputs.size() + index), current));
    }
  };
  is_short&& allActive() ? forAllLanes(width(), each) : forActiveLanes(each);
  for (const auto [index, type] : enumerate(results)) {
    wides.emplace_back(Varying{reload(buffer(inputs.size() + index), type)});
  }
  return wides;
}

void Gang::defineResults(const Instruction& instruction, ArrayRef<Wide> results) {
  if (!instruction.getType()->isStructTy()) {
    if (!results.empty()) define(&instruction, results[0]);
    return;
  }
  for (const User* user : instruction.users()) {
    define(user, results[cast<ExtractValueInst>(user)->getIndices()[0]]);
  }
}

}  // namespace heddle::gangs
