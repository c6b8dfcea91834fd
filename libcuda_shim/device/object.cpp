// The table behind handles.
#include "libcuda_shim/device/object.h"

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <new>
#include <vector>

namespace heddle::device {

class HandleTable {
 public:
  void add(std::shared_ptr<Object> object, Object* owner) {
    const std::scoped_lock lock(mutex_);
    if (vacant_.empty()) grow();
    if (owner != nullptr) owner->owned_.insert(object.get());
    const uint64_t index = vacant_.back();
    vacant_.pop_back();
    object->id_ = ++last_id_;
    object->owner_ = owner;
    object->handle_ =
        std::bit_cast<void*>(kTag | (((last_id_ % kGenerations) * kCapacity + index) * kAlignment));
    Slot& slot = *slotOf(object->handle_);
    slot.object = std::move(object);
    slot.handle.store(slot.object->handle_, std::memory_order_release);
  }

  Object* find(const void* handle) const {
    const Slot* slot = slotOf(handle);
    const bool live = slot != nullptr && slot->handle.load(std::memory_order_acquire) == handle;
    return live ? slot->object.get() : nullptr;
  }

  // Returns the objects, so that their destructors run outside the lock.
  std::vector<std::shared_ptr<Object>> remove(Object& root, bool keep_root) {
    const std::scoped_lock lock(mutex_);
    std::vector<std::shared_ptr<Object>> removed;
    if (find(root.handle_) != &root) return removed;
    removeOwned(root, removed);
    if (keep_root) return removed;
    if (root.owner_ != nullptr) root.owner_->owned_.erase(&root);
    removed.push_back(vacate(root));
    return removed;
  }

 private:
  // A handle looks like an aligned user address, since some programs pack flags around it.
  static constexpr uint64_t kTag = uint64_t{1} << 44;
  static constexpr uint64_t kAlignment = 16;
  static constexpr uint64_t kChunkSlots = 1024;
  static constexpr uint64_t kChunks = 4096;
  static constexpr uint64_t kCapacity = kChunks * kChunkSlots;
  static constexpr uint64_t kGenerations = kTag / kAlignment / kCapacity;

  struct Slot {
    std::atomic<const void*> handle;
    std::shared_ptr<Object> object;
  };
  using Chunk = std::array<Slot, kChunkSlots>;

  static uint64_t indexOf(const void* handle) {
    return std::bit_cast<uint64_t>(handle) / kAlignment % kCapacity;
  }

  Slot* slotOf(const void* handle) const {
    const uint64_t index = indexOf(handle);
    Chunk* chunk = chunks_[index / kChunkSlots].load(std::memory_order_acquire);
    return chunk != nullptr ? &(*chunk)[index % kChunkSlots] : nullptr;
  }

  void grow() {
    if (chunk_count_ == kChunks) throw std::bad_alloc();
    vacant_.reserve((chunk_count_ + 1) * kChunkSlots);
    chunks_[chunk_count_].store(new Chunk, std::memory_order_release);
    for (uint64_t i = 0; i < kChunkSlots; ++i) vacant_.push_back(chunk_count_ * kChunkSlots + i);
    ++chunk_count_;
  }

  void removeOwned(Object& owner, std::vector<std::shared_ptr<Object>>& removed) {
    for (Object* object : owner.owned_) {
      removeOwned(*object, removed);
      removed.push_back(vacate(*object));
    }
    owner.owned_.clear();
  }

  std::shared_ptr<Object> vacate(const Object& object) {
    Slot& slot = *slotOf(object.handle_);
    slot.handle.store(nullptr, std::memory_order_release);
    vacant_.push_back(indexOf(object.handle_));
    return std::move(slot.object);
  }

  std::mutex mutex_;
  std::array<std::atomic<Chunk*>, kChunks> chunks_{};
  uint64_t chunk_count_ = 0;
  std::vector<uint64_t> vacant_;
  uint64_t last_id_ = 0;
};

void Object::retire() { immortal<HandleTable>().remove(*this, /*keep_root=*/false); }
void Object::retireOwned() { immortal<HandleTable>().remove(*this, /*keep_root=*/true); }

void publishObject(std::shared_ptr<Object> object, Object* owner) {
  immortal<HandleTable>().add(std::move(object), owner);
}

Object* findObject(const void* handle) {
  return handle != nullptr ? immortal<HandleTable>().find(handle) : nullptr;
}

}  // namespace heddle::device
