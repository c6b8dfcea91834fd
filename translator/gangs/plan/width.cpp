#include "translator/gangs/plan/width.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/gangs/plan/analyses.h"
#include "translator/gangs/plan/cold.h"
#include "translator/gangs/plan/speculation.h"
#include "translator/gangs/regions/named_barriers.h"
#include "translator/gangs/regions/prepare.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

constexpr unsigned kUsualWidest = 64;  // beyond it, a mask no longer fits a register
constexpr unsigned kMaxParts = 8;
// Budgets in instructions, times the gang's parts. They bound the time that a compilation takes.
constexpr size_t kWideningBudget = 4000;
constexpr size_t kAllLanesBudget = 6000;  // and for widening a long chain, which gains the most
constexpr size_t kLongestUnrolledRegion = 200;
constexpr unsigned kMostUnrolledGangs = 32;
constexpr size_t kUnrollingAllowance = 50;
// A core cannot look past so many operations to a loop's next turn, or to the next gang.
constexpr unsigned kLongArithmetic = 80;

unsigned vectorsOf(const Value& value, const ShapeAnalysis& shapes) {
  const unsigned bits = value.getType()->isPointerTy() ? 0 : value.getType()->getScalarSizeInBits();
  return !shapes[&value].varying() || bits <= 1 ? 0 : bits > 32 ? 2 : 1;
}

// The most vectors that are live at once within one block, of those that it defines or reads.
unsigned pressureOf(const BasicBlock& block, const ShapeAnalysis& shapes) {
  SmallPtrSet<const Value*, 32> live;
  unsigned now = 0;
  for (const Instruction& instruction : block) {
    if (instruction.isUsedOutsideOfBlock(&block) && live.insert(&instruction).second) {
      now += vectorsOf(instruction, shapes);
    }
  }
  unsigned most = now;
  for (const Instruction& instruction : reverse(block)) {
    if (isa<PHINode>(instruction)) break;
    if (live.erase(&instruction)) now -= vectorsOf(instruction, shapes);
    for (const Value* operand : instruction.operands()) {
      // A load with one use can wait until then, and be an operand in memory.
      const bool in_memory = isa<LoadInst>(operand) && operand->hasOneUse() &&
                             cast<LoadInst>(operand)->getParent() == &block;
      if (isa<Instruction>(operand) && !in_memory && live.insert(operand).second) {
        now += vectorsOf(*operand, shapes);
      }
    }
    most = std::max(most, now);
  }
  return most;
}

// How many independent copies of a block keep the floating-point units busy.
unsigned copiesToFill(const BasicBlock& block) {
  constexpr unsigned kOperationsInFlight = 8;
  DenseMap<const Value*, unsigned> depth;
  unsigned longest = 0;
  unsigned count = 0;
  for (const Instruction& one : block) {
    unsigned own = 0;
    for (const Value* operand : one.operands()) own = std::max(own, depth.lookup(operand));
    const bool computes = one.getType()->isFloatingPointTy() && !isa<LoadInst, PHINode>(one);
    count += computes ? 1 : 0;
    longest = std::max(longest, depth[&one] = own + (computes ? 1 : 0));
  }
  return count != 0 ? divideCeil(kOperationsInFlight * longest, count) : 1;
}

// Whether the address moves with a counter of the loop, and not by what the loop loads or decides.
bool followsCounter(const Value* value, const Loop& loop, const ShapeAnalysis& shapes,
                    unsigned depth = 0) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || !loop.contains(instruction) || shapes[value].uniform()) return true;
  return depth < 8 && isa<BinaryOperator, CastInst>(instruction) &&
         all_of(
             instruction->operands(),
             [&](const Value* operand) {
               return followsCounter(operand, loop, shapes, depth + 1);
             });
}

bool restsOnGuess(const Value* value, const ShapeAnalysis& shapes, unsigned depth = 0) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) return false;
  return shapes.isAssumed(*instruction) ||
         (depth < 6 && isa<BinaryOperator, CastInst>(instruction) &&
          any_of(
              instruction->operands(),
              [&](const Value* one) { return restsOnGuess(one, shapes, depth + 1); }));
}

struct Survey {
  unsigned pressure = 0;    // in vectors, in the innermost loops if there are any
  unsigned copies = 1;      // that the block with that pressure wants
  unsigned arithmetic = 0;  // floating-point operations in the same blocks
  unsigned walks = 0;       // accesses in those loops with which each thread walks its own array
  const Loop* ragged = nullptr;  // the first such loop that lanes leave at different times
  unsigned guessed = 0;          // accesses whose addresses are regular only by a likely shape
  bool irregular = false;        // some access needs a gather or a scatter
};

Survey survey(const Flow& flow, const Analyses& analyses) {
  const ShapeAnalysis& shapes = analyses.shapes;
  Survey result;
  const BlockSet cold = findCold(flow);
  const auto is_cold = [&](const Loop* loop) { return cold.contains(loop->getHeader()); };
  for (const BasicBlock* block : flow.order()) {
    if (cold.contains(block)) continue;
    const Loop* loop = flow.loops().getLoopFor(block);
    const bool innermost = loop != nullptr && all_of(*loop, is_cold);
    const bool is_hottest = innermost || all_of(flow.loops(), is_cold);
    if (is_hottest) {
      const unsigned pressure = pressureOf(*block, shapes);
      if (pressure > result.pressure) result.copies = copiesToFill(*block);
      result.pressure = std::max(result.pressure, pressure);
    }
    for (const Instruction& instruction : *block) {
      const Value* address = getLoadStorePointerOperand(&instruction);
      const bool irregular = address != nullptr && shapes[address].varying() &&
                             !analyses.guesses.forAccess(instruction);
      result.irregular |= irregular;
      result.guessed +=
          address != nullptr && !shapes[address].varying() && restsOnGuess(address, shapes);
      if (is_hottest && instruction.getType()->isFloatingPointTy() && address == nullptr)
        result.arithmetic += innermost ? 1 : vectorsOf(instruction, shapes);
      if (!innermost) continue;
      if (irregular && getLoadStoreAddressSpace(&instruction) == ir::kHostSpace &&
          followsCounter(address, *loop, shapes)) {
        ++result.walks;
        if (result.ragged == nullptr && shapes.diverges(loop)) result.ragged = loop;
      }
    }
  }
  return result;
}

Survey survey(const Flow& flow, const Layout& layout) {
  const Assumptions likely = allAssumptions(*flow.order().front()->getParent());
  return survey(flow, Analyses(flow, lanesOf(oneVector(layout.lanes), {}, &likely)));
}

unsigned widestFor(const Layout& layout) {
  if (layout.slots() % kWidestGang == 0) return kWidestGang;
  return std::min(kUsualWidest, std::max(bit_ceil(layout.slots()), layout.lanes));
}

struct Width {
  unsigned lanes;
  std::string_view why;
  size_t budget = kWideningBudget;
};

Width chooseWidth(const Flow& flow, size_t kernel_size, const Layout& layout,
                  const target::Vectors& vectors) {
  if (layout.slots() <= 2) return {1, "the block is that small"};
  const Survey found = survey(flow, layout);
  // Where each thread walks its own array, gathers cost more than vectors save, and each lane needs
  // a cache line of its own.
  if (found.walks != 0 && found.arithmetic < 4 * found.walks) {
    if (found.ragged != nullptr) return {1, "each thread walks an array of its own length"};
    return {layout.lanes, "each thread walks an array of its own"};
  }
  const bool is_one_chain =
      found.copies >= kMaxParts && kernel_size <= kLongestUnrolledRegion && !found.irregular;
  const unsigned widest = is_one_chain ? kWidestGang : kUsualWidest;
  const unsigned most =
      flow.loops().empty() ? kMaxParts / 2 : std::min(kMaxParts, widest / layout.lanes);
  unsigned parts =
      bit_floor(std::max(1U, vectors.registers * 5 / 4 / std::max(found.pressure, 1U)));
  // A little spilling pays only where the units would stand idle without it.
  if (parts * found.pressure > vectors.registers && parts / 2 >= found.copies) parts /= 2;
  const bool is_starved = found.copies >= 3 * parts && found.arithmetic >= kLongArithmetic;
  if (is_starved && 4 * parts * found.pressure <= 5 * vectors.registers) parts *= 2;
  std::string_view why = parts < most ? "more would not fit the registers" : "more gain nothing";
  if (found.pressure > 2 * vectors.registers && found.copies > 1) {
    parts = std::min(bit_ceil(found.copies), kMaxParts / 2);
    why = "its values lie in memory anyway, and each waits for the last";
  }
  // Rows do not share what they guess, so each keeps all those addresses in scalars of its own.
  constexpr unsigned kManyAddresses = 16;
  if (parts > 2 && layout.row == layout.lanes && found.guessed >= kManyAddresses) {
    parts = 2;
    why = "the addresses of more rows would not fit the registers";
  }
  parts = std::min(parts, most);
  const size_t budget = found.copies >= kMaxParts / 2 ? kAllLanesBudget : kWideningBudget;
  for (; parts > 1 && kernel_size * parts > budget; parts /= 2) {
    why = "more would take too long to compile";
  }
  return {parts * layout.lanes, why, budget};
}

// The block behind a test of data that most threads may fail before they reach a ragged loop, as in
// a search's frontier. Gangs can make that test, though the loop is best left to single threads.
const BasicBlock* findSolo(const Flow& flow, const Layout& layout) {
  const Loop* ragged = survey(flow, layout).ragged;
  if (ragged == nullptr) return nullptr;
  for (const BasicBlock* block = flow.order().front();;) {
    const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    const bool has_effect = any_of(*block, [](const Instruction& instruction) {
      return instruction.mayHaveSideEffects() && !isPrefetch(instruction) &&
             !isCheck(&instruction) && !ir::scopeOf(&instruction);
    });
    if (branch == nullptr || has_effect) return nullptr;
    const auto next = find_if(successors(block), [&](const BasicBlock* one) {
      return one->getSinglePredecessor() == block &&
             flow.dominators().dominates(one, ragged->getHeader());
    });
    if (next == succ_end(block)) return nullptr;
    if (branch->isConditional() && dependsOnData(branch->getCondition())) {
      // A test of the loop's own bounds passes most threads.
      const auto* compare = dyn_cast<ICmpInst>(branch->getCondition());
      return compare == nullptr || compare->isEquality() ? *next : nullptr;
    }
    block = *next;
  }
}

// Whether to give each gang code of its own. That pays if the region is short and its branches on
// thread ids then fold.
bool shouldUnroll(const Flow& flow, const Layout& layout, const GangOptions& options) {
  const size_t size = flow.order().front()->getParent()->getInstructionCount();
  if (options.compact || options.width == 1 || !flow.loops().empty() ||
      layout.slots() > kMostUnrolledGangs * options.width || size > kLongestUnrolledRegion) {
    return false;
  }
  const ShapeAnalysis general(flow, lanesOf(options));
  size_t cost = 0;
  bool folds = false;
  for (unsigned first = 0; first < layout.slots(); first += options.width) {
    const ShapeAnalysis shapes(flow, lanesOf(options, first));
    DenseMap<const BasicBlock*, LaneSet> possible{
        {flow.order().front(), firstLanes(options.width)}};
    for (const BasicBlock* block : flow.order()) {
      const LaneSet lanes = possible.lookup(block);
      if (lanes != 0 && !block->isEntryBlock()) cost += block->size();
      const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
      const Value* condition =
          branch != nullptr && branch->isConditional() ? branch->getCondition() : nullptr;
      folds |= condition != nullptr && shapes[condition].isConstant() &&
               !general[condition].isConstant();
      for (const auto [index, next] : enumerate(successors(block))) {
        possible[next] |=
            condition != nullptr ? lanes & shapes.mayBe(condition, index == 0) : lanes;
      }
    }
  }
  return folds && cost <= 2 * size + kUnrollingAllowance;
}

}  // namespace

bool dependsOnData(const Value* value, unsigned depth) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || depth > 6) return false;
  if (isa<LoadInst>(instruction)) return !instruction->hasMetadata(LLVMContext::MD_invariant_load);
  return any_of(instruction->operands(),
                [&](const Value* one) { return dependsOnData(one, depth + 1); });
}

Layout chooseLayout(const Function& kernel, const Dim3& block, const target::Vectors& vectors) {
  // Within a vector that lies in one row, x is strided and y uniform.
  if (block[1] * block[2] == 1 || block[0] < 3) return {block, block[0], vectors.lanes};
  const unsigned lanes = std::min(vectors.lanes, std::max(4U, bit_ceil(block[0])));
  const unsigned row = alignTo(block[0], lanes);
  if (row != block[0] && (needsWholeWarps(kernel) || !findNamedBarriers(kernel).empty()))
    return {block, block[0], vectors.lanes};
  return {block, row, lanes};
}

GangOptions chooseGang(Function& region, PointKind start, size_t kernel_size, const Layout& layout,
                       const target::Vectors& vectors, const Specialisation& specialisation) {
  const Flow flow(region);
  // The time goes into loops, so they get more of the budget.
  if (!flow.loops().empty())
    kernel_size = std::max<size_t>(region.getInstructionCount(), kernel_size / 4);
  auto [width, why, budget] = specialisation.gang_width != 0
                                  ? Width{specialisation.gang_width, "that was asked for"}
                                  : chooseWidth(flow, kernel_size, layout, vectors);
  if (start == PointKind::Yield && specialisation.gang_width == 0 && width > layout.lanes &&
      region.getInstructionCount() <= kLongestUnrolledRegion) {
    width = layout.lanes;
    why = "few threads wait at a time";
  }
  if (specialisation.quick) {
    width = std::min(width, flow.loops().empty() ? 1 : layout.lanes);
    why = "that is quick to compile";
  }
  const bool whole_warps = needsWholeWarps(region);
  const bool may_filter =
      width == 1 && specialisation.gang_width == 0 && !whole_warps && !specialisation.quick;
  const BasicBlock* solo = may_filter ? findSolo(flow, layout) : nullptr;
  if (solo != nullptr) {
    width = kUsualWidest;
    why = "gangs can pick out the few threads that have a loop to run";
  }
  if (width > widestFor(layout)) why = "the block is that small";
  width = std::min(width, widestFor(layout));
  if (whole_warps && width < kWarpSize) {
    width = kWarpSize;
    why = "the lanes of a warp must stay in step";
  }
  const unsigned lanes = std::min(width, layout.lanes);
  // A warp cannot get narrower, and its many short vectors would leave it only the slowest code.
  const unsigned parts = width / lanes;
  const bool is_forced = whole_warps && width == kWarpSize && parts > 2;
  const size_t size = kernel_size * (is_forced ? parts / 2 : parts);
  GangOptions options{
      .width = width,
      .lanes = lanes,
      .mask_registers = vectors.mask_registers,
      .permutes = lanes >= vectors.least_permutable && lanes <= vectors.most_permutable,
      .byte_sums = lanes >= 4 && lanes <= vectors.most_permutable ? vectors.byte_sums
                                                                  : target::ByteSums::None,
      .widest_swap = vectors.widest_swap,
      .may_wrap = !specialisation.large,
      .all_lanes_path = size <= kAllLanesBudget && !specialisation.quick,
      .compact = size > budget || specialisation.quick,
      .quick = specialisation.quick,
      .solo = solo,
      .why = why};
  options.unrolled = shouldUnroll(flow, layout, options);
  return options;
}

bool prefersNarrowGangs(Function& kernel, const Layout& layout, const target::Vectors& vectors) {
  return chooseWidth(Flow(kernel), kernel.getInstructionCount(), layout, vectors).lanes < kWarpSize;
}

size_t weightOf(Function& region) {
  constexpr size_t kUsualIterations = 16;
  const Flow flow(region);
  size_t weight = 0;
  for (const BasicBlock& block : region) {
    weight += block.size() * (1 + kUsualIterations * flow.loops().getLoopDepth(&block));
  }
  return weight;
}

std::vector<uint8_t> otherWidths(Function& region, size_t kernel_size, const Layout& layout,
                                 const GangOptions& options) {
  const unsigned chosen = options.solo != nullptr ? 1 : options.width;
  const Flow flow(region);
  unsigned widest = std::min({widestFor(layout), kUsualWidest, kMaxParts * layout.lanes});
  while (widest > chosen && kernel_size * widest > 2 * kWideningBudget * layout.lanes) widest /= 2;
  std::vector<unsigned> wanted{2 * chosen};
  if (survey(flow, layout).irregular) {
    wanted = {widest, chosen == layout.lanes ? 2 * chosen : layout.lanes, 1};
  } else if (!flow.loops().empty() && chosen > layout.lanes) {
    wanted.push_back(chosen / 2);
  }
  const unsigned narrowest = needsWholeWarps(region) ? kWarpSize : 1;
  std::vector<uint8_t> widths;
  for (const unsigned width : wanted) {
    if (width != chosen && width >= narrowest && width <= widest && !is_contained(widths, width)) {
      widths.push_back(width);
    }
  }
  return widths;
}

}  // namespace heddle::gangs
