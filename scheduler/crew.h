// The threads behind a pool, and the rules for who computes.
//
// There are as many seats as workers, and a thread computes only while it holds one. A host thread
// that joins the work takes a seat, so one worker stays asleep. Work is offered in two places: a
// lock-free list of jobs, and a board of loops that have room for helpers. Whoever offers work, or
// frees a seat or takes work while more is on offer, makes sure that a worker is searching.
// A watchdog adds a seat when work has been on offer for long and nobody took any. The seat goes
// again when one of the long pieces of work ends.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <boost/lockfree/queue.hpp>
#include <boost/lockfree/stack.hpp>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "scheduler/loop.h"
#include "scheduler/waiting.h"

namespace heddle::scheduler {

// Serial work that any one thread may take on: a queue.
class Job {
 public:
  // Called once for each Crew::offer. False if nothing is left to do; the job may then be gone.
  virtual bool claim() = 0;
  // Follows a successful claim. The job may be gone afterwards.
  virtual void run() = 0;

  [[nodiscard]] uint64_t finishedSteps() const { return finished_; }

  // The job whose step this thread is running. Loops started meanwhile belong to it.
  static thread_local const Job* current;

 protected:
  ~Job() = default;

  alignas(kCacheLine) std::atomic<uint64_t> finished_ = 0;
};

class Crew {
 public:
  // This thread's hold on a seat. If the thread has one already, that one is used.
  class Seat {
   public:
    explicit Seat(Crew& crew);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    bool tryTake();
    // Takes a seat even if none is free.
    void take();
    void release();

   private:
    Crew& crew_;
    Crew* const outer_;
  };

  explicit Crew(unsigned seats);
  ~Crew();

  [[nodiscard]] unsigned seats() const { return seats_; }
  // Whether a thread without a seat can spin without taking a core from one that has a seat.
  [[nodiscard]] bool hasSpareCore() const { return seated_ < cores_; }
  [[nodiscard]] bool hasJobs() const { return offered_jobs_ > 0; }

  void offer(Job& job);
  void runLoop(uint64_t count, LoopBody body, const LoopOptions& options, unsigned participants);
  // Takes part in a loop of one of the job's first `steps` steps, if there is one with room.
  bool helpWith(const Job& job, uint64_t steps);

 private:
  static constexpr unsigned kBoardSize = 64;  // a bit of open_loops_ for each

  // Who may still enter a loop, and who is in it. `round` tells one use of a posting from the next.
  struct alignas(uint64_t) Door {
    uint32_t round = 0;
    uint16_t places = 0;
    uint16_t inside = 0;
  };
  struct alignas(kCacheLine) Posting {
    std::atomic<Door> door;
    std::atomic<const Job*> job = nullptr;
    std::atomic<bool> ascending = false;
    Bell emptied;
    Loop loop;
  };
  struct Worker {
    Crew* crew = nullptr;
    pthread_t thread{};
    std::condition_variable alarm;
    bool asleep = false;
  };

  bool tryTakeSeat();
  void dropExtraSeat();
  [[nodiscard]] bool hasWork() const { return hasJobs() || open_loops_ != 0; }
  [[nodiscard]] bool crowded() const;

  template <class Filter>
  std::optional<unsigned> enterLoop(const Filter& wanted);
  void helpAndLeave(unsigned index);
  void closeLoop(unsigned index, Seat& seat);

  void announce(unsigned searchers);
  void passOnWork();
  bool wakeWorker();
  void work(Worker& worker);
  bool search();
  void useSeat();
  bool runSomething();

  void watch();
  [[nodiscard]] bool mayStarve() const;

  const unsigned seats_;
  const unsigned cores_;  // how many threads may compute or spin at once

  alignas(kCacheLine) std::atomic<unsigned> seated_ = 0;
  std::atomic<unsigned> limit_ = seats_;  // the seats, with the watchdog's extra ones
  std::atomic<unsigned> extensions_ = 0;  // how often the watchdog has raised the limit
  std::atomic<unsigned> searching_ = 0;   // workers that are awake and have no work
  std::atomic<int> offered_jobs_ = 0;
  std::atomic<uint64_t> taken_jobs_ = 0;
  std::atomic<bool> watching_ = false;
  alignas(kCacheLine) std::atomic<uint64_t> open_loops_ = 0;

  boost::lockfree::queue<Job*> jobs_{kBoardSize};
  boost::lockfree::stack<unsigned, boost::lockfree::capacity<kBoardSize>> free_postings_;
  std::array<Posting, kBoardSize> board_;

  std::mutex mutex_;  // guards the rest, and is taken only to sleep or to wake
  std::deque<Worker> workers_;
  std::vector<Worker*> sleepers_;  // the last has the warmest cache
  std::optional<pthread_t> watchdog_;
  std::condition_variable watchdog_alarm_;
  bool stopping_ = false;
};

}  // namespace heddle::scheduler
