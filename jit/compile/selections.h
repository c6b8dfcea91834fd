// The codes of a kernel with selectors (translator/selectors.h): one for each selection that its
// launches have made, and the whole kernel's once there are too many.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "jit/compile/fitter.h"
#include "jit/compile/service.h"
#include "translator/selectors.h"

namespace heddle::jit {

Sizes selectionIn(const std::byte* parameters, const Selectors& selectors);

// Thread-safe.
class Selections {
 public:
  // Returns the work that makes a selection's code, for a launch with these parameters. The empty
  // selection is the whole kernel.
  using Maker = std::function<std::function<CodeResult()>(const Sizes&, const std::byte*)>;

  Selections(const Selectors& selectors, const Sizes& first, CodeResult code, Maker maker);

  // It lasts as long as this, and may not have started.
  Compilation& find(const std::byte* parameters);

 private:
  const Selectors selectors_;
  const Maker maker_;
  std::mutex mutex_;
  std::map<Sizes, std::shared_ptr<Compilation>> made_;
};

}  // namespace heddle::jit
