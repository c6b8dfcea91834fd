// The screen of the block that one runner is running. Its methods are the routines of
// translator/instrument/check/screen_abi.h. At any doubt they stop the launch and do not return.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "jit/check/screen/history.h"
#include "jit/check/screen/screen.h"
#include "jit/check/screen/trail.h"
#include "translator/instrument/check/screen_abi.h"

namespace heddle::check {

class BlockScreen {
 public:
  explicit BlockScreen(jit::Runner& runner) : runner_(runner) {}

  // In block.cpp.
  void runBlocks(uint32_t count, const ScreenTable& table, VectorEntry entry);
  Window* windows() { return windows_.data(); }
  void access(uint32_t number, const GangAddresses& gang);
  void passBarrier(uint32_t first, uint64_t lanes, uint32_t site);
  void mayEnd(uint32_t first, uint64_t lanes) { ending_[first / 64] |= lanes << (first % 64); }
  // Null `members` name all lanes.
  void meetInWarps(uint32_t first, uint64_t lanes, WarpRules rules, const uint32_t* members,
                   const uint32_t* sources);
  [[noreturn]] void doubt(const char* what);

 private:
  static constexpr uint32_t kSharedLines = kSharedWindow / kLineBytes;
  static constexpr const char* kOutside = "an access is out of bounds";
  static constexpr const char* kMisaligned = "an access is misaligned";
  static constexpr const char* kUnwritten = "a read may find no value";
  static constexpr const char* kRace = "two threads of a block may race";
  static constexpr const char* kBlocksRace = "two blocks may race";
  static constexpr uint32_t kNoBarrier = ~0U;
  using Slots = std::array<uint64_t, kMostSlots / 64>;

  // One local variable, in each slot.
  struct Local {
    struct Copy {
      uint64_t base = 0;   // 0 outside its function
      bool is_new = true;  // its part of `written` is stale
    };
    const Probe* probe = nullptr;
    std::vector<Copy> copies;
    std::vector<uint8_t> written;
  };

  void require(bool holds, const char* what) {
    if (!holds) [[unlikely]]
      doubt(what);
  }
  template <class Visit>
  [[gnu::always_inline]] void forEachRunOf(const Probe& probe, const GangAddresses& gang,
                                           const Visit& visit) {
    const uint32_t size = probe.site.size;
    forEachRun(gang, (*table_)[probe.pieces], size,
               [&](const Run& run) __attribute__((always_inline)) {
                 require(((run.address | run.stride) & (size - 1)) == 0, kMisaligned);
                 visit(run);
               });
  }

  // In block.cpp.
  void join(const ScreenTable& table);
  void startBlock();
  void requireEndingsWentOn();

  // In local_accesses.cpp.
  void markLocal(const Probe& probe, const GangAddresses& gang);
  void accessLocal(const Probe& probe, const GangAddresses& gang);
  void accessLocal(const Probe& probe, uint32_t slot, uint64_t address, uint32_t width);

  // In shared_accesses.cpp.
  template <class BytesOf>
  bool keepsTo(const Probe& probe, const GangAddresses& gang, const BytesOf& bytes_of) const;
  [[nodiscard]] bool spansWritten(const Probe& probe, const GangAddresses& gang) const;
  [[nodiscard]] Window writtenAround(uint64_t offset) const;
  // The probe's addresses count from `origin`.
  void openSharedWindow(uint32_t number, Window window, uint64_t origin) {
    Window& own = windows_[number];
    if (window.size == 0) return;
    if (own.size == 0 || own.start - origin >= kSharedWindow) shared_windows_.push_back(number);
    own = {origin + window.start, window.size};
  }
  void accessShared(uint32_t number, const GangAddresses& gang);
  void accessShared(const Probe& probe, const Run& run);
  void screenShared(const Step& step);
  void leaveTrail();
  void stepOffTrail(const Step& step);
  void accessSharedGenerically(uint32_t number, Run run);
  [[gnu::always_inline]] void take(const Step& step) {
    const Window* window = trail_.follow(step);
    if (window == nullptr) return stepOffTrail(step);
    if (step.kind == Step::Kind::Access) openSharedWindow(step.number, *window, 0);
  }

  // In global_accesses.cpp.
  Claims* claimsAt(uint64_t address);
  void requireValues(const Probe& probe, Claims& claims, const Run& run);
  [[noreturn]] void misjudge(Claims& claims);
  void claimWrittenOnce();
  Claims::Use settleAsWritten(Claims& claims, Claims::Use wanted);
  void readGlobal(uint32_t number, Claims& claims, const Run& run);
  void writeGlobal(Claims& claims, const Run& run);
  void accessStrongly(const Probe& probe, Claims& claims, const Run& run);
  void accessGlobal(uint32_t number, Claims& claims, const Run& run);
  void accessElsewhere(uint32_t number, Run run);
  void accessHost(uint32_t number, const GangAddresses& gang);

  jit::Runner& runner_;

  // Of the attempt.
  uint64_t attempt_ = 0;
  const ScreenTable* table_ = nullptr;
  std::span<const Probe> probes_;
  uint32_t threads_ = 0;
  Claims::Use use_of_writes_{};
  GlobalLines* global_lines_ = nullptr;
  std::vector<Window> windows_;       // for each probe
  std::vector<Claims*> last_claims_;  // likewise
  std::vector<Claims*> known_claims_;
  std::vector<std::pair<uint32_t, uint32_t>> shared_variables_;  // their first lines and counts
  std::array<uint64_t, kSharedLines> shared_bytes_{};            // that lie in a variable
  Trail trail_;

  // Of the block. What is known of shared memory falls behind while it follows the trail.
  std::array<uint64_t, kSharedLines> shared_written_{};
  std::array<History::Line, kSharedLines> shared_lines_;
  std::vector<uint32_t> shared_windows_;  // the probes that have one
  Window last_opened_;
  std::vector<Local> locals_;
  History shared_history_;
  History global_history_;
  uint32_t slot_words_ = 0;  // of each set below, that may have members
  uint32_t barrier_ = kNoBarrier;
  Slots passed_{};        // that barrier
  Slots ending_{};        // have come to an ending since
  Slots ended_before_{};  // came to one before it, and have not passed it
  Slots absent_{};        // from a warp operation that named them, so they must have exited
};

}  // namespace heddle::check
