// Where the CPU does the flushing (lower/flushing.h), an operation must really run. LLVM would drop
// `x * 1` or `x - 0`, and fold a fused multiply-add with its subnormals. Its passes can bring a
// constant to an operation by many ways, so while they run, every operand is behind a fence.
#pragma once

namespace llvm {
class BasicBlock;
class Function;
}  // namespace llvm

namespace heddle::ir {

// These do nothing to code that keeps subnormals.
void fenceAllOperands(llvm::BasicBlock& block);
void fenceOnlyConstants(llvm::Function& function);

// Whether it runs with the CPU set to flush subnormals.
bool flushes(const llvm::Function& function);

}  // namespace heddle::ir
