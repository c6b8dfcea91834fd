// Accesses as the program wrote them. Lowering announces each one with a call of Intrinsic::Access,
// just before the loads, stores or routine that carry it out. So ld.v4 is one access though it is
// four loads, and Heddle's own loads, such as those of a texture's descriptor, are none.
#pragma once

#include <cstdint>
#include <optional>

namespace llvm {
class Instruction;
class IRBuilderBase;
class LoadInst;
class Value;
}  // namespace llvm

namespace heddle::ir {

enum class Space : uint8_t { Global, Generic, Shared, Local };

enum class Effect : uint8_t {
  Read,
  ReadFixed,  // of memory that the program says the kernel does not write
  Write,
  Update,  // an atomic operation
  Signal,  // one that takes no part in the order of accesses, such as an mbarrier's
};

struct Access {
  static constexpr uint8_t kExchange = 2;

  Space space = Space::Generic;
  Effect effect = Effect::Read;
  uint8_t bytes = 0;
  uint8_t alignment = 1;
  bool joined = false;  // to the access before it, as part of one instruction
  // Updates of one kind give a valid result in any order. Those of kind 0 may not.
  uint8_t kind = 0;
  uint16_t unused = 0;
};

// A shared address is an i32, and any other an i64.
void announce(llvm::IRBuilderBase& builder, llvm::Value* address, const Access& access);
std::optional<Access> accessOf(const llvm::Value* value);
// The address of an announced access, as an i64.
llvm::Value* addressOf(const llvm::Instruction& access);

// The threads that an Intrinsic::Order keeps in step. Those that reach it wait for the others that
// are on their way to it or to an earlier one, but never for any that wait for something else.
enum class Scope : uint8_t {
  WarpIfAliased,  // a warp, and only if pointer arguments share an allocation
  Warp,
  Block,
};
void order(llvm::IRBuilderBase& builder, Scope scope);
std::optional<Scope> scopeOf(const llvm::Value* value);

// A load or store of kHostSpace may be of a generic address, and so of shared memory, unless it is
// marked as global.
void markGlobal(llvm::Instruction& access);
bool mayBeShared(const llvm::Instruction& access);

// A settled load gives all threads of a block the same value if they give it the same address. A
// load of global memory need not, as another block may write between two of them.
void markSettled(llvm::LoadInst& load);
bool isSettled(const llvm::LoadInst& load);

// Marks a load of what the kernel does not write, if its pointer arguments are apart.
inline constexpr const char* kUnchanged = "heddle.unchanged";
// Marks a store that had better go past the cache.
inline constexpr const char* kStreamed = "heddle.streamed";

}  // namespace heddle::ir
