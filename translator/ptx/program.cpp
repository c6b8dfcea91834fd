#include "translator/ptx/program.h"

#include <algorithm>
#include <utility>

#include "translator/ptx/body.h"
#include "translator/ptx/index.h"
#include "translator/ptx/reach.h"

namespace heddle::ptx {

Program::Program() : index_(std::make_unique<Index>()) {}
Program::~Program() = default;

Result<std::shared_ptr<const Program>> Program::link(std::vector<std::string> modules) {
  return attempt([&] {
    std::shared_ptr<const Program> program(new Program);
    Index& index = *program->index_;
    index.texts = std::move(modules);
    for (const std::string& text : index.texts) indexModule(index, text);
    linkModules(index);
    return program;
  });
}

Result<> Program::validate() const {
  for (uint32_t id = 0; id < index_->symbols.size(); ++id) {
    if (!index_->symbols[id].hasBody()) continue;
    if (const auto body = parseBody(*index_, id); !body) return body.error();
  }
  return {};
}

std::span<const std::string> Program::modules() const { return index_->texts; }
std::span<const Kernel> Program::kernels() const { return index_->kernels; }
std::span<const Variable> Program::variables() const { return index_->variables; }

const Kernel* Program::findKernel(std::string_view name) const {
  const auto found = index_->kernel_names.find(name);
  return found != index_->kernel_names.end() ? &index_->kernels[found->second] : nullptr;
}

std::optional<uint32_t> Program::findVariable(std::string_view name) const {
  const auto found = index_->variable_names.find(name);
  if (found == index_->variable_names.end()) return std::nullopt;
  return found->second;
}

Result<Footprint> Program::footprint(const Kernel& kernel) const {
  const auto reached = reach(*this, kernel);
  if (!reached) return reached.error();
  return reached->footprint;
}

uint32_t Program::target() const {
  uint32_t highest = 0;
  for (const Module& module : index_->modules) highest = std::max(highest, module.target);
  return highest;
}

}  // namespace heddle::ptx
