#include "translator/gangs/plan/cuts.h"

#include <llvm/IR/InstIterator.h>

#include "translator/gangs/plan/accesses.h"
#include "translator/gangs/plan/speculation.h"
#include "translator/gangs/regions/prepare.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// The frame's arrays and sets have room for aligned gangs alone.
bool touchesPrivateMemory(const Instruction& instruction) {
  const Value* address = addressOf(instruction);
  return setOperationOf(&instruction) ||
         (address != nullptr && isPrivateSpace(address->getType()->getPointerAddressSpace()));
}

// Whether some value, such as a lane's number, is regular only because gangs are aligned. A
// quotient does not count: a cut at the end of its row serves as well.
bool countsOnAlignment(const Function& region, const ShapeAnalysis& aligned,
                       const ShapeAnalysis& cut) {
  return any_of(instructions(region), [&](const Instruction& one) {
    return trackedBits(one.getType()) > 1 && !one.isIntDivRem() && !aligned[&one].varying() &&
           (cut[&one].varying() || cut.isAssumed(one)) &&
           none_of(one.operands(), [&](const Value* operand) { return cut[operand].varying(); });
  });
}

}  // namespace

bool suitsCuts(Function& region, const Layout& layout, bool may_wrap) {
  if (layout.slots() != layout.block[0] || layout.slots() <= kWarpSize || needsWholeWarps(region) ||
      any_of(instructions(region), touchesPrivateMemory)) {
    return false;
  }
  const Flow flow(region);
  if (flow.loops().empty()) return false;
  GangOptions options{.width = kWarpSize, .lanes = layout.lanes, .may_wrap = may_wrap};
  Lanes uncut = lanesOf(options);
  options.cuts = true;
  const Assumptions assumed = findUsefulAssumptions(region, options);
  if (assumed.empty()) return false;
  const ShapeAnalysis aligned(flow, std::move(uncut));
  const BlockSet too_late = blocksAfterEffects(flow);
  BlockSet headers;
  for (const Loop* loop : flow.loops().getLoopsInPreorder()) headers.insert(loop->getHeader());
  const BlockSet before_loops = blocksReaching(headers);
  const auto may_cut = [&](const Instruction* one) {
    return isa<BinaryOperator>(one) && aligned[one].varying() &&
           before_loops.contains(one->getParent()) && !too_late.contains(one->getParent());
  };
  return any_of(make_first_range(assumed), may_cut) &&
         !countsOnAlignment(region, aligned, ShapeAnalysis(flow, lanesOf(options, {}, &assumed)));
}

void allowCuts(GangOptions& options, const Layout& layout, bool is_fixed) {
  constexpr unsigned kMostParts = 4;
  options.cuts = maySpeculate(options) && options.width < layout.slots();
  if (!options.cuts || is_fixed || options.parts() <= kMostParts) return;
  options.width = kMostParts * options.lanes;
  options.why = "a short row would leave more idle";
}

void addGangEnd(Function& region, BasicBlock& exit) {
  BasicBlock& entry = region.getEntryBlock();
  IRBuilder<> builder(entry.getTerminator());
  Value* end = callIntrinsic(builder, Intrinsic::GangEnd);
  BasicBlock* rest = entry.splitBasicBlock(entry.getTerminator());
  builder.SetInsertPoint(BasicBlock::Create(region.getContext(), "within", &region, rest));
  entry.getTerminator()->setSuccessor(0, builder.GetInsertBlock());
  builder.CreateCondBr(builder.CreateICmpSLT(slotOf(builder), end), rest, &exit);
}

}  // namespace heddle::gangs
