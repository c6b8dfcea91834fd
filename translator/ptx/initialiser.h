// The initial values of variables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "translator/ptx/declaration.h"

namespace heddle::ptx {

struct Initialiser {
  // An element that holds an address, which linking resolves.
  struct Reference {
    std::string_view name;
    Relocation place;  // but for its `variable`
    uint32_t line = 0;
  };
  std::vector<std::byte> bytes;
  std::vector<Reference> references;

  void store(uint64_t offset, uint64_t value, size_t size);
};

// Parses what follows `=`, into at most `room` bytes, and gives `a[]` its size.
Initialiser parseInitialiser(Lexer& lexer, Declaration& declaration, uint64_t room);

}  // namespace heddle::ptx
