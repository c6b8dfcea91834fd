// What outside_engine.cpp and outside_compiler.cpp say to each other. Both CPUs lay values out
// alike.
#pragma once

#include <cstdio>
#include <optional>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>

#include "jit/engine/engine.h"

namespace heddle::test {

// The Specialisation, the kernel's name and the text of each module follow.
struct Request {
  jit::Output output = jit::Output::Object;
  bool is_base_level = false;  // of kCpuLevels
  size_t modules = 0;
};

// The reason and the output follow. Without traits, the reason is an error's.
using Reply = std::optional<KernelTraits>;

template <class T>
  requires std::is_trivially_copyable_v<T>
void send(FILE* to, const T& value) {
  std::fwrite(&value, sizeof value, 1, to);
}
template <std::ranges::contiguous_range List>
  requires(!std::is_trivially_copyable_v<List>)
void send(FILE* to, const List& list) {
  send(to, list.size());
  std::fwrite(list.data(), sizeof list[0], list.size(), to);
}

// False once the other side has ended.
template <class T>
  requires std::is_trivially_copyable_v<T>
bool receive(FILE* from, T& value) {
  return std::fread(&value, sizeof value, 1, from) == 1;
}
template <std::ranges::contiguous_range List>
  requires(!std::is_trivially_copyable_v<List>)
bool receive(FILE* from, List& list) {
  size_t size = 0;
  if (!receive(from, size)) return false;
  list.resize(size);
  return std::fread(list.data(), sizeof list[0], size, from) == size;
}

// Whether `pass` holds for each field of a Specialisation, in turn.
bool forEachField(auto& specialisation, const auto& pass) {
  auto& [block, force_threads, gang_width, vector_lanes, verify, large, tool, foreign, aliased,
         tall, quick, show, selection, sizes, cache_bytes] = specialisation;
  return std::apply([&](auto&... fields) { return (pass(fields) && ...); },
                    std::tie(block, force_threads, gang_width, vector_lanes, verify, large, tool,
                             foreign, aliased, tall, quick, show, selection, sizes, cache_bytes));
}

}  // namespace heddle::test
