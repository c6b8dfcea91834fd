// The heddle.* intrinsics: what scalar IR cannot say, and each tier implements in its own way.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>
#include <optional>

namespace llvm {
class CallInst;
class Function;
class Instruction;
class IRBuilderBase;
class Module;
class Type;
class Value;
}  // namespace llvm

namespace heddle {

// A `line` operand is the instruction's line in the PTX text, for messages. A `members` operand is
// PTX's membermask: the operation waits for those lanes of the warp that have not exited.
enum class Intrinsic : uint8_t {
  // Pure.
  ThreadId,        // i32 (i32 constant dimension)
  BlockSize,       // i32 (i32 constant dimension)
  BlockId,         // i32 (i32 constant dimension)
  LinearThreadId,  // i32 (); %laneid is its low five bits
  GangEnd,         // i32 (); the slot behind a gang's last lane: see gangs/plan/cuts.h
  CurrentBlock,    // ptr (); the abi.h Block, whose fields but `id` may be loaded as invariant
  LocalToGeneric,  // i64 (i64); cvta.local, after which a local address may be used anywhere
  GenericToLocal,  // i64 (i64)
  IsLocal,         // i1 (i64); isspacep.local
  SharedVariable,  // i32 (i32 constant offset); that offset, as the start of a variable
  // The sum of the products of their four bytes.
  DotProduct,  // i32 (i32 a, i32 b, i1 constant a is signed, i1 constant b is signed)
  // a * b + c, rounded to odd. A Target may compute it from those three.
  OddFma,  // float (float a, float b, float c, float the result as any CPU can compute it)
  // That word, which is a piece of a fragment of 16 by 16 halves: twice its line plus its step. The
  // fragment's lines lie `stride` bytes apart from `address` on, or else across such rows.
  Fragment,  // i32 (i32 word, i64 address, i32 stride, i32 constant piece, i1 constant crosswise)
  // For the analysis of memory: see ir/access.h.
  Access,  // void (i64 address, i64 constant ir::Access)
  // These fault if a GPU would: see optimise/addresses.h. The first passes if its anchor is at most
  // `margin` from the range; with no margin, it is of local memory. Else the runtime decides about
  // the `span` bytes at the address.
  CheckAddress,    // void (i64 anchor, i64 start, i64 bytes, i32 span, i64 margin, i64 address)
  CheckAlignment,  // void (i32 address, i32 constant alignment)
  // Ends the thread. Lowering follows it with `unreachable`; in the kernel itself, `ret` does it.
  Exit,  // void ()
  // Lets other threads run. A pass puts one in each loop that may wait on memory.
  Yield,  // void ()
  Order,  // void (i32 constant ir::Scope)
  // `threads` is 0 for the whole block. Returns the reduction of `predicate`, if `kind` has one.
  Barrier,      // i32 (i32 id, i32 threads, i32 constant BarrierKind, i1 predicate, i32 line)
  WarpSync,     // void (i32 members, i32 line)
  WarpShuffle,  // i32 (i32 members, i32 value, i32 source lane in 0..31, i32 line)
  WarpBallot,   // i32 (i32 members, i1 predicate, i32 line); only live members set a bit
  WarpMatch,    // i32 (i32 members, i64 value, i32 line); the live members with an equal value
  WarpReduce,   // i32 (i32 members, i32 value, i32 constant WarpReduction, i32 line)
  WarpActive,   // i32 (); activemask
  // Calls an abi.h WarpRoutine once for the whole warp. See declareCollective.
  WarpCollective,  // {i32 x outputs} (ptr routine, i32 constant selector, i32 line, i32 x inputs)
};

// Marks a WarpShuffle that all 32 lanes are sure to run.
inline constexpr const char* kWholeWarp = "heddle.whole_warp";
llvm::Value* markWholeWarp(llvm::Value* shuffle);
// Metadata of a `sext` whose 32-bit operand is at most 2^30 from zero, in each thread that runs it.
inline constexpr const char* kSmallIndex = "heddle.small_index";

llvm::Function* declareIntrinsic(llvm::Module& module, Intrinsic intrinsic);
llvm::Function* declareCollective(llvm::Module& module, unsigned inputs, unsigned outputs);

llvm::CallInst* callIntrinsic(llvm::IRBuilderBase& builder, Intrinsic intrinsic,
                              llvm::ArrayRef<llvm::Value*> arguments = {});
llvm::Value* loadInvariant(llvm::IRBuilderBase& builder, llvm::Type* type, llvm::Value* pointer);
// A word of 64 bits in the Block that stays the same while it runs.
llvm::Value* loadBlockField(llvm::IRBuilderBase& builder, size_t offset);
// 0 if the operand is not a constant.
uint64_t constantOperand(const llvm::Instruction& call, unsigned index);

// The intrinsic that `value` calls, if it is such a call.
std::optional<Intrinsic> intrinsicOf(const llvm::Value* value);

inline bool isWarpOperation(Intrinsic intrinsic) { return intrinsic >= Intrinsic::WarpSync; }
inline bool isCheck(const llvm::Value* value) {
  const auto intrinsic = intrinsicOf(value);
  return intrinsic == Intrinsic::CheckAddress || intrinsic == Intrinsic::CheckAlignment;
}
// Whether it is a barrier that waits for every thread of the block.
bool isWholeBlockBarrier(const llvm::Instruction& instruction);

}  // namespace heddle
