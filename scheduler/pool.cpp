// The pool's public face, and the process-wide instance.
#include "scheduler/pool.h"

#include <pthread.h>

#include <algorithm>

#include "scheduler/crew.h"

namespace heddle::scheduler {

Pool& Pool::instance(unsigned workers) {
  static Pool* pool = nullptr;
  // Unlike a static's guard, pthread_once survives a fork by another thread half way through.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static thread_local unsigned requested = 0;
  requested = workers;
  pthread_once(&once, [] {
    pool = new Pool(requested);
    pthread_atfork(nullptr, nullptr, [] {
      // The parent's crew is abandoned: its threads are gone, and may have held its locks.
      const Crew* parents = pool->crew_.release();
      pool->crew_ = std::make_unique<Crew>(parents->seats());
    });
  });
  return *pool;
}

Pool::Pool(unsigned workers) : crew_(std::make_unique<Crew>(workers)) {}

Pool::~Pool() = default;

unsigned Pool::workers() const { return crew_->seats(); }

void Pool::parallelFor(uint64_t count, LoopBody body, const LoopOptions& options) {
  const uint64_t runs = options.ascending ? count : count / std::max<uint64_t>(options.grain, 1);
  const auto participants = std::min<uint64_t>({runs, options.max_participants, workers()});
  if (participants > 1) {
    crew_->runLoop(count, body, options, participants);
  } else {
    runAlone(count, body, options);
  }
}

}  // namespace heddle::scheduler
