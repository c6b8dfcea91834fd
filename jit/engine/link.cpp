// Links each kernel's object file with ORC, in a library of its own.
#include "jit/engine/link.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <mutex>

#include "jit/engine/announce.h"

namespace heddle::jit {
namespace {

namespace orc = llvm::orc;

// Supplies routines, and the helpers of libc, libm and libgcc that the code generator may call.
class Imports final : public orc::DefinitionGenerator {
 public:
  explicit Imports(FindRoutine find_routine) : find_routine_(find_routine) {}

  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/,
                            orc::JITDylib& library, orc::JITDylibLookupFlags /*flags*/,
                            const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      void* address = find_routine_(*name);
      if (address == nullptr) address = dlsym(RTLD_DEFAULT, (*name).str().c_str());
      if (address != nullptr) found[name] = orc::ExecutorSymbolDef::fromPtr(address);
    }
    if (found.empty()) return llvm::Error::success();
    return library.define(orc::absoluteSymbols(std::move(found)));
  }

 private:
  FindRoutine find_routine_;
};

// ORC links on the thread that asks, and reports the cause of a failure on the side.
class Linker {
 public:
  Linker()
      : session_(llvm::cantFail(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_) {
    session_.setErrorReporter([this](llvm::Error error) {
      const std::scoped_lock lock(mutex_);
      cause_ = llvm::toString(std::move(error));
    });
  }

  Result<Loaded> link(std::string_view object, FindRoutine find_routine, const Audience& audience) {
    orc::JITDylib& library = session_.createBareJITDylib(std::to_string(libraries_++));
    library.addGenerator(std::make_unique<Imports>(find_routine));
    if (auto error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) {
      return fail(library, std::move(error));
    }
    auto entry = lookUp(library, kEntryName);
    if (!entry) return fail(library, entry.takeError());
    const auto find = [&](std::string_view name) {
      const auto symbol = llvm::expectedToOptional(lookUp(library, name));
      return symbol ? symbol->getAddress().getValue() : 0;
    };
    if (audience.perf) announceToPerf(object, find, audience.kernel);
    auto announced = audience.debugger ? announceToDebugger(object, find) : nullptr;
    return Loaded(entry->toPtr<void*>(), [this, &library, announced](void*) mutable {
      announced.reset();
      remove(library);
    });
  }

 private:
  llvm::Expected<orc::ExecutorSymbolDef> lookUp(orc::JITDylib& library, std::string_view name) {
    return session_.lookup(
        orc::makeJITDylibSearchOrder(&library, orc::JITDylibLookupFlags::MatchAllSymbols),
        session_.intern(name));
  }

  void remove(orc::JITDylib& library) { llvm::consumeError(session_.removeJITDylib(library)); }

  Error fail(orc::JITDylib& library, llvm::Error error) {
    const std::string symptom = llvm::toString(std::move(error));
    remove(library);
    const std::scoped_lock lock(mutex_);
    return {Error::Kind::Internal,
            "cannot link a kernel: " + (cause_.empty() ? symptom : std::exchange(cause_, ""))};
  }

  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  std::atomic<uint64_t> libraries_ = 0;
  std::mutex mutex_;  // guards cause_
  std::string cause_;
};

}  // namespace

Result<Loaded> linkObject(std::string_view object, FindRoutine find_routine,
                          const Audience& audience) {
  static Linker linker;
  return linker.link(object, find_routine, audience);
}

}  // namespace heddle::jit
