// Memory objects: which allocation or variable each address leads into, and how far from its start.
// PTX keeps addresses as bare integers, so this follows them from where they enter the kernel.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <compare>
#include <cstdint>
#include <optional>

namespace heddle::analysis {

struct Object {
  enum class Kind : uint8_t {
    Argument,   // what the parameter word at `offset` points to
    Loaded,     // what `value` points to; or, if that is null, the word at `offset` from `base`;
                // with neither, some integer
    Variable,   // the module's variable whose address is at `offset` in Launch::variables
    Shared,     // the shared variable at `offset`
    AnyShared,  // all of shared memory
    Local,      // the alloca `value`
  };
  Kind kind;
  int64_t offset = 0;
  const llvm::Value* value = nullptr;
  const llvm::Value* base = nullptr;

  // Any word of 64 bits is taken for a pointer, until it is added to one that surely is.
  [[nodiscard]] bool mayBeInteger() const { return kind <= Kind::Loaded; }
  [[nodiscard]] bool isShared() const { return kind == Kind::Shared || kind == Kind::AnyShared; }
  bool operator==(const Object&) const = default;
};

// Whether the value is loaded from this offset in the Launch.
bool isLaunchField(const llvm::Value* value, int64_t field);
// Where in the kernel's parameters it is loaded from, if that is known.
std::optional<int64_t> parameterOffsetOf(const llvm::Value* value);

// The object that an instruction brings into the kernel, if it does.
std::optional<Object> objectOf(const llvm::Value* value);

// An integer as a value plus a constant.
std::pair<const llvm::Value*, int64_t> splitConstant(const llvm::Value* value);

// An integer as the start of an object plus an offset. With no object it is just the offset.
struct Origin {
  static constexpr uint64_t kUnbounded = UINT64_MAX;

  llvm::SmallVector<Object, 1> objects;  // it is one of these
  bool unknown = false;                  // it may be any
  uint64_t reach = kUnbounded;           // the offset's largest magnitude
  unsigned zeros = 0;                    // the offset's low bits that are zero

  [[nodiscard]] bool isInteger() const { return objects.empty() && !unknown; }
  // Whether there are objects, and all pass the test.
  template <class Test>
  [[nodiscard]] bool isAll(Test test) const {
    return !objects.empty() && llvm::all_of(objects, test);
  }
  [[nodiscard]] bool is(Object::Kind kind) const {
    return isAll([&](const Object& object) { return object.kind == kind; });
  }
  [[nodiscard]] bool isShared() const { return isAll(std::mem_fn(&Object::isShared)); }
  bool operator==(const Origin&) const = default;
};

// Shared variables must still be named: see ir::Stage.
class Origins {
 public:
  explicit Origins(llvm::Function& function);

  [[nodiscard]] const llvm::DominatorTree& dominators() const { return dominators_; }
  [[nodiscard]] const llvm::LoopInfo& loops() const { return loops_; }
  [[nodiscard]] Origin operator[](const llvm::Value* value) const;

 private:
  [[nodiscard]] bool isSeen(const llvm::Value* value) const;
  [[nodiscard]] Origin infer(const llvm::Instruction& instruction) const;
  [[nodiscard]] Origin inferPhi(const llvm::PHINode& phi) const;
  [[nodiscard]] Origin inferCast(const llvm::CastInst& cast) const;
  [[nodiscard]] Origin inferBinary(const llvm::BinaryOperator& operation) const;

  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  llvm::DenseMap<const llvm::Value*, Origin> origins_;
};

}  // namespace heddle::analysis
