// Calls of the device runtime, which NVIDIA's libcudadevrt would define.
#pragma once

#include "translator/lower/emitter.h"
#include "translator/ptx/index.h"

namespace heddle::lower {

// Calls the routine behind `function`, if there is one. `memory` holds the addresses of its result
// and its arguments.
bool callDeviceRuntime(Emitter& e, const ptx::Symbol& function, const Values& memory);

}  // namespace heddle::lower
