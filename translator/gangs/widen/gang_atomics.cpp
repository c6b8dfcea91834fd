// Atomic operations: one lane after another, or one for all lanes where they have one address.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "translator/gangs/widen/addresses.h"
#include "translator/ir/atomics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

Value* updated(Gang& gang, const AtomicRMWInst& atomic, Value* pointer, Value* old,
               Value* operand) {
  return ir::updated(gang.builder, atomic, pointer, gang.argument(kSharedArgument), old, operand);
}

Value* update(Gang& gang, const AtomicRMWInst& atomic, Value* address, Value* operand) {
  IRBuilderBase& builder = gang.builder;
  Value* pointer = pointerTo(gang, address, atomic.getPointerAddressSpace());
  if (ir::mayFlushSubnormals(atomic)) {
    return ir::updateAtomically(builder, atomic, pointer, [&](Value* old) {
      return updated(gang, atomic, pointer, old, operand);
    });
  }
  if (ir::needsLock(atomic)) {
    return builder.CreateAtomicRMW(atomic.getOperation(), pointer, operand, atomic.getAlign(),
                                   atomic.getOrdering());
  }
  Value* old = builder.CreateLoad(operand->getType(), pointer);
  builder.CreateStore(updated(gang, atomic, pointer, old, operand), pointer);
  return old;
}

// Applies each lane's operation to the variable `running`, and gives the lanes what they found.
SmallVector<Wide, 2> applyInTurn(Gang& gang, const AtomicRMWInst& atomic, Value* running) {
  IRBuilderBase& builder = gang.builder;
  Value* pointer =
      pointerTo(gang, gang.lane(atomic.getPointerOperand(), 0), atomic.getPointerAddressSpace());
  return gang.eachLane(atomic.getValOperand(), atomic.getType(), [&](ArrayRef<Value*> operands) {
    Value* before = builder.CreateLoad(atomic.getType(), running);
    builder.CreateStore(updated(gang, atomic, pointer, before, operands[0]), running);
    return Values{before};
  });
}

Value* combined(IRBuilderBase& builder, RecurKind kind, Value* a, Value* b) {
  return RecurrenceDescriptor::isMinMaxRecurrenceKind(kind)
             ? createMinMaxOp(builder, kind, a, b)
             : builder.CreateNAryOp(RecurrenceDescriptor::getOpcode(kind), {a, b});
}

Value* identityOf(Gang& gang, RecurKind kind, const Value* part) {
  return gang.builder.CreateVectorSplat(
      gang.lanes(), getRecurrenceIdentity(kind, part->getType()->getScalarType(), {}));
}

// For each lane, the operands of the active lanes before it, combined.
Values scanLanes(Gang& gang, RecurKind kind, ArrayRef<Value*> parts) {
  IRBuilderBase& builder = gang.builder;
  const unsigned lanes = gang.lanes();
  Value* identity = identityOf(gang, kind, parts[0]);
  const auto shifted = [&](Value* below, Value* vector, unsigned by) {
    return builder.CreateShuffleVector(below, vector, createSequentialMask(lanes - by, lanes, 0));
  };
  Values results;
  Value* carry = identity;
  for (const auto [part, vector] : enumerate(parts)) {
    Value* sums = builder.CreateSelect(gang.partMask(gang.mask(), part), vector, identity);
    for (unsigned by = 1; by < lanes; by *= 2) {
      sums = combined(builder, kind, sums, shifted(identity, sums, by));
    }
    sums = combined(builder, kind, sums, carry);
    results.push_back(shifted(carry, sums, 1));
    carry = builder.CreateShuffleVector(sums, SmallVector<int>(lanes, static_cast<int>(lanes) - 1));
  }
  return results;
}

// The lanes' operations, back to back, are one with their combined operand.
void combine(Gang& gang, const AtomicRMWInst& atomic, RecurKind kind) {
  IRBuilderBase& builder = gang.builder;
  Value* total = reduceLanes(gang, kind, gang.parts(atomic.getValOperand()), gang.mask());
  Value* old = update(gang, atomic, gang.lane(atomic.getPointerOperand(), 0), total);
  if (atomic.use_empty()) return;
  Values found = scanLanes(gang, kind, gang.parts(atomic.getValOperand()));
  for (Value*& part : found) {
    part = buildAtomicRMWValue(atomic.getOperation(), builder,
                               builder.CreateVectorSplat(gang.lanes(), old), part);
  }
  gang.define(&atomic, Varying{found});
}

// Other operations, such as floating-point sums, keep their order but need the lock only once.
void chain(Gang& gang, const AtomicRMWInst& atomic) {
  IRBuilderBase& builder = gang.builder;
  Type* type = atomic.getType();
  const unsigned space = atomic.getPointerAddressSpace();
  Value* pointer = pointerTo(gang, gang.lane(atomic.getPointerOperand(), 0), space);
  Value* running = gang.variable(type);
  gang.parts(atomic.getValOperand());
  const auto apply = [&](Value* old) {
    builder.CreateStore(old, running);
    gang.defineResults(atomic, applyInTurn(gang, atomic, running));
    return builder.CreateLoad(type, running);
  };
  if (isPrivateSpace(space)) {
    builder.CreateStore(apply(builder.CreateLoad(type, pointer)), pointer);
  } else {
    ir::updateAtomically(builder, atomic, pointer, apply);
  }
}

// A locked instruction waits for the last to end, so scattered ones would miss the cache in turn.
void requestLines(Gang& gang, const Instruction& atomic) {
  const Value* address = addressOf(atomic);
  if (!gang.shapes[address].varying() || !ir::needsLock(atomic)) return;
  IRBuilderBase& builder = gang.builder;
  gang.eachLane(
      address, {},
      [&](ArrayRef<Value*> operands) {
        Value* pointer = pointerTo(gang, operands[0], ir::kHostSpace);
        Value* yes = builder.getInt32(1);  // for writing, and of data
        builder.CreateIntrinsic(llvm::Intrinsic::prefetch, pointer->getType(),
                                {pointer, yes, builder.getInt32(3), yes});
        return Values{};
      },
      /*is_short=*/true);
}

void updateEachLane(Gang& gang, const AtomicRMWInst& atomic) {
  requestLines(gang, atomic);
  const auto types = ArrayRef(atomic.getType()).take_front(atomic.use_empty() ? 0 : 1).vec();
  const auto results = gang.eachLane(
      {atomic.getPointerOperand(), atomic.getValOperand()}, types,
      [&](ArrayRef<Value*> operands) {
        return Values(types.size(), update(gang, atomic, operands[0], operands[1]));
      },
      !ir::needsLock(atomic));
  gang.defineResults(atomic, results);
}

void updateNonzeroLanes(Gang& gang, const AtomicRMWInst& atomic) {
  IRBuilderBase& builder = gang.builder;
  Values nonzero;
  for (Value* operand : gang.parts(atomic.getValOperand()))
    nonzero.push_back(builder.CreateIsNotNull(operand));
  gang.forSomeLanes(builder.CreateAnd(gang.joinBits(nonzero), gang.mask()),
                    [&] { updateEachLane(gang, atomic); });
}

// Tries each piece of one part once, and returns the lanes that it has not updated.
Value* swapPart(Gang& gang, const AtomicRMWInst& atomic, Value* start, Value* operand) {
  IRBuilderBase& builder = gang.builder;
  const unsigned bytes = gang.options.widest_swap;
  const unsigned count = bytes * 8 / atomic.getType()->getScalarSizeInBits();
  Type* piece = builder.getIntNTy(bytes * 8);
  Value* old = builder.CreateAlignedLoad(operand->getType(), start, Align(1), /*isVolatile=*/true);
  // Locked instructions wait for each other, so all else is done first, and kept in memory.
  builder.CreateStore(old, gang.buffer(0), true);
  builder.CreateStore(updated(gang, atomic, start, old, operand), gang.buffer(1), true);
  Value* left = Constant::getNullValue(gang.maskType());
  for (unsigned i = 0; i < gang.lanes() / count; ++i) {
    const auto at = [&](Value* base) { return builder.CreateConstGEP1_32(piece, base, i); };
    Value* expected = builder.CreateLoad(piece, at(gang.buffer(0)));
    Value* swap = builder.CreateAtomicCmpXchg(
        at(start), expected, builder.CreateLoad(piece, at(gang.buffer(1))), Align(bytes),
        AtomicOrdering::Monotonic, AtomicOrdering::Monotonic);
    left = builder.CreateSelect(builder.CreateExtractValue(swap, 1), left,
                                builder.CreateOr(left, lowMask(count) << i * count));
  }
  return left;
}

// Lanes whose piece is misaligned, or changes meanwhile, go one by one.
void swapParts(Gang& gang, const AtomicRMWInst& atomic) {
  IRBuilderBase& builder = gang.builder;
  Addresses addresses(gang, atomic.getPointerOperand(), ir::kHostSpace,
                      atomic.getType()->getScalarSizeInBits() / 8);
  for (const auto [part, operand] : enumerate(gang.parts(atomic.getValOperand()))) {
    Value* start = addresses.at(addresses.partPointer(part), addresses.patternOf(part).least);
    Value* aligned = builder.CreateIsNull(builder.CreateAnd(
        builder.CreatePtrToInt(start, builder.getInt64Ty()), gang.options.widest_swap - 1));
    BasicBlock* before = builder.GetInsertBlock();
    BasicBlock* swap = gang.newBlock("swap");
    BasicBlock* done = gang.newBlock("swapped");
    builder.CreateCondBr(aligned, swap, done);
    builder.SetInsertPoint(swap);
    Value* failed = swapPart(gang, atomic, start, operand);
    builder.CreateBr(done);
    builder.SetInsertPoint(done);
    PHINode* left = builder.CreatePHI(gang.maskType(), 2);
    left->addIncoming(ConstantInt::get(gang.maskType(), lowMask(gang.lanes())), before);
    left->addIncoming(failed, swap);
    gang.forSomeLanes(builder.CreateShl(left, part * gang.lanes()),
                      [&] { updateEachLane(gang, atomic); });
  }
}

// Parts take their turns, since they may meet.
void updateVectors(Gang& gang, const AtomicRMWInst& atomic) {
  IRBuilderBase& builder = gang.builder;
  Addresses addresses(gang, atomic.getPointerOperand(), atomic.getPointerAddressSpace(),
                      atomic.getType()->getScalarSizeInBits() / 8);
  Varying found;
  for (const auto [part, operand] : enumerate(gang.parts(atomic.getValOperand()))) {
    Value* start = addresses.at(addresses.partPointer(part), addresses.patternOf(part).least);
    Value* mask = gang.partMask(gang.mask(), part);
    Value* old = builder.CreateMaskedLoad(operand->getType(), start, Align(1), mask,
                                          Constant::getNullValue(operand->getType()));
    builder.CreateMaskedStore(updated(gang, atomic, start, old, operand), start, Align(1), mask);
    found.parts.push_back(old);
  }
  gang.define(&atomic, std::move(found));
}

void widenUpdate(Gang& gang, const AtomicRMWInst& atomic) {
  switch (gang.planOf(atomic).form) {
    case AccessPlan::Form::Combined: return combine(gang, atomic, reductionOf(atomic));
    case AccessPlan::Form::Chained: return chain(gang, atomic);
    case AccessPlan::Form::Vectors: return updateVectors(gang, atomic);
    case AccessPlan::Form::Swapped: return swapParts(gang, atomic);
    case AccessPlan::Form::Nonzero: return updateNonzeroLanes(gang, atomic);
    default: return updateEachLane(gang, atomic);
  }
}

void widenSwap(Gang& gang, const AtomicCmpXchgInst& swap) {
  IRBuilderBase& builder = gang.builder;
  const unsigned space = swap.getPointerAddressSpace();
  const SmallVector<const Value*> inputs(swap.operands());
  requestLines(gang, swap);
  const auto results =
      gang.eachLane(inputs, swap.getType()->subtypes(), [&](ArrayRef<Value*> operands) {
        Value* pointer = pointerTo(gang, operands[0], space);
        if (isPrivateSpace(space)) {
          const auto [old, equal] =
              buildCmpXchgValue(builder, pointer, operands[1], operands[2], swap.getAlign());
          return Values{old, equal};
        }
        Value* pair =
            builder.CreateAtomicCmpXchg(pointer, operands[1], operands[2], swap.getAlign(),
                                        swap.getSuccessOrdering(), swap.getFailureOrdering());
        return Values{builder.CreateExtractValue(pair, 0), builder.CreateExtractValue(pair, 1)};
      });
  gang.defineResults(swap, results);
}

}  // namespace

Value* reduceLanes(Gang& gang, RecurKind kind, ArrayRef<Value*> parts, Value* mask) {
  IRBuilderBase& builder = gang.builder;
  Value* identity = identityOf(gang, kind, parts[0]);
  Value* total = nullptr;
  for (const auto [part, vector] : enumerate(parts)) {
    Value* counted = builder.CreateSelect(gang.partMask(mask, part), vector, identity);
    total = total != nullptr ? combined(builder, kind, total, counted) : counted;
  }
  return createSimpleReduction(builder, total, kind);
}

void widenAtomic(Gang& gang, const Instruction& atomic) {
  if (const auto* fence = dyn_cast<FenceInst>(&atomic)) {
    gang.builder.CreateFence(fence->getOrdering(), fence->getSyncScopeID());
  } else if (const auto* swap = dyn_cast<AtomicCmpXchgInst>(&atomic)) {
    widenSwap(gang, *swap);
  } else {
    widenUpdate(gang, cast<AtomicRMWInst>(atomic));
  }
}

}  // namespace heddle::gangs
