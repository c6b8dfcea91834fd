// A context's streams, errors and settings.
#include "libcuda_shim/core/context.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "jit/kernel.h"
#include "libcuda_shim/core/backlog.h"
#include "libcuda_shim/core/capture_rules.h"
#include "libcuda_shim/core/device.h"
#include "libcuda_shim/core/green_context.h"

namespace heddle::device {
namespace {

constexpr size_t kMaxStackBytes = size_t{512} << 10;
constexpr size_t kStackUnitBytes = 16;
constexpr size_t kSmallestHeapBytes = size_t{4} << 20;

constinit std::atomic<void (*)(const Context&)> memory_releaser = nullptr;

void releaseMemoryOf(const Context& context) {
  if (const auto release = memory_releaser.load()) release(context);
}

struct Contexts {
  std::mutex mutex;
  std::vector<CUcontext> handles;
};

// Kernels of all contexts share one heap, which is emptied when the last context in use is reset.
void resetHeapIfUnused() {
  auto& [mutex, handles] = immortal<Contexts>();
  const std::scoped_lock lock(mutex);
  const bool used = std::ranges::any_of(handles, [](CUcontext handle) {
    const auto context = find<Context>(handle);
    return context && context->active;
  });
  if (!used) jit::resetDeviceHeap();
}

}  // namespace

Pin<Context> Context::open(Device& device, unsigned flags) {
  auto context = create<Context>(nullptr, device, flags);
  auto& [mutex, handles] = immortal<Contexts>();
  const std::scoped_lock lock(mutex);
  std::erase_if(handles, std::not_fn(isLive));
  handles.push_back(handleOf(context));
  return context;
}

std::vector<Pin<Context>> Context::all() {
  std::vector<Pin<Context>> contexts;
  auto& [mutex, handles] = immortal<Contexts>();
  const std::scoped_lock lock(mutex);
  for (CUcontext handle : handles) {
    if (auto context = find<Context>(handle)) contexts.push_back(std::move(context));
  }
  return contexts;
}

Context::Context(Device& device, unsigned flags)
    : flags(flags), device_(device), legacy_queue_(pool()) {
  setDefaults();
}

// A call that overlapped its last reset may have allocated more.
Context::~Context() {
  releaseMemoryOf(*this);
  delete legacy_part_;
}

void Context::setMemoryReleaser(void (*release)(const Context&)) { memory_releaser = release; }

void Context::released() { outlast(legacy_queue_); }

void Context::outlast(scheduler::Queue& queue) {
  if (!queue.idle()) queue.post([self = share(*this)] {});
}

void Context::setDefaults() {
  if (Part* part = legacy_part_) part->reset();
  fault_ = cudaSuccess;
  sticky_ = cudaSuccess;
  limits_[cudaLimitStackSize] = 1024;
  limits_[cudaLimitPrintfFifoSize] = size_t{1} << 20;
  limits_[cudaLimitMallocHeapSize] = size_t{8} << 20;
  limits_[cudaLimitDevRuntimeSyncDepth] = 2;
  limits_[cudaLimitDevRuntimePendingLaunchCount] = 2048;
  limits_[cudaLimitMaxL2FetchGranularity] = 64;
  limits_[cudaLimitPersistingL2CacheSize] = 0;
  cache_config = cudaFuncCachePreferNone;
  bank_config = cudaSharedMemBankSizeFourByte;
}

bool Context::isPrimary() const { return &device_.primary() == this; }

void Context::reset() {
  drain();
  jit::flushDeviceOutput();
  retireOwned();
  releaseMemoryOf(*this);
  active = false;
  resetHeapIfUnused();
  const std::scoped_lock lock(mutex_);
  peers_.clear();
  setDefaults();
}

scheduler::Queue Context::newQueue(bool blocking) {
  constexpr uint64_t kStreamsBetweenCounts = 4096;
  if (++streams_opened_ % kStreamsBetweenCounts == 0) awaitFewerStreams(unfinished(Streams::All));
  return scheduler::Queue(pool(), blocking ? &blocking_queues_ : &non_blocking_queues_);
}

void Context::trackQueue(uint64_t stream_id, scheduler::Queue& queue) {
  const std::scoped_lock lock(mutex_);
  for (const scheduler::Ticket& hold : holds_) queue.waitFor(hold);
  queues_.emplace(stream_id, queue);
}

void Context::forgetQueue(uint64_t stream_id) {
  const std::scoped_lock lock(mutex_);
  queues_.erase(stream_id);
}

Context::Part& Context::legacyPart(std::unique_ptr<Part> (*make)(Context&)) {
  if (Part* part = legacy_part_) return *part;
  const std::scoped_lock lock(mutex_);
  if (legacy_part_ == nullptr) legacy_part_ = make(*this).release();
  return *legacy_part_;
}

std::vector<scheduler::Ticket> Context::unfinished(Streams which) {
  std::vector<scheduler::Ticket> ends = blocking_queues_.unfinished();
  if (which == Streams::All) {
    std::ranges::move(non_blocking_queues_.unfinished(), std::back_inserter(ends));
  }
  return ends;
}

void Context::drain() {
  for (const scheduler::Ticket& end : unfinished(Streams::All)) end.wait();
  if (!legacy_queue_.idle()) legacy_queue_.end().wait();
}

Status Context::synchronise() {
  drain();
  return observe();
}

Status Context::await(const scheduler::Ticket& ticket) {
  ticket.wait();
  return observe();
}

void Context::holdUntil(const scheduler::Ticket& ticket) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(holds_, std::mem_fn(&scheduler::Ticket::reached));
  holds_.push_back(ticket);
  legacy_queue_.waitFor(ticket);
  for (auto& [id, queue] : queues_) queue.waitFor(ticket);
}

void Context::raise(Status fault) {
  Status none = cudaSuccess;
  fault_.compare_exchange_strong(none, fault);
}

Status Context::observe() {
  jit::flushDeviceOutput();
  const Status status = fault_;
  if (status != cudaSuccess) sticky_ = status;
  return status;
}

Status Context::setLimit(int limit, size_t value) {
  if (limit < 0 || limit >= std::ssize(limits_)) return cudaErrorUnsupportedLimit;
  if (limit == cudaLimitStackSize && value > kMaxStackBytes) return cudaErrorInvalidValue;
  if (limit == cudaLimitMallocHeapSize) {
    if (value > totalMemory()) return cudaErrorMemoryAllocation;
    value = std::max(value, kSmallestHeapBytes);
    if (!jit::setDeviceHeapSize(value)) return cudaErrorInvalidValue;
  }
  if (limit == cudaLimitStackSize) value += -value % kStackUnitBytes;
  limits_[limit] = value;
  return cudaSuccess;
}

Status Context::getLimit(size_t& value, int limit) const {
  if (limit < 0 || limit >= std::ssize(limits_)) return cudaErrorUnsupportedLimit;
  value = limits_[limit];
  return cudaSuccess;
}

Status Context::setFlags(unsigned new_flags) {
  if (!validContextFlags(new_flags)) return cudaErrorInvalidValue;
  flags = new_flags;
  return cudaSuccess;
}

Status Context::enablePeer(Context& peer, unsigned peer_flags) {
  if (peer_flags != 0) return cudaErrorInvalidValue;
  if (&peer.device_ == &device_) return cudaErrorPeerAccessUnsupported;
  const std::scoped_lock lock(mutex_);
  return peers_.insert(peer.id()).second ? cudaSuccess : cudaErrorPeerAccessAlreadyEnabled;
}

Status Context::disablePeer(Context& peer) {
  const std::scoped_lock lock(mutex_);
  return peers_.erase(peer.id()) != 0 ? cudaSuccess : cudaErrorPeerAccessNotEnabled;
}

bool Context::reaches(const Context& peer) {
  const std::scoped_lock lock(mutex_);
  return &peer == this || peers_.contains(peer.id());
}

Pin<Context> findContext(CUcontext handle) {
  if (auto context = find<Context>(handle)) return context;
  const auto green = find<GreenContext>(handle);
  return green ? find<Context>(handleOf(green->primary)) : Pin<Context>();
}

bool validContextFlags(unsigned flags) {
  const unsigned schedule = flags & CU_CTX_SCHED_MASK;
  return (flags & ~CU_CTX_FLAGS_MASK) == 0 && (schedule & (schedule - 1)) == 0;
}

Status synchroniseContext(Context& context) {
  HEDDLE_CHECK(refuseIfCapturing(context));
  return context.synchronise();
}

Status setCacheConfig(Context& context, int config) {
  if (!validCacheConfig(config)) return cudaErrorInvalidValue;
  context.cache_config = config;
  return cudaSuccess;
}

Status setBankConfig(Context& context, int config) {
  if (!validBankConfig(config)) return cudaErrorInvalidValue;
  if (config != cudaSharedMemBankSizeDefault) context.bank_config = config;
  return cudaSuccess;
}

void getPriorityRange(Context& /*context*/, int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = kGreatestPriority;
}

}  // namespace heddle::device
