// A loaded kernel, as the library hands it to the runtime.
#pragma once

#include <string>

#include "jit/engine/engine.h"
#include "jit/kernel.h"

namespace heddle::jit {

class Code {
 public:
  std::string name;
  KernelTraits traits;
  // A threads::ThreadEntry if it needs fibers, else a VectorEntry.
  Loaded entry;
};

inline bool needsFibers(const KernelTraits& traits) {
  return traits.tier == Tier::Threads && traits.synchronises;
}

}  // namespace heddle::jit
