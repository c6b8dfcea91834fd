// Which bytes of an allocation the blocks of one launch have touched, and what they held before.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "jit/check/regions.h"
#include "jit/check/screen/runs.h"

namespace heddle::check {

// Thread-safe. A claim fails if it may race with another block's, but it is noted all the same.
class alignas(32) LineClaims {
 public:
  // A block makes one for each line, with all the bytes that it has read and written plainly.
  bool claim(uint64_t read, uint64_t written);
  // Atomic and volatile accesses race only with the others.
  bool claimStrongly(uint64_t bytes, bool writes);
  // Once no block runs.
  [[nodiscard]] uint64_t changed() const { return changed_; }

 private:
  // Each has a bit for each byte.
  uint64_t read_ = 0;
  uint64_t changed_ = 0;
  uint64_t strong_ = 0;
  uint8_t lock_ = 0;
};

// Thread-safe while blocks run.
class Claims {
 public:
  // Reads need no claims as long as nothing writes the allocation. If no byte is written twice, and
  // none is read but by the thread that then writes it, a line needs only a mask of those written.
  // Each use allows more writes than those before it.
  enum class Use : uint8_t { Unknown, OnlyRead, WrittenOnce, Written };

  explicit Claims(std::shared_ptr<Region> own);

  // Settles the use unless it is settled, and returns it.
  Use settle(Use wanted) {
    Use found = use();
    return found == Use::Unknown && use_.compare_exchange_strong(found, wanted) ? wanted : found;
  }
  [[nodiscard]] Use use() const { return use_.load(std::memory_order_relaxed); }
  void expectWrites() { use_ = Use::Written; }

  // If it `will_write`, the line's contents are saved first.
  LineClaims& of(uint64_t line, bool will_write) {
    return pageOf(line, will_write).lines[line % kPageLines];
  }
  // In their place while the use is WrittenOnce.
  uint64_t& writtenOnce(uint64_t line) {
    return pageOf(line, /*will_write=*/true).written_once[line % kPageLines];
  }

  // Once no block runs, these drop the claims. The first marks what was written as having a value,
  // and the second puts back what was there.
  void keep();
  void undo();

  const std::shared_ptr<Region> region;
  const uint64_t written_end;  // all below it had a value at the launch's start

 private:
  static constexpr uint64_t kPageLines = 128;
  static constexpr uint64_t kPageBytes = kPageLines * kLineBytes;

  struct alignas(kLineBytes) Page {
    std::array<std::byte, kPageBytes> saved;
    std::array<LineClaims, kPageLines> lines;
    std::array<uint64_t, kPageLines> written_once{};
    uint64_t first_line = 0;
    uint8_t lock = 0;
  };
  struct Entry {
    std::atomic<Page*> page;
    std::atomic<Page*> saved;  // the same, once it holds the contents
  };
  struct Spare;
  static Spare& spare();

  Entry& entryOf(uint64_t line) { return pages_[(line / kPageLines) - first_page_]; }
  Page& pageOf(uint64_t line, bool will_write) {
    const Entry& entry = entryOf(line);
    Page* page = (will_write ? entry.saved : entry.page).load(std::memory_order_acquire);
    return page != nullptr ? *page : prepare(line, will_write);
  }
  Page& prepare(uint64_t line, bool will_write);
  template <class Visit>
  void drop(uint64_t from, const Visit& visit_written);

  std::atomic<Use> use_ = Use::Unknown;
  const uint64_t first_page_ = region->base / kPageBytes;
  std::vector<Entry> pages_;
  std::vector<Page*> used_;  // under the mutex of spare()
};

}  // namespace heddle::check
