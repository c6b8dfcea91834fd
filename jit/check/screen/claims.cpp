#include "jit/check/screen/claims.h"

#include <sys/mman.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "jit/check/checker.h"
#include "scheduler/pool.h"

namespace heddle::check {
namespace {

// A mask changes only under its line's lock, but may be read without it.
bool has(uint64_t& mask, uint64_t bytes) {
  return (bytes & ~std::atomic_ref(mask).load(std::memory_order_relaxed)) == 0;
}
void add(uint64_t& mask, uint64_t bytes) {
  std::atomic_ref(mask).store(mask | bytes, std::memory_order_relaxed);
}

}  // namespace

bool LineClaims::claim(uint64_t read, uint64_t written) {
  // So any other block that writes bytes in `read_` fails.
  read &= ~written;
  if (written == 0 && has(read_, read)) return true;
  spinLock(lock_);
  const uint64_t clashes = (written & read_) | ((read | written) & (changed_ | strong_));
  add(read_, read);
  add(changed_, written);
  spinUnlock(lock_, 0);
  return clashes == 0;
}

bool LineClaims::claimStrongly(uint64_t bytes, bool writes) {
  if (has(strong_, bytes) && (!writes || has(changed_, bytes))) return true;
  spinLock(lock_);
  const uint64_t clashes = bytes & (read_ | (changed_ & ~strong_));
  add(strong_, bytes);
  if (writes) add(changed_, bytes);
  spinUnlock(lock_, 0);
  return clashes == 0;
}

// Pages without claims. Fresh memory would cost each launch more than all else.
struct Claims::Spare {
  Page* take() {
    constexpr size_t kHugePage = size_t{2} << 20;
    if (!pages.empty()) {
      Page* page = pages.back();
      pages.pop_back();
      return page;
    }
    if (fresh.empty()) {
      void* memory = operator new(kHugePage, std::align_val_t{kHugePage});
      madvise(memory, kHugePage, MADV_HUGEPAGE);
      fresh = {static_cast<Page*>(memory), kHugePage / sizeof(Page)};
    }
    return new (std::exchange(fresh, fresh.subspan(1)).data()) Page;
  }

  std::mutex mutex;
  std::vector<Page*> pages;
  std::span<Page> fresh;
};

Claims::Spare& Claims::spare() {
  static Spare& never_destroyed = *new Spare;
  return never_destroyed;
}

Claims::Claims(std::shared_ptr<Region> own)
    : region(std::move(own)),
      written_end(region->base + region->writtenPrefix()),
      pages_((region->size / kPageBytes) + 2) {}

Claims::Page& Claims::prepare(uint64_t line, bool will_write) {
  auto& [entry, saved] = entryOf(line);
  if (entry == nullptr) {
    const std::scoped_lock lock(spare().mutex);
    if (entry == nullptr) {
      used_.push_back(spare().take());
      used_.back()->first_line = line / kPageLines * kPageLines;
      entry = used_.back();
    }
  }
  Page& page = *entry;
  if (!will_write) return page;
  spinLock(page.lock);
  if (saved == nullptr) {
    const uint64_t start = page.first_line * kLineBytes;
    const uint64_t from = std::max(start, region->base);
    std::memcpy(&page.saved[from - start], std::bit_cast<const void*>(from),
                std::min(start + kPageBytes, region->base + region->size) - from);
    saved = &page;
  }
  spinUnlock(page.lock, 0);
  return page;
}

// Calls visit_written(address, bytes, saved) for each stretch that was written, in the pages that
// reach past `from`.
template <class Visit>
void Claims::drop(uint64_t from, const Visit& visit_written) {
  constexpr uint64_t kGrain = 64;
  const bool is_once = use() == Use::WrittenOnce;
  const auto drop_pages = [&](uint64_t begin, uint64_t end) {
    for (Page* page : std::span(used_).subspan(begin, end - begin)) {
      const uint64_t start = page->first_line * kLineBytes;
      for (uint64_t line = 0; line < kPageLines && start + kPageBytes > from; ++line) {
        forEachStretch(is_once ? page->written_once[line] : page->lines[line].changed(),
                       [&](uint32_t first, uint32_t count) {
                         const uint64_t offset = (line * kLineBytes) + first;
                         visit_written(start + offset, count, &page->saved[offset]);
                       });
      }
      is_once ? page->written_once.fill(0) : page->lines.fill({});
      Entry& entry = entryOf(page->first_line);
      entry.page = entry.saved = nullptr;
    }
  };
  if (used_.empty()) return;
  scheduler::Pool::instance(settings().workers)
      .parallelFor(used_.size(), drop_pages, {.grain = kGrain});
  const std::scoped_lock lock(spare().mutex);
  spare().pages.insert(spare().pages.end(), used_.rbegin(), used_.rend());
  used_.clear();
}

void Claims::keep() {
  drop(written_end, [&](uint64_t address, uint32_t bytes, const std::byte* /*saved*/) {
    if (address + bytes > written_end)
      std::memset(&region->written[address - region->base], 1, bytes);
  });
}

void Claims::undo() {
  drop(0, [&](uint64_t address, uint32_t bytes, const std::byte* saved) {
    // A write may have faulted.
    auto* place = std::bit_cast<void*>(address);
    if (!region->freed && std::memcmp(place, saved, bytes) != 0) std::memcpy(place, saved, bytes);
  });
  if (use_ != Use::Written) use_ = Use::Unknown;
}

}  // namespace heddle::check
