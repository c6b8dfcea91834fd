// Replaces a loaded library's functions by changing its symbol table, so that dlsym and the dynamic
// linker themselves find the new ones. No name is exported, and dlsym stays libc's.
#pragma once

#include <span>
#include <vector>

#include "libcuda_shim/loader/redirect.h"

namespace heddle::loader {

// The functions that the object exports, without those that have been replaced.
std::vector<const Elf64_Sym*> ownFunctions(const LoadedObject& object);

struct Replacement {
  const Elf64_Sym* symbol;
  const void* function;
};

// Also moves the references that the dynamic linker has bound already.
bool replaceFunctions(const LoadedObject& object, std::span<const Replacement> replacements);

}  // namespace heddle::loader
