// Builds the threads tier. Every function gains the Block and the thread's linear index as
// parameters, from which the intrinsics are computed or with which the runtime is called. A device
// function also gains its depth in calls.
#include "translator/threads/threads.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <cstddef>
#include <vector>

#include "translator/instrument/observe.h"
#include "translator/ir/atomics.h"
#include "translator/ir/checks.h"
#include "translator/ir/contract.h"
#include "translator/ir/dot_product.h"
#include "translator/ir/intrinsics.h"
#include "translator/ir/routines.h"
#include "translator/threads/abi.h"
#include "translator/threads/lockstep.h"
#include "translator/threads/trial.h"

namespace heddle::threads {
namespace {

using llvm::Value;

constexpr std::string_view kTidy =
    "always-inline,globaldce,function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

std::vector<llvm::Instruction*> instructionsOf(llvm::Module& module) {
  std::vector<llvm::Instruction*> all;
  for (auto& function : module) {
    for (auto& instruction : llvm::instructions(function)) all.push_back(&instruction);
  }
  return all;
}

bool needsFiber(const llvm::Instruction* instruction) {
  const auto intrinsic = intrinsicOf(instruction);
  // A plain loop has no way to leave a thread from inside a call.
  if (intrinsic == Intrinsic::Exit) {
    return instruction->getFunction()->getName() != ir::kKernelName;
  }
  return intrinsic > Intrinsic::Exit && intrinsic != Intrinsic::Order;
}

Value* blockOf(llvm::Function& function) { return function.getArg(function.arg_size() - 2); }
Value* threadOf(llvm::Function& function) { return function.getArg(function.arg_size() - 1); }
Value* depthOf(llvm::Function& function) {
  if (function.getName() != ir::kKernelName) return function.getArg(function.arg_size() - 3);
  return llvm::ConstantInt::get(llvm::Type::getInt32Ty(function.getContext()), 0);
}

// The block's size along a dimension.
Value* blockSize(llvm::IRBuilder<>& builder, Value* block, const Dim3& shape, uint64_t dimension) {
  if (shape != kAnyBlock) return builder.getInt32(shape.at(dimension));
  const auto load = [&](llvm::Type* type, Value* base, size_t offset) {
    auto* value =
        builder.CreateLoad(type, builder.CreateConstGEP1_64(builder.getInt8Ty(), base, offset));
    value->setMetadata(llvm::LLVMContext::MD_invariant_load,
                       llvm::MDNode::get(builder.getContext(), {}));
    return value;
  };
  return load(builder.getInt32Ty(), load(builder.getPtrTy(), block, offsetof(Block, launch)),
              offsetof(Launch, block) + (sizeof(uint32_t) * dimension));
}

// The product of the sizes along the dimensions before `end`.
Value* blockVolume(llvm::IRBuilder<>& builder, Value* block, const Dim3& shape, uint64_t end) {
  Value* product = builder.getInt32(1);
  for (uint64_t dimension = 0; dimension < end; ++dimension) {
    product = builder.CreateMul(product, blockSize(builder, block, shape, dimension));
  }
  return product;
}

// What was inferred about each function's effects is dropped, since these are about to change.
void addThreadParameters(llvm::Module& module) {
  llvm::IRBuilder<> builder(module.getContext());
  std::vector<std::pair<llvm::Function*, llvm::Function*>> replacements;
  for (auto& function : module) {
    if (!function.isDeclaration()) replacements.emplace_back(&function, nullptr);
  }
  for (auto& [old, extended] : replacements) {
    llvm::SmallVector<llvm::Type*> types(old->getFunctionType()->params());
    if (old->getName() != ir::kKernelName) types.push_back(builder.getInt32Ty());
    types.append({builder.getPtrTy(), builder.getInt32Ty()});
    extended = llvm::Function::Create(llvm::FunctionType::get(old->getReturnType(), types, false),
                                      llvm::Function::InternalLinkage, "", module);
    llvm::AttrBuilder attributes(module.getContext(), old->getAttributes().getFnAttrs());
    for (const auto effect :
         {llvm::Attribute::Memory, llvm::Attribute::NoSync, llvm::Attribute::Speculatable,
          llvm::Attribute::WillReturn, llvm::Attribute::NoReturn}) {
      attributes.removeAttribute(effect);
    }
    extended->addFnAttrs(attributes);
    extended->copyMetadata(old, 0);
    extended->takeName(old);
    extended->splice(extended->end(), old);
    for (auto& argument : old->args()) {
      argument.replaceAllUsesWith(extended->getArg(argument.getArgNo()));
    }
  }
  for (const auto& [old, extended] : replacements) {
    for (auto* user : llvm::make_early_inc_range(old->users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      llvm::SmallVector<Value*> arguments(call->args());
      llvm::Function& caller = *call->getFunction();
      builder.SetInsertPoint(call);
      arguments.append({builder.CreateAdd(depthOf(caller), builder.getInt32(1)), blockOf(caller),
                        threadOf(caller)});
      call->replaceAllUsesWith(builder.CreateCall(extended, arguments));
      call->eraseFromParent();
    }
    old->eraseFromParent();
  }
}

// Rewrites one instruction at a time, just before it.
class Rewriter {
 public:
  Rewriter(llvm::Module& module, const Dim3& shape)
      : module_(module), shape_(shape), builder_(module.getContext()) {}

  void converge(llvm::Instruction& before, uint32_t site, bool whole_block) {
    builder_.SetInsertPoint(&before);
    Value* lanes = callRuntime(Routine::ThreadConverge,
                               {depthOf(function()), word(site), word(whole_block ? 1 : 0)});
    if (intrinsicOf(&before) == Intrinsic::WarpActive) before.replaceAllUsesWith(lanes);
  }

  void rewrite(llvm::Instruction& instruction) {
    builder_.SetInsertPoint(&instruction);
    if (const auto intrinsic = intrinsicOf(&instruction)) {
      Value* result = implement(*intrinsic, llvm::cast<llvm::CallInst>(instruction));
      if (!instruction.use_empty()) instruction.replaceAllUsesWith(result);
      instruction.eraseFromParent();
    } else if (auto* bulk = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
      moveToHostSpace(*bulk);
    } else if (auto* atomic = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction);
               atomic != nullptr && ir::mayFlushSubnormals(*atomic)) {
      spellOut(*atomic);
    } else if (llvm::isa<llvm::StoreInst>(instruction)) {
      moveToHostSpace(instruction.getOperandUse(llvm::StoreInst::getPointerOperandIndex()));
    } else if (llvm::isa<llvm::LoadInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(
                   instruction)) {
      moveToHostSpace(instruction.getOperandUse(0));
    }
  }

 private:
  llvm::Function& function() { return *builder_.GetInsertBlock()->getParent(); }
  Value* word(uint32_t value) { return builder_.getInt32(value); }
  Value* field(size_t offset) {
    return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), blockOf(function()), offset);
  }

  // Calls a routine with the Block and then `operands`.
  Value* callRuntime(Routine routine, llvm::ArrayRef<Value*> operands) {
    llvm::SmallVector<Value*> arguments{blockOf(function())};
    llvm::append_range(arguments, operands);
    return callRoutine(builder_, routine, arguments);
  }

  Value* sharedWindow() {
    auto* shared = builder_.CreateLoad(builder_.getPtrTy(), field(offsetof(Block, shared)));
    shared->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(module_.getContext(), {}));
    return shared;
  }

  void moveToHostSpace(llvm::Use& pointer) {
    const unsigned space = pointer->getType()->getPointerAddressSpace();
    if (space == ir::kHostSpace) return;
    Value* address = builder_.CreatePtrToInt(pointer, builder_.getInt64Ty());
    if (space != ir::kSharedSpace) {
      pointer.set(builder_.CreateIntToPtr(address, builder_.getPtrTy()));
      return;
    }
    pointer.set(builder_.CreatePtrAdd(sharedWindow(), address));
  }

  // The optimiser may have made a memset or memcpy out of accesses to any space.
  void moveToHostSpace(llvm::MemIntrinsic& bulk) {
    llvm::SmallVector<llvm::Type*> overloads;
    for (llvm::Use& argument : bulk.args()) {
      if (!argument->getType()->isPointerTy()) continue;
      moveToHostSpace(argument);
      overloads.push_back(builder_.getPtrTy());
    }
    overloads.push_back(bulk.getLength()->getType());
    bulk.setCalledFunction(
        llvm::Intrinsic::getOrInsertDeclaration(&module_, bulk.getIntrinsicID(), overloads));
  }

  Value* threadId(uint64_t dimension) {
    Value* block = blockOf(function());
    Value* index =
        builder_.CreateUDiv(threadOf(function()), blockVolume(builder_, block, shape_, dimension));
    const bool outermost = llvm::all_of(llvm::drop_begin(shape_, dimension + 1),
                                        [](uint32_t size) { return size == 1; });
    if (outermost) return index;
    return builder_.CreateURem(index, blockSize(builder_, block, shape_, dimension));
  }

  Value* warpOperation(WarpOperation operation, llvm::CallInst& call, Value* value,
                       Value* operand) {
    return callRuntime(Routine::ThreadWarp,
                       {word(static_cast<uint32_t>(operation)), call.getArgOperand(0),
                        builder_.CreateZExt(value, builder_.getInt64Ty()), operand,
                        call.getArgOperand(call.arg_size() - 1)});
  }

  Value* collective(llvm::CallInst& call) {
    constexpr unsigned kFirstInput = 3;
    const unsigned inputs = call.arg_size() - kFirstInput;
    const unsigned outputs = call.getType()->getStructNumElements();
    llvm::Type* i32 = builder_.getInt32Ty();
    Value* registers = llvm::IRBuilder<>(&function().front(), function().front().begin())
                           .CreateAlloca(llvm::ArrayType::get(i32, std::max(inputs, outputs)));
    const auto slot = [&](unsigned i) { return builder_.CreateConstGEP1_32(i32, registers, i); };
    for (unsigned i = 0; i < inputs; ++i) {
      builder_.CreateStore(call.getArgOperand(kFirstInput + i), slot(i));
    }
    callRuntime(Routine::ThreadCollective,
                {call.getArgOperand(0), call.getArgOperand(1), call.getArgOperand(2), registers,
                 word(inputs), word(outputs)});
    Value* result = llvm::PoisonValue::get(call.getType());
    for (unsigned i = 0; i < outputs; ++i) {
      result = builder_.CreateInsertValue(result, builder_.CreateLoad(i32, slot(i)), i);
    }
    return result;
  }

  // Leaves the builder at the end of what precedes the instruction, and returns the block that it
  // now begins. The rest of a long block stays where it is.
  llvm::BasicBlock* openBefore(llvm::Instruction& instruction) {
    llvm::BasicBlock* rest = instruction.getParent();
    llvm::BasicBlock* head = rest->splitBasicBlockBefore(&instruction);
    head->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(head);
    return rest;
  }

  void spellOut(llvm::AtomicRMWInst& atomic) {
    llvm::BasicBlock* rest = openBefore(atomic);
    atomic.replaceAllUsesWith(
        ir::updateAtomically(builder_, atomic, atomic.getPointerOperand(), [&](Value* old) {
          return ir::updated(builder_, atomic, atomic.getPointerOperand(), sharedWindow(), old,
                             atomic.getValOperand());
        }));
    builder_.CreateBr(rest);
    atomic.eraseFromParent();
  }

  void checkAddress(llvm::CallInst& call) {
    llvm::AllocaInst*& slot = check_slots_[&function()];
    if (slot == nullptr) {
      slot = new llvm::AllocaInst(builder_.getInt64Ty(), 0, "", function().front().begin());
    }
    Value* distance = builder_.CreateSub(call.getArgOperand(0), call.getArgOperand(1));
    ifAlarm(call, builder_.CreateICmpUGE(distance, call.getArgOperand(2)), [&] {
      builder_.CreateStore(call.getArgOperand(5), slot);
      ir::checkAddresses(builder_, call, blockOf(function()), {builder_.getInt64(1), slot});
    });
  }

  void checkAlignment(llvm::CallInst& call) {
    Value* excess = builder_.CreateAnd(call.getArgOperand(0), constantOperand(call, 1) - 1);
    ifAlarm(call, builder_.CreateIsNotNull(excess),
            [&] { ir::checkAlignment(builder_, call, blockOf(function()), excess); });
  }

  // gdb would stop twice on a line that has a branch, so for it the runtime always looks.
  void ifAlarm(llvm::CallInst& check, Value* alarm, llvm::function_ref<void()> look) {
    if (function().getSubprogram() != nullptr) return look();
    llvm::BasicBlock* rest = openBefore(check);
    ir::branchOnAlarm(builder_, alarm, rest);
    look();
    builder_.CreateBr(rest);
  }

  Value* exitThread(llvm::CallInst& call) {
    if (needsFiber(&call)) return callRuntime(Routine::ThreadExit, {});
    llvm::BasicBlock* block = call.getParent();
    block->splitBasicBlock(call.getIterator());
    block->getTerminator()->eraseFromParent();
    return llvm::IRBuilder<>(block).CreateRetVoid();
  }

  Value* implement(Intrinsic intrinsic, llvm::CallInst& call) {
    const auto operand = [&](unsigned i) { return call.getArgOperand(i); };
    const auto dimension = [&] {
      return llvm::cast<llvm::ConstantInt>(operand(0))->getZExtValue();
    };
    llvm::Type* i32 = builder_.getInt32Ty();
    switch (intrinsic) {
      case Intrinsic::ThreadId: return threadId(dimension());
      case Intrinsic::BlockSize:
        return blockSize(builder_, blockOf(function()), shape_, dimension());
      case Intrinsic::BlockId:
        return builder_.CreateLoad(i32,
                                   field(offsetof(Block, id) + (sizeof(uint32_t) * dimension())));
      case Intrinsic::LinearThreadId: return threadOf(function());
      case Intrinsic::CurrentBlock: return blockOf(function());
      case Intrinsic::LocalToGeneric:
      case Intrinsic::GenericToLocal: return operand(0);
      case Intrinsic::IsLocal:
        return builder_.CreateIsNotNull(callRuntime(Routine::IsLocal, {operand(0)}));
      case Intrinsic::GangEnd:  // only the vector tier makes it
      case Intrinsic::SharedVariable:
      case Intrinsic::Access:                 // ir::Stage::Ordered has neither
      case Intrinsic::Order: return nullptr;  // converge() has seen to it
      case Intrinsic::CheckAddress: checkAddress(call); return nullptr;
      case Intrinsic::CheckAlignment: checkAlignment(call); return nullptr;
      case Intrinsic::Exit: return exitThread(call);
      case Intrinsic::DotProduct: return ir::dotProduct(builder_, call, operand(0), operand(1));
      case Intrinsic::Fragment: return operand(0);
      case Intrinsic::OddFma: return operand(3);
      case Intrinsic::Yield: return callRuntime(Routine::ThreadYield, {});
      case Intrinsic::Barrier:
        return callRuntime(
            Routine::ThreadBarrier,
            {operand(0), operand(1), operand(2), builder_.CreateZExt(operand(3), i32), operand(4)});
      case Intrinsic::WarpSync: return warpOperation(WarpOperation::Sync, call, word(0), word(0));
      case Intrinsic::WarpShuffle:
        return warpOperation(WarpOperation::Shuffle, call, operand(1), operand(2));
      case Intrinsic::WarpBallot:
        return warpOperation(WarpOperation::Ballot, call, operand(1), word(0));
      case Intrinsic::WarpMatch:
        return warpOperation(WarpOperation::Match, call, operand(1), word(0));
      case Intrinsic::WarpReduce:
        return warpOperation(WarpOperation::Reduce, call, operand(1), operand(2));
      case Intrinsic::WarpActive: return word(0);  // converge() has replaced all that can run
      case Intrinsic::WarpCollective: return collective(call);
    }
    return nullptr;
  }

  llvm::Module& module_;
  Dim3 shape_;
  llvm::IRBuilder<> builder_;
  llvm::DenseMap<llvm::Function*, llvm::AllocaInst*> check_slots_;
};

// Emits `do body(i) while (++i != count)`, from i = 0.
void emitLoop(llvm::IRBuilder<>& builder, Value* count, llvm::function_ref<void(Value*)> body) {
  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(builder.getContext(), "loop", before->getParent());
  builder.CreateBr(loop);
  builder.SetInsertPoint(loop);
  auto* index = builder.CreatePHI(count->getType(), 2);
  index->addIncoming(builder.getInt32(0), before);
  body(index);
  Value* next = builder.CreateNUWAdd(index, builder.getInt32(1));
  index->addIncoming(next, builder.GetInsertBlock());
  auto* after = llvm::BasicBlock::Create(builder.getContext(), "after", before->getParent());
  builder.CreateCondBr(builder.CreateICmpNE(next, count), loop, after);
  builder.SetInsertPoint(after);
}

void buildPlainLoop(llvm::Function& kernel, const Dim3& shape) {
  auto* entry = llvm::Function::Create(kernel.getFunctionType(), llvm::Function::ExternalLinkage,
                                       kEntryName, kernel.getParent());
  entry->addFnAttrs(llvm::AttrBuilder(kernel.getContext(), kernel.getAttributes().getFnAttrs()));
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(kernel.getContext(), "", entry));
  Value* block = entry->getArg(0);
  Value* id = builder.CreateConstGEP1_64(builder.getInt8Ty(), block, offsetof(Block, id));
  Value* first = builder.CreateLoad(builder.getInt32Ty(), id);
  emitLoop(builder, entry->getArg(1), [&](Value* index) {
    builder.CreateStore(builder.CreateAdd(first, index), id, /*isVolatile=*/true);
    emitLoop(builder, blockVolume(builder, block, shape, shape.size()),
             [&](Value* thread) { builder.CreateCall(&kernel, {block, thread}); });
  });
  builder.CreateRetVoid();
}

// Quick code may give each value a place on the stack. Every stack has room for a small kernel's.
uint32_t spillBytesOf(const llvm::Module& module) {
  constexpr uint32_t kStep = 32 << 10;
  return sizeof(uint64_t) * module.getInstructionCount() / kStep * kStep;
}

}  // namespace

Result<std::string> build(llvm::Module& module, const optimise::Pipeline& pipeline,
                          KernelTraits& traits) {
  const Dim3& block = pipeline.specialisation.block;
  const Tool tool = pipeline.specialisation.tool;
  if (tool == Tool::Profile) lower::observeByThreads(module);
  if (pipeline.specialisation.quick) addTrialCalls(module);
  addThreadParameters(module);
  const auto instructions = instructionsOf(module);
  const bool synchronises = llvm::any_of(instructions, needsFiber);
  const auto sites = findLockstepSites(module);
  traits.synchronises = synchronises || !sites.empty();

  Rewriter rewriter(module, block);
  for (uint32_t site = 0; site < sites.size(); ++site) {
    for (auto* instruction : sites[site].instructions) {
      rewriter.converge(*instruction, site, sites[site].whole_block);
    }
  }
  for (auto* instruction : instructions) rewriter.rewrite(*instruction);
  for (auto& function : llvm::make_early_inc_range(module)) {
    if (function.isDeclaration() && function.use_empty()) function.eraseFromParent();
  }

  llvm::Function& kernel = *module.getFunction(ir::kKernelName);
  if (traits.synchronises) {
    kernel.setName(kEntryName);
    kernel.setLinkage(llvm::Function::ExternalLinkage);
  } else {
    buildPlainLoop(kernel, block);
  }
  module.setDataLayout(pipeline.target.machine().createDataLayout());
  pipeline.finish(Pass::Threads, module);
  if (pipeline.specialisation.quick) {
    traits.local_bytes += spillBytesOf(module);
    return std::string("that is quickest to compile");
  }
  if (tool != Tool::Debug) pipeline.run(module, kTidy);
  return std::string("the threads tier was asked for");
}

}  // namespace heddle::threads
