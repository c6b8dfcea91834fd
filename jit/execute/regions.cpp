// Schedules the regions of a vector-tier block while its threads are not in step, and completes the
// warp operations that vector code leaves to routines.
#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <string>
#include <utility>

#include "jit/execute/fault.h"
#include "jit/execute/reduction.h"
#include "jit/execute/routine.h"
#include "jit/execute/runner.h"
#include "translator/frame.h"

namespace heddle::jit {
namespace {

template <class Visit>
void forEachLane(uint32_t lanes, Visit visit) {
  if (lanes == ~0U) {  // so that the loop can be unrolled
    for (int lane = 0; lane < int{kWarpSize}; ++lane) visit(lane);
    return;
  }
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

template <class Value>
uint32_t lanesWith(const Value* values, Value wanted) {
  uint32_t lanes = 0;
#pragma GCC unroll 32
  for (uint32_t lane = 0; lane < kWarpSize; ++lane)
    lanes |= values[lane] == wanted ? 1U << lane : 0;
  return lanes;
}

void matchLanes(uint32_t active, const uint32_t* members, const uint64_t* values,
                uint32_t* results) {
  while (active != 0) {
    const uint64_t value = values[std::countr_zero(active)];
    const uint32_t equal = lanesWith(values, value) & active;
    forEachLane(equal, [&](int lane) { results[lane] = equal & members[lane]; });
    active &= ~equal;
  }
}

template <class Value>
void gangReduce(uint32_t active, const uint32_t* members, const Value* values, uint32_t operation,
                uint32_t* results) {
  while (active != 0) {
    const int first = std::countr_zero(active);
    const uint32_t others = members[first] & active & ~(1U << first);
    auto total = static_cast<uint32_t>(values[first]);
    forEachLane(others, [&](int lane) {
      total = combine(static_cast<WarpReduction>(operation), total,
                      static_cast<uint32_t>(values[lane]));
    });
    forEachLane(others | 1U << first, [&](int lane) { results[lane] = total; });
    active &= ~others & (active - 1);
  }
}

class Schedule {
 public:
  Schedule(Block& block, std::span<const PointInfo> points, uint32_t warps)
      : block_(block),
        frame_(*reinterpret_cast<Frame*>(block.scratch)),
        states_(reinterpret_cast<PointState*>(&frame_ + 1)),
        points_(points),
        warps_(warps) {}

  // Puts the threads of the next point to resume in Frame::running.
  uint32_t next() {
    uint32_t point = find(frame_.has_ready, 0);
    if (point == kNoPoint) {
      point = find(frame_.has_waiting, 0);
      if (point == kNoPoint) return end();
      // Usually all threads have come to one point.
      if (find(frame_.has_waiting, point + 1) == kNoPoint && passTogether(point))
        return run(point, states_[point].waiting, frame_.has_waiting);
      wake();
      point = find(frame_.has_ready, 0);
    }
    return point != kNoPoint ? run(point, states_[point].ready, frame_.has_ready) : end();
  }

 private:
  using Flags = std::array<uint8_t, kMaxPoints>;

  uint32_t run(uint32_t point, ThreadSet& threads, Flags& flags) {
    for (uint32_t warp = 0; warp < warps_; ++warp) {
      frame_.running[warp] = std::exchange(threads[warp], 0);
    }
    flags[point] = 0;
    return point;
  }

  // Lets all live threads pass the point at which they wait, if that is simple.
  bool passTogether(uint32_t point) {
    const PointKind kind = kindOf(point);
    if (kind == PointKind::Barrier) frame_.verdict = std::exchange(frame_.votes, 0);
    if (kind < PointKind::WarpSync) return kind == PointKind::Barrier || kind == PointKind::Order;
    const ThreadSet& waiting = states_[point].waiting;
    for (uint32_t warp = 0; warp < warps_; ++warp) {
      if ((waiting[warp] & ~lanesWith(membersOf(warp), ~0U)) != 0) return false;
    }
    for (uint32_t warp = 0; warp < warps_; ++warp) {
      if (waiting[warp] != 0) complete(kind, warp, waiting[warp]);
    }
    return true;
  }

  [[nodiscard]] const uint32_t* membersOf(uint32_t warp) const {
    return &frame_.exchange.members[size_t{warp} * kWarpSize];
  }

  uint32_t end() {
    runnerOf(&block_).barriers.clear();
    return kNoPoint;
  }

  [[nodiscard]] uint32_t find(const Flags& flags, uint32_t from) const {
    // The flags were just stored one by one, so a wide load of them stalls. That pays only for
    // many.
    constexpr uint32_t kFew = 32;
    const uint32_t near = std::min<uint32_t>(from + kFew, points_.size());
    for (uint32_t point = from; point < near; ++point) {
      if (flags[point] != 0) return point;
    }
    if (near == points_.size()) return kNoPoint;
    const void* found = std::memchr(flags.data() + near, 1, points_.size() - near);
    return found != nullptr ? static_cast<const uint8_t*>(found) - flags.data() : kNoPoint;
  }
  [[nodiscard]] PointKind kindOf(uint32_t point) const {
    return static_cast<PointKind>(points_[point].kind);
  }

  void release(uint32_t point, uint32_t warp, uint32_t lanes) {
    lanes &= states_[point].waiting[warp];
    states_[point].waiting[warp] &= ~lanes;
    states_[point].ready[warp] |= lanes;
    frame_.has_ready[point] |= static_cast<uint8_t>(lanes != 0);
  }

  // Called when every live thread waits.
  [[gnu::noinline]] void wake() {
    std::array<uint16_t, kMaxPoints> list;
    size_t count = 0;
    for (uint32_t point = find(frame_.has_waiting, 0); point != kNoPoint;
         point = find(frame_.has_waiting, point + 1)) {
      list[count++] = point;
    }
    const std::span<const uint16_t> waiting(list.data(), count);
    const auto some = [&](auto test) {
      return std::ranges::find_if(waiting, [&](uint32_t point) { return test(kindOf(point)); });
    };
    const auto in_warp = some([](PointKind kind) { return kind >= PointKind::WarpSync; });
    const bool spinning =
        some([](PointKind kind) { return kind == PointKind::Yield; }) != waiting.end();
    const auto named = some([](PointKind kind) { return kind == PointKind::NamedBarrier; });
    // Barriers come first, because they would count lanes that `meet` has woken as exited.
    bool woken = named != waiting.end() && passBarriers(waiting);
    for (uint32_t warp = 0; in_warp != waiting.end() && warp < warps_; ++warp)
      woken |= meet(waiting, warp);
    const auto ordered = some([](PointKind kind) { return kind == PointKind::Order; });
    if (ordered != waiting.end()) {
      // Those who were woken may be on their way to this point, or to an earlier one.
      for (uint32_t warp = 0; !woken && warp < warps_; ++warp) release(*ordered, warp, ~0U);
    } else if (spinning) {
      relax(&block_);
      releaseAll(waiting, PointKind::Yield);
    } else if (in_warp == waiting.end() && named == waiting.end()) {
      frame_.verdict = std::exchange(frame_.votes, 0);
      releaseAll(waiting, PointKind::Barrier);
    } else if (!woken && in_warp == waiting.end()) {
      raiseFault(&block_, Fault::Kind::Deadlock,
                 "deadlock: the barrier at PTX line " + std::to_string(points_[*named].line) +
                     " can never complete");
    } else if (!woken) {
      raiseFault(&block_, Fault::Kind::Deadlock,
                 "the warp operation at PTX line " + std::to_string(points_[*in_warp].line) +
                     " waits for lanes that wait elsewhere");
    }
    for (const uint32_t point : waiting) {
      const auto& set = states_[point].waiting;
      frame_.has_waiting[point] = std::any_of(set.begin(), set.begin() + warps_, std::identity());
    }
  }

  void releaseAll(std::span<const uint16_t> waiting, PointKind kind) {
    for (const uint32_t point : waiting) {
      for (uint32_t warp = 0; kindOf(point) == kind && warp < warps_; ++warp)
        release(point, warp, ~0U);
    }
  }

  // Counts each warp whose live lanes have all come to one named barrier, and opens the barriers
  // that are complete. Returns whether any thread can go on.
  bool passBarriers(std::span<const uint16_t> waiting) {
    std::array<uint32_t, kMaxBlockThreads / kWarpSize> here{};
    uint32_t live = 0;
    uint32_t elsewhere = 0;
    for (const uint32_t point : waiting) {
      const bool is_named = kindOf(point) == PointKind::NamedBarrier;
      for (uint32_t warp = 0; warp < warps_; ++warp) {
        const uint32_t lanes = states_[point].waiting[warp];
        if (lanes == 0) continue;
        live |= 1U << warp;
        is_named ? here[warp] |= lanes : elsewhere |= 1U << warp;
      }
    }
    std::vector<Barrier>& barriers = runnerOf(&block_).barriers;
    barriers.resize(kBarriers);
    const auto [x, y, z] = block_.launch->block;
    const uint32_t warp_count = (x * y * z + kWarpSize - 1) / kWarpSize;
    uint32_t freed = 0;
    const auto try_open = [&](Barrier& barrier) {
      if (barrier.arrivals == 0 || !barrier.isComplete(live, warp_count)) return;
      for (const uint32_t warp : Bits(barrier.waiting_warps)) tell(warp, here[warp], barrier);
      freed |= std::exchange(barrier, {}).waiting_warps;
    };
    uint32_t counted = 0;
    for (Barrier& barrier : barriers) {
      counted |= barrier.waiting_warps;
      try_open(barrier);  // warps may have exited
    }
    for (const uint32_t warp : Bits(live & ~elsewhere & ~counted)) {
      Barrier* barrier = arrive(warp, here[warp], barriers);
      if (barrier == nullptr) continue;
      freed |= ~barrier->waiting_warps & 1U << warp;
      try_open(*barrier);
    }
    for (const uint32_t point : waiting) {
      for (const uint32_t warp : Bits(freed)) release(point, warp, ~0U);
    }
    return freed != 0;
  }

  // Null if the lanes name different barriers.
  Barrier* arrive(uint32_t warp, uint32_t lanes, std::span<Barrier> barriers) {
    const Exchange& exchange = frame_.exchange;
    const size_t first = size_t{warp} * kWarpSize;
    const size_t leader = first + std::countr_zero(lanes);
    const uint32_t operand = exchange.operand[leader];
    if ((lanes & ~lanesWith(&exchange.operand[first], operand)) != 0) return nullptr;
    const auto kind = static_cast<BarrierKind>(operand / kBarriers);
    Barrier& barrier = barriers[operand % kBarriers];
    barrier.arrive(warp, exchange.members[leader], kind);
    if (kind >= BarrierKind::Count) {
      forEachLane(lanes, [&](int lane) { barrier.vote(exchange.value[first + lane] != 0); });
    }
    return &barrier;
  }

  void tell(uint32_t warp, uint32_t lanes, const Barrier& barrier) {
    const size_t first = size_t{warp} * kWarpSize;
    const uint32_t operand = frame_.exchange.operand[first + std::countr_zero(lanes)];
    std::fill_n(&frame_.exchange.result[first], kWarpSize,
                barrier.result(static_cast<BarrierKind>(operand / kBarriers)));
  }

  // Completes each operation of a warp whose live members have all reached one of its kind.
  bool meet(std::span<const uint16_t> waiting, uint32_t warp) {
    constexpr auto kKinds = static_cast<size_t>(PointKind::WarpReduce) + 1;
    std::array<uint32_t, kKinds> at{};
    uint32_t live = 0;
    for (const uint32_t point : waiting) {
      at[points_[point].kind] |= states_[point].waiting[warp];
      live |= states_[point].waiting[warp];
    }
    const uint32_t* members = membersOf(warp);
    uint32_t met = 0;
    for (auto kind = static_cast<size_t>(PointKind::WarpSync); kind < kKinds; ++kind) {
      for (uint32_t left = at[kind]; left != 0;) {
        const uint32_t wanted = members[std::countr_zero(left)];
        const uint32_t group = lanesWith(members, wanted) & left;
        left &= ~group;
        if ((wanted & live & ~group) != 0) continue;
        complete(static_cast<PointKind>(kind), warp, group);
        met |= group;
      }
    }
    for (const uint32_t point : waiting) release(point, warp, met);
    return met != 0;
  }

  void complete(PointKind kind, uint32_t warp, uint32_t group) {
    const size_t first = size_t{warp} * kWarpSize;
    const uint32_t* members = membersOf(warp);
    const uint64_t* values = &frame_.exchange.value[first];
    const uint32_t* operands = &frame_.exchange.operand[first];
    uint32_t* results = &frame_.exchange.result[first];
    if (kind == PointKind::WarpShuffle) {
      forEachLane(group, [&](int lane) {
        const uint32_t source = operands[lane] % kWarpSize;
        results[lane] = (group >> source & 1) != 0 ? values[source] : 0;
      });
    } else if (kind == PointKind::WarpBallot) {
      uint32_t votes = 0;
      forEachLane(group, [&](int lane) { votes |= values[lane] << lane; });
      forEachLane(group, [&](int lane) { results[lane] = votes & members[lane]; });
    } else if (kind == PointKind::WarpMatch) {
      matchLanes(group, members, values, results);
    } else if (kind == PointKind::WarpReduce) {
      gangReduce(group, members, values, operands[std::countr_zero(group)], results);
    }
  }

  Block& block_;
  Frame& frame_;
  PointState* states_;
  std::span<const PointInfo> points_;
  uint32_t warps_;
};

uint32_t nextRegion(Block* block, const PointInfo* points, uint32_t count, uint32_t warps) {
  return Schedule(*block, {points, count}, warps).next();
}

}  // namespace

HEDDLE_ROUTINE(NextRegion, nextRegion);
HEDDLE_ROUTINE(GangReduce, gangReduce<uint32_t>);

}  // namespace heddle::jit
