// Turns images into linked programs.
#include "libcuda_shim/device/library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <span>

#include "jit/bundle.h"
#include "jit/log.h"
#include "libcuda_shim/device/context.h"
#include "libcuda_shim/device/jit_report.h"
#include "libcuda_shim/device/memory.h"
#include "libcuda_shim/device/module.h"

namespace heddle::device {
namespace {

// Reads an image, and looks for a bundle beside the executable or library that holds it.
Result<loader::PtxModules> readInMemory(const void* image) {
  Dl_info symbol;
  link_map* object = nullptr;
  if (dladdr1(image, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0) {
    jit::offerBundleOf(*object->l_name != '\0' ? object->l_name : "/proc/self/exe");
  }
  return loader::readImage(image);
}

Status loadModules(CUlibrary& handle, Result<loader::PtxModules> modules,
                   const JitOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  JitReport report;
  HEDDLE_CHECK(report.open(options));
  auto& library = create<Library>(nullptr);
  const Status status = library.loadChecked(std::move(modules));
  report.write(start, library.problem());
  if (status == cudaSuccess) {
    handle = handleOf(library);
  } else {
    library.unload();
  }
  return status;
}

}  // namespace

Status statusOf(const Error& error) {
  switch (error.kind) {
    case Error::Kind::InvalidPtx:
    case Error::Kind::Unresolved: return cudaErrorInvalidPtx;
    case Error::Kind::Unsupported: return cudaErrorNotSupported;
    default: return cudaErrorUnknown;
  }
}

Library::~Library() {
  for (const uint64_t address : managed_) releaseRange(std::bit_cast<void*>(address));
}

Status Library::loadChecked(Result<loader::PtxModules> modules) {
  const std::scoped_lock lock(mutex_);
  loaded_ = link(std::move(modules), /*validate=*/true);
  return *loaded_;
}

Status Library::load() {
  const std::scoped_lock lock(mutex_);
  if (!loaded_) loaded_ = link(readInMemory(image_), /*validate=*/false);
  return *loaded_;
}

Status Library::link(Result<loader::PtxModules> modules, bool validate) {
  if (!modules) return fail(statusOfImage(modules.error()), modules.error());
  const auto linked = ptx::Program::link(std::move(*modules));
  if (!linked) return fail(statusOf(linked.error()), linked.error());
  if (validate) {
    const auto valid = (*linked)->validate();
    if (!valid) return fail(statusOf(valid.error()), valid.error());
  }
  compiler_ = std::make_unique<jit::Library>(*linked);
  managed_.resize(program().variables().size());
  return cudaSuccess;
}

Status Library::fail(Status status, const Error& error) {
  problem_ = error.describe();
  log(LogLevel::Error, "cannot load a module: ", problem_);
  return status;
}

Kernel& Library::kernel(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  Kernel*& kernel = kernels_[std::string(name)];
  if (kernel == nullptr) kernel = &create<Kernel>(this, *this, name);
  return *kernel;
}

Expected<Module*> Library::moduleIn(Context& context) {
  HEDDLE_CHECK(load());
  const std::scoped_lock lock(mutex_);
  for (CUmodule handle : modules_) {
    auto* module = find<Module>(handle);
    if (module != nullptr && &module->context() == &context) return module;
  }
  std::erase_if(modules_, [](CUmodule handle) { return findObject(handle) == nullptr; });
  auto& module = create<Module>(&context, context, share(*this));
  if (const Status status = module.allocateVariables(managed_); status != cudaSuccess) {
    module.retire();
    return status;
  }
  modules_.push_back(handleOf(module));
  return &module;
}

void Library::unload() {
  for (CUmodule handle : modules_) {
    if (auto* module = find<Module>(handle)) module->retire();
  }
  retire();
}

Expected<Function*> Kernel::functionIn(Context& context) {
  const auto module = library_.moduleIn(context);
  if (!module) return module.status();
  Function* function = (*module)->function(name_);
  if (function != nullptr) return function;
  log(LogLevel::Error, "kernel ", name_, " is missing from the program's PTX");
  return cudaErrorInvalidDeviceFunction;
}

Status loadLibrary(CUlibrary& handle, const void* image, JitOptions options) {
  if (image == nullptr) return cudaErrorInvalidValue;
  return loadModules(handle, readInMemory(image), options);
}

Status loadLibraryFile(CUlibrary& handle, const char* path, JitOptions options) {
  if (path == nullptr) return cudaErrorInvalidValue;
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error) return cudaErrorFileNotFound;
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    return cudaErrorFileNotFound;
  }
  jit::offerBundleOf(path);
  return loadModules(handle, loader::readImage(std::as_bytes(std::span(bytes))), options);
}

Status getKernel(CUkernel& handle, Library& library, const char* name) {
  if (name == nullptr) return cudaErrorInvalidValue;
  if (library.program().findKernel(name) == nullptr) return cudaErrorSymbolNotFound;
  handle = handleOf(library.kernel(name));
  return cudaSuccess;
}

void countKernels(unsigned& count, Library& library) { count = library.program().kernels().size(); }

Status enumerateKernels(CUkernel* handles, unsigned capacity, Library& library) {
  if (handles == nullptr) return cudaErrorInvalidValue;
  const auto kernels = library.program().kernels();
  for (size_t i = 0; i < std::min<size_t>(capacity, kernels.size()); ++i) {
    handles[i] = handleOf(library.kernel(kernels[i].name));
  }
  return cudaSuccess;
}

Status getLibraryGlobal(Context& context, void** address, size_t* size, Library& library,
                        const char* name) {
  const auto module = library.moduleIn(context);
  return module ? getGlobal(address, size, **module, name) : module.status();
}

Status getLibraryManaged(Context& context, void** address, size_t* size, Library& library,
                         const char* name) {
  if (name == nullptr) return cudaErrorInvalidValue;
  const auto index = library.program().findVariable(name);
  if (!index || !library.program().variables()[*index].managed) return cudaErrorSymbolNotFound;
  return getLibraryGlobal(context, address, size, library, name);
}

}  // namespace heddle::device
