// A regular file, mapped for reading.
#pragma once

#include <cstddef>
#include <span>
#include <system_error>

namespace heddle::loader {

class MappedFile {
 public:
  explicit MappedFile(const char* path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::error_code error() const { return {error_, std::generic_category()}; }
  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(data_), size_};
  }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
  int error_ = 0;
};

}  // namespace heddle::loader
