// The Target of x86-64.
#include "translator/target/target.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <vector>

#include "translator/target/x86/avx2.h"
#include "translator/target/x86/avx512.h"

namespace heddle::target {
namespace {

struct Model {
  std::string name;
  std::string features;
};

Model hostModel() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.second ? "+" : "-") + feature.first().str() + ",");
  }
  std::ranges::sort(features);
  Model model{llvm::sys::getHostCPUName().str(), ""};
  for (const auto& feature : features) model.features += feature;
  return model;
}

Model modelOf(std::string_view cpu) {
  // Asked once, because CPUID is slow in a virtual machine.
  static const Model host = hostModel();
  Model model = cpu.empty() ? host : Model{std::string(cpu), ""};
  // The translator chooses vector widths and gathers itself; LLVM's tuning would undo both.
  model.features += "-prefer-256-bit,+fast-gather";
  return model;
}

bool has(const llvm::TargetMachine& machine, llvm::StringRef features) {
  return machine.getMCSubtargetInfo()->checkFeatures(features);
}

}  // namespace

void initialise() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
}

std::string describe(std::string_view cpu) {
  const Model model = modelOf(cpu);
  return model.name + " " + model.features;
}

Target::Target(std::string_view cpu) {
  const llvm::Triple triple("x86_64-unknown-linux-gnu");
  const Model model = modelOf(cpu);
  std::string problem;
  llvm::TargetOptions options;
  options.TrapUnreachable = true;
  machine_.reset(llvm::TargetRegistry::lookupTarget(triple, problem)
                     ->createTargetMachine(triple, model.name, model.features, options,
                                           llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                           llvm::CodeGenOptLevel::Default));
}

Target::~Target() = default;

Vectors Target::vectors(unsigned lanes) const {
  const bool avx512 = has(*machine_, "+avx512f,+avx512bw,+avx512vl");
  const unsigned own = avx512 ? 16 : has(*machine_, "+avx") ? 8 : 4;
  return {.lanes = lanes != 0 ? lanes : own,
          .registers = lanes == 0 && avx512 ? 32U : 16U,
          .mask_registers = lanes != 0 ? lanes == 16 : avx512,
          .least_permutable = 8,
          .most_permutable = has(*machine_, "+avx2") ? own : 0,
          .byte_sums = has(*machine_, avx512 ? "+avx512vnni" : "+avxvnni") ? ByteSums::Words
                                                                           : ByteSums::Pairs,
          .fuses_to_odd = avx512,
          .widest_swap = has(*machine_, "+cx16") ? 16U : 8U};
}

llvm::Value* Target::permute(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> sources,
                             llvm::Value* indices) {
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(indices->getType())->getNumElements();
  const auto call = [&](llvm::StringRef name, llvm::ArrayRef<llvm::Value*> operands) {
    return builder.CreateIntrinsic(llvm::Intrinsic::lookupIntrinsicID(name), operands);
  };
  if (sources.size() == 2 && lanes == 16) {
    return call("llvm.x86.avx512.vpermi2var.d.512", {sources[0], indices, sources[1]});
  }
  if (sources.size() == 1) {
    return call(lanes == 16 ? "llvm.x86.avx512.permvar.si.512" : "llvm.x86.avx2.permd",
                {sources[0], indices});
  }
  const size_t half = sources.size() / 2;
  llvm::Value* upper =
      builder.CreateIsNeg(builder.CreateShl(indices, 31 - llvm::Log2_64(half * lanes)));
  return builder.CreateSelect(upper, permute(builder, sources.drop_front(half), indices),
                              permute(builder, sources.take_front(half), indices));
}

// Of the results that are rounded down and up, an inexact one has just one that is odd.
llvm::Value* Target::oddFma(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> operands) {
  llvm::Value* lower = directedFma(builder, operands, Direction::Down);
  llvm::Value* bits =
      builder.CreateBitCast(lower, lower->getType()->getWithNewType(builder.getInt32Ty()));
  return builder.CreateSelect(builder.CreateIsNotNull(builder.CreateAnd(bits, 1)), lower,
                              directedFma(builder, operands, Direction::Up));
}

void Target::selectInstructions(llvm::Module& module) const {
  has(*machine_, "+avx512vl,+avx512dq") ? useAvx512(module) : tuneForAvx2(module);
}

}  // namespace heddle::target
