// The steps of an earlier block in shared memory, which all passed. Most blocks of a launch take
// the same steps at the same offsets, so a block needs no screening there while it follows them.
#pragma once

#include <vector>

#include "jit/check/screen/runs.h"

namespace heddle::check {

// What the screen of shared memory depends on.
struct Step {
  enum class Kind : uint8_t { Access, Barrier, WarpSync };

  Kind kind;
  uint32_t number = 0;  // of the probe or the warp
  GangAddresses gang{};
};

class Trail {
 public:
  void clear() {
    marks_.clear();
    addresses_.clear();
  }
  void startBlock() {
    followed_ = 0;
    state_ = State::Follows;
  }

  // If the block has followed the trail and this is its next step: the window that the step left.
  [[gnu::always_inline]] const Window* follow(const Step& step) {
    if (state_ != State::Follows || followed_ == marks_.size()) return nullptr;
    const Mark& mark = marks_[followed_];
    const auto& [kind, number, gang] = mark.step;
    uint64_t differs = (static_cast<uint32_t>(kind) ^ static_cast<uint32_t>(step.kind)) |
                       (number ^ step.number) | (gang.first ^ step.gang.first) |
                       (gang.lanes ^ step.gang.lanes) | (gang.group ^ step.gang.group) |
                       (gang.stride ^ step.gang.stride);
    if (differs != 0) return nullptr;
    const uint64_t* known = addresses_.data() + mark.first_address;
    for (uint32_t each = 0; each != mark.addresses; ++each) {
      differs |= known[each] ^ step.gang.addresses[each];
    }
    if (differs != 0) return nullptr;
    ++followed_;
    return &mark.window;
  }

  // Calls screen(step) for those that the block has followed, and forgets the rest.
  template <class Screen>
  void leave(const Screen& screen) {
    if (state_ != State::Follows) return;
    state_ = State::Extends;
    if (followed_ != marks_.size()) addresses_.resize(marks_[followed_].first_address);
    marks_.resize(followed_);
    for (Mark& mark : marks_) {
      mark.step.gang.addresses = addresses_.data() + mark.first_address;
      screen(mark.step);
    }
  }

  // For each step after the block has left, once it has passed.
  void extend(const Step& step, Window window) {
    constexpr size_t kMostMarks = 1 << 14;
    constexpr size_t kMostAddresses = 1 << 16;
    if (marks_.size() == kMostMarks || addresses_.size() >= kMostAddresses) end();
    if (state_ != State::Extends) return;
    const auto own = step.gang.used();
    marks_.push_back({step, window, static_cast<uint32_t>(addresses_.size()),
                      static_cast<uint32_t>(own.size())});
    addresses_.insert(addresses_.end(), own.begin(), own.end());
  }
  // The block does what no step describes.
  void end() { state_ = State::Ended; }

 private:
  enum class State : uint8_t { Follows, Extends, Ended };
  struct Mark {
    Step step;
    Window window;
    uint32_t first_address;
    uint32_t addresses;
  };

  std::vector<Mark> marks_;
  std::vector<uint64_t> addresses_;
  size_t followed_ = 0;
  State state_ = State::Follows;
};

}  // namespace heddle::check
