// Moves, loads, stores, copies, conversions between state spaces, and the stack.

#include "translator/ir/contract.h"
#include "translator/lower/address.h"
#include "translator/lower/checks.h"
#include "translator/lower/cluster.h"
#include "translator/lower/function.h"
#include "translator/ptx/limits.h"

namespace heddle::lower {
namespace {

using ir::Effect;
using llvm::AtomicOrdering;
using ptx::Space;
using ptx::Type;

// What an instruction moves: .b128 is two elements of 64 bits.
struct Shape {
  explicit Shape(const Emitter& e)
      : element(e.type() == Type::B128 ? Type::B64 : e.type()),
        count(e.type() == Type::B128 ? 2 * lanesOf(e) : lanesOf(e)),
        stride(ptx::bytesOf(element)) {}

  [[nodiscard]] uint64_t bytes() const { return count * stride; }

  Type element;
  unsigned count;
  uint64_t stride;
};

AtomicOrdering orderingOf(const Emitter& e, const MemoryOperand& place) {
  if (place.space() == Space::Local || place.space() == Space::Const)
    return AtomicOrdering::NotAtomic;
  if (e.has("acquire")) return AtomicOrdering::Acquire;
  if (e.has("release")) return AtomicOrdering::Release;
  const bool is_strong = !e.instruction().which({"relaxed", "volatile", "cv"}).empty();
  return is_strong ? AtomicOrdering::Monotonic : AtomicOrdering::NotAtomic;
}

// A GPU moves a vector of up to 16 bytes in one piece, and programs count on it: CUB's scan passes
// a flag and a value between blocks that way. Its older versions do so with .cg.
bool isIndivisible(const Emitter& e, const MemoryOperand& place, const Shape& shape) {
  if (shape.count == 1 || shape.bytes() > 16 || !place.isHost()) return false;
  return orderingOf(e, place) != AtomicOrdering::NotAtomic ||
         (e.has("cg") && !e.has("nc") && shape.count == 2 && !ptx::isFloat(shape.element));
}

llvm::Value* load(Emitter& e, const MemoryOperand& place, llvm::Type* type, uint64_t offset) {
  auto* value = e.ir().CreateLoad(type, place.pointer(offset));
  if (const auto ordering = orderingOf(e, place); ordering != AtomicOrdering::NotAtomic) {
    value->setAtomic(ordering, scopeOf(e));
  }
  if (place.space() == Space::Global) ir::markGlobal(*value);
  if (e.has("nc")) ir::markSettled(*value);
  return place.space() == Space::Const ? markInvariant(value) : value;
}

void store(Emitter& e, const MemoryOperand& place, llvm::Value* value, uint64_t offset) {
  auto* access = e.ir().CreateStore(value, place.pointer(offset));
  if (place.space() == Space::Global) ir::markGlobal(*access);
  if (const auto ordering = orderingOf(e, place); ordering != AtomicOrdering::NotAtomic) {
    access->setAtomic(ordering, scopeOf(e));
  }
}

Values loadIndivisible(Emitter& e, const MemoryOperand& place, const Shape& shape) {
  auto& ir = e.ir();
  if (shape.bytes() <= 8)
    return unpackBits(ir, load(e, place, ir.getIntNTy(8 * shape.bytes()), 0), shape.count);
  auto* high = e.function().allocate(8, 8);
  auto* high_address = toGeneric(e, ir.CreatePtrToInt(high, ir.getInt64Ty()), Space::Local);
  auto* low = e.call(Routine::Load128, {place.generic(), high_address});
  Values values = unpackBits(ir, low, shape.count / 2);
  values.append(unpackBits(ir, ir.CreateLoad(ir.getInt64Ty(), high), shape.count / 2));
  return values;
}

void storeIndivisible(Emitter& e, const MemoryOperand& place, const Shape& shape,
                      llvm::ArrayRef<llvm::Value*> values) {
  auto& ir = e.ir();
  if (shape.bytes() <= 8) {
    store(e, place, packBits(ir, values), 0);
    return;
  }
  const size_t half = shape.count / 2;
  e.call(Routine::Store128, {place.generic(), packBits(ir, values.take_front(half)),
                             packBits(ir, values.drop_front(half))});
}

// One side of mov.b128 may be four words.
void moveWide(Emitter& e) {
  auto& ir = e.ir();
  Values halves;
  if (e.operand(1).elements.size() == 4) {
    const Values words = e.readVector(e.operand(1), Type::B32, 4);
    halves = {packBits(ir, {words[0], words[1]}), packBits(ir, {words[2], words[3]})};
  } else {
    halves = e.readVector(e.operand(1), Type::B64, 2);
  }
  if (e.operand(0).elements.size() == 4) {
    Values words = unpackBits(ir, halves[0], 2);
    words.append(unpackBits(ir, halves[1], 2));
    e.writeVector(e.operand(0), words, Type::B32);
  } else {
    e.writeVector(e.operand(0), halves, Type::B64);
  }
}

llvm::Value* isWithin(llvm::IRBuilder<>& ir, llvm::Value* address, llvm::Value* base,
                      uint64_t size) {
  return ir.CreateICmpULT(ir.CreateSub(address, base), ir.getInt64(size));
}

llvm::Value* isInSpace(Emitter& e, llvm::Value* address, Space space) {
  auto& ir = e.ir();
  const KernelLowering& whole = e.function().whole();
  if (space == Space::Local) return e.call(Intrinsic::IsLocal, address);
  if (space == Space::Shared && (e.has("shared") || e.has("shared::cta"))) {
    return isWithin(ir, address, toGeneric(e, inOwnWindow(e, ir.getInt32(0)), space),
                    kSharedWindow);
  }
  if (space == Space::Shared) return isWithin(ir, address, sharedBase(e), kClusterWindow);
  if (space == Space::Param)
    return isWithin(ir, address, parameterBase(e), whole.kernel.parameter_bytes);
  llvm::Value* found = ir.getFalse();
  if (space == Space::Global) {
    for (const Space other : {Space::Local, Space::Shared, Space::Const}) {
      found = ir.CreateOr(isInSpace(e, address, other), found);
    }
    return ir.CreateNot(found);
  }
  for (const auto [index, variable] : llvm::enumerate(whole.index.variables)) {
    if (variable.space != ptx::Variable::Space::Const) continue;
    found = ir.CreateOr(isWithin(ir, address, e.function().variableAddress(index), variable.size),
                        found);
  }
  return found;
}

// Copies `valid` bytes, which is less than `size`, and fills the rest with zeros.
void copyPart(Emitter& e, const MemoryOperand& to, const MemoryOperand& from, uint64_t size,
              llvm::Value* valid, llvm::BasicBlock* done) {
  auto& ir = e.ir();
  to.announce(Effect::Write, size);
  for (uint64_t offset = 0; offset < size; offset += 4)
    ir.CreateStore(ir.getInt32(0), to.pointer(offset));
  auto* before = ir.GetInsertBlock();
  auto* loop = e.function().newBlock();
  ir.CreateCondBr(ir.CreateIsNull(valid), done, loop);
  ir.SetInsertPoint(loop);
  auto* offset = ir.CreatePHI(ir.getInt32Ty(), 2);
  from.announce(from.pointer(offset), {.effect = Effect::ReadFixed, .bytes = 1});
  to.announce(to.pointer(offset), {.effect = Effect::Signal, .bytes = 1});
  ir.CreateStore(ir.CreateLoad(ir.getInt8Ty(), from.pointer(offset)), to.pointer(offset));
  auto* next = ir.CreateAdd(offset, ir.getInt32(1));
  offset->addIncoming(ir.getInt32(0), before);
  offset->addIncoming(next, loop);
  ir.CreateCondBr(ir.CreateICmpULT(next, valid), loop, done);
}

// The bytes of cp.async's source that may be read: a count, or none if a predicate says so.
llvm::Value* validBytes(Emitter& e, uint64_t size) {
  const ptx::Operand& valid = e.operand(3);
  const bool is_predicate = valid.kind == ptx::Operand::Kind::Register &&
                            e.function().body().registers[valid.index].type == Type::Pred;
  if (!is_predicate) return e.read(valid, Type::U32);
  return e.ir().CreateSelect(e.read(valid, Type::Pred), e.ir().getInt32(0), e.ir().getInt32(size));
}

bool copiesPart(const Emitter& e) { return e.operandCount() > (e.has("L2::cache_hint") ? 4 : 3); }

}  // namespace

llvm::Value* copiedBytes(Emitter& e) {
  const uint64_t size = e.operand(2).value;
  return copiesPart(e) ? validBytes(e, size) : e.ir().getInt32(size);
}

void lowerMove(Emitter& e) {
  if (e.type() == Type::B128) {
    moveWide(e);
  } else {
    e.writeVector(e.operand(0), e.readVector(e.operand(1), e.type(), lanesOf(e)), e.type());
  }
}

void lowerLoad(Emitter& e) {
  const Shape shape(e);
  const MemoryOperand place(e, e.operand(1), e.instruction().space(), shape.bytes());
  place.announce(e.has("nc") ? Effect::ReadFixed : Effect::Read, shape.bytes());
  Values values;
  if (isIndivisible(e, place, shape)) values = loadIndivisible(e, place, shape);
  while (values.size() < shape.count) {
    values.push_back(load(e, place, e.typeOf(shape.element), values.size() * shape.stride));
  }
  e.writeVector(e.operand(0), values, shape.element);
}

void lowerStore(Emitter& e) {
  const Shape shape(e);
  const MemoryOperand place(e, e.operand(0), e.instruction().space(), shape.bytes());
  const ptx::Operand& source = e.operand(1);
  if (place.space() == Space::Const) e.invalid("the destination is read-only");
  place.announce(Effect::Write, shape.bytes());
  if (isIndivisible(e, place, shape)) {
    storeIndivisible(e, place, shape, e.readVector(source, shape.element, shape.count));
  } else if (source.elements.size() == shape.count) {
    for (const auto [i, element] : llvm::enumerate(source.elements)) {
      if (element.kind == ptx::Operand::Kind::Sink) continue;
      store(e, place, e.read(element, shape.element), i * shape.stride);
    }
  } else {
    for (const auto [i, value] :
         llvm::enumerate(e.readVector(source, shape.element, shape.count))) {
      store(e, place, value, i * shape.stride);
    }
  }
}

void lowerConvertAddress(Emitter& e) {
  const Space named = e.instruction().space();
  const Space space = actualSpace(e, named);
  if (e.type() != Type::U64) {
    e.unsupported("a generic address needs 64 bits");
  } else if (!e.has("to")) {
    e.write(0, toGeneric(e, readAddress(e, e.operand(1), named), space));
  } else if (space == Space::Shared) {
    e.write(0, e.ir().CreateSub(e.read(1), sharedBase(e)));
  } else {
    e.write(0, space == Space::Local ? e.call(Intrinsic::GenericToLocal, e.read(1)) : e.read(1));
  }
}

void lowerIsSpace(Emitter& e) {
  e.write(0, isInSpace(e, e.read(1, Type::U64), e.instruction().space()), Type::Pred);
}

// For caches, profilers, and waits for work that Heddle has already done.
void lowerHint(Emitter& /*e*/) {}

void lowerCreatePolicy(Emitter& e) { e.write(0, e.ir().getInt64(0)); }

// The copy is complete at once, which any later wait allows.
void lowerCopy(Emitter& e) {
  auto& ir = e.ir();
  const uint64_t size = e.operand(2).value;
  if (e.operand(2).kind != ptx::Operand::Kind::Integer || (size != 4 && size != 8 && size != 16)) {
    e.invalid("the size must be 4, 8 or 16");
    return;
  }
  const MemoryOperand to(e, e.operand(0), Space::Shared, size);
  const MemoryOperand from(e, e.operand(1), Space::Global, size);
  llvm::BasicBlock* done = nullptr;
  if (copiesPart(e)) {
    auto* valid = validBytes(e, size);
    auto* part = e.function().newBlock();
    auto* whole = e.function().newBlock();
    done = e.function().newBlock();
    ir.CreateCondBr(ir.CreateICmpULT(valid, ir.getInt32(size)), part, whole);
    ir.SetInsertPoint(part);
    copyPart(e, to, from, size, valid, done);
    ir.SetInsertPoint(whole);
  }
  from.announce(Effect::ReadFixed, size);
  to.announce(Effect::Write, size);
  // All loads come first, so that they can be one move.
  Values words;
  for (uint64_t offset = 0; offset < size; offset += 4) {
    words.push_back(ir.CreateLoad(ir.getInt32Ty(), from.pointer(offset)));
  }
  for (const auto [index, word] : llvm::enumerate(words))
    ir.CreateStore(word, to.pointer(4 * index));
  if (done != nullptr) {
    ir.CreateBr(done);
    ir.SetInsertPoint(done);
  }
}

void lowerAlloca(Emitter& e) {
  // More than any stack holds, and too little to wrap the stack pointer.
  constexpr uint64_t kOverflowingBytes = uint64_t{1} << 30;
  auto& ir = e.ir();
  uint64_t alignment = sizeof(uint64_t);
  if (e.operandCount() > 2) {
    const ptx::Operand& asked = e.operand(2);
    if (asked.kind != ptx::Operand::Kind::Integer || !llvm::isPowerOf2_64(asked.value) ||
        asked.value > ptx::kMaxAlignment) {
      e.invalid("the alignment must be a power of two, up to " +
                std::to_string(ptx::kMaxAlignment));
      return;
    }
    alignment = std::max(alignment, asked.value);
  }
  auto* size = ir.CreateZExt(e.read(1), ir.getInt64Ty());
  auto* bytes = ir.CreateAlloca(
      ir.getInt8Ty(),
      ir.CreateBinaryIntrinsic(llvm::Intrinsic::umin, size, ir.getInt64(kOverflowingBytes)));
  bytes->setAlignment(llvm::Align(alignment));
  // Touching each page in turn keeps a large allocation from stepping over the stack's guard.
  bytes->getFunction()->addFnAttr("probe-stack", "inline-asm");
  e.write(0, ir.CreatePtrToInt(bytes, e.typeOf(e.type())));
}

void lowerStackSave(Emitter& e) {
  e.write(0, e.ir().CreatePtrToInt(e.ir().CreateStackSave(), e.typeOf(e.type())));
}

void lowerStackRestore(Emitter& e) {
  auto* address = readAddress(e, e.operand(0), Space::Local);
  e.ir().CreateStackRestore(e.ir().CreateIntToPtr(address, e.ir().getPtrTy()));
}

}  // namespace heddle::lower
