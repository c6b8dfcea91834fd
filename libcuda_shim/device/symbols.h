// The host addresses by which the runtime API names kernels and device variables.
#pragma once

#include <cstddef>
#include <span>

#include "libcuda_shim/device/status.h"

namespace heddle::device {

class Context;
class Function;
class Kernel;
class Library;

// Notes a name, which must live until forgetSymbols. This runs before main, so it reads no image.
void registerKernel(Library& library, const void* stub, const char* name);
void registerVariable(Library& library, const void* shadow, const char* name);
// Host code reaches a managed variable through `pointer`, which bindManagedVariables sets.
void registerManagedVariable(Library& library, void** pointer, const char* name);
Status bindManagedVariables(Context& context, Library& library);
void forgetSymbols(const Library& library);

// `key` is a kernel's host stub, or the handle of a kernel. Null if it is neither.
Kernel* findKernel(const void* key);
Expected<Function*> findFunction(Context& context, const void* key);
Expected<std::span<std::byte>> findVariable(Context& context, const void* shadow);

}  // namespace heddle::device
