#include "translator/lower/flushing.h"

#include "translator/lower/emitter.h"
#include "translator/lower/function.h"

namespace heddle::lower {
namespace {

using ptx::Type;

bool isAmong(std::string_view mnemonic, std::initializer_list<std::string_view> choices) {
  return llvm::is_contained(choices, mnemonic);
}

bool toleratesFlushing(const ptx::Instruction& instruction) {
  const auto& types = instruction.types;
  if (llvm::none_of(types, ptx::isFloat) ||
      isAmong(instruction.mnemonic, {"ld", "ldu", "st", "mov", "selp", "copysign"})) {
    return true;
  }
  // Directed rounding is worked out from error terms, which may be subnormal.
  if (!instruction.which({"rz", "rm", "rp"}).empty()) return false;
  // Widening an integer or a flushed float never gives a subnormal.
  if (instruction.mnemonic == "cvt" && (types[0] == Type::F32 || types[0] == Type::F64)) {
    if (!ptx::isFloat(types[1]) || (types[1] == Type::F32 && instruction.has("ftz"))) return true;
  }
  if (llvm::any_of(types, [](Type type) { return ptx::isFloat(type) && type != Type::F32; })) {
    return false;
  }
  // A GPU's texture units and global atomics always flush.
  return instruction.has("ftz") || isAmong(instruction.mnemonic, {"tex", "tld4"}) ||
         (isAmong(instruction.mnemonic, {"atom", "red"}) && instruction.has("global"));
}

}  // namespace

bool flushesThroughout(const ptx::Reach& reach) {
  bool flushes = false;
  for (const ptx::Body& body : reach.bodies) {
    for (const ptx::Instruction& instruction : body.instructions) {
      if (!toleratesFlushing(instruction)) return false;
      flushes |= instruction.has("ftz");
    }
  }
  return flushes;
}

bool cpuFlushes(const Emitter& e) {
  return e.function().whole().cpu_flushes &&
         isAmong(e.instruction().mnemonic,
                 {"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "rsqrt", "setp"});
}

}  // namespace heddle::lower
