// Loading object files into this process.
#pragma once

#include <string_view>

#include "jit/engine/engine.h"

namespace heddle::jit {

Result<Loaded> linkObject(std::string_view object, FindRoutine find_routine,
                          const Audience& audience);

}  // namespace heddle::jit
