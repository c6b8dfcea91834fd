// Observations: the calls with which a profiled kernel reports its sites. They are made while
// lowering, so that they describe the PTX and not what LLVM makes of it.
//
// One is `void (ptr Block, i32 site, i32 Observation, i1 or i64 value)`. It acts on the lanes of a
// warp that reach it together, and waits for no others.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "translator/ptx/sites.h"

namespace llvm {
class Module;
class Value;
}  // namespace llvm

namespace heddle::lower {

class Emitter;

class Observer {
 public:
  explicit Observer(const ptx::Reach& reach);

  // Reports the start of the kernel, before `e`'s instruction.
  void start(Emitter& e) const;
  // Reports the sites of `e`'s instruction, which is about to be lowered.
  void observe(Emitter& e) const;

 private:
  std::vector<ptx::Site> sites_;
  std::multimap<const ptx::Instruction*, uint32_t> sites_at_;
};

bool isObservation(const llvm::Value* value);

// Rewrites observations as the threads tier's routines.
void observeByThreads(llvm::Module& module);

}  // namespace heddle::lower
