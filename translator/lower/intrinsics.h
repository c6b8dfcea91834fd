// The heddle.* intrinsics: what scalar IR cannot say, and each tier implements in its own way.
#pragma once

#include <cstdint>
#include <optional>

namespace llvm {
class Function;
class Module;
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
  CurrentBlock,    // ptr (); the abi.h Block, whose fields but `id` may be loaded as invariant
  LocalToGeneric,  // i64 (i64); cvta.local, after which a local address may be used anywhere
  GenericToLocal,  // i64 (i64)
  IsLocal,         // i1 (i64); isspacep.local
  // Ends the thread. Lowering follows it with `unreachable`; in the kernel itself, `ret` does it.
  Exit,  // void ()
  // Lets other threads run. A pass puts one in each loop that may wait on memory.
  Yield,  // void ()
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

llvm::Function* declareIntrinsic(llvm::Module& module, Intrinsic intrinsic);
llvm::Function* declareCollective(llvm::Module& module, unsigned inputs, unsigned outputs);

// The intrinsic that `value` calls, if it is such a call.
std::optional<Intrinsic> intrinsicOf(const llvm::Value* value);

inline bool isWarpOperation(Intrinsic intrinsic) { return intrinsic >= Intrinsic::WarpSync; }

}  // namespace heddle
