// Links PTX, gives its variables memory, packs arguments and launches.
#include "tests/support/ptx_runner.h"

#include <algorithm>
#include <cstring>

#include "jit/compile/fitter.h"
#include "jit/execute/guards.h"
#include "jit/memory/ranges.h"

namespace heddle::test {
namespace {

// Sizes `storage` to hold `bytes` zeros at an aligned address, and returns that.
std::byte* allocate(std::vector<std::byte>& storage, size_t bytes, size_t alignment) {
  storage.resize(bytes + alignment);
  void* start = storage.data();
  size_t space = storage.size();
  return static_cast<std::byte*>(std::align(alignment, bytes, start, space));
}

jit::Sizes sizesOf(const Launch& launch, std::span<const ptx::Parameter> parameters) {
  jit::Sizes sizes;
  for (const uint32_t side : {0, 1, 2})
    sizes.push_back(jit::LaunchSizes({}, launch).of(gridSide(side)));
  for (const ptx::Parameter& one : parameters) {
    if (one.size != 4 && one.size != 8) continue;
    const Size size = jit::LaunchSizes({}, launch).of({one.offset, static_cast<uint8_t>(one.size)});
    if (size.value <= UINT32_MAX) sizes.push_back(size);
  }
  return sizes;
}

void addStoredSizes(jit::Sizes& sizes, const Launch& launch, const KernelTraits& traits) {
  for (const SizeField field : traits.sizes) {
    if (field.home != SizeField::Home::Constant && field.home != SizeField::Home::Pointee) continue;
    const Size size = jit::LaunchSizes(traits.guards, launch).of(field);
    if (size.value != jit::kUnknownSize) sizes.push_back(size);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  if (outcome.error) return stream << "error: " << outcome.error->describe();
  stream << nameOf(outcome.tier) << " tier: ";
  return stream << (outcome.fault ? outcome.fault->message : "ok");
}

PtxRunner::PtxRunner(std::string module, Memory memory)
    : PtxRunner(std::vector{std::move(module)}, memory) {}

PtxRunner::PtxRunner(std::vector<std::string> modules, Memory memory)
    : memory_(memory), program_(ptx::Program::link(std::move(modules))) {
  memory == Memory::Any ? jit::admit(nullptr, size_t{1} << 63) : jit::revoke(nullptr);
  if (!program_) return;
  library_ = std::make_unique<jit::Library>(*program_);
  allocateVariables();
}

void PtxRunner::allocateVariables() {
  const auto variables = (*program_)->variables();
  for (const ptx::Variable& variable : variables) {
    std::byte* memory =
        allocate(storage_.emplace_back(), variable.size, std::max(variable.alignment, 256U));
    std::ranges::copy(variable.initial, memory);
    addresses_.push_back(reinterpret_cast<uint64_t>(memory));
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    for (const auto& [offset, target, addend, byte] : variables[i].relocations) {
      const uint64_t value = (addresses_[target] + addend) >> (byte < 0 ? 0 : 8 * byte);
      std::memcpy(reinterpret_cast<void*>(addresses_[i] + offset), &value, byte < 0 ? 8 : 1);
    }
  }
}

Result<const ptx::Kernel*> PtxRunner::findKernel(std::string_view name) const {
  if (!program_) return program_.error();
  if (const ptx::Kernel* kernel = (*program_)->findKernel(name)) return kernel;
  return Error{Error::Kind::Unresolved, "no kernel named " + std::string(name)};
}

Outcome PtxRunner::runWithBytes(std::string_view kernel, const Config& config,
                                const std::vector<std::span<const std::byte>>& arguments) {
  const auto found = findKernel(kernel);
  if (!found) return {.error = found.error()};
  const auto& parameters = (*found)->parameters;
  if (!std::ranges::equal(parameters, arguments, {}, &ptx::Parameter::size,
                          &std::span<const std::byte>::size)) {
    return {.error = Error{Error::Kind::Internal, "the arguments do not match the parameters"}};
  }
  std::vector<std::byte> storage;
  std::byte* packed = allocate(storage, (*found)->parameter_bytes, 64);
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::ranges::copy(arguments[i], packed + parameters[i].offset);
  }

  // Its guards would fail for host pointers, so the usual code is not worth compiling.
  Specialisation specialisation = config.specialisation();
  specialisation.foreign = memory_ == Memory::Any;
  const Launch launch{.grid = config.grid,
                      .block = config.block,
                      .dynamic_shared_bytes = config.dynamic_shared_bytes,
                      .parameters = packed,
                      .variables = addresses_.data(),
                      .cluster = config.cluster};
  if (config.fitted) {
    jit::Sizes sizes = sizesOf(launch, parameters);
    if (config.fits_memory) {
      const auto general = library_->code(**found, specialisation);
      if (!general) return {.error = general.error()};
      addStoredSizes(sizes, launch, jit::traitsOf(**general));
    }
    specialisation.sizes = std::move(sizes);
    specialisation.cache_bytes = 1;
  }
  const auto code = library_->code(**found, specialisation);
  if (!code) return {.error = code.error()};
  return {.fault = jit::run(**code, launch, config.options), .tier = jit::traitsOf(**code).tier};
}

Result<jit::Inspection> PtxRunner::inspect(std::string_view kernel, const Config& config,
                                           jit::Listing listing, std::string_view cpu) const {
  const auto found = findKernel(kernel);
  if (!found) return found.error();
  return jit::inspect(**program_, **found, config.specialisation(), listing, cpu);
}

}  // namespace heddle::test
