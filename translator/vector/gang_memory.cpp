// Loads and stores. In order of preference: one scalar, contiguous vectors, vectors and a shuffle,
// then a gather or one lane at a time. An inactive lane never touches memory that could fault.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/vector/gang.h"

namespace heddle::vector {
namespace {

using namespace llvm;

// The byte offsets of one part's lanes from their group's leader.
struct Pattern {
  SmallVector<int64_t, 16> offsets;
  int64_t least;
  int64_t span;  // from the first byte to the end of the last element
  bool contiguous;
  bool whole_elements;  // no two lanes overlap in part
};

class Access {
 public:
  Access(Gang& gang, const Instruction& instruction)
      : gang_(gang),
        builder_(gang.builder),
        instruction_(instruction),
        address_(getLoadStorePointerOperand(&instruction)),
        shape_(gang.shapes[address_]),
        space_(getLoadStoreAddressSpace(&instruction)),
        element_(gang.scalarType(getLoadStoreType(&instruction))),
        vector_(gang.partType(element_)),
        size_(static_cast<int64_t>(element_->getPrimitiveSizeInBits() / 8)) {}

  Wide load() {
    const unsigned group = gang_.shapes[&instruction_].group;
    Wide wide;
    if (group != 0) {
      for (unsigned leader = 0; leader < gang_.width(); leader += group) {
        LoadInst* load = loadScalar(guarded(gang_.lane(address_, leader), leader, group));
        wide.leaders.push_back(load);
      }
      return wide;
    }
    if (!canGather() && (shape_.varying() || !neighboursAreSafe())) {
      return gang_.eachLane(address_, element_, [&](ArrayRef<Value*> address) {
        return Values{loadScalar(pointerTo(gang_, address[0], space_))};
      })[0];
    }
    for (unsigned part = 0; part < gang_.partCount(); ++part) {
      wide.parts.push_back(possible(part) == 0 ? Constant::getNullValue(vector_)
                           : shape_.varying()  ? gather(pointers(part), part)
                                               : loadPart(part));
    }
    return wide;
  }

  void store(const Value* value) {
    if (shape_.uniform() && gang_.shapes[value].uniform()) {
      return storeScalar(gang_.lane(value, 0), pointerTo(gang_, gang_.lane(address_, 0), space_));
    }
    const Values parts = gang_.parts(value);
    if (shape_.uniform())
      return storeScalar(lastActive(parts), pointerTo(gang_, gang_.lane(address_, 0), space_));
    const bool by_parts =
        all_of(seq(gang_.partCount()), [&](unsigned part) { return canStorePart(part); });
    if (!by_parts) {
      gang_.eachLane({address_, value}, {}, [&](ArrayRef<Value*> operands) {
        storeScalar(operands[1], pointerTo(gang_, operands[0], space_));
        return Values{};
      });
      return;
    }
    for (const auto [part, vector] : enumerate(parts)) {
      if (possible(part) != 0) storePart(vector, part);
    }
  }

 private:
  // Lanes that are this few are cheaper one by one.
  static constexpr int kSparse = 2;

  [[nodiscard]] uint64_t possible(unsigned part) const {
    return gang_.possible(part * gang_.lanes(), gang_.lanes());
  }
  [[nodiscard]] bool isSparse(unsigned part) const {
    return !gang_.allActive() && llvm::popcount(possible(part)) <= kSparse;
  }
  [[nodiscard]] bool canGather() const {
    return size_ >= 4 || isPrivateSpace(space_) || element_->isIntegerTy();
  }
  [[nodiscard]] bool hasMaskedMoves() const { return size_ >= 4 || gang_.options.mask_registers; }
  Value* mask(unsigned part) { return gang_.partMask(gang_.mask(), part); }

  // Whether every lane's address may be touched, active or not.
  [[nodiscard]] bool neighboursAreSafe() const {
    if (gang_.allActive()) return true;
    return isPrivateSpace(space_) && all_of(seq(gang_.width()), [&](unsigned lane) {
             return std::abs(shape_.step(lane)) < kSharedMargin / 2 - 64;
           });
  }

  LoadInst* loadScalar(Value* pointer) {
    LoadInst* load =
        builder_.CreateAlignedLoad(element_, pointer, getLoadStoreAlignment(&instruction_));
    load->copyMetadata(instruction_, LLVMContext::MD_invariant_load);
    return load;
  }
  void storeScalar(Value* value, Value* pointer) {
    builder_.CreateAlignedStore(value, pointer, getLoadStoreAlignment(&instruction_));
  }
  Value* at(Value* pointer, int64_t offset) {
    return offset == 0 ? pointer : builder_.CreatePtrAdd(pointer, builder_.getInt64(offset));
  }

  // A pointer that lands somewhere harmless if none of the lanes is active.
  Value* guarded(Value* pointer_or_address, unsigned from, unsigned count) {
    Value* pointer = pointer_or_address->getType()->isPointerTy()
                         ? pointer_or_address
                         : pointerTo(gang_, pointer_or_address, space_);
    Value* active = gang_.anyActive(from, count);
    if (active == builder_.getTrue()) return pointer;
    return builder_.CreateSelect(active, pointer,
                                 at(gang_.argument(kSharedArgument), -int64_t{kSharedMargin} / 2));
  }

  // The pointer to which the steps of a group's active lanes can be added.
  Value* groupPointer(unsigned leader) {
    Value*& known = group_pointers_[leader];
    if (known != nullptr) return known;
    Value* address = gang_.lane(address_, leader);
    if (shape_.wrap && !gang_.allActive()) {
      // Active lanes all lie on one side of the wrap, but the leader may lie on the other.
      SmallVector<uint32_t> steps(ArrayRef(shape_.wrap->steps).slice(leader, shape_.group));
      steps.push_back(0);
      Value* first = builder_.CreateBinaryIntrinsic(
          Intrinsic::cttz, gang_.slice(gang_.mask(), leader, shape_.group), builder_.getFalse());
      Value* step = builder_.CreateZExtOrTrunc(first, builder_.getInt32Ty());
      if (!equal(ArrayRef(steps).drop_back(), seq(shape_.group))) {
        Value* table = constantTable(gang_, ConstantDataArray::get(builder_.getContext(), steps));
        step = loadInvariant(builder_, step->getType(),
                             builder_.CreateGEP(step->getType(), table, step));
      }
      address = builder_.CreateAdd(
          address, gang_.wrapExcess(*shape_.wrap, gang_.wrapIndex(address_, leader), step));
    }
    known = pointerTo(gang_, address, space_);
    if (isPrivateSpace(space_)) known = guarded(known, leader, shape_.group);
    return known;
  }
  Value* partPointer(unsigned part) { return groupPointer(shape_.leader(part * gang_.lanes())); }

  [[nodiscard]] Pattern patternOf(unsigned part) const {
    Pattern pattern{.contiguous = true, .whole_elements = true};
    for (unsigned i = 0; i < gang_.lanes(); ++i) {
      pattern.offsets.push_back(shape_.step(part * gang_.lanes() + i));
      const auto distance =
          static_cast<int64_t>(static_cast<uint64_t>(pattern.offsets[i]) - pattern.offsets[0]);
      pattern.contiguous &= distance == i * size_;
      pattern.whole_elements &=
          distance % size_ == 0 && distance > INT32_MIN && distance < INT32_MAX;
    }
    const auto [least, most] = std::ranges::minmax(pattern.offsets);
    pattern.least = least;
    pattern.span = pattern.whole_elements ? most - least + size_ : INT64_MAX;
    return pattern;
  }

  // Parts of different rows often read the same bytes.
  Value* loadVector(Value* base, int64_t offset, Type* type) {
    Value*& known = loaded_[{base, offset, type}];
    if (known == nullptr) known = builder_.CreateAlignedLoad(type, at(base, offset), Align(1));
    return known;
  }

  Value* loadAndShuffle(Value* base, const Pattern& pattern) {
    const int64_t count = pattern.span / size_;
    const int64_t chunk = std::min<int64_t>(gang_.lanes(), bit_floor(static_cast<uint64_t>(count)));
    Values chunks;
    // The last chunk is moved back, so as not to pass the last element.
    const auto start_of = [&](int64_t index) { return std::min(index * chunk, count - chunk); };
    for (int64_t index = 0; index * chunk < count; ++index) {
      chunks.push_back(loadVector(base, pattern.least + start_of(index) * size_,
                                  FixedVectorType::get(element_, chunk)));
    }
    SmallVector<int> picks;
    for (const int64_t offset : pattern.offsets) {
      const int64_t element = (offset - pattern.least) / size_;
      const int64_t index = element / chunk;
      picks.push_back(static_cast<int>(index * chunk + element - start_of(index)));
    }
    return builder_.CreateShuffleVector(
        chunks.size() > 1 ? concatenateVectors(builder_, chunks) : chunks[0], picks);
  }

  Value* loadPart(unsigned part) {
    const Pattern pattern = patternOf(part);
    Value* base = partPointer(part);
    const bool safe = neighboursAreSafe();
    if (safe && pattern.contiguous) return loadVector(base, pattern.least, vector_);
    if (safe && pattern.span <= 4 * size_ * gang_.lanes()) return loadAndShuffle(base, pattern);
    if (isSparse(part) || (safe && (!gang_.options.compact || size_ < 4))) {
      Value* vector = Constant::getNullValue(vector_);
      for (const auto [i, offset] : enumerate(pattern.offsets)) {
        if ((possible(part) >> i & 1) == 0) continue;
        Value* pointer =
            safe ? at(base, offset) : guarded(at(base, offset), part * gang_.lanes() + i, 1);
        vector = builder_.CreateInsertElement(vector, loadScalar(pointer), i);
      }
      return vector;
    }
    if (pattern.contiguous && hasMaskedMoves()) {
      return builder_.CreateMaskedLoad(vector_, at(base, pattern.least), Align(1), mask(part),
                                       Constant::getNullValue(vector_));
    }
    return gather(regularPointers(base, part), part);
  }

  Value* regularPointers(Value* base, unsigned part) {
    Value* steps = gang_.constantPart(builder_.getInt64Ty(), part,
                                      [&](unsigned lane) { return shape_.step(lane); });
    return builder_.CreatePtrAdd(base, steps);
  }

  // Splits a varying address into a uniform base and a scaled index, if it is such a sum. Gathers
  // with 32-bit indices take half the instructions.
  void findIndex() {
    using namespace PatternMatch;
    SmallVector<const Value*> terms{address_};
    SmallVector<const Value*> uniform;
    const Value* varying = nullptr;
    while (!terms.empty()) {
      const Value* term = terms.pop_back_val();
      const auto* sum = dyn_cast<Instruction>(term);
      if (gang_.shapes[term].uniform()) {
        uniform.push_back(term);
      } else if ((isa<IntToPtrInst>(term) && sum->getOperand(0)->getType()->isIntegerTy(64)) ||
                 match(term, m_Add(m_Value(), m_Value()))) {
        append_range(terms, sum->operands());
      } else if (std::exchange(varying, term) != nullptr) {
        return;
      }
    }
    const ConstantInt* shift = nullptr;
    const auto* scaled = dyn_cast_or_null<Instruction>(varying);
    if (scaled != nullptr && scaled->getOpcode() == Instruction::Shl) {
      shift = dyn_cast<ConstantInt>(scaled->getOperand(1));
      if (shift != nullptr) varying = scaled->getOperand(0);
    }
    if (!isa_and_nonnull<SExtInst, ZExtInst>(varying) || uniform.empty() ||
        (shift != nullptr && shift->uge(16)))
      return;
    index_ = cast<CastInst>(varying);
    index_scale_ = uint64_t{1} << (shift != nullptr ? shift->getZExtValue() : 0);
    Value* base = gang_.lane(uniform.pop_back_val(), 0);
    for (const Value* term : uniform) base = builder_.CreateAdd(base, gang_.lane(term, 0));
    index_base_ = pointerTo(gang_, base, space_);
  }

  // The pointers of a varying address.
  Value* pointers(unsigned part) {
    if (!isPrivateSpace(space_) && !std::exchange(index_sought_, true)) findIndex();
    if (index_ == nullptr) return pointerTo(gang_, gang_.parts(address_)[part], space_);
    Value* index =
        builder_.CreateCast(index_->getOpcode(), gang_.parts(index_->getOperand(0))[part],
                            gang_.partType(index_->getType()));
    return builder_.CreateGEP(ArrayType::get(builder_.getInt8Ty(), index_scale_), index_base_,
                              index);
  }

  Value* gather(Value* pointers, unsigned part) {
    if (size_ >= 4) {
      return builder_.CreateMaskedGather(vector_, pointers, Align(1), mask(part),
                                         Constant::getNullValue(vector_));
    }
    // There is no gather of bytes. The aligned word around one lies in the same page.
    Type* words = gang_.partType(builder_.getInt32Ty());
    Value* shift = Constant::getNullValue(words);
    if (!isPrivateSpace(space_)) {
      Value* addresses = builder_.CreatePtrToInt(pointers, gang_.partType(builder_.getInt64Ty()));
      shift = builder_.CreateShl(builder_.CreateAnd(builder_.CreateTrunc(addresses, words), 3), 3);
      pointers =
          builder_.CreateIntToPtr(builder_.CreateAnd(addresses, ~uint64_t{3}), pointers->getType());
    }
    Value* around = builder_.CreateMaskedGather(words, pointers, Align(1), mask(part),
                                                Constant::getNullValue(words));
    Value* bits = builder_.CreateTrunc(builder_.CreateLShr(around, shift),
                                       words->getWithNewBitWidth(size_ * 8));
    return builder_.CreateBitCast(bits, vector_);
  }

  Value* lastActive(ArrayRef<Value*> parts) {
    if (gang_.allActive()) return builder_.CreateExtractElement(parts.back(), gang_.lanes() - 1);
    Value* above =
        builder_.CreateBinaryIntrinsic(Intrinsic::ctlz, gang_.mask(), builder_.getTrue());
    Value* lane = builder_.CreateSub(builder_.getInt64(gang_.width() - 1),
                                     builder_.CreateZExt(above, builder_.getInt64Ty()));
    return builder_.CreateLoad(element_, builder_.CreateGEP(element_, gang_.spill(parts, 0), lane));
  }

  [[nodiscard]] bool canScatter() const { return gang_.options.mask_registers && size_ >= 4; }
  [[nodiscard]] bool storesOneByOne(unsigned part) const {
    return isSparse(part) || (gang_.allActive() && !gang_.options.compact);
  }
  [[nodiscard]] bool canStorePart(unsigned part) const {
    if (possible(part) == 0 || canScatter() || storesOneByOne(part)) return true;
    return !shape_.varying() && patternOf(part).contiguous &&
           (neighboursAreSafe() || hasMaskedMoves());
  }

  void storePart(Value* vector, unsigned part) {
    const unsigned from = part * gang_.lanes();
    const bool regular = !shape_.varying();
    if (regular && patternOf(part).contiguous && !isSparse(part)) {
      Value* pointer = at(partPointer(part), shape_.step(from));
      if (!gang_.allActive()) {
        if (gang_.options.mask_registers || !neighboursAreSafe()) {
          builder_.CreateMaskedStore(vector, pointer, Align(1), mask(part));
          return;
        }
        vector = builder_.CreateSelect(mask(part), vector,
                                       builder_.CreateAlignedLoad(vector_, pointer, Align(1)));
      }
      builder_.CreateAlignedStore(vector, pointer, Align(1));
      return;
    }
    if (!storesOneByOne(part)) {
      builder_.CreateMaskedScatter(
          vector, regular ? regularPointers(partPointer(part), part) : pointers(part), Align(1),
          mask(part));
      return;
    }
    for (unsigned i = 0; i < gang_.lanes(); ++i) {
      if ((possible(part) >> i & 1) == 0) continue;
      Value* pointer =
          regular ? at(partPointer(part), shape_.step(from + i))
                  : pointerTo(gang_, builder_.CreateExtractElement(gang_.parts(address_)[part], i),
                              space_);
      storeScalar(builder_.CreateExtractElement(vector, i), guarded(pointer, from + i, 1));
    }
  }

  Gang& gang_;
  IRBuilder<>& builder_;
  const Instruction& instruction_;
  const Value* address_;
  const Shape& shape_;
  unsigned space_;
  Type* element_;
  VectorType* vector_;
  int64_t size_;
  SmallDenseMap<unsigned, Value*> group_pointers_;
  SmallDenseMap<std::tuple<Value*, int64_t, Type*>, Value*> loaded_;
  bool index_sought_ = false;
  const CastInst* index_ = nullptr;
  uint64_t index_scale_ = 1;
  Value* index_base_ = nullptr;
};

// x86 keeps loads and stores in order, and each aligned element whole; only LLVM must be told.
class Ordered {
 public:
  Ordered(Gang& gang, const Instruction& access)
      : builder_(gang.builder), needed_(access.isAtomic() || access.isVolatile()) {
    fence();
  }
  Ordered(const Ordered&) = delete;
  Ordered& operator=(const Ordered&) = delete;
  ~Ordered() { fence(); }

 private:
  void fence() {
    if (needed_)
      builder_.CreateFence(AtomicOrdering::SequentiallyConsistent, SyncScope::SingleThread);
  }
  IRBuilderBase& builder_;
  bool needed_;
};

}  // namespace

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

void widenLoad(Gang& gang, const LoadInst& load) {
  const Ordered ordered(gang, load);
  gang.define(&load, Access(gang, load).load());
}

void widenStore(Gang& gang, const StoreInst& store) {
  const Ordered ordered(gang, store);
  Access(gang, store).store(store.getValueOperand());
}

}  // namespace heddle::vector
