// The order of the reports' lists.
#pragma once

#include <functional>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

namespace heddle::profile {

// Puts the largest keys first, and keeps ties in order. Clang warns of GCC 12's std::stable_sort.
template <class Item, class Key>
void rankBy(std::vector<Item>& items, const Key& key_of) {
  std::multimap<std::invoke_result_t<Key, const Item&>, Item, std::greater<>> ranked;
  for (Item& item : items) {
    const auto key = key_of(item);
    ranked.emplace(key, std::move(item));
  }
  items.clear();
  for (auto& [key, item] : ranked) items.push_back(std::move(item));
}

}  // namespace heddle::profile
