// An operator new whose blocks only its own operator delete can free.
#include <cstddef>
#include <cstdlib>
#include <new>

constexpr size_t kHeader = alignof(std::max_align_t);

void* operator new(size_t size) {
  return static_cast<char*>(std::malloc(size + kHeader)) + kHeader;
}

void operator delete(void* block) noexcept {
  if (block != nullptr) std::free(static_cast<char*>(block) - kHeader);
}

void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }
