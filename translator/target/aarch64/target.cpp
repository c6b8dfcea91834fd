// The Target of AArch64, with NEON's vectors.
#include "translator/target/target.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "translator/base/platform/cpu.h"

namespace heddle::target {
namespace {

constexpr unsigned kLanes = 4;

// The host gets its level's features. A core's name would also promise some that a virtual machine
// may hide.
std::string featuresOf(std::string_view cpu) {
  const bool is_base = (cpu.empty() ? hostLevel() : cpu) == kCpuLevels.front();
  return is_base ? "+neon" : "+neon,+lse,+fullfp16,+dotprod";
}

// A GPU issues a thread's accesses in order, so programs often leave out the fence after a flag's
// load, or around the atomic that takes or frees a lock. These CPUs would reorder there.
void orderAsGpuDoes(llvm::Instruction& access) {
  using enum llvm::AtomicOrdering;
  if (llvm::getAtomicSyncScopeID(&access) != llvm::SyncScope::System) return;
  if (auto* load = dyn_cast<llvm::LoadInst>(&access)) {
    load->setOrdering(llvm::getMergedAtomicOrdering(load->getOrdering(), Acquire));
  } else if (auto* update = dyn_cast<llvm::AtomicRMWInst>(&access)) {
    update->setOrdering(llvm::getMergedAtomicOrdering(update->getOrdering(), AcquireRelease));
  } else if (auto* swap = dyn_cast<llvm::AtomicCmpXchgInst>(&access)) {
    swap->setSuccessOrdering(
        llvm::getMergedAtomicOrdering(swap->getSuccessOrdering(), AcquireRelease));
    swap->setFailureOrdering(llvm::getMergedAtomicOrdering(swap->getFailureOrdering(), Acquire));
  }
}

// LLVM makes `a > b ? a : b` a maximum, whose result differs for a signalling NaN. It leaves a
// choice between integers alone.
void chooseBits(llvm::SelectInst& choice) {
  llvm::Type* type = choice.getType();
  if (!type->isFPOrFPVectorTy() || !isa<llvm::FCmpInst>(choice.getCondition())) return;
  llvm::IRBuilder<> builder(&choice);
  llvm::Type* bits = type->getWithNewType(builder.getIntNTy(type->getScalarSizeInBits()));
  llvm::Value* if_true = builder.CreateBitCast(choice.getTrueValue(), bits);
  llvm::Value* if_false = builder.CreateBitCast(choice.getFalseValue(), bits);
  choice.replaceAllUsesWith(
      builder.CreateBitCast(builder.CreateSelect(choice.getCondition(), if_true, if_false), type));
  choice.eraseFromParent();
}

// Where an address is an index plus a stack variable's, in that order, LLVM's selector for code
// that is not optimised drops the index. It does not look through a `freeze`.
void hideStackAddress(llvm::PtrToIntInst& address) {
  if (!isa<llvm::AllocaInst>(llvm::getUnderlyingObject(address.getPointerOperand()))) return;
  auto* frozen = new llvm::FreezeInst(&address, "", std::next(address.getIterator()));
  address.replaceUsesWithIf(frozen, [&](llvm::Use& use) { return use.getUser() != frozen; });
}

}  // namespace

void initialise() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  // This pass takes exponential time on a chain of shuffles.
  constexpr llvm::StringLiteral kOption = "disable-interleaved-load-combine";
  llvm::cl::getRegisteredOptions().lookup(kOption)->addOccurrence(0, kOption, "true");
}

std::string describe(std::string_view cpu) { return "aarch64 " + featuresOf(cpu); }

Target::Target(std::string_view cpu) {
  const llvm::Triple triple("aarch64-unknown-linux-gnu");
  std::string problem;
  llvm::TargetOptions options;
  options.TrapUnreachable = true;
  machine_.reset(llvm::TargetRegistry::lookupTarget(triple, problem)
                     ->createTargetMachine(triple, "generic", featuresOf(cpu), options,
                                           llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                           llvm::CodeGenOptLevel::Default));
}

Target::~Target() = default;

Vectors Target::vectors(unsigned lanes) const {
  return {.lanes = lanes != 0 ? lanes : kLanes,
          .registers = 32,
          .mask_registers = false,
          .least_permutable = kLanes,
          .most_permutable = kLanes,
          .widest_swap = 16};
}

// `tbl` picks bytes from up to four vectors, and gives 0 for an index beyond them.
llvm::Value* Target::permute(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> sources,
                             llvm::Value* indices) {
  constexpr size_t kMostTables = 4;
  llvm::Type* words = indices->getType();
  llvm::Type* bytes = llvm::FixedVectorType::get(builder.getInt8Ty(), 4 * kLanes);
  llvm::Value* within = builder.CreateAnd(indices, sources.size() * kLanes - 1);
  llvm::Value* picks = builder.CreateBitCast(
      builder.CreateAdd(builder.CreateMul(within, llvm::ConstantInt::get(words, 0x04040404)),
                        llvm::ConstantInt::get(words, 0x03020100)),
      bytes);
  llvm::Value* result = llvm::Constant::getNullValue(bytes);
  for (size_t first = 0; first < sources.size(); first += kMostTables) {
    llvm::SmallVector<llvm::Value*> operands;
    for (llvm::Value* source : sources.drop_front(first).take_front(kMostTables))
      operands.push_back(builder.CreateBitCast(source, bytes));
    const auto id = llvm::Intrinsic::lookupIntrinsicID("llvm.aarch64.neon.tbl" +
                                                       std::to_string(operands.size()));
    operands.push_back(builder.CreateSub(picks, llvm::ConstantInt::get(bytes, first * 4 * kLanes)));
    result = builder.CreateOr(builder.CreateIntrinsic(bytes, id, operands), result);
  }
  return builder.CreateBitCast(result, words);
}

llvm::Value* Target::dotBytes(llvm::IRBuilderBase& /*builder*/, ByteSums /*sums*/, Bytes /*a*/,
                              Bytes /*b*/) {
  llvm::report_fatal_error("neither level of this CPU multiplies signed by unsigned bytes");
}

llvm::Value* Target::oddFma(llvm::IRBuilderBase& /*builder*/,
                            llvm::ArrayRef<llvm::Value*> /*operands*/) {
  llvm::report_fatal_error("NEON has no fused multiply-add with a rounding of its own");
}

void Target::selectInstructions(llvm::Module& module) const {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : make_early_inc_range(instructions(function))) {
      orderAsGpuDoes(instruction);
      if (auto* address = dyn_cast<llvm::PtrToIntInst>(&instruction)) hideStackAddress(*address);
      if (auto* choice = dyn_cast<llvm::SelectInst>(&instruction)) chooseBits(*choice);
    }
  }
}

}  // namespace heddle::target
