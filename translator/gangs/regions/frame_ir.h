// How scalar IR reaches the frame of translator/frame.h.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <optional>

#include "translator/abi.h"
#include "translator/analysis/shape_analysis.h"
#include "translator/frame.h"
#include "translator/ir/contract.h"

namespace heddle::gangs {

using namespace analysis;
using ir::isPrivateSpace;
using ir::kFrameSpace;

// Where a block's threads lie among the lanes of its gangs.
struct Layout {
  Dim3 block;
  unsigned row;    // slots for each row of the block: block[0], or more with padding
  unsigned lanes;  // in one vector

  [[nodiscard]] unsigned slots() const { return row * block[1] * block[2]; }
  [[nodiscard]] bool hasWholeWarps() const { return row == block[0] && slots() % kWarpSize == 0; }
  // The length of an array that any gang may index by slot.
  [[nodiscard]] unsigned arrayLength() const { return llvm::alignTo(slots(), 64); }
};

// Hands out the frame's space, behind its fixed part.
class FrameAllocator {
 public:
  explicit FrameAllocator(size_t points) : end_(sizeof(Frame) + points * sizeof(PointState)) {}
  uint64_t allocate(uint64_t bytes, uint64_t alignment = 64) {
    const uint64_t start = llvm::alignTo(end_, alignment);
    end_ = start + bytes;
    return start;
  }
  [[nodiscard]] uint64_t size() const { return end_ + kSharedMargin; }

 private:
  uint64_t end_;
};

// Tells LLVM whether the CPU flushes subnormals while `part` runs: see lower/flushing.h.
void inheritFloatMode(llvm::Function& part, const llvm::Function& whole);

// A prefetch serves either gangs or single threads. A gang's lines are often a power of two apart,
// and would evict each other from the first-level cache; those of a Stream are not. The value
// stands in llvm.prefetch's level until it is widened.
enum class PrefetchFor : uint8_t { Stream = 1, Gang = 2, Thread = 3 };
bool isPrefetch(const llvm::Instruction& instruction);

// Whether it is pure, and each lane's result depends on that lane's operands alone.
bool isLaneWise(const llvm::Instruction& instruction);

// The calling thread's slot. From the first use on, LinearThreadId stands for it.
llvm::Value* slotOf(llvm::IRBuilderBase& builder);
llvm::Value* frameAddress(llvm::IRBuilderBase& builder, uint64_t offset);
// The calling thread's element of an array.
llvm::Value* slotAddress(llvm::IRBuilderBase& builder, uint64_t array, uint64_t element_bytes);

// Operations on the calling thread's bit of the ThreadSet at a constant offset in the frame.
enum class SetOperation : uint8_t { Test, Insert, Erase };
llvm::Value* callSetOperation(llvm::IRBuilderBase& builder, SetOperation operation, uint64_t set);
std::optional<SetOperation> setOperationOf(const llvm::Value* value);

// Marks a load that must see the frame as it was before the region's first gang ran.
inline constexpr const char* kLoadOnce = "heddle.once";

}  // namespace heddle::gangs
