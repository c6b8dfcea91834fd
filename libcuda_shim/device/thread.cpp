// A host thread's state, current context and default streams.
#include "libcuda_shim/device/thread.h"

#include <pthread.h>

#include <memory>

#include "libcuda_shim/device/context.h"
#include "libcuda_shim/device/device.h"
#include "libcuda_shim/device/stream.h"

namespace heddle::device {
namespace {

// A thread_local object would be gone before the program's own destructors have made their last
// calls. A key's destructor runs after those, and not at all at exit.
thread_local HostThread* state = nullptr;

void endThread(void* ending) {
  const std::unique_ptr<HostThread> thread(static_cast<HostThread*>(ending));
  state = nullptr;
  if (isForkedChild()) return;
  for (CUstream handle : thread->streams) {
    if (auto* stream = find<Stream>(handle)) stream->context().closeStream(*stream);
  }
}

void beginThread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, endThread);
    return made;
  }();
  state = new HostThread;
  pthread_setspecific(key, state);
}

}  // namespace

HostThread& thisThread() {
  if (state == nullptr) beginThread();
  return *state;
}

CUcontext currentContextHandle() {
  const std::vector<CUcontext>& contexts = thisThread().contexts;
  return contexts.empty() ? nullptr : contexts.back();
}

void setCurrentContext(CUcontext context) {
  std::vector<CUcontext>& contexts = thisThread().contexts;
  if (!contexts.empty()) contexts.pop_back();
  if (context != nullptr) contexts.push_back(context);
}

Expected<Context*> liveContext(Api api, CUcontext handle) {
  CUcontext wanted = handle != nullptr ? handle : currentContextHandle();
  if (wanted == nullptr) {
    if (api == Api::Driver) return cudaErrorDeviceUninitialized;
    wanted = handleOf(findDevice(thisThread().default_device)->primary());
    setCurrentContext(wanted);
  }
  auto* context = find<Context>(wanted);
  if (context == nullptr)
    return handle != nullptr ? cudaErrorDeviceUninitialized : cudaErrorContextIsDestroyed;
  if (context->isPrimary()) HEDDLE_CHECK(context->device().activatePrimary(api));
  return context;
}

Stream& perThreadStream(Context& context) {
  std::vector<CUstream>& streams = thisThread().streams;
  for (CUstream handle : streams) {
    auto* stream = find<Stream>(handle);
    if (stream != nullptr && &stream->context() == &context) return *stream;
  }
  std::erase_if(streams, [](CUstream handle) { return findObject(handle) == nullptr; });
  Stream& stream = context.openStream(cudaStreamDefault, 0);
  streams.push_back(handleOf(stream));
  return stream;
}

}  // namespace heddle::device
