// A gang's memory comes in short bursts with jumps or pauses between them: a grid-stride loop jumps
// by the grid, a tile by the matrix's row, and a block pauses at barriers or for long arithmetic.
// That defeats the CPU's own prefetchers.
#include "translator/gangs/plan/prefetch.h"

#include <llvm/IR/InstIterator.h>

#include <set>

#include "translator/gangs/plan/analyses.h"
#include "translator/gangs/plan/speculation.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

constexpr int64_t kLineBytes = 64;
// Steps up to this are left to the CPU.
constexpr int64_t kShortStep = 128;
constexpr size_t kMostPrefetches = 128;
// Instructions, of which a core cannot look past so many to the next gang's loads.
constexpr size_t kLongPause = 100;
// How many accesses to keep in flight for each vector, and how far to look ahead, in steps.
constexpr unsigned kInFlight = 8;
constexpr unsigned kNearest = 2;
constexpr unsigned kFarthest = 4;
constexpr unsigned kBlocksAhead = 3;
constexpr unsigned kLongStep = 4096;  // bytes, of which one block ahead is enough
constexpr unsigned kFewStreams = 2;
constexpr unsigned kWalkAhead = 512;  // bytes

using BlockSteps = std::array<Value*, 2>;

// To the block that runs kBlocksAhead later. A grid of tiles is often only a few blocks wide.
BlockSteps stepsToLaterTile(Function& kernel) {
  IRBuilder<> builder(&*kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value* field = builder.CreateAdd(loadBlockField(builder, offsetof(Block, launch)),
                                   builder.getInt64(offsetof(Launch, grid)));
  Value* width = loadInvariant(builder, builder.getInt32Ty(),
                               builder.CreateIntToPtr(field, builder.getPtrTy()));
  Value* x = callIntrinsic(builder, Intrinsic::BlockId, builder.getInt32(0));
  Value* rows = builder.CreateUDiv(builder.CreateAdd(x, builder.getInt32(kBlocksAhead)), width);
  Value* columns =
      builder.CreateSub(builder.getInt32(kBlocksAhead), builder.CreateMul(rows, width));
  return {builder.CreateSExt(columns, builder.getInt64Ty()),
          builder.CreateZExt(rows, builder.getInt64Ty())};
}

// What an address gains in one iteration of a loop, or else from one block to the next. It is only
// a hint, so wraps are ignored.
class Steps {
 public:
  // `blocks` has the step of a block's id along x and y.
  Steps(const Flow& flow, const ShapeAnalysis& shapes, Instruction& access, BlockSteps blocks)
      : dominators_(flow.dominators()),
        loop_(flow.loops().getLoopFor(access.getParent())),
        shapes_(shapes),
        blocks_(blocks),
        builder_(&access) {}

  // Null if it is unknown, or not the same for all lanes.
  Value* of(Value* value) {
    if (const auto known = steps_.find(value); known != steps_.end()) return known->second;
    steps_[value] = nullptr;
    auto* instruction = dyn_cast<Instruction>(value);
    const bool fixed =
        instruction == nullptr || (loop_ != nullptr && !loop_->contains(instruction));
    Value* step = fixed ? zero() : compute(*instruction);
    return steps_[value] = step;
  }

 private:
  Value* zero() { return builder_.getInt64(0); }
  Value* wide(Value* value) {
    const bool is_known =
        shapes_[value].uniform() && dominators_.dominates(value, &*builder_.GetInsertPoint());
    return is_known ? builder_.CreateSExtOrTrunc(value, builder_.getInt64Ty()) : nullptr;
  }
  Value* sum(Value* a, Value* b) {
    if (a == nullptr || b == nullptr) return nullptr;
    return a == zero() ? b : b == zero() ? a : builder_.CreateAdd(a, b);
  }
  Value* times(Value* step, Value* factor) {
    if (step == nullptr || step == zero()) return step;
    factor = wide(factor);
    return factor != nullptr ? builder_.CreateMul(step, factor) : nullptr;
  }

  Value* ofCounter(PHINode& phi) {
    if (phi.getParent() != loop_->getHeader()) return nullptr;
    Value* total = zero();
    for (Value* link = phi.getIncomingValueForBlock(loop_->getLoopLatch()); link != &phi;) {
      auto* next = dyn_cast<BinaryOperator>(link);
      if (next == nullptr || next->getOpcode() != Instruction::Add) return nullptr;
      const unsigned step = loop_->isLoopInvariant(next->getOperand(0)) ? 0 : 1;
      if (!loop_->isLoopInvariant(next->getOperand(step))) return nullptr;
      total = sum(total, wide(next->getOperand(step)));
      link = next->getOperand(1 - step);
    }
    return total;
  }

  // Of values that a branch chooses between, as the sums over each possible number of axes.
  Value* ofChoice(PHINode& phi) {
    Value* step = nullptr;
    for (Value* input : phi.incoming_values()) {
      auto* own = dyn_cast_or_null<ConstantInt>(of(input));
      if (own != nullptr && (step == nullptr || step == zero())) step = own;
    }
    return step;
  }

  // What most lanes gain over their neighbours, most blocks gain over theirs: a quotient nothing,
  // and a remainder as much as its dividend.
  Value* ofLikely(Instruction& instruction) {
    const int64_t own = shapes_[&instruction].step(1);
    if (own == 0) return zero();
    for (Value* operand : instruction.operands()) {
      const int64_t theirs = shapes_[operand].varying() ? 0 : shapes_[operand].step(1);
      if (theirs != 0 && own % theirs == 0)
        return times(of(operand), builder_.getInt64(own / theirs));
    }
    return nullptr;
  }

  Value* compute(Instruction& instruction) {
    if (auto* phi = dyn_cast<PHINode>(&instruction))
      return loop_ != nullptr ? ofCounter(*phi) : ofChoice(*phi);
    if (shapes_.isAssumed(instruction)) return ofLikely(instruction);
    if (intrinsicOf(&instruction) == Intrinsic::BlockId) {
      const uint64_t axis = constantOperand(instruction, 0);
      return loop_ == nullptr && axis < blocks_.size() ? blocks_[axis] : zero();
    }
    if (instruction.mayReadOrWriteMemory() && !isa<LoadInst>(instruction)) return nullptr;
    if (all_of(instruction.operands(), [&](Value* one) { return of(one) == zero(); }))
      return zero();
    Value* a = instruction.getOperand(0);
    if (isa<SExtInst, ZExtInst, TruncInst, IntToPtrInst, FreezeInst>(instruction)) return of(a);
    if (isa<SelectInst>(instruction) && of(a) == zero())
      return of(instruction.getOperand(isa<Constant>(instruction.getOperand(1)) ? 2 : 1));
    if (!isa<BinaryOperator, MinMaxIntrinsic>(instruction)) return nullptr;
    Value* b = instruction.getOperand(1);
    if (isa<MinMaxIntrinsic>(instruction)) return sum(of(a), of(b));  // a clamp has a fixed bound
    if (PatternMatch::match(&instruction, PatternMatch::m_Not(PatternMatch::m_Value())))
      return times(of(a), builder_.getInt64(~0ULL));
    switch (instruction.getOpcode()) {
      case Instruction::Add: return sum(of(a), of(b));
      case Instruction::Sub: return sum(of(a), times(of(b), builder_.getInt64(~0ULL)));
      case Instruction::Mul: return sum(times(of(a), b), times(of(b), a));
      case Instruction::UDiv:
      case Instruction::SDiv: return of(a) != nullptr ? zero() : nullptr;
      case Instruction::URem:
      case Instruction::SRem: return of(a);
      case Instruction::Shl:
        return isa<ConstantInt>(b)
                   ? times(of(a), builder_.CreateShl(ConstantInt::get(b->getType(), 1), b))
                   : nullptr;
      default: return nullptr;
    }
  }

  const DominatorTree& dominators_;
  const Loop* loop_;
  const ShapeAnalysis& shapes_;
  BlockSteps blocks_;
  IRBuilder<> builder_;
  DenseMap<Value*, Value*> steps_;
};

bool isPlainHostAccess(const Instruction& access) {
  return isa<LoadInst, StoreInst>(access) && !access.isAtomic() &&
         getLoadStoreAddressSpace(&access) == ir::kHostSpace &&
         !access.hasMetadata(LLVMContext::MD_invariant_load);
}

// Whether lanes share a row in small groups, as those that fetch a tile of a matrix do.
bool formsRows(const Instruction& access, const Analyses& analyses) {
  const Value* address = getLoadStorePointerOperand(&access);
  return analyses.shapes[address].varying() && (*analyses.fine)[address].group >= 2;
}

bool isScattered(const Instruction& access, const Analyses& analyses) {
  return analyses.shapes[getLoadStorePointerOperand(&access)].varying() &&
         !formsRows(access, analyses) && !analyses.guesses.forAccess(access);
}

bool isWorthPrefetching(const Instruction& access, const Analyses& analyses, const Loop* loop) {
  if (!isPlainHostAccess(access) || access.hasMetadata(ir::kStreamed)) return false;
  if (isScattered(access, analyses)) return loop != nullptr && isa<LoadInst>(access);
  if (formsRows(access, analyses)) return isa<LoadInst>(access);
  const Shape& shape = analyses.shapes[getLoadStorePointerOperand(&access)];
  return shape.varying() ? analyses.guesses.forAccess(access) > 0 : shape.step(1) != 0;
}

void prefetch(Instruction& access, Value* step, unsigned ahead, PrefetchFor user) {
  IRBuilder<> builder(&access);
  auto* pointer = dyn_cast<IntToPtrInst>(getLoadStorePointerOperand(&access));
  if (pointer == nullptr || pointer->getSrcTy() != step->getType()) return;
  Value* address =
      builder.CreateAdd(pointer->getOperand(0), builder.CreateMul(step, builder.getInt64(ahead)));
  builder.CreateIntrinsic(llvm::Intrinsic::prefetch, builder.getPtrTy(),
                          {builder.CreateIntToPtr(address, builder.getPtrTy()), builder.getInt32(0),
                           builder.getInt32(static_cast<unsigned>(user)), builder.getInt32(1)});
}

}  // namespace

void addPrefetches(Function& kernel, const Layout& layout) {
  const Flow flow(kernel);
  const bool tiled = layout.block[1] * layout.block[2] >= 4;
  const bool bursts = tiled ||
                      (flow.loops().empty() && kernel.getInstructionCount() > kLongPause) ||
                      any_of(instructions(kernel), [](const Instruction& instruction) {
                        return intrinsicOf(&instruction) == Intrinsic::Barrier;
                      });
  if (layout.slots() < layout.lanes || (flow.loops().empty() && !bursts)) return;
  Lanes lanes = alignedLanes(layout.lanes, layout.lanes);
  lanes.may_wrap = lanes.lockstep = true;
  const Assumptions likely = allAssumptions(kernel);
  lanes.likely = &likely;
  const Analyses analyses(flow, lanes);

  SmallVector<Instruction*> accesses;
  DenseMap<const Loop*, unsigned> counts;
  std::set<std::tuple<const Loop*, unsigned, int64_t>> lines;
  Displacements displacements(analyses.shapes, /*ignores_clamps=*/true);
  for (BasicBlock* block : flow.order()) {
    const Loop* loop = flow.loops().getLoopFor(block);
    for (Instruction& access : *block) {
      if ((loop == nullptr && !bursts) || !isWorthPrefetching(access, analyses, loop)) continue;
      const auto [base, displacement, period] =
          displacements.of(getLoadStorePointerOperand(&access));
      if (!lines.emplace(loop, base, (displacement + kLineBytes / 2) >> Log2_64(kLineBytes)).second)
        continue;
      accesses.push_back(&access);
      counts[loop] += isScattered(access, analyses) ? 0 : 1;
    }
  }
  if (accesses.size() > kMostPrefetches) return;
  Type* wide = Type::getInt64Ty(kernel.getContext());
  const BlockSteps blocks = tiled
                                ? stepsToLaterTile(kernel)
                                : BlockSteps{ConstantInt::get(wide, 1), ConstantInt::get(wide, 0)};
  for (Instruction* access : accesses) {
    const Loop* loop = flow.loops().getLoopFor(access->getParent());
    Value* step =
        Steps(flow, analyses.shapes, *access, blocks).of(getLoadStorePointerOperand(access));
    const auto* fixed = dyn_cast_or_null<ConstantInt>(step);
    if (isScattered(*access, analyses)) {
      // A thread that walks its own array leads up to the next thread's.
      if (fixed != nullptr && !fixed->isZero() && fixed->getValue().ule(kShortStep)) {
        prefetch(*access, step, kWalkAhead / fixed->getZExtValue(), PrefetchFor::Thread);
      }
      continue;
    }
    const int64_t ignored =
        loop != nullptr && !tiled && !formsRows(*access, analyses) ? kShortStep : 0;
    if (step == nullptr || (fixed != nullptr && std::abs(fixed->getSExtValue()) <= ignored))
      continue;
    const bool streams = !tiled && !formsRows(*access, analyses) &&
                         (fixed != nullptr || counts[loop] <= kFewStreams);
    const unsigned ahead =
        loop != nullptr ? std::clamp(kInFlight / counts[loop], kNearest, kFarthest)
        : tiled || (streams && fixed != nullptr && fixed->getValue().uge(kLongStep)) ? 1
                                                                                     : kBlocksAhead;
    prefetch(*access, step, ahead, streams ? PrefetchFor::Stream : PrefetchFor::Gang);
  }
}

}  // namespace heddle::gangs
