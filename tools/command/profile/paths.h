// The lengths of a branch's paths in the control-flow graph.
#pragma once

#include <vector>

#include "tools/command/profile/profile.h"
#include "translator/ptx/sites.h"

namespace heddle::profile {

class Paths {
 public:
  explicit Paths(const std::vector<ptx::Site>& sites);

  // For each of the block's successors, up to the block's immediate post-dominator.
  [[nodiscard]] std::vector<Path> from(uint32_t block) const;

 private:
  [[nodiscard]] Path measure(uint32_t block, uint32_t start) const;
  [[nodiscard]] uint32_t shortest(uint32_t start, uint32_t end) const;

  // By site, and then the exit that all functions share.
  std::vector<std::vector<uint32_t>> successors_;
  std::vector<uint32_t> sizes_;
  std::vector<uint32_t> joins_;
};

}  // namespace heddle::profile
