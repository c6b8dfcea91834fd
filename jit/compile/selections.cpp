#include "jit/compile/selections.h"

namespace heddle::jit {

Sizes selectionIn(const std::byte* parameters, const Selectors& selectors) {
  Sizes selection;
  for (const SizeField field : selectors.fields) {
    if (const auto size = selectorIn(parameters, field)) selection.push_back(*size);
  }
  return selection;
}

Selections::Selections(const Selectors& selectors, const Sizes& first, CodeResult code, Maker maker)
    : selectors_(selectors),
      maker_(std::move(maker)),
      made_{{first, std::make_shared<Compilation>(std::move(code))}} {}

Compilation& Selections::find(const std::byte* parameters) {
  Sizes selection = selectionIn(parameters, selectors_);
  const std::scoped_lock lock(mutex_);
  if (!made_.contains(selection) && made_.size() >= selectors_.affordable) selection.clear();
  auto& made = made_[selection];
  if (made == nullptr) made = std::make_shared<Compilation>(maker_(selection, parameters));
  return *made;
}

}  // namespace heddle::jit
