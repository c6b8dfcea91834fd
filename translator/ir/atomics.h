// What atomic operations mean in the kernel IR, where that is more than LLVM's meaning.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace heddle::ir {

// Marks an addition to a tally, with its index in Block::tallies.
inline constexpr const char* kTallied = "heddle.tallied";

// Whether it is a fence or a release, with which a kernel hands data to other cores as it runs.
bool publishes(const llvm::Instruction& instruction);

// An update or a swap needs no lock where only the block's own worker touches the memory.
void markUncontended(llvm::Instruction& atomic);
bool needsLock(const llvm::Instruction& atomic);

// As on a GPU, a float sum in global memory takes subnormal operands and results for zeros. This
// says whether LLVM's own atomicrmw would be wrong for it.
bool mayFlushSubnormals(const llvm::AtomicRMWInst& atomic);

// What the update at `pointer` makes of `old`. A generic address may lie in the window at `shared`.
// The values may be vectors.
llvm::Value* updated(llvm::IRBuilderBase& builder, const llvm::AtomicRMWInst& atomic,
                     llvm::Value* pointer, llvm::Value* shared, llvm::Value* old,
                     llvm::Value* operand);

// Applies `update` to the value at `pointer` until a compare-and-swap succeeds, and returns the old
// value. The builder must be at the end of a block, and is left at the end of another.
llvm::Value* updateAtomically(llvm::IRBuilderBase& builder, const llvm::AtomicRMWInst& atomic,
                              llvm::Value* pointer,
                              llvm::function_ref<llvm::Value*(llvm::Value* old)> update);

}  // namespace heddle::ir
