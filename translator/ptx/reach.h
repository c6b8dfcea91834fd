// What one kernel reaches: the bodies of its functions, and the layout of its shared memory.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "translator/ptx/body.h"
#include "translator/ptx/program.h"

namespace heddle::ptx {

struct Reach {
  std::vector<Body> bodies;  // the kernel's is first
  Footprint footprint;

  // The offset in shared memory of a variable that an operand in `body` names.
  [[nodiscard]] uint32_t sharedOffset(const Body& body, const Operand& variable) const;

  // By the symbol of the variable, or by that of its function and 1 + its place in the body.
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> shared_offsets;
};

// Undefined symbols and unsupported instructions are left for lowering to report.
Result<Reach> reach(const Program& program, const Kernel& kernel);

// The symbols of the functions that a call may enter. Only a direct call's may be undefined.
std::vector<uint32_t> calleesOf(const Program::Index& index, const Body& body, const Call& call);

}  // namespace heddle::ptx
