// Control flow, as plan/schedule.h lays it out.
#include "translator/gangs/widen/widen.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>

#include "translator/gangs/widen/gang.h"
#include "translator/gangs/widen/operands.h"
#include "translator/gangs/widen/shuffles.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

bool isGangEnd(const Instruction& call) { return intrinsicOf(&call) == Intrinsic::GangEnd; }

void widenInstruction(Gang& gang, const Instruction& instruction) {
  if (isa<PHINode, ExtractValueInst>(instruction) || instruction.isTerminator()) return;
  if (const auto* load = dyn_cast<LoadInst>(&instruction)) return widenLoad(gang, *load);
  if (const auto* store = dyn_cast<StoreInst>(&instruction)) return widenStore(gang, *store);
  if (const auto* call = dyn_cast<CallInst>(&instruction)) return widenCall(gang, *call);
  if (instruction.isAtomic()) return widenAtomic(gang, instruction);
  widenArithmetic(gang, instruction);
}

// How a gang starts again with fewer lanes: see plan/cuts.h.
struct Restart {
  BasicBlock* block;
  PHINode* end;   // the slot behind its last lane
  Value* fewest;  // a variable: how many lanes are worth it
};

class Lineariser {
 public:
  // Emits all but the first block's instructions, and leaves the builder behind them.
  static void emit(IRBuilder<>& builder, const RegionPlan& region, const GangPlan& plan,
                   const Invariants& invariants, Value* first, const Restart* restart = nullptr) {
    Gang gang(builder, plan, invariants, first);
    Common common{gang.newBlock("gang.done"), std::vector<AllocaInst*>(plan.steps.size()), restart};
    Lineariser general(gang, region, common);
    if (region.speculative == nullptr) {
      builder.CreateBr(general.allLanesCopy(0));
      general.drain();
    } else {
      Gang hopeful(builder, *region.speculative, invariants, first, &gang);
      Lineariser speculative(hopeful, region, common);
      general.speculative_ = &speculative;
      speculative.general_ = &general;
      builder.CreateBr(speculative.allLanesCopy(0));
      while (!speculative.work_.empty()) {
        speculative.drain();
        general.drain();
      }
      hopeful.finish();
    }
    gang.finish();
    builder.SetInsertPoint(common.done);
  }

 private:
  // What the general and the speculative code share.
  struct Common {
    BasicBlock* done;
    std::vector<AllocaInst*> masks;  // for each step
    const Restart* restart;
  };

  // What has been emitted for a step.
  struct Copies {
    BasicBlock* all_lanes = nullptr;
    BasicBlock* masked = nullptr;
  };

  Lineariser(Gang& gang, const RegionPlan& region, Common& common)
      : gang_(gang),
        builder_(gang.builder),
        region_(region),
        common_(common),
        steps_(gang.plan.steps),
        copies_(steps_.size()) {}

  void drain() {
    while (!work_.empty()) {
      const auto [index, masked] = work_.pop_back_val();
      emitCopy(index, masked);
    }
  }

  // The copy that suits a gang which has all its lanes, or may have fewer.
  BasicBlock* ownCopy(unsigned index, bool all_lanes) {
    const Step& step = steps_[index];
    return !step.hasMaskedCopy() || (all_lanes && step.has_all_lanes_copy)
               ? copyOf(index, copies_[index].all_lanes, false)
               : copyOf(index, copies_[index].masked, true);
  }

  // Likewise, but perhaps of the other code.
  BasicBlock* bestCopy(unsigned index, bool all_lanes) {
    all_lanes |= !steps_[index].hasMaskedCopy();
    if (general_ != nullptr && region_.crossings[index].leaves) {
      return general_->ownCopy(index, all_lanes);
    }
    const bool enters = speculative_ != nullptr && all_lanes && region_.crossings[index].enters;
    return (enters ? speculative_ : this)->ownCopy(index, all_lanes);
  }

  BasicBlock* allLanesCopy(unsigned index) { return bestCopy(index, true); }
  BasicBlock* maskedCopy(unsigned index) { return bestCopy(index, false); }

  BasicBlock* copyOf(unsigned index, BasicBlock*& copy, bool masked) {
    if (copy != nullptr) return copy;
    work_.emplace_back(index, masked);
    return copy = gang_.newBlock(steps_[index].block->getName() + (masked ? ".masked" : ".all"));
  }
  BasicBlock* earliest(const BitVector& steps) {
    return steps.none() ? common_.done : maskedCopy(steps.find_first());
  }
  AllocaInst* maskOf(unsigned index) {
    AllocaInst*& mask = common_.masks[index];
    if (mask == nullptr) mask = gang_.variable(gang_.maskType());
    return mask;
  }

  void branchIf(Value* condition, BasicBlock* target) {
    BasicBlock* otherwise = gang_.newBlock("");
    builder_.CreateCondBr(condition, target, otherwise);
    builder_.SetInsertPoint(otherwise);
  }
  Value* isAll(Value* mask) {
    return builder_.CreateICmpEQ(mask, Constant::getAllOnesValue(mask->getType()));
  }

  void emitCopy(unsigned index, bool masked) {
    const Step& step = steps_[index];
    builder_.SetInsertPoint(masked ? copies_[index].masked : copies_[index].all_lanes);
    Value* mask = nullptr;
    if (step.possible == 0) {
      builder_.CreateBr(earliest(step.pending));
      return;
    }
    if (masked) {
      mask = builder_.CreateLoad(gang_.maskType(), maskOf(index));
      if (step.may_be_empty) branchIf(builder_.CreateIsNull(mask), earliest(step.pending));
      if (step.rejoins) branchIf(isAll(mask), allLanesCopy(index));
    }
    BasicBlock* failed = emitFallback(index, mask);
    gang_.beginBlock(mask, step.possible);
    if (step.block == gang_.options.solo) {
      emitSolo();
    } else if (index != 0) {
      for (const Instruction& instruction : *step.block) {
        if (gang_.shapes.isAssumed(instruction)) {
          Value* holds = widenAssumed(gang_, instruction);
          if (region_.crossings[index].cuts && isa<BinaryOperator, CastInst>(instruction) &&
              !instruction.getType()->isIntegerTy(1)) {
            cutUnless(holds, instruction, failed);
          } else {
            leaveUnless(holds, failed);
          }
        } else {
          widenInstruction(gang_, instruction);
        }
      }
    }
    for (const unsigned later : step.anchored) {
      builder_.CreateStore(Constant::getNullValue(gang_.maskType()), maskOf(later));
      for (const PHINode& phi : steps_[later].block->phis()) gang_.clear(phi);
    }
    gang_.endBlock();
    emitBranch(step);
  }

  // Where the step goes if one of its assumptions fails. Null if it makes none.
  BasicBlock* emitFallback(unsigned index, Value* mask) {
    const auto is_assumed = [&](const Instruction& one) { return gang_.shapes.isAssumed(one); };
    if (none_of(*steps_[index].block, is_assumed)) return nullptr;
    const IRBuilderBase::InsertPointGuard guard(builder_);
    BasicBlock* fallback = gang_.newBlock("misjudged");
    builder_.SetInsertPoint(fallback);
    if (common_.restart != nullptr)
      builder_.CreateStore(builder_.getInt32(kWidestGang), common_.restart->fewest);
    gang_.handOver(region_.crossings[index].converted);
    builder_.CreateBr(general_->ownCopy(index, mask == nullptr));
    return fallback;
  }

  void leaveUnless(Value* holds, BasicBlock* fallback) {
    constexpr uint32_t kOdds = 30;
    BasicBlock* rest = gang_.newBlock("assumed");
    builder_.CreateCondBr(holds, rest, fallback,
                          MDBuilder(builder_.getContext()).createBranchWeights(kOdds, 1));
    builder_.SetInsertPoint(rest);
  }

  void cutUnless(Value* holds, const Instruction& assumed, BasicBlock* fallback) {
    const Restart& restart = *common_.restart;
    gang_.onlyIf(builder_.CreateNot(holds), [&] {
      Value* count = countLanesAsAssumed(gang_, assumed);
      Value* end = builder_.CreateAdd(gang_.first, count);
      Value* gains = builder_.CreateAnd(
          builder_.CreateICmpUGE(count, builder_.CreateLoad(count->getType(), restart.fewest)),
          builder_.CreateICmpULT(end, restart.end));
      restart.end->addIncoming(end, builder_.GetInsertBlock());
      builder_.CreateCondBr(gains, restart.block, fallback);
      builder_.SetInsertPoint(gang_.newBlock("unreached"));
    });
  }

  void emitSolo() {
    gang_.forActiveLanes([&](Value* lane) {
      Value* slot =
          builder_.CreateAdd(gang_.first, builder_.CreateTrunc(lane, builder_.getInt32Ty()));
      emit(builder_, region_, *region_.solo, gang_.invariants, slot);
    });
  }

  using Inputs = SmallVector<std::pair<const PHINode*, Wide>, 2>;
  Inputs readInputs(const Step& from, const Edge& edge) {
    Inputs inputs;
    for (const PHINode& phi : steps_[edge.target].block->phis()) {
      const Value* input = phi.getIncomingValueForBlock(from.block);
      if (gang_.shapes[&phi].isConstant() || isa<UndefValue>(input)) continue;
      inputs.emplace_back(&phi, gang_.inShape(input, gang_.shapes[&phi]));
    }
    return inputs;
  }

  // Sends the lanes of `mask` along an edge. If they are `alone`, no others wait at its end.
  void take(const Edge& edge, const Inputs& inputs, Value* mask, bool alone) {
    alone |= edge.alone;
    for (const auto& [phi, wide] : inputs) {
      gang_.assign(*phi, wide, alone ? nullptr : mask, edge.possible);
    }
    AllocaInst* variable = maskOf(edge.target);
    builder_.CreateStore(
        alone ? mask : builder_.CreateOr(builder_.CreateLoad(mask->getType(), variable), mask),
        variable);
  }

  // Sends all active lanes along an edge, and goes on.
  void takeTogether(const Step& from, const Edge& edge, const Inputs& inputs) {
    take(edge, inputs, gang_.mask(), gang_.allActive());
    if (gang_.allActive() && steps_[edge.target].has_all_lanes_copy) {
      builder_.CreateBr(allLanesCopy(edge.target));
    } else {
      builder_.CreateBr(edge.back ? maskedCopy(edge.target) : earliest(from.boundFor(edge)));
    }
  }

  void emitBranch(const Step& step) {
    SmallVector<Inputs, 2> inputs;
    for (const Edge& edge : step.edges) inputs.push_back(readInputs(step, edge));
    const auto take_if = [&](Value* condition, unsigned index) {
      BasicBlock* taken = gang_.newBlock("");
      branchIf(condition, taken);
      const IRBuilderBase::InsertPointGuard guard(builder_);
      builder_.SetInsertPoint(taken);
      takeTogether(step, step.edges[index], inputs[index]);
      gang_.forgetPartMasks();
    };
    if (step.edges.empty()) {
      builder_.CreateBr(earliest(step.pending));
      return;
    }
    if (!step.divergent) {
      if (step.edges.size() > 1) take_if(gang_.lane(step.condition(), 0), 0);
      return takeTogether(step, step.edges.back(), inputs.back());
    }
    const auto has_shortcut = [&](const Edge& edge) { return gang_.allActive() && edge.shortcut; };
    const std::array quick{
        has_shortcut(step.edges[0]) ? quickTest(gang_, step.condition(), true) : nullptr,
        has_shortcut(step.edges[1]) ? quickTest(gang_, step.condition(), false) : nullptr};
    Value* chosen = gang_.bits(step.condition());
    const std::array masks{builder_.CreateAnd(chosen, gang_.mask()),
                           builder_.CreateAnd(builder_.CreateNot(chosen), gang_.mask())};
    for (const auto [index, test] : enumerate(quick)) {
      if (test != nullptr) take_if(test, index);
    }
    for (const auto [index, edge] : enumerate(step.edges)) {
      if (has_shortcut(edge) && quick[index] == nullptr) take_if(isAll(masks[index]), index);
    }
    for (const auto [edge, input, mask] : zip(step.edges, inputs, masks)) {
      take(edge, input, mask, gang_.allActive() && step.edges[0].target != step.edges[1].target);
    }
    for (const auto [edge, mask] : zip(step.edges, masks)) {
      if (edge.back) branchIf(builder_.CreateIsNotNull(mask), maskedCopy(edge.target));
    }
    builder_.CreateBr(earliest(step.boundFor(step.edges)));
  }

  Gang& gang_;
  IRBuilder<>& builder_;
  const RegionPlan& region_;
  Common& common_;
  ArrayRef<Step> steps_;
  std::vector<Copies> copies_;
  SmallVector<std::pair<unsigned, bool>> work_;
  Lineariser* general_ = nullptr;      // if this is the speculative code
  Lineariser* speculative_ = nullptr;  // if this is the general code, and there is such
};

Invariants widenInvariants(IRBuilder<>& builder, const GangPlan& plan) {
  Invariants invariants;
  Gang gang(builder, plan, invariants, nullptr);
  gang.beginBlock(nullptr, firstLanes(gang.width()));
  for (const Instruction& instruction : drop_end(*plan.steps[0].block)) {
    if (isGangEnd(instruction)) continue;
    widenInstruction(gang, instruction);
    invariants[&instruction] = gang.lane(&instruction, 0);
  }
  return invariants;
}

// In the header of the loop over gangs. Returns the next gang's first slot. A gang may be very
// short where it finishes a row, but not twice running. Once a cut is of no help, the block tries
// no more.
Value* emitGangWithCuts(IRBuilder<>& builder, const RegionPlan& plan, Invariants invariants,
                        Value* first, unsigned slots) {
  BasicBlock* header = builder.GetInsertBlock();
  Type* word = first->getType();
  BasicBlock& entry = header->getParent()->getEntryBlock();
  IRBuilder<> before(&entry, entry.begin());
  Value* fewest = before.CreateAlloca(word);
  before.CreateStore(builder.getInt32(1), fewest);
  Value* farthest = builder.CreateBinaryIntrinsic(
      llvm::Intrinsic::umin, builder.CreateAdd(first, builder.getInt32(plan.general.options.width)),
      builder.getInt32(slots));
  auto* start = BasicBlock::Create(builder.getContext(), "start", header->getParent());
  builder.CreateBr(start);
  builder.SetInsertPoint(start);
  PHINode* end = builder.CreatePHI(word, 2, "end");
  end->addIncoming(farthest, header);
  invariants[&*find_if(plan.code.getEntryBlock(), isGangEnd)] = end;
  const Restart restart{start, end, fewest};
  Lineariser::emit(builder, plan, plan.general, invariants, first, &restart);
  Value* shortest = builder.getInt32(kShortestRow);
  Value* so_far = builder.CreateLoad(word, fewest);
  Value* next = builder.CreateSelect(builder.CreateICmpULT(builder.CreateSub(end, first), shortest),
                                     shortest, builder.getInt32(1));
  builder.CreateStore(builder.CreateSelect(builder.CreateICmpUGT(so_far, shortest), so_far, next),
                      fewest);
  return end;
}

bool mayWriteSharedMemory(const Function& region) {
  return any_of(instructions(region), [](const Instruction& one) {
    if (isa<StoreInst>(one)) return ir::mayBeShared(one);
    return one.mayWriteToMemory() && !intrinsicOf(&one) && !isPrefetch(one) &&
           !setOperationOf(&one);
  });
}

}  // namespace

Function* widen(const RegionPlan& plan, const Layout& layout) {
  Function& region = plan.code;
  const GangOptions& options = plan.general.options;
  IRBuilder<> builder(region.getContext());
  Type* pointer = builder.getPtrTy();
  Type* word = builder.getInt32Ty();
  auto* type =
      FunctionType::get(builder.getVoidTy(), {pointer, pointer, pointer, word, word, word}, false);
  Function* function =
      Function::Create(type, Function::InternalLinkage, "region", region.getParent());
  inheritFloatMode(*function, region);
  builder.SetInsertPoint(BasicBlock::Create(region.getContext(), "", function));

  // With a count, LLVM takes back what it has hoisted out of rare paths.
  if (plan.speculative != nullptr) function->setEntryCount(1 << 10);
  const Invariants invariants = widenInvariants(builder, plan.general);
  if (!plan.unrolled.empty()) {
    for (const auto [index, own] : enumerate(plan.unrolled)) {
      Lineariser::emit(builder, plan, own, invariants, builder.getInt32(index * options.width));
    }
    builder.CreateRetVoid();
    shortenOperandLives(*function);
    return function;
  }

  BasicBlock* before = builder.GetInsertBlock();
  auto* loop = BasicBlock::Create(region.getContext(), "gang", function);
  auto* after = BasicBlock::Create(region.getContext(), "", function);
  builder.CreateBr(loop);
  builder.SetInsertPoint(loop);
  PHINode* first = builder.CreatePHI(word, 2, "first");
  Value* next = nullptr;
  if (options.cuts) {
    next = emitGangWithCuts(builder, plan, invariants, first, layout.slots());
  } else {
    Lineariser::emit(builder, plan, plan.general, invariants, first);
    next = builder.CreateAdd(first, builder.getInt32(options.width), "", true, true);
  }
  first->addIncoming(builder.getInt32(0), before);
  first->addIncoming(next, builder.GetInsertBlock());
  builder.CreateCondBr(
      builder.CreateICmpULT(next, builder.getInt32(layout.slots())), loop, after,
      MDBuilder(region.getContext()).createBranchWeights((layout.slots() - 1) / options.width, 1));
  builder.SetInsertPoint(after);
  builder.CreateRetVoid();
  shortenOperandLives(*function);
  if (!mayWriteSharedMemory(region)) hoistShuffles(*function, function->getArg(kSharedArgument));
  return function;
}

}  // namespace heddle::gangs
