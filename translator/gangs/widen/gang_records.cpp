// Moves a few adjacent elements for each lane. In registers they are columns: one vector holds the
// same element of every lane.
#include <llvm/Analysis/VectorUtils.h>

#include "translator/gangs/widen/addresses.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// Of n vectors, transposes each square of n by n elements. A square lies within 128 bits of each.
Values transposeSquares(IRBuilderBase& builder, Values vectors) {
  const auto count = static_cast<int>(vectors.size());
  const auto lanes =
      static_cast<int>(cast<FixedVectorType>(vectors[0]->getType())->getNumElements());
  for (int round = 1; round < count; round *= 2) {
    Values next;
    for (int i = 0; i < count; ++i) {
      SmallVector<int> picks;
      for (int lane = 0; lane < lanes; ++lane) {
        const int within = lane % count;
        picks.push_back(lane - within + within / 2 + i % 2 * (count / 2) + within % 2 * lanes);
      }
      next.push_back(
          builder.CreateShuffleVector(vectors[i / 2], vectors[i / 2 + count / 2], picks));
    }
    vectors = std::move(next);
  }
  return vectors;
}

// The lanes among which one instruction shuffles two vectors: 128 bits, on the older CPUs.
unsigned groupOf(const Gang& gang, const Value* vector, unsigned length) {
  const unsigned group = 128 / vector->getType()->getScalarSizeInBits();
  return gang.options.mask_registers || length % group != 0 ? length : group;
}

// `pick` gets the first lane of a group, and a lane within it.
SmallVector<int, 16> maskByGroups(unsigned length, unsigned group,
                                  function_ref<unsigned(unsigned, unsigned)> pick) {
  SmallVector<int, 16> mask;
  for (const unsigned lane : seq(length)) {
    mask.push_back(static_cast<int>(pick(lane - lane % group, lane % group)));
  }
  return mask;
}

class RecordMover {
 public:
  RecordMover(Gang& gang, const Record& record)
      : gang_(gang),
        builder_(gang.builder),
        record_(record),
        addresses_(gang, *record.members[record.anchor]),
        count_(record.members.size()),
        start_(-addresses_.size * record.anchor),
        column_(gang.partType(getLoadStoreType(record.members[0]))),
        whole_(FixedVectorType::get(column_->getScalarType(), count_ * gang.lanes())),
        joined_(gang.planOf(*record.members[record.anchor]).joined_parts) {}

  void load() {
    const auto as_they_lie = [&] {
      Values columns;
      for (unsigned part = 0; part < gang_.partCount(); part += joined_)
        columns.append(joined_ > 1 ? loadJoined(part) : loadPart(part));
      return columns;
    };
    const auto densely = [&](Value* anchor, unsigned part) {
      return loadDense(addresses_.at(anchor, start_), part, gang_.allActive());
    };
    const auto& tried = gang_.planOf(*record_.members[record_.anchor]).tried_strides;
    const Values columns =
        tried.empty() ? as_they_lie()
                      : addresses_.eitherWay(addresses_.testStride(tried[0]), densely, as_they_lie);
    SmallVector<Varying, 4> results(count_);
    for (const auto [i, column] : enumerate(columns)) {
      Type* type = gang_.partType(record_.members[i % count_]->getType());
      results[i % count_].parts.push_back(builder_.CreateBitCast(column, type));
    }
    for (const auto [result, member] :
         drop_begin(zip(results, record_.members), record_.overlaps ? 1 : 0))
      gang_.define(member, result);
  }

  void store() {
    for (unsigned part = 0; part < gang_.partCount(); part += joined_) {
      if (!isPossible(part)) continue;
      Values columns;
      for (const Instruction* member : record_.members) {
        const Values parts = gang_.parts(member->getOperand(0));
        Value* column = joined_ > 1
                            ? concatenateVectors(builder_, ArrayRef(parts).slice(part, joined_))
                            : parts[part];
        columns.push_back(builder_.CreateBitCast(
            column, column->getType()->getWithNewType(column_->getScalarType())));
      }
      storePart(part, columns);
    }
  }

 private:
  [[nodiscard]] bool isPossible(unsigned part) const {
    return gang_.possible(part * gang_.lanes(), gang_.lanes()) != 0;
  }
  [[nodiscard]] const PartPlan& planOf(unsigned part) const {
    return gang_.planOf(*record_.members[record_.anchor]).parts[part];
  }

  Value* densePointer(unsigned part) {
    return addresses_.at(addresses_.partPointer(part),
                         addresses_.shape.step(part * gang_.lanes()) + start_);
  }
  Value* denseMask(unsigned part) {
    return gang_.spreadMask(part, createReplicatedMask(count_, gang_.lanes()));
  }
  Values lanePointers(unsigned part) {
    Values pointers = addresses_.lanePointers(part);
    for (Value*& pointer : pointers) pointer = addresses_.at(pointer, start_);
    return pointers;
  }

  Values loadPart(unsigned part) {
    if (!isPossible(part)) return Values(count_, Constant::getNullValue(column_));
    if (record_.dense) return loadDense(densePointer(part), part, addresses_.neighboursAreSafe());
    if (const PartPlan& plan = planOf(part); plan.move == Move::Runs) {
      return loadRuns(gang_, addresses_, part, plan.runs, column_->getScalarType(), count_, start_);
    }
    return loadColumns(builder_, lanePointers(part), column_->getScalarType(), count_);
  }

  Values loadJoined(unsigned first) {
    const unsigned length = joined_ * gang_.lanes();
    const Values joined =
        deinterleave(gang_, loadWhole(densePointer(first), length), count_, length);
    Values columns;
    for (unsigned from = 0; from < length; from += gang_.lanes()) {
      for (Value* column : joined)
        columns.push_back(
            builder_.CreateShuffleVector(column, createSequentialMask(from, gang_.lanes(), 0)));
    }
    return columns;
  }

  // The records of so many lanes.
  Value* loadWhole(Value* pointer, unsigned length) {
    auto* type = FixedVectorType::get(column_->getScalarType(), count_ * length);
    Value* span = loadNarrowSpan(gang_, type->getElementType(), type->getNumElements(), pointer);
    return span != nullptr ? span : builder_.CreateAlignedLoad(type, pointer, Align(1));
  }

  Values loadDense(Value* pointer, unsigned part, bool neighbours_are_safe) {
    Value* whole = neighbours_are_safe
                       ? loadWhole(pointer, gang_.lanes())
                       : builder_.CreateMaskedLoad(whole_, pointer, Align(1), denseMask(part),
                                                   Constant::getNullValue(whole_));
    return deinterleave(gang_, whole, count_, gang_.lanes());
  }

  void storePart(unsigned part, const Values& columns) {
    if (!record_.dense) {
      if (const PartPlan& plan = planOf(part); plan.move == Move::Runs) {
        return storeRuns(gang_, addresses_, part, plan.runs, columns, start_);
      }
      Values pointers = lanePointers(part);
      if (!gang_.allActive() && !addresses_.shape.varying() && addresses_.neighboursAreSafe()) {
        for (const auto [i, pointer] : enumerate(pointers)) {
          pointer = addresses_.guarded(pointer, part * gang_.lanes() + i, 1);
        }
      }
      return storeColumns(builder_, pointers, columns);
    }
    Value* whole = interleave(gang_, columns);
    if (gang_.allActive()) {
      storeWhole(builder_, whole, densePointer(part), *record_.members[0]);
    } else {
      builder_.CreateMaskedStore(whole, densePointer(part), Align(1), denseMask(part));
    }
  }

  Gang& gang_;
  IRBuilder<>& builder_;
  const Record& record_;
  Addresses addresses_;
  unsigned count_;
  int64_t start_;  // of the record, from the anchor's address
  VectorType* column_;
  FixedVectorType* whole_;
  unsigned joined_;
};

}  // namespace

Value* loadNarrowSpan(Gang& gang, Type* element, uint64_t count, Value* pointer) {
  const uint64_t whole = PowerOf2Ceil(count);
  const unsigned bits = element->getScalarSizeInBits();
  if (!gang.options.mask_registers || bits >= 32 || whole == count ||
      whole * bits > 32UL * gang.lanes())
    return nullptr;
  auto* type = FixedVectorType::get(element, whole);
  SmallVector<Constant*> wanted(whole, gang.builder.getFalse());
  std::fill_n(wanted.begin(), count, gang.builder.getTrue());
  return gang.builder.CreateMaskedLoad(type, pointer, Align(1), ConstantVector::get(wanted),
                                       Constant::getNullValue(type));
}

// A power of two of fields is halved step by step, with one shuffle of two vectors for each vector.
// First each group of lanes gets its own records, so that those shuffles stay within the groups.
Values deinterleave(Gang& gang, Value* records, unsigned count, unsigned length) {
  IRBuilderBase& builder = gang.builder;
  const bool by_halves = has_single_bit(count);
  const unsigned group = groupOf(gang, records, length);
  Values vectors;
  for (unsigned i = 0; i < count; ++i) {
    const auto own = [&](unsigned first, unsigned lane) {
      return first * count + i * group + lane;
    };
    vectors.push_back(
        builder.CreateShuffleVector(records, by_halves ? maskByGroups(length, group, own)
                                                       : createStrideMask(i, count, length)));
  }
  for (unsigned round = 1; by_halves && round < count; round *= 2) {
    const Values last = vectors;
    for (unsigned i = 0; i < count; ++i) {
      const unsigned pair = 2 * i % count;
      const auto alternate = [&](unsigned first, unsigned lane) {
        const unsigned place = 2 * lane + 2 * i / count;
        return place / group * length + first + place % group;
      };
      vectors[i] = builder.CreateShuffleVector(last[pair], last[pair + 1],
                                               maskByGroups(length, group, alternate));
    }
  }
  return vectors;
}

Value* interleave(Gang& gang, Values columns) {
  IRBuilderBase& builder = gang.builder;
  const unsigned count = columns.size();
  const unsigned length = cast<FixedVectorType>(columns[0]->getType())->getNumElements();
  if (count == 1) return columns[0];
  if (!has_single_bit(count)) {
    return builder.CreateShuffleVector(concatenateVectors(builder, columns),
                                       createInterleaveMask(length, count));
  }
  const unsigned group = groupOf(gang, columns[0], length);
  for (unsigned round = 1; round < count; round *= 2) {
    const Values last = columns;
    for (unsigned i = 0; i < count; ++i) {
      const auto in_turn = [&](unsigned first, unsigned lane) {
        const unsigned place = i % 2 * group + lane;
        return place % 2 * length + first + place / 2;
      };
      columns[i] = builder.CreateShuffleVector(last[i / 2], last[i / 2 + count / 2],
                                               maskByGroups(length, group, in_turn));
    }
  }
  Value* whole = concatenateVectors(builder, columns);
  if (group == length) return whole;
  const auto as_in_memory = [&](unsigned first, unsigned lane) {
    return first / group % count * length + first / group / count * group + lane;
  };
  return builder.CreateShuffleVector(whole, maskByGroups(count * length, group, as_in_memory));
}

Values loadColumns(IRBuilderBase& builder, ArrayRef<Value*> pointers, Type* element,
                   unsigned count) {
  Values vectors;
  for (unsigned i = 0; i < count; ++i) {
    Values pieces;
    for (unsigned lane = i; lane < pointers.size(); lane += count) {
      pieces.push_back(builder.CreateAlignedLoad(FixedVectorType::get(element, count),
                                                 pointers[lane], Align(1)));
    }
    vectors.push_back(pieces.size() > 1 ? concatenateVectors(builder, pieces) : pieces[0]);
  }
  return transposeSquares(builder, vectors);
}

void storeColumns(IRBuilderBase& builder, ArrayRef<Value*> pointers, const Values& columns) {
  const unsigned count = columns.size();
  const Values vectors = transposeSquares(builder, columns);
  for (unsigned lane = 0; lane < pointers.size(); ++lane) {
    Value* piece = builder.CreateShuffleVector(vectors[lane % count],
                                               createSequentialMask(lane - lane % count, count, 0));
    builder.CreateAlignedStore(piece, pointers[lane], Align(1));
  }
}

void widenRecord(Gang& gang, const Record& record) {
  RecordMover mover(gang, record);
  isa<LoadInst>(record.members[0]) ? mover.load() : mover.store();
}

}  // namespace heddle::gangs
