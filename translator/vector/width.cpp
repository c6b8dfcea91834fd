#include "translator/vector/width.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "translator/vector/prepare.h"
#include "translator/vector/shape_analysis.h"

namespace heddle::vector {
namespace {

using namespace llvm;

constexpr unsigned kMaxWidth = 64;
constexpr unsigned kMaxParts = 8;
// Budgets in instructions, times the gang's parts. They bound the time that a compilation takes.
constexpr size_t kWideningBudget = 4000;
constexpr size_t kAllLanesBudget = 6000;

struct Survey {
  unsigned carried = 0;  // the most vectors that an innermost loop keeps in registers
  unsigned in_loops = 0;
  unsigned irregular_in_loops = 0;  // accesses at varying addresses
  bool ragged = false;              // lanes leave such a loop at different times
};

Survey survey(const Flow& flow, const ShapeAnalysis& shapes) {
  Survey result;
  for (const Loop* loop : flow.loops().getLoopsInPreorder()) {
    if (!loop->isInnermost()) continue;
    unsigned carried = 0;
    unsigned irregular = 0;
    for (const PHINode& phi : loop->getHeader()->phis()) {
      if (shapes[&phi].varying()) carried += phi.getType()->getScalarSizeInBits() > 32 ? 2 : 1;
    }
    for (const BasicBlock* block : loop->blocks()) {
      for (const Instruction& instruction : *block) {
        const Value* address = getLoadStorePointerOperand(&instruction);
        irregular += address != nullptr && shapes[address].varying();
        result.in_loops += instruction.getType()->isFloatingPointTy() && address == nullptr;
      }
    }
    result.carried = std::max(result.carried, carried);
    result.irregular_in_loops += irregular;
    result.ragged |= irregular != 0 && shapes.diverges(loop);
  }
  return result;
}

unsigned chooseWidth(Function& region, size_t kernel_size, const Layout& layout, const Cpu& cpu) {
  if (layout.slots() <= 2) return 1;
  const Flow flow(region);
  Lanes lanes = alignedLanes(layout.lanes, layout.lanes);
  lanes.may_wrap = lanes.lockstep = true;
  const Survey found = survey(flow, ShapeAnalysis(flow, lanes));
  // Where each thread walks its own array, a gather costs more than the vectors save.
  if (found.ragged && found.in_loops < 2 * found.irregular_in_loops) return 1;
  unsigned parts =
      found.carried != 0 ? bit_floor(std::max(1U, cpu.registers * 5 / 4 / found.carried)) : 4;
  parts = std::min(parts, kMaxParts);
  while (parts > 1 && kernel_size * parts > kWideningBudget) parts /= 2;
  return parts * layout.lanes;
}

}  // namespace

Cpu describeCpu(const TargetMachine& machine, const Specialisation& specialisation) {
  const MCSubtargetInfo& features = *machine.getMCSubtargetInfo();
  const bool avx512 = features.checkFeatures("+avx512f,+avx512bw,+avx512vl");
  const unsigned lanes = avx512 ? 16 : features.checkFeatures("+avx") ? 8 : 4;
  if (specialisation.vector_lanes == 0) return {lanes, avx512 ? 32U : 16U, avx512};
  // Sixteen lanes get the IR of AVX-512, which LLVM can compile for any CPU.
  return {specialisation.vector_lanes, 16, specialisation.vector_lanes == 16};
}

Layout chooseLayout(const Function& kernel, const Dim3& block, const Cpu& cpu) {
  // Within a vector that lies in one row, x is strided and y uniform.
  if (block[1] * block[2] == 1 || block[0] < 3) return {block, block[0], cpu.lanes};
  const unsigned lanes = std::min(cpu.lanes, std::max(4U, bit_ceil(block[0])));
  const unsigned row = alignTo(block[0], lanes);
  if (row != block[0] && needsWholeWarps(kernel)) return {block, block[0], cpu.lanes};
  return {block, row, lanes};
}

GangOptions chooseGang(Function& region, size_t kernel_size, const Layout& layout, const Cpu& cpu,
                       const Specialisation& specialisation) {
  unsigned width = specialisation.gang_width != 0 ? specialisation.gang_width
                                                  : chooseWidth(region, kernel_size, layout, cpu);
  width = std::min({width, kMaxWidth, std::max(bit_ceil(layout.slots()), layout.lanes)});
  if (needsWholeWarps(region)) width = std::max(width, kWarpSize);
  const unsigned lanes = std::min(width, layout.lanes);
  const size_t size = kernel_size * (width / lanes);
  return {.width = width,
          .lanes = lanes,
          .mask_registers = cpu.mask_registers,
          .may_wrap = !specialisation.large,
          .all_lanes_path = size <= kAllLanesBudget,
          .compact = size > kWideningBudget};
}

}  // namespace heddle::vector
