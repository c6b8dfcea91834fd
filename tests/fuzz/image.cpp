// Any bytes, as a fatbin, a cubin or a host file, give PTX or an error.
#include "libcuda_shim/loader/image.h"

#include <cstdint>
#include <tuple>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::ignore = heddle::loader::readPrograms(std::as_bytes(std::span(data, size)));
  return 0;
}
