// Sends the calls of a CUDA runtime that is linked into a loaded object to Heddle's own.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace heddle::loader {

struct LoadedObject {
  const char* path = nullptr;  // empty for the main program
  uintptr_t bias = 0;          // what to add to an address in the file
  std::span<const Elf64_Phdr> segments;
};

// Redirects all the entry points of the object's runtime, or none and says why. Does nothing if it
// has no runtime. Must come before the object's constructors, and may come before the library's.
void redirect(const LoadedObject& object);

}  // namespace heddle::loader
