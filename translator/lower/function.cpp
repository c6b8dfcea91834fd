// Walks a kernel's functions and their instructions: blocks, registers, guards and dispatch.
#include "translator/lower/function.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstddef>
#include <deque>

#include "translator/instrument/debug/lines.h"
#include "translator/lower/checks.h"
#include "translator/lower/cluster.h"
#include "translator/lower/debug_variables.h"
#include "translator/lower/emitter.h"
#include "translator/lower/exponential.h"
#include "translator/lower/flushing.h"
#include "translator/lower/fusion.h"
#include "translator/lower/lower.h"
#include "translator/lower/observe.h"

namespace heddle::lower {

#define PTX_FORM(mnemonic, modifiers, operands, handler) void handler(Emitter& e);
#include "translator/ptx/table/all.def"

namespace {

void lowerLacking(Emitter& e) { e.unsupported(); }

using Handler = void (*)(Emitter&);
constexpr Handler kHandlers[] = {
#define PTX_FORM(mnemonic, modifiers, operands, handler) handler,
#define PTX_LACK(mnemonic, modifiers, operands) lowerLacking,
#include "translator/ptx/table/all.def"
};

// Whether a thread whose guard is false may run it too, if its stores then keep the old values.
bool canRunUnguarded(const llvm::Instruction& instruction) {
  if (const auto* pointer = llvm::getLoadStorePointerOperand(&instruction)) {
    return llvm::isa<llvm::AllocaInst>(pointer);
  }
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    return call->getCalledFunction()->isSpeculatable();
  }
  return !instruction.mayReadOrWriteMemory() && !instruction.isTerminator();
}

bool isSetBeforeEachUse(const llvm::AllocaInst& slot, const llvm::DominatorTree& tree) {
  const llvm::Instruction* first_store = nullptr;  // users are listed newest first
  for (const auto* user : slot.users()) {
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(user)) first_store = store;
  }
  return first_store != nullptr && llvm::all_of(slot.users(), [&](const llvm::User* user) {
           const auto* load = llvm::dyn_cast<llvm::LoadInst>(user);
           return load == nullptr || tree.dominates(first_store, load);
         });
}

// What no PTX instruction gave a location takes that of its neighbour.
void fillLocations(llvm::Function& function, llvm::DebugLoc location) {
  for (auto& instruction : llvm::instructions(function)) {
    if (!instruction.getDebugLoc()) instruction.setDebugLoc(location);
    location = instruction.getDebugLoc();
  }
}

llvm::Function* declareFunction(llvm::Module& module, const ptx::Symbol& symbol) {
  auto& context = module.getContext();
  const bool is_kernel = symbol.kind == ptx::Symbol::Kind::Kernel;
  const size_t count = symbol.signature.results.size() + symbol.signature.parameters.size();
  const std::vector<llvm::Type*> pointers(is_kernel ? 0 : count,
                                          llvm::PointerType::get(context, 0));
  // The prefix keeps a program's names apart from those of routines and of the C library.
  auto* function = llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context), pointers, false),
      is_kernel ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage,
      is_kernel ? kKernelName : "ptx." + std::string(symbol.name), module);
  function->setDoesNotThrow();
  function->setConvergent();
  // Shared offset 0 is a valid address, and a null global one must fault rather than be undefined.
  function->addFnAttr(llvm::Attribute::NullPointerIsValid);
  return function;
}

std::optional<Error> checkRunnable(const ptx::Program::Index& index, const ptx::Symbol& symbol) {
  if (index.modules[symbol.module].address_bits != 64) {
    return Error{Error::Kind::Unsupported, "32-bit addresses are not supported", symbol.line};
  }
  return std::nullopt;
}

}  // namespace

llvm::Type* valueType(llvm::LLVMContext& context, ptx::Type type) {
  if (type == ptx::Type::F32) return llvm::Type::getFloatTy(context);
  if (type == ptx::Type::F64) return llvm::Type::getDoubleTy(context);
  return llvm::Type::getIntNTy(context, ptx::bitsOf(type));
}

llvm::LoadInst* markInvariant(llvm::LoadInst* load) {
  load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                    llvm::MDNode::get(load->getContext(), {}));
  return load;
}

FunctionLowering::FunctionLowering(KernelLowering& whole, const ptx::Body& body)
    : whole_(whole),
      body_(body),
      function_(*whole.functions.at(body.symbol)),
      ir_(function_.getContext()),
      entry_(newBlock()),
      return_block_(newBlock()),
      blocks_(body.instructions.size() + 1),
      slots_((2 * body.registers.size()) + 1),
      storage_(body.variables.size()) {
  ir_.SetInsertPoint(newBlock());
  entry_.SetInsertPoint(entry_.CreateBr(ir_.GetInsertBlock()));
  for (const ptx::Label& label : body.labels) {
    if (label.kind == ptx::Label::Kind::Code && blocks_[label.position] == nullptr) {
      blocks_[label.position] = newBlock();
    }
  }
}

llvm::BasicBlock* FunctionLowering::newBlock() {
  return llvm::BasicBlock::Create(function_.getContext(), "", &function_);
}

llvm::BasicBlock* FunctionLowering::blockOf(const ptx::Operand& label) const {
  return blocks_[body_.labels[label.index].position];
}

llvm::AllocaInst* FunctionLowering::registerSlot(uint32_t index, unsigned part) {
  auto*& slot = slots_[(2 * size_t{index}) + part];
  if (slot == nullptr) {
    const ptx::Type type = body_.registers[index].type;
    slot = entry_.CreateAlloca(
        valueType(ir_.getContext(), type == ptx::Type::B128 ? ptx::Type::B64 : type));
  }
  return slot;
}

llvm::AllocaInst* FunctionLowering::carrySlot() {
  if (slots_.back() == nullptr) slots_.back() = entry_.CreateAlloca(ir_.getInt1Ty());
  return slots_.back();
}

llvm::AllocaInst* FunctionLowering::allocate(uint64_t size, uint32_t alignment) {
  if (whole_.checked) size += kLocalGap;
  auto* bytes =
      entry_.CreateAlloca(llvm::ArrayType::get(ir_.getInt8Ty(), std::max<uint64_t>(size, 1)));
  bytes->setAlignment(llvm::Align(std::max<uint32_t>(alignment, sizeof(uint64_t))));
  return bytes;
}

llvm::Value* FunctionLowering::storageOf(uint32_t variable) {
  const ptx::Declaration& declaration = body_.variables[variable];
  if (storage_[variable] == nullptr) {
    storage_[variable] = allocate(declaration.size, declaration.alignment);
  }
  return storage_[variable];
}

// A kernel has no results, so its parameters are its first variables.
std::optional<uint32_t> FunctionLowering::parameterOffset(uint32_t variable) const {
  if (!isKernel() || variable >= whole_.kernel.parameters.size()) return std::nullopt;
  return whole_.kernel.parameters[variable].offset;
}

llvm::Value* FunctionLowering::loadOnEntry(llvm::Value* base, size_t offset, unsigned bits) {
  auto*& value = loaded_[{base, offset}];
  if (value == nullptr) {
    auto* pointer =
        entry_.CreateIntToPtr(entry_.CreateAdd(base, ir_.getInt64(offset)), ir_.getPtrTy());
    value = markInvariant(entry_.CreateLoad(ir_.getIntNTy(bits), pointer));
  }
  return value;
}

llvm::Value* FunctionLowering::blockField(size_t offset, unsigned bits) {
  if (block_address_ == nullptr) {
    auto* block = entry_.CreateCall(declareIntrinsic(whole_.module, Intrinsic::CurrentBlock));
    block_address_ = entry_.CreatePtrToInt(block, ir_.getInt64Ty());
  }
  return loadOnEntry(block_address_, offset, bits);
}

llvm::Value* FunctionLowering::launchField(size_t offset, unsigned bits) {
  return loadOnEntry(blockField(offsetof(Block, launch), 64), offset, bits);
}

llvm::Value* FunctionLowering::variableAddress(uint32_t variable) {
  return loadOnEntry(launchField(offsetof(Launch, variables), 64), variable * sizeof(uint64_t), 64);
}

// Copies the parameters or results that are registers from or to the caller's memory.
void FunctionLowering::passRegisters(const std::vector<ptx::Operand>& operands,
                                     unsigned first_argument, bool inward) {
  for (const auto [position, operand] : llvm::enumerate(operands)) {
    if (operand.kind == ptx::Operand::Kind::Local) continue;
    const bool is_vector = operand.kind == ptx::Operand::Kind::Vector;
    uint64_t offset = 0;
    for (const auto& element :
         is_vector ? llvm::ArrayRef(operand.elements) : llvm::ArrayRef(operand)) {
      const unsigned bytes = ptx::bytesOf(body_.registers[element.index].type);
      for (unsigned part = 0; part * sizeof(uint64_t) < bytes; ++part) {
        auto* slot = registerSlot(element.index, part);
        llvm::Value* passed =
            ir_.CreateConstGEP1_64(ir_.getInt8Ty(), function_.getArg(first_argument + position),
                                   offset + (part * sizeof(uint64_t)));
        ir_.CreateStore(ir_.CreateLoad(slot->getAllocatedType(), inward ? passed : slot),
                        inward ? slot : passed);
      }
      offset += bytes;
    }
  }
}

// Falls through to `block`, and keeps the blocks in the order of the text.
void FunctionLowering::continueIn(llvm::BasicBlock* block) {
  if (ir_.GetInsertBlock()->getTerminator() == nullptr) ir_.CreateBr(block);
  block->moveAfter(ir_.GetInsertBlock());
  ir_.SetInsertPoint(block);
}

void FunctionLowering::applyGuard(llvm::Value* guard, llvm::BasicBlock* before,
                                  llvm::BasicBlock* guarded) {
  if (ir_.GetInsertBlock() == guarded && llvm::all_of(*guarded, canRunUnguarded)) {
    for (auto& instruction : *guarded) {
      auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
      if (store == nullptr) continue;
      ir_.SetInsertPoint(store);
      auto* value = store->getValueOperand();
      auto* old = ir_.CreateLoad(value->getType(), store->getPointerOperand());
      store->setOperand(0, ir_.CreateSelect(guard, value, old));
    }
    before->splice(before->end(), guarded);
    ir_.SetInsertPoint(before);
    guarded->eraseFromParent();
    return;
  }
  auto* after = newBlock();
  continueIn(after);
  auto* branch = llvm::BranchInst::Create(guarded, after, guard, before);
  branch->setDebugLoc(ir_.getCurrentDebugLocation());
  if (auto* jump = llvm::dyn_cast<llvm::BranchInst>(&guarded->front());
      jump != nullptr && jump->isUnconditional()) {
    branch->setSuccessor(0, jump->getSuccessor(0));
    guarded->eraseFromParent();
  }
}

void FunctionLowering::lowerInstruction(const ptx::Instruction& instruction) {
  if (ir_.GetInsertBlock()->getTerminator() != nullptr) continueIn(newBlock());
  Emitter emitter(*this, instruction);
  if (whole_.observer != nullptr) whole_.observer->observe(emitter);
  const Handler handler = kHandlers[instruction.form];
  const auto emit = [&] { whole_.checked ? lowerChecked(emitter, handler) : handler(emitter); };
  if (!instruction.guard) return emit();
  auto* guard = emitter.read(*instruction.guard, ptx::Type::Pred);
  auto* before = ir_.GetInsertBlock();
  auto* guarded = newBlock();
  guarded->moveAfter(before);
  ir_.SetInsertPoint(guarded);
  emit();
  applyGuard(guard, before, guarded);
}

// Reading a register before it is set must not give LLVM's undef. Most registers need no help, and
// are promoted faster without it.
void FunctionLowering::zeroUnsetRegisters() {
  const llvm::DominatorTree tree(function_);
  for (auto* slot : slots_) {
    if (slot != nullptr && !isSetBeforeEachUse(*slot, tree)) {
      entry_.CreateStore(llvm::Constant::getNullValue(slot->getAllocatedType()), slot);
    }
  }
}

void FunctionLowering::run() {
  std::vector<llvm::DILocation*> locations;
  if (whole_.lines != nullptr) locations = whole_.lines->describe(body_, function_);
  if (whole_.observer != nullptr && isKernel() && !body_.instructions.empty()) {
    Emitter emitter(*this, body_.instructions.front());
    whole_.observer->start(emitter);
  }
  if (!isKernel()) {
    auto* argument = function_.arg_begin();
    for (const auto& operand : llvm::concat<const ptx::Operand>(body_.results, body_.parameters)) {
      if (operand.kind == ptx::Operand::Kind::Local) storage_[operand.index] = argument;
      ++argument;
    }
    passRegisters(body_.parameters, body_.results.size(), /*inward=*/true);
  }
  llvm::Value* mark = whole_.checked ? enterChecked(*this) : nullptr;
  for (size_t position = 0; position < blocks_.size() && !whole_.error; ++position) {
    if (blocks_[position] != nullptr) continueIn(blocks_[position]);
    if (position == body_.instructions.size()) break;
    if (!locations.empty()) ir_.SetCurrentDebugLocation(locations[position]);
    lowerInstruction(body_.instructions[position]);
  }
  if (whole_.error) return;
  continueIn(return_block_);
  passRegisters(body_.results, 0, /*inward=*/false);
  if (mark != nullptr) leaveChecked(*this, mark);
  if (isKernel()) leaveCluster(*this);
  ir_.CreateRetVoid();
  zeroUnsetRegisters();
  if (!locations.empty()) fillLocations(function_, locations.back());
}

Result<Lowered> lowerKernel(const ptx::Program& program, const ptx::Kernel& kernel,
                            llvm::LLVMContext& context, bool may_use_cpu_flushing, Tool tool,
                            bool locate) {
  auto reach = ptx::reach(program, kernel);
  if (!reach) return reach.error();
  auto module = std::make_unique<llvm::Module>(kernel.name, context);
  module->setDataLayout(ir::kDataLayout);
  KernelLowering whole{program.index(), kernel, *reach, *module,
                       llvm::DenseMap<uint32_t, llvm::Function*>()};
  whole.cpu_flushes = may_use_cpu_flushing && flushesThroughout(*reach);
  const ptx::Instruction* of_cluster = firstUseOfCluster(*reach);
  if (of_cluster != nullptr && isDataflow(tool)) {
    return Error{Error::Kind::Unsupported,
                 "the dataflow machine has no clusters of blocks, and so no instruction for `" +
                     std::string(of_cluster->opcode) + "`",
                 of_cluster->line};
  }
  whole.uses_cluster = of_cluster != nullptr;
  whole.checked = tool == Tool::Check;
  if (whole.checked) spreadShared(whole.index, *reach, *module);
  std::optional<debug::Lines> lines;
  std::optional<Observer> observer;
  if (tool == Tool::Profile) {
    // Its reports take their lines from the PTX, so it needs no locations.
    whole.observer = &observer.emplace(*reach);
  } else if (tool != Tool::None || locate) {
    whole.lines = &lines.emplace(whole.index, *module, tool);
  }
  for (const ptx::Body& body : reach->bodies) {
    const ptx::Symbol& symbol = whole.index.symbols[body.symbol];
    if (const auto error = checkRunnable(whole.index, symbol)) return *error;
    whole.functions[body.symbol] = declareFunction(*module, symbol);
    if (whole.cpu_flushes) {
      whole.functions[body.symbol]->addFnAttr("denormal-fp-math", "preserve-sign");
    }
  }
  std::deque<FunctionLowering> functions;
  for (ptx::Body& body : reach->bodies) {
    if (!whole.index.modules[whole.index.symbols[body.symbol].module].debug) {
      joinExponentials(body);
      fuseProducts(body);
    }
    functions.emplace_back(whole, body).run();
    if (whole.error) return *whole.error;
  }
  if (tool == Tool::Debug) debug::describeVariables(functions, *lines);
  if (lines) lines->finish();
  Lowered lowered{std::move(module), reach->footprint, whole.cpu_flushes, whole.uses_cluster};
  for (const ptx::Body& body : reach->bodies) {
    lowered.instructions += body.instructions.size();
    lowered.multiplies_matrices |= llvm::any_of(body.instructions, [](const auto& instruction) {
      return instruction.mnemonic.ends_with("mma");
    });
  }
  return lowered;
}

}  // namespace heddle::lower
