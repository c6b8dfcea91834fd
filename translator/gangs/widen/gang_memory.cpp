// Loads and stores, in the forms that the plan gives them.
#include <llvm/Analysis/VectorUtils.h>

#include "translator/analysis/warp_shape.h"
#include "translator/gangs/widen/addresses.h"
#include "translator/ir/access.h"

namespace heddle::gangs {
namespace {

using namespace llvm;
using Form = AccessPlan::Form;

class Access {
 public:
  Access(Gang& gang, const Instruction& instruction)
      : gang_(gang),
        builder_(gang.builder),
        instruction_(instruction),
        plan_(gang.planOf(instruction)),
        addresses_(gang, instruction),
        shape_(addresses_.shape),
        element_(gang.scalarType(getLoadStoreType(&instruction))),
        vector_(gang.partType(element_)),
        size_(addresses_.size) {}

  Wide load() {
    if (plan_.form == Form::Scalar) {
      const unsigned group = gang_.shapes[&instruction_].group;
      Regular wide;
      for (unsigned leader = 0; leader < gang_.width(); leader += group) {
        wide.leaders.push_back(
            hasWarpShape(instruction_) && !gang_.allActive()
                ? loadThroughActiveLane(leader, group)
                : loadScalar(addresses_.guarded(pointerOf(leader), leader, group)));
      }
      return wide;
    }
    if (plan_.tries_all_lanes) {
      const auto whole = [&](Value* start, unsigned) {
        return Values{loadVector(start, 0, vector_)};
      };
      return Varying{
          addresses_.eitherWay(addresses_.testAllLanes(), whole, [&] { return loadParts(); })};
    }
    if (plan_.form == Form::Choice)
      return Varying{loadEither(gang_, addresses_, element_, plan_.table_bits)};
    if (plan_.form == Form::Table)
      return Varying{loadFromTable(gang_, addresses_, element_, plan_.table_bits)};
    if (plan_.table_bits != 0) {
      return Varying{loadFromTable(gang_, addresses_, element_, plan_.table_bits,
                                   [&] { return loadParts(); })};
    }
    return Varying{plan_.tries_window ? loadClustered() : loadTrying(plan_.tried_strides)};
  }

  void store(const Value* value) {
    if (plan_.form == Form::Scalar) {
      const bool same = gang_.shapes[value].uniform();
      return storeScalar(same ? gang_.lane(value, 0) : lastActive(gang_.parts(value)),
                         pointerOf(0));
    }
    const Values parts = gang_.parts(value);
    const auto in_general = [&] {
      plan_.form == Form::EachLane   ? storeEachLane(value)
      : plan_.form == Form::AllLanes ? storeAllLanes(parts)
      : plan_.tries_pieces           ? storePieces(parts)
                                     : storeParts(parts);
      return Values{};
    };
    const auto packing = [&](Value* start, unsigned part) {
      builder_.CreateMaskedStore(packed(gang_, parts[part], part), start, Align(1),
                                 packedMask(gang_, part));
      return Values{};
    };
    if (plan_.tries_packing)
      return (void)addresses_.eitherWay(addresses_.testPacking(), packing, in_general);
    if (plan_.tried_strides.empty() && !plan_.tries_all_lanes) return (void)in_general();
    const bool is_whole = gang_.allActive() || plan_.tries_all_lanes;
    addresses_.eitherWay(
        plan_.tries_all_lanes ? addresses_.testAllLanes() : addresses_.testStride(size_),
        [&](Value* start, unsigned part) {
          storeContiguous(parts[part], start, part, is_whole ? Move::Vector : Move::MaskedVector);
          return Values{};
        },
        in_general);
  }

 private:
  [[nodiscard]] bool isPossible(unsigned part, unsigned lane) const {
    return gang_.possible(part * gang_.lanes() + lane, 1) != 0;
  }
  Value* mask(unsigned part) { return gang_.partMask(gang_.mask(), part); }
  Value* pointerOf(unsigned lane) {
    return pointerTo(gang_, gang_.lane(addresses_.value, lane), addresses_.space);
  }

  LoadInst* loadScalar(Value* pointer) {
    LoadInst* load =
        builder_.CreateAlignedLoad(element_, pointer, getLoadStoreAlignment(&instruction_));
    load->copyMetadata(instruction_, LLVMContext::MD_invariant_load);
    return load;
  }
  // Each lane has a place of its own, and an inactive leader's holds nothing.
  Value* loadThroughActiveLane(unsigned leader, unsigned group) {
    const Shape& shape = gang_.shapes[&instruction_];
    Value* lane = gang_.ofFirstActiveLane(leader, to_vector(seq<uint64_t>(group)));
    Value* value = loadScalar(builder_.CreateGEP(element_, pointerOf(leader), lane));
    if (shape.isFlat()) return value;
    SmallVector<uint64_t> steps;
    for (const unsigned each : seq(leader, leader + group)) steps.push_back(shape.step(each));
    return builder_.CreateSub(
        value, builder_.CreateTrunc(gang_.ofFirstActiveLane(leader, steps), element_));
  }
  void storeScalar(Value* value, Value* pointer) {
    builder_.CreateAlignedStore(value, pointer, getLoadStoreAlignment(&instruction_));
  }

  Values loadTrying(ArrayRef<int64_t> strides) {
    if (strides.empty())
      return plan_.tries_pieces ? loadPieces() : plan_.tries_span ? loadSpans() : loadParts();
    return addresses_.eitherWay(
        addresses_.testStride(strides[0]),
        [&](Value* start, unsigned part) { return Values{loadStrided(start, strides[0], part)}; },
        [&] { return loadTrying(strides.drop_front()); });
  }

  Value* loadStrided(Value* start, int64_t stride, unsigned part) {
    if (stride == 0) return broadcast(start, part);
    if (stride == size_) return loadContiguous(start, part);
    const Pattern pattern(stride, size_, gang_.lanes());
    return gang_.allActive() ? loadAndShuffle(start, pattern)
                             : loadMaskedSpan(start, pattern, part);
  }

  Values loadClustered() {
    Values indices;
    const Addresses::Test test = addresses_.testWindow(indices);
    const auto from_window = [&](Value* start, unsigned part) {
      Type* words = indices[part]->getType();
      const Values window{loadVector(start, 0, words),
                          loadVector(start, size_ * gang_.lanes(), words)};
      return Values{builder_.CreateBitCast(target::Target::permute(builder_, window, indices[part]),
                                           vector_)};
    };
    return addresses_.eitherWay(test, from_window, [&] { return loadParts(); });
  }

  Values loadSpans() {
    Values indices;
    const Addresses::Test test = addresses_.testSpan(indices);
    const auto from_span = [&](Value* start, unsigned part) {
      Type* words = indices[part]->getType();
      Type* bits = words->getWithNewBitWidth(8 * size_);
      Value* last = builder_.CreateShuffleVector(
          indices[part], SmallVector<int>(gang_.lanes(), static_cast<int>(gang_.lanes()) - 1));
      Value* wanted = builder_.CreateICmpSLE(builder_.CreateStepVector(words), last);
      Value* span =
          builder_.CreateMaskedLoad(bits, start, Align(1), wanted, Constant::getNullValue(bits));
      Value* picked =
          target::Target::permute(builder_, builder_.CreateZExt(span, words), indices[part]);
      return Values{builder_.CreateBitCast(builder_.CreateTrunc(picked, bits), vector_)};
    };
    return addresses_.eitherWay(test, from_span, [&] { return loadParts(); });
  }

  Value* broadcast(Value* pointer, unsigned part) {
    return builder_.CreateVectorSplat(
        gang_.lanes(),
        loadScalar(addresses_.guarded(pointer, part * gang_.lanes(), gang_.lanes())));
  }

  Value* loadContiguous(Value* pointer, unsigned part) {
    if (gang_.allActive()) return builder_.CreateAlignedLoad(vector_, pointer, Align(1));
    return builder_.CreateMaskedLoad(vector_, pointer, Align(1), mask(part),
                                     Constant::getNullValue(vector_));
  }

  Values loadParts() {
    Values parts(gang_.partCount());
    for (const auto [part, plan] : enumerate(plan_.parts)) {
      if (plan.move == Move::Columns) {
        const Values columns =
            loadColumns(builder_, addresses_.lanePointers(part), element_, plan.beside.size());
        for (const auto [index, column] : zip(plan.beside, columns)) parts[index] = column;
      } else if (plan.move != Move::InColumns) {
        parts[part] = loadPart(part, plan.move);
      }
    }
    return parts;
  }

  // Parts of different rows often read the same bytes.
  Value* loadVector(Value* base, int64_t offset, Type* type) {
    Value*& known = loaded_[{base, offset, type}];
    if (known == nullptr) {
      known = builder_.CreateAlignedLoad(type, addresses_.at(base, offset), Align(1));
    }
    return known;
  }

  Value* loadAndShuffle(Value* base, const Pattern& pattern) {
    const int64_t count = pattern.span / size_;
    const int64_t chunk = std::min<int64_t>(gang_.lanes(), bit_floor(static_cast<uint64_t>(count)));
    Values chunks;
    if (Value* span = loadNarrowSpan(gang_, element_, count, addresses_.at(base, pattern.least))) {
      return builder_.CreateShuffleVector(span, pattern.places());
    }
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

  Value* spread(Value* vector, ArrayRef<int> owners) {
    return builder_.CreateShuffleVector(vector, Constant::getNullValue(vector->getType()), owners);
  }

  Value* loadOneByOne(Value* base, const Pattern& pattern, unsigned part) {
    Value* vector = Constant::getNullValue(vector_);
    for (const auto [i, offset] : enumerate(pattern.offsets)) {
      if (!isPossible(part, i)) continue;
      Value* pointer = addresses_.at(base, offset);
      if (!addresses_.neighboursAreSafe()) {
        pointer = addresses_.guarded(pointer, part * gang_.lanes() + i, 1);
      }
      vector = builder_.CreateInsertElement(vector, loadScalar(pointer), i);
    }
    return vector;
  }

  Value* loadMaskedSpan(Value* base, const Pattern& pattern, unsigned part) {
    const SmallVector<int> owners = pattern.owners();
    Value* span = builder_.CreateMaskedLoad(FixedVectorType::get(element_, owners.size()),
                                            addresses_.at(base, pattern.least), Align(1),
                                            gang_.spreadMask(part, owners));
    return builder_.CreateShuffleVector(builder_.CreateFreeze(span), pattern.places());
  }

  Value* loadPart(unsigned part, Move move) {
    if (move == Move::None) return Constant::getNullValue(vector_);
    if (move == Move::Gather) return gather(part);
    if (move == Move::Runs)
      return loadRuns(gang_, addresses_, part, plan_.parts[part].runs, element_)[0];
    const Pattern pattern = addresses_.patternOf(part);
    Value* base = addresses_.partPointer(part);
    switch (move) {
      case Move::Vector: return loadVector(base, pattern.least, vector_);
      case Move::MaskedVector: return loadContiguous(addresses_.at(base, pattern.least), part);
      case Move::Shuffle: return loadAndShuffle(base, pattern);
      case Move::MaskedSpan: return loadMaskedSpan(base, pattern, part);
      default: return loadOneByOne(base, pattern, part);
    }
  }

  Values loadPieces() {
    Value* results = gang_.spill(Values(gang_.partCount(), Constant::getNullValue(vector_)), 1);
    addresses_.forEachPiece(
        [&](Value* first, Value* start, Value* lanes) {
          Value* part = builder_.CreateGEP(element_, results, first);
          Value* so_far = builder_.CreateLoad(vector_, part);
          builder_.CreateStore(builder_.CreateMaskedLoad(vector_, start, Align(1), lanes, so_far),
                               part);
        },
        [&] { gang_.spill(loadParts(), 1); });
    return gang_.reload(results, element_);
  }

  void storePieces(const Values& parts) {
    Value* spilled = gang_.spillActive(parts, 1);
    addresses_.forEachPiece(
        [&](Value* first, Value* start, Value* lanes) {
          Value* part = builder_.CreateLoad(vector_, builder_.CreateGEP(element_, spilled, first));
          builder_.CreateMaskedStore(part, start, Align(1), lanes);
        },
        [&] { storeParts(parts); });
  }

  Value* gather(unsigned part) {
    Value* pointers = addresses_.pointers(part);
    if (size_ >= 4) {
      return builder_.CreateMaskedGather(vector_, pointers, Align(1), mask(part),
                                         Constant::getNullValue(vector_));
    }
    // CPUs gather no bytes. The aligned word around one lies in the same page.
    Type* words = gang_.partType(builder_.getInt32Ty());
    Value* shift = Constant::getNullValue(words);
    if (!isPrivateSpace(addresses_.space)) {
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
    Value* lane = gang_.lastActiveLane();
    return builder_.CreateLoad(element_,
                               builder_.CreateGEP(element_, gang_.spillActive(parts, 0), lane));
  }

  void storeEachLane(const Value* value) {
    gang_.eachLane(
        {addresses_.value, value}, {},
        [&](ArrayRef<Value*> operands) {
          storeScalar(operands[1], pointerTo(gang_, operands[0], addresses_.space));
          return Values{};
        },
        /*is_short=*/true);
  }

  // Inactive lanes store where it does no harm.
  void storeAllLanes(ArrayRef<Value*> values) {
    Values targets;
    for (const unsigned part : seq(gang_.partCount()))
      targets.push_back(addresses_.harmlessTargets(part));
    Value* addresses = gang_.spill(targets, 0);
    Value* elements = gang_.spill(values, 1);
    gang_.forAllLanes(gang_.width(), [&](Value* lane) {
      const auto own = [&](Type* type, Value* buffer) {
        return builder_.CreateLoad(type, builder_.CreateGEP(type, buffer, lane),
                                   /*isVolatile=*/true);
      };
      Value* address = own(targets[0]->getType()->getScalarType(), addresses);
      storeScalar(own(element_, elements), pointerTo(gang_, address, addresses_.space));
    });
  }

  void storeParts(ArrayRef<Value*> parts) {
    for (const auto [part, plan] : enumerate(plan_.parts)) {
      if (plan.move == Move::Columns) {
        Values columns;
        for (const unsigned index : plan.beside) columns.push_back(parts[index]);
        storeColumns(builder_, addresses_.lanePointers(part), columns);
      } else if (plan.move != Move::None && plan.move != Move::InColumns) {
        storePart(parts[part], part, plan.move);
      }
    }
  }

  void storeContiguous(Value* vector, Value* pointer, unsigned part, Move move) {
    if (move == Move::MaskedVector) {
      builder_.CreateMaskedStore(vector, pointer, Align(1), mask(part));
      return;
    }
    if (move == Move::Blend) {
      vector = builder_.CreateSelect(mask(part), vector,
                                     builder_.CreateAlignedLoad(vector_, pointer, Align(1)));
    }
    storeWhole(builder_, vector, pointer, instruction_);
  }

  Value* lanePointer(unsigned part, unsigned lane) {
    if (shape_.varying()) return builder_.CreateExtractElement(addresses_.pointers(part), lane);
    return addresses_.at(addresses_.partPointer(part), shape_.step(part * gang_.lanes() + lane));
  }

  void storeOneByOne(Value* vector, unsigned part) {
    for (unsigned i = 0; i < gang_.lanes(); ++i) {
      if (!isPossible(part, i)) continue;
      Value* pointer = lanePointer(part, i);
      storeScalar(builder_.CreateExtractElement(vector, i),
                  addresses_.guarded(pointer, part * gang_.lanes() + i, 1));
    }
  }

  void storeMaskedSpan(Value* vector, unsigned part) {
    const Pattern pattern = addresses_.patternOf(part);
    const SmallVector<int> owners = pattern.owners();
    builder_.CreateMaskedStore(spread(vector, owners),
                               addresses_.at(addresses_.partPointer(part), pattern.least), Align(1),
                               gang_.spreadMask(part, owners));
  }

  void storePart(Value* vector, unsigned part, Move move) {
    switch (move) {
      case Move::Runs: return storeRuns(gang_, addresses_, part, plan_.parts[part].runs, {vector});
      case Move::MaskedSpan: return storeMaskedSpan(vector, part);
      case Move::OneByOne: return storeOneByOne(vector, part);
      case Move::Gather:
        builder_.CreateMaskedScatter(vector, addresses_.pointers(part), Align(1), mask(part));
        return;
      default: return storeContiguous(vector, lanePointer(part, 0), part, move);
    }
  }

  Gang& gang_;
  IRBuilder<>& builder_;
  const Instruction& instruction_;
  const AccessPlan& plan_;
  Addresses addresses_;
  const Shape& shape_;
  Type* element_;
  VectorType* vector_;
  int64_t size_;
  SmallDenseMap<std::tuple<Value*, int64_t, Type*>, Value*> loaded_;
};

// LLVM has no atomic vectors. So an atomic access becomes a plain one between fences: those of its
// ordering for the CPU, and ones that keep LLVM from moving, merging or dropping it.
void emitInOrder(Gang& gang, const Instruction& access, AtomicOrdering ordering,
                 function_ref<void()> emit) {
  const Form form = gang.planOf(access).form;
  if (form == Form::InRecord) return;
  if (form == Form::Record) return widenRecord(gang, *gang.plan.analyses.records.of(access));
  if (!access.isAtomic() && !access.isVolatile()) return emit();
  IRBuilderBase& builder = gang.builder;
  const SyncScope::ID scope = getAtomicSyncScopeID(&access).value_or(SyncScope::SingleThread);
  builder.CreateFence(AtomicOrdering::SequentiallyConsistent, SyncScope::SingleThread);
  if (isReleaseOrStronger(ordering)) builder.CreateFence(AtomicOrdering::Release, scope);
  emit();
  // A GPU does not read ahead of a flag's load, and programs count on that without a fence.
  const bool reads_flag =
      isa<LoadInst>(access) && getLoadStoreAddressSpace(&access) == ir::kHostSpace;
  if (reads_flag || isAcquireOrStronger(ordering))
    builder.CreateFence(AtomicOrdering::Acquire, scope);
  builder.CreateFence(AtomicOrdering::SequentiallyConsistent, SyncScope::SingleThread);
}

}  // namespace

void storeWhole(IRBuilderBase& builder, Value* vector, Value* pointer,
                const Instruction& original) {
  builder.CreateAlignedStore(vector, pointer, Align(1))
      ->setMetadata(ir::kStreamed, original.getMetadata(ir::kStreamed));
}

void widenLoad(Gang& gang, const LoadInst& load) {
  emitInOrder(gang, load, load.getOrdering(),
              [&] { gang.define(&load, Access(gang, load).load()); });
}

void widenStore(Gang& gang, const StoreInst& store) {
  emitInOrder(gang, store, store.getOrdering(),
              [&] { Access(gang, store).store(store.getValueOperand()); });
}

}  // namespace heddle::gangs
