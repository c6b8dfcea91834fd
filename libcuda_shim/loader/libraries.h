// Deals with NVIDIA's libraries when a run path or a full path makes a program load them.
//
// The functions of one that Heddle replaces lead to Heddle's. Those of any other fail, with one
// message. Neither kind gets to its own runtime, which needs no redirecting.
#pragma once

#include "libcuda_shim/loader/redirect.h"

namespace heddle::loader {

// Reads only memory.
bool isNvidiaLibrary(const LoadedObject& object);
// Does nothing the second time. May come before the library's constructors.
void takeOverLibrary(const LoadedObject& library);

}  // namespace heddle::loader
