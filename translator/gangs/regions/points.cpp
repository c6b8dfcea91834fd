#include "translator/gangs/regions/points.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "translator/analysis/shape_analysis.h"
#include "translator/gangs/regions/named_barriers.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

uint32_t wordOperand(const Instruction& call, unsigned index) {
  return constantOperand(call, index);
}

BasicBlock* splitBefore(Instruction& instruction) {
  return instruction.getParent()->splitBasicBlock(&instruction, "resume");
}

Point lowerBarrier(CallInst& barrier) {
  const auto kind = static_cast<BarrierKind>(wordOperand(barrier, 2));
  const bool votes = kind != BarrierKind::Sync;
  IRBuilder<> builder(&barrier);
  if (votes) {
    Value* vote = barrier.getArgOperand(3);
    if (kind == BarrierKind::And) vote = builder.CreateNot(vote);
    builder.CreateAtomicRMW(AtomicRMWInst::Add, frameAddress(builder, offsetof(Frame, votes)),
                            builder.CreateZExt(vote, builder.getInt32Ty()), Align(4),
                            AtomicOrdering::Monotonic);
  }
  const Point point{PointKind::Barrier, splitBefore(barrier), wordOperand(barrier, 4), votes};
  builder.SetInsertPoint(&barrier);
  Value* result = builder.getInt32(0);
  if (votes) {
    result = builder.CreateLoad(result->getType(), frameAddress(builder, offsetof(Frame, verdict)));
    if (kind == BarrierKind::And) result = builder.CreateIsNull(result);
    if (kind == BarrierKind::Or) result = builder.CreateIsNotNull(result);
  }
  barrier.replaceAllUsesWith(builder.CreateZExt(result, barrier.getType()));
  barrier.eraseFromParent();
  return point;
}

// Sets the thread's element of one of the Exchange's arrays.
void put(IRBuilderBase& builder, size_t array, Value* value) {
  const unsigned bytes = array == offsetof(Exchange, value) ? 8 : 4;
  builder.CreateStore(builder.CreateZExt(value, builder.getIntNTy(8 * bytes)),
                      slotAddress(builder, offsetof(Frame, exchange) + array, bytes));
}

void replaceByResult(CallInst& call) {
  IRBuilder<> builder(&call);
  if (!call.use_empty()) {
    call.replaceAllUsesWith(builder.CreateLoad(
        call.getType(),
        slotAddress(builder, offsetof(Frame, exchange) + offsetof(Exchange, result), 4)));
  }
  call.eraseFromParent();
}

Point lowerNamedBarrier(CallInst& barrier) {
  IRBuilder<> builder(&barrier);
  put(builder, offsetof(Exchange, value), barrier.getArgOperand(3));
  put(builder, offsetof(Exchange, members), barrier.getArgOperand(1));
  put(builder, offsetof(Exchange, operand),
      builder.CreateAdd(barrier.getArgOperand(0),
                        builder.getInt32(kBarriers * wordOperand(barrier, 2))));
  const Point point{PointKind::NamedBarrier, splitBefore(barrier), wordOperand(barrier, 4)};
  replaceByResult(barrier);
  return point;
}

// Either kind brings all live lanes of a warp together.
bool isBarrier(const Point& point) {
  return point.kind == PointKind::Barrier || point.kind == PointKind::NamedBarrier;
}

// Passes the operands through the frame's Exchange. The operation begins its block.
Point lowerRendezvous(CallInst& call) {
  BasicBlock* resume = call.getParent();
  IRBuilder<> builder(resume->getSinglePredecessor()->getTerminator());
  const auto intrinsic = intrinsicOf(&call);
  if (intrinsic == Intrinsic::WarpCollective) {
    // It runs in place, once its warp is together again.
    put(builder, offsetof(Exchange, members), builder.getInt32(~0U));
    return {PointKind::WarpSync, resume, wordOperand(call, 2)};
  }
  const PointKind kind = intrinsic == Intrinsic::WarpSync      ? PointKind::WarpSync
                         : intrinsic == Intrinsic::WarpShuffle ? PointKind::WarpShuffle
                         : intrinsic == Intrinsic::WarpBallot  ? PointKind::WarpBallot
                         : intrinsic == Intrinsic::WarpMatch   ? PointKind::WarpMatch
                                                               : PointKind::WarpReduce;
  const unsigned operands = call.arg_size() - 1;
  const Point point{kind, resume, wordOperand(call, operands)};
  put(builder, offsetof(Exchange, members), call.getArgOperand(0));
  if (operands > 1) put(builder, offsetof(Exchange, value), call.getArgOperand(1));
  if (operands > 2) put(builder, offsetof(Exchange, operand), call.getArgOperand(2));
  replaceByResult(call);
  return point;
}

// The warp operation that computed an operation's members: those lanes were together there.
const Instruction* convenerOf(const CallInst& operation) {
  const auto source = intrinsicOf(operation.getArgOperand(0));
  const bool convenes = source == Intrinsic::WarpActive || source == Intrinsic::WarpBallot ||
                        source == Intrinsic::WarpMatch;
  return convenes ? cast<Instruction>(operation.getArgOperand(0)) : nullptr;
}

BlockSet blocksBefore(ArrayRef<Point> points) {
  BlockSet blocks;
  for (const Point& point : points) blocks.insert(point.resume->getSinglePredecessor());
  return blocks;
}

// Decides which warp operations cannot simply run on the lanes that happen to be active.
class RendezvousFinder {
 public:
  RendezvousFinder(const Flow& flow, ArrayRef<Point> stops, ArrayRef<CallInst*> operations)
      : flow_(flow), stops_(stops) {
    for (const CallInst* operation : operations) operations_[operation->getParent()] = operation;
    for (const Point& point : stops) {
      if (isBarrier(point)) barriers_.insert(point.resume);
    }
  }

  // The operations that need a point. Those at which the warp may not be whole again go to `apart`.
  BlockSet find(SmallVectorImpl<const BasicBlock*>& apart) {
    BlockSet targets = blocksBefore(stops_);
    targets.insert_range(make_first_range(operations_));
    const BlockSet relevant = blocksReaching(targets);
    Lanes lanes = alignedLanes(kWarpSize, kWarpSize);
    lanes.may_wrap = true;
    lanes.within = &relevant;
    const ShapeAnalysis warp(flow_, lanes);
    findPairingPaths(warp);
    findSplitsAtBarriers(warp, relevant);
    for (const Point& point : stops_) {
      // Lanes that pause together go on together.
      if (point.kind == PointKind::Yield && warp.isInfluenced(point.resume))
        scattered_.push_back(point.resume);
    }
    // A barrier that some lanes pass by meets the others at any barrier.
    if (any_of(barriers_, [&](const BasicBlock* block) { return warp.isInfluenced(block); })) {
      append_range(out_of_step_, barriers_);
    }
    const auto gathers = [&](const BasicBlock* block) {
      const CallInst& operation = *operations_.lookup(block);
      const bool whole =
          intrinsicOf(&operation) == Intrinsic::WarpCollective || wordOperand(operation, 0) == ~0U;
      return whole && !warp.isInfluenced(block);
    };
    follow(out_of_step_, [](const BasicBlock*) { return false; });
    append_range(apart, found_);
    follow(scattered_, gathers);
    copy_if(found_, std::back_inserter(apart), std::not_fn(gathers));
    return found_;
  }

 private:
  // Lanes that pass by an operation may meet it at another place, or in a later iteration.
  void findPairingPaths(const ShapeAnalysis& warp) {
    const BlockSet ahead =
        blocksReaching(BlockSet(from_range, make_first_range(operations_)), barriers_);
    BlockSet before_barrier = ahead;
    before_barrier.remove_if([&](const BasicBlock* block) { return barriers_.contains(block); });
    for (const BasicBlock* branch : flow_.order()) {
      if (!warp.diverges(branch)) continue;
      const BlockSet influenced(from_range, flow_.diverge(branch, &before_barrier).influenced);
      for (const BasicBlock* block : influenced) {
        const CallInst* operation = operations_.lookup(block);
        // A collective is aligned: its whole warp must take the same path.
        if (operation == nullptr || intrinsicOf(operation) == Intrinsic::WarpCollective) continue;
        const Instruction* convener = convenerOf(*operation);
        if (convener != nullptr && influenced.contains(convener->getParent())) continue;
        // Its partner may lie on any path from the branch. If that is a whole-warp operation, the
        // lanes are one operation apart from there on.
        const bool partial =
            isa<ConstantInt>(operation->getArgOperand(0)) && wordOperand(*operation, 0) != ~0U;
        (partial ? scattered_ : out_of_step_).push_back(branch);
      }
    }
  }

  // Lanes may wait in an operation for others that wait at a barrier on another path. Only the
  // scheduler can see and report that.
  void findSplitsAtBarriers(const ShapeAnalysis& warp, const BlockSet& relevant) {
    const BlockSet before_barrier = blocksReaching(barriers_);
    const auto is_relevant = [&](const BasicBlock* block) { return relevant.contains(block); };
    const auto is_barrier = [&](const BasicBlock* block) { return barriers_.contains(block); };
    for (const BasicBlock* branch : flow_.order()) {
      if (!warp.diverges(branch) || !before_barrier.contains(branch)) continue;
      const Divergence paths = flow_.diverge(branch, &relevant);
      const bool stay_apart = paths.joins.empty() && count_if(successors(branch), is_relevant) > 1;
      if (stay_apart || any_of(paths.influenced, is_barrier)) out_of_step_.push_back(branch);
    }
  }

  // Lanes that are apart behind these blocks stay so until a barrier, or an operation that
  // `gathers`.
  void follow(SmallVector<const BasicBlock*> work, function_ref<bool(const BasicBlock*)> gathers) {
    BlockSet seen;
    while (!work.empty()) {
      for (const BasicBlock* block : successors(work.pop_back_val())) {
        if (barriers_.contains(block) || !seen.insert(block).second) continue;
        if (operations_.contains(block)) {
          found_.insert(block);
          if (gathers(block)) continue;
        }
        work.push_back(block);
      }
    }
  }

  const Flow& flow_;
  ArrayRef<Point> stops_;
  DenseMap<const BasicBlock*, const CallInst*> operations_;
  BlockSet barriers_;
  BlockSet found_;
  SmallVector<const BasicBlock*> scattered_;
  SmallVector<const BasicBlock*> out_of_step_;
};

Point lowerOrder(Instruction& order) {
  const Point point{PointKind::Order, splitBefore(order)};
  order.eraseFromParent();
  return point;
}

bool isOrderOfWarp(const Instruction& instruction) {
  return ir::scopeOf(&instruction) == ir::Scope::Warp;
}

// The Orders of a warp that can follow these blocks before the next barrier.
SmallVector<Instruction*> ordersAfter(const BlockSet& sources, ArrayRef<Point> points) {
  BlockSet reached = blocksAfter(sources, resumesOf(points, isBarrier));
  reached.insert_range(sources);
  SmallVector<Instruction*> orders;
  Function& kernel = *points.front().resume->getParent();
  for (Instruction& instruction : instructions(kernel)) {
    if (reached.contains(instruction.getParent()) && isOrderOfWarp(instruction)) {
      orders.push_back(&instruction);
    }
  }
  return orders;
}

}  // namespace

BlockSet resumesOf(ArrayRef<Point> points, function_ref<bool(const Point&)> wanted) {
  BlockSet blocks;
  for (const Point& point : make_filter_range(points, wanted)) blocks.insert(point.resume);
  return blocks;
}

size_t maxPoints(const Function& kernel) {
  return 1 + count_if(instructions(kernel), [](const Instruction& instruction) {
           return intrinsicOf(&instruction) >= Intrinsic::Yield;
         });
}

bool hasOrderOfWarps(const Function& kernel) { return any_of(instructions(kernel), isOrderOfWarp); }

void isolateLoops(Function& kernel) {
  const Flow flow(kernel);
  BlockSet targets;
  for (const Instruction& instruction : instructions(kernel)) {
    const auto intrinsic = intrinsicOf(&instruction);
    // These keep gangs wide whatever is done here.
    if (intrinsic && isWarpOperation(*intrinsic)) return;
    if (isOrderOfWarp(instruction) && flow.loops().getLoopFor(instruction.getParent()) != nullptr) {
      return;
    }
    if (intrinsic >= Intrinsic::Yield) targets.insert(instruction.getParent());
  }
  const BlockSet within = blocksReaching(targets);
  const ShapeAnalysis shapes(flow, settledBlockLanes(&within));
  const auto widen = [&](Instruction* order) {
    if (order == nullptr || shapes.isInfluenced(order->getParent())) return;
    order->setOperand(0, ConstantInt::get(order->getOperand(0)->getType(),
                                          static_cast<unsigned>(ir::Scope::Block)));
  };
  Instruction* last = nullptr;
  bool after_loop = false;
  for (BasicBlock* block : flow.order()) {
    if (flow.loops().getLoopFor(block) != nullptr) {
      widen(std::exchange(last, nullptr));
      after_loop = true;
      continue;
    }
    for (Instruction& order : make_filter_range(*block, isOrderOfWarp)) {
      last = &order;
      if (std::exchange(after_loop, false)) widen(last);
    }
  }
}

Points findPoints(Function& kernel, bool lanes_in_step) {
  Points points;
  points.all.push_back({.kind = PointKind::Start,
                        .resume = &kernel.getEntryBlock(),
                        .aligned = true,
                        .alone = true,
                        .complete = true,
                        .in_step = true});
  SmallVector<CallInst*> operations;
  const auto named = findNamedBarriers(kernel);
  const SmallVector<Instruction*> all(make_pointer_range(instructions(kernel)));
  // Backwards, because a split moves all that follows it in its block.
  for (Instruction* instruction : reverse(all)) {
    const auto intrinsic = intrinsicOf(instruction);
    if (named.contains(instruction)) {
      points.all.push_back(lowerNamedBarrier(*cast<CallInst>(instruction)));
    } else if (intrinsic == Intrinsic::Barrier) {
      points.all.push_back(lowerBarrier(*cast<CallInst>(instruction)));
    } else if (intrinsic == Intrinsic::Yield) {
      points.all.push_back({PointKind::Yield, splitBefore(*instruction)});
      instruction->eraseFromParent();
    } else if (ir::scopeOf(instruction) == ir::Scope::Block) {
      points.all.push_back(lowerOrder(*instruction));
    } else if (intrinsic && isWarpOperation(*intrinsic) && intrinsic != Intrinsic::WarpActive) {
      splitBefore(*instruction);
      operations.push_back(cast<CallInst>(instruction));
    }
  }
  std::ranges::reverse(operations);
  if (!operations.empty()) {
    SmallVector<const BasicBlock*> apart;
    const BlockSet rendezvous =
        RendezvousFinder(Flow(kernel), ArrayRef(points.all).drop_front(), operations).find(apart);
    for (CallInst* call : operations) {
      if (lanes_in_step && !rendezvous.contains(call->getParent())) continue;
      points.all.push_back(lowerRendezvous(*call));
    }
    const auto orders = ordersAfter(BlockSet(from_range, apart), points.all);
    for (Instruction* order : reverse(orders)) points.all.push_back(lowerOrder(*order));
  }
  if (points.all.size() > 1) classifyPoints(kernel, points);
  return points;
}

}  // namespace heddle::gangs
