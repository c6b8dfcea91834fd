// Brings a kernel into the small subset of IR that the rest of the vector tier handles.
#pragma once

#include <optional>
#include <string>

#include "translator/gangs/regions/frame_ir.h"

namespace heddle::gangs {

// Why the kernel cannot be widened, if there is a reason.
std::optional<std::string> obstacle(const llvm::Function& kernel);

// Whether the code counts on the lanes of a warp running together.
bool needsWholeWarps(const llvm::Function& code);
// Whether it does if pointer arguments share an allocation.
bool needsWholeWarpsIfAliased(const llvm::Function& code);

// Renumbers the threads so that those with no effect drop out. Returns the block that is left.
Dim3 dropIdleThreads(llvm::Function& kernel, Dim3 block);

// These leave dead code behind.
void cancelQuotients(llvm::Function& kernel);
void narrowBytes(llvm::Function& kernel);

// These two need and keep LCSSA form.
void markBroadcasts(llvm::Function& kernel, const Layout& layout);
void broadcastButterflies(llvm::Function& kernel, const Layout& layout);

// Needs and keeps LCSSA form.
void unrollLoops(llvm::Function& kernel, unsigned registers);

// Afterwards thread ids derive from the slot, addresses are integer arithmetic, no instruction
// carries a flag that holds for active lanes alone, and every path ends in `ret`.
void prepare(llvm::Function& kernel, const Layout& layout);

// Turns each `unreachable` into `ret`.
void returnEverywhere(llvm::Function& code);

// Gives each thread its own copy of the kernel's allocas, in the frame.
void placeLocalMemory(llvm::Function& kernel, const Layout& layout, FrameAllocator& frame);

// Rewrites each counter or pointer that starts differently in each thread, but advances alike in
// all, as its start plus a uniform counter.
void splitInductions(llvm::Function& kernel);

}  // namespace heddle::gangs
