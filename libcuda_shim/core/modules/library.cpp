// Turns images into linked programs.
#include "libcuda_shim/core/modules/library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>

#include "jit/compile/bundle.h"
#include "jit/compile/device_clock.h"
#include "libcuda_shim/core/context.h"
#include "libcuda_shim/core/environment.h"
#include "libcuda_shim/core/memory/memory.h"
#include "libcuda_shim/core/model.h"
#include "libcuda_shim/core/modules/jit_report.h"
#include "libcuda_shim/core/modules/module.h"
#include "libcuda_shim/loader/targets.h"
#include "translator/base/log.h"

namespace heddle::device {
namespace {

// `image` is an address or a span of bytes, which starts as `start` does.
template <class Image>
Library::Contents contentsOf(Image image, const char* start) {
  const std::vector<loader::Fatbin> fatbins = loader::fatbinsOf(image);
  const GpuModel& model = gpuModelToLoad(fatbins);
  const auto lacks_code = [&](const loader::Fatbin& fatbin) {
    return !fatbin.entries.empty() && !loader::hasMachineCode(fatbin, model);
  };
  const bool is_text = fatbins.empty() && std::strncmp(start, ELFMAG, SELFMAG) != 0;
  return {[image, &model] { return loader::readImage(image, model); },
          loader::PackedPtx::of(image, model), is_text || std::ranges::any_of(fatbins, lacks_code),
          fatbins};
}

Error overLimit(const std::string& owner, const char* memory, uint64_t bytes, uint64_t limit) {
  return {Error::Kind::InvalidPtx, owner + " declares " + std::to_string(bytes) + " bytes of " +
                                       memory + " memory, over the device's limit of " +
                                       std::to_string(limit)};
}

// A program's own device link has dropped the constants that nothing uses, and checked the rest.
Result<> checkConstantBytes(const ptx::Program& program, bool linked_by_program) {
  const uint64_t bytes = constantBytes(program.variables());
  if (bytes <= GpuModel::kConstantBytes || linked_by_program) return {};
  return overLimit("the module", "constant", bytes, GpuModel::kConstantBytes);
}

Result<> checkFunctions(const ptx::Program& program) {
  if (auto valid = program.validate(); !valid) return valid;
  const auto shares = [](const std::string& text) { return text.find(".shared") != text.npos; };
  if (std::ranges::none_of(program.modules(), shares)) return {};
  for (const ptx::Kernel& kernel : program.kernels()) {
    const auto memory = program.footprint(kernel);
    // What a kernel lacks fails only its own launch.
    if (!memory && memory.error().kind != Error::Kind::InvalidPtx) continue;
    if (auto fits = memory ? checkSharedBytes(kernel, *memory) : memory.error(); !fits) return fits;
  }
  return {};
}

// The usual advice, to add a flag to nvcc, is of no use to someone who installed PyTorch.
Result<loader::PtxModules> withAdviceForPyTorch(Result<loader::PtxModules> modules) {
  if (modules || modules.error().kind != Error::Kind::Unsupported) return modules;
  return Error{Error::Kind::Unsupported,
               "this build of PyTorch has only machine code for GPUs, as those from PyPI do, and "
               "Heddle needs PTX. conda-forge's has it: CONDA_OVERRIDE_CUDA=12.9 conda create -n "
               "torch -c conda-forge 'pytorch=2.10=cuda129*'"};
}

// Reads an image, and looks for a bundle beside the executable or library that holds it.
Library::Contents readInMemory(const void* image) {
  Dl_info symbol;
  link_map* object = nullptr;
  if (dladdr1(image, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0) {
    jit::offerBundleOf(*object->l_name != '\0' ? object->l_name : "/proc/self/exe");
  }
  Library::Contents contents = contentsOf(image, static_cast<const char*>(image));
  contents.in_library = object != nullptr && *object->l_name != '\0';
  if (contents.in_library && std::strstr(object->l_name, "/libtorch_cuda") != nullptr) {
    contents.read = [read = std::move(contents.read)] { return withAdviceForPyTorch(read()); };
  }
  return contents;
}

Status loadModules(CUlibrary& handle, const Library::Contents& contents,
                   const JitOptions& options) {
  const jit::CompilerWait waiting;
  const auto start = std::chrono::steady_clock::now();
  JitReport report;
  HEDDLE_CHECK(report.open(options));
  const auto library = create<Library>(nullptr);
  const Status status = library->loadChecked(contents);
  report.write(start, library->problem());
  if (status == cudaSuccess) {
    handle = handleOf(library);
  } else {
    library->unload();
  }
  return status;
}

}  // namespace

uint64_t constantBytes(std::span<const ptx::Variable> variables) {
  uint64_t bytes = 0;
  for (const ptx::Variable& variable : variables) {
    if (variable.space == ptx::Variable::Space::Const) bytes += variable.size;
  }
  return bytes;
}

Result<> checkSharedBytes(const ptx::Kernel& kernel, const ptx::Footprint& memory) {
  // From Hopper on, the driver's compiler allows all that a block can have.
  const int most =
      gpuModel().majorVersion() >= 9 ? gpuModel().maxSharedBytes() : GpuModel::kDefaultSharedBytes;
  if (std::cmp_less_equal(memory.static_shared_bytes, most)) return {};
  return overLimit("kernel " + kernel.name, "shared", memory.static_shared_bytes, most);
}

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

Status Library::loadChecked(const Contents& contents) {
  const std::scoped_lock lock(mutex_);
  loaded_ = link(contents, /*validate=*/true);
  return *loaded_;
}

Status Library::load() {
  const std::scoped_lock lock(mutex_);
  if (loaded_) return *loaded_;
  const jit::CompilerWait waiting;
  loaded_ = link(readInMemory(image_), /*validate=*/false);
  return *loaded_;
}

Status Library::link(const Contents& contents, bool validate) {
  const auto& [read, packed, needs_compiling, fatbins, in_library] = contents;
  const bool refused = needs_compiling && environment.ptx_disabled;
  const std::string key =
      packed && !refused ? jit::Source::keyOf(packed->bytes(), validate ? "all" : "") : "";
  auto source = jit::Source::recall(key, [packed] {
    auto modules = packed->unpack();
    return modules ? ptx::Program::link(std::move(*modules)) : modules.error();
  });
  if (source == nullptr) {
    auto modules = read();
    if (!modules) return fail(statusOfImage(modules.error()), modules.error());
    if (refused) {
      return fail(cudaErrorJitCompilationDisabled,
                  {Error::Kind::Unsupported,
                   "it has no machine code for the device, and CUDA_DISABLE_PTX_JIT is set"});
    }
    const auto linked = ptx::Program::link(std::move(*modules));
    if (!linked) return fail(statusOf(linked.error()), linked.error());
    Result<> valid = checkConstantBytes(**linked, !validate && (*linked)->modules().size() > 1);
    if (valid && validate) valid = checkFunctions(**linked);
    if (!valid) return fail(statusOf(valid.error()), valid.error());
    source = std::make_shared<jit::Source>(*linked, key);
  }
  noteDisagreement(fatbins, source->target(), in_library);
  managed_.resize(source->variables().size());
  compiler_ = std::make_unique<jit::Library>(std::move(source));
  return cudaSuccess;
}

const ptx::Program& Library::program() const {
  const auto program = source().program();
  if (!program) throw std::runtime_error(program.error().describe());
  return **program;
}

Status Library::fail(Status status, const Error& error) {
  problem_ = error.describe();
  log(LogLevel::Error, "cannot load a module: ", problem_);
  return status;
}

Kernel& Library::kernel(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  Kernel*& kernel = kernels_[std::string(name)];
  if (kernel == nullptr) kernel = &createPart<Kernel>(*this, *this, name);
  return *kernel;
}

Expected<Pin<Module>> Library::moduleIn(Context& context) {
  HEDDLE_CHECK(load());
  const std::scoped_lock lock(mutex_);
  for (CUmodule handle : modules_) {
    const auto module = find<Module>(handle);
    if (module && &module->context() == &context) return module;
  }
  std::erase_if(modules_, [](CUmodule handle) { return !isLive(handle); });
  const auto module = create<Module>(&context, context, share(*this));
  if (const Status status = module->allocateVariables(managed_); status != cudaSuccess) {
    module->retire();
    return status;
  }
  modules_.push_back(handleOf(module));
  return module;
}

void Library::unload() {
  std::unique_lock lock(mutex_);
  const std::vector<CUmodule> modules = std::exchange(modules_, {});
  lock.unlock();
  for (CUmodule handle : modules) {
    if (const auto module = find<Module>(handle)) module->retire();
  }
  retire();
}

Expected<Pin<Function>> Kernel::functionIn(Context& context) {
  const auto module = library_.moduleIn(context);
  if (!module) return module.status();
  Function* function = (*module)->function(name_);
  if (function != nullptr) return Pin(*module, *function);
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
  return loadModules(handle, contentsOf(std::as_bytes(std::span(bytes)), bytes.c_str()), options);
}

Status getKernel(CUkernel& handle, Library& library, const char* name) {
  if (name == nullptr) return cudaErrorInvalidValue;
  if (library.source().findKernel(name) == nullptr) return cudaErrorSymbolNotFound;
  handle = handleOf(library.kernel(name));
  return cudaSuccess;
}

void countKernels(unsigned& count, Library& library) { count = library.source().kernels().size(); }

Status enumerateKernels(CUkernel* handles, unsigned capacity, Library& library) {
  if (handles == nullptr) return cudaErrorInvalidValue;
  const auto kernels = library.source().kernels();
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
  const auto index = library.source().findVariable(name);
  if (!index || !library.source().variables()[*index].managed) return cudaErrorSymbolNotFound;
  return getLibraryGlobal(context, address, size, library, name);
}

}  // namespace heddle::device
