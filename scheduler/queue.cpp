// Runs a queue's steps in order, on a worker or on a thread that waits for them.
//
// Invariant: a queue whose next step could run is either running or on offer to the crew. So a
// thread that waits may always go to sleep.
#include "scheduler/queue.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "scheduler/crew.h"

namespace heddle::scheduler {

class QueueState final : public Job, public std::enable_shared_from_this<QueueState> {
 public:
  explicit QueueState(Crew& crew) : crew_(crew) {}

  Ticket push(Task&& task, const Ticket& after) {
    std::unique_lock lock(mutex_);
    incoming_.emplace_back(std::move(task), after);
    const uint64_t position = pushed_.load(std::memory_order_relaxed) + 1;
    pushed_.store(position, std::memory_order_release);
    offerIfRunnable(std::move(lock));
    return {shared_from_this(), position};
  }

  void waitFor(const Ticket& ticket) {
    if (ticket.queue_.get() != this && !ticket.reached()) push({}, ticket);
  }

  Ticket end() { return {shared_from_this(), pushed_}; }
  [[nodiscard]] bool idle() const { return reached(pushed_); }
  [[nodiscard]] bool reached(uint64_t position) const { return finished_ >= position; }

  void wait(uint64_t position) {
    Crew::Seat seat(crew_);
    for (Spin spin; !reached(position);) {
      const bool seated = seat.tryTake();
      if (advance(position, seated)) {
        spin = {};
      } else if (!(seated || crew_.hasSpareCore()) || !spin.pause()) {
        seat.release();
        progress_.sleepUntil([&] {
          const std::lock_guard lock(mutex_);
          return !notifyAt(position);
        });
      }
    }
  }

  bool claim() override {
    std::shared_ptr<QueueState> self;  // outlives the lock
    const std::lock_guard lock(mutex_);
    self = std::move(offered_);
    if (!runnable()) return false;
    running_ = true;
    claimed_ = std::move(self);
    return true;
  }

  void run() override {
    const std::shared_ptr<QueueState> self = std::move(claimed_);
    // Queues take turns when there are more of them than workers.
    runSteps([&] { return crew_.hasJobs(); });
  }

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  // A task, or a wait for another queue.
  struct Step {
    Step(Task&& task, Ticket after) : task(std::move(task)), after(std::move(after)) {}
    Task task;
    Ticket after;
  };
  struct Dependent {
    uint64_t position = 0;
    std::shared_ptr<QueueState> queue;
  };

  // Needs the mutex.
  [[nodiscard]] bool runnable() const { return !running_ && !idle() && blocker_.reached(); }

  void offerIfRunnable(std::unique_lock<std::mutex> lock) {
    if (offered_ || !runnable()) return;
    offered_ = shared_from_this();
    lock.unlock();
    crew_.offer(*this);
  }

  // Does some of the work that the position depends on. False if there was none to take.
  bool advance(uint64_t position, bool seated) {
    if (running_) return seated && crew_.helpWith(*this, position);
    std::unique_lock lock(mutex_);
    if (running_ || reached(position)) return false;
    if (!blocker_.reached()) {
      const Ticket blocker = blocker_;
      lock.unlock();
      blocker.wait();
      return true;
    }
    if (!seated) return false;
    running_ = true;
    lock.unlock();
    runSteps([&] { return reached(position); });
    return true;
  }

  // The caller has set running_. Runs steps until none is left, one is blocked, or it has enough.
  template <class Condition>
  void runSteps(const Condition& enough) {
    const Job* const outer = std::exchange(current, this);
    Ticket blocker;
    while (Step* step = nextStep()) {
      if (!step->after.reached()) {
        blocker = step->after;
        break;
      }
      if (step->task) step->task();
      step->task.reset();
      step->after = {};
      ++next_;
      if (++finished_ >= notify_at_) notify();
      if (enough()) break;
    }
    current = outer;

    std::unique_lock lock(mutex_);
    running_.store(false, std::memory_order_release);
    const Ticket previous = std::exchange(blocker_, blocker);
    offerIfRunnable(std::move(lock));
    if (blocker.queue_) blocker.queue_->resumeAt(blocker.position_, shared_from_this());
  }

  // Steps are taken over in batches, so that the pushing and the running thread rarely meet.
  Step* nextStep() {
    if (next_ == batch_.size()) {
      if (idle()) return nullptr;
      batch_.clear();
      next_ = 0;
      const std::lock_guard lock(mutex_);
      batch_.swap(incoming_);
    }
    return &batch_[next_];
  }

  // Needs the mutex. Asks for notify() at the position; false if it is too late for that.
  bool notifyAt(uint64_t position) {
    notify_at_ = std::min(notify_at_.load(), position);
    return !reached(position);
  }

  void resumeAt(uint64_t position, std::shared_ptr<QueueState> queue) {
    {
      const std::lock_guard lock(mutex_);
      if (notifyAt(position)) return dependents_.push_back({position, std::move(queue)});
    }
    queue->offerIfRunnable(std::unique_lock(queue->mutex_));
  }

  // Sleepers that wait for a later position ask again when they wake.
  void notify() {
    std::vector<std::shared_ptr<QueueState>> resumed;
    {
      const std::lock_guard lock(mutex_);
      notify_at_ = kNever;
      for (Dependent& dependent : dependents_) {
        if (!notifyAt(dependent.position)) resumed.push_back(std::move(dependent.queue));
      }
      std::erase_if(dependents_, [](const Dependent& dependent) { return !dependent.queue; });
    }
    progress_.ring();
    for (const auto& queue : resumed) queue->offerIfRunnable(std::unique_lock(queue->mutex_));
  }

  Crew& crew_;
  std::atomic<uint64_t> notify_at_ = kNever;
  Bell progress_;

  // These belong to the thread that has set running_.
  std::vector<Step> batch_;
  size_t next_ = 0;
  std::shared_ptr<QueueState> claimed_;  // keeps a dropped queue alive from claim() to run()

  alignas(kCacheLine) std::mutex mutex_;  // guards changes to the rest
  std::atomic<uint64_t> pushed_ = 0;
  std::atomic<bool> running_ = false;
  std::vector<Step> incoming_;
  std::shared_ptr<QueueState> offered_;  // this queue, while the crew's list points to it
  Ticket blocker_;                       // what the next step was last seen waiting for
  std::vector<Dependent> dependents_;
};

bool Ticket::reached() const { return !queue_ || queue_->reached(position_); }

void Ticket::wait() const {
  if (!reached()) queue_->wait(position_);
}

Queue::Queue(Pool& pool) : state_(std::make_shared<QueueState>(*pool.crew_)) {}

Ticket Queue::push(Task task) { return state_->push(std::move(task), {}); }

void Queue::waitFor(const Ticket& ticket) { state_->waitFor(ticket); }

Ticket Queue::end() const { return state_->end(); }

bool Queue::idle() const { return state_->idle(); }

}  // namespace heddle::scheduler
