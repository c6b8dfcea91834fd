#include "tools/command/profile/paths.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace heddle::profile {
namespace {

using Graph = std::vector<std::vector<uint32_t>>;

// What `start` reaches without passing through `end`, in post-order.
std::vector<uint32_t> postOrder(const Graph& graph, uint32_t start, uint32_t end) {
  std::vector<uint32_t> order;
  std::set<uint32_t> seen{start, end};
  std::vector<std::pair<uint32_t, size_t>> stack{{start, 0}};
  while (!stack.empty()) {
    auto& [node, edge] = stack.back();
    if (edge == graph[node].size()) {
      order.push_back(node);
      stack.pop_back();
    } else if (const uint32_t next = graph[node][edge++]; seen.insert(next).second) {
      stack.emplace_back(next, 0);
    }
  }
  return order;
}

// After Cooper, Harvey and Kennedy. A block that cannot reach the exit gets the exit too.
std::vector<uint32_t> postDominators(const Graph& successors) {
  const uint32_t exit = successors.size() - 1;
  Graph predecessors(successors.size());
  for (uint32_t node = 0; node < exit; ++node) {
    for (const uint32_t next : successors[node]) predecessors[next].push_back(node);
  }
  const std::vector<uint32_t> order = postOrder(predecessors, exit, ptx::kNoSite);
  std::vector<uint32_t> rank(successors.size());
  for (uint32_t index = 0; index < order.size(); ++index) rank[order[index]] = index;

  std::vector<uint32_t> joins(successors.size(), ptx::kNoSite);
  joins[exit] = exit;
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
      uint32_t join = ptx::kNoSite;
      for (uint32_t next : successors[*node]) {
        if (joins[next] == ptx::kNoSite) continue;
        if (join == ptx::kNoSite) join = next;
        while (join != next) {
          uint32_t& lower = rank[join] < rank[next] ? join : next;
          lower = joins[lower];
        }
      }
      changed |= std::exchange(joins[*node], join) != join;
    }
  }
  std::ranges::replace(joins, ptx::kNoSite, exit);
  return joins;
}

}  // namespace

Paths::Paths(const std::vector<ptx::Site>& sites) {
  for (const ptx::Site& site : sites) {
    std::ranges::replace(successors_.emplace_back(site.successors), ptx::kNoSite, sites.size());
    sizes_.push_back(site.size);
  }
  successors_.emplace_back();
  sizes_.push_back(0);
  joins_ = postDominators(successors_);
}

std::vector<Path> Paths::from(uint32_t block) const {
  std::vector<Path> paths;
  for (const uint32_t next : successors_[block]) {
    paths.push_back(next == joins_[block] ? Path{} : measure(block, next));
  }
  return paths;
}

Path Paths::measure(uint32_t block, uint32_t start) const {
  const uint32_t end = joins_[block];
  Path path{.shortest = shortest(start, end)};
  std::map<uint32_t, uint32_t> longest{{end, 0}};
  for (const uint32_t node : postOrder(successors_, start, end)) {
    uint32_t rest = 0;
    for (const uint32_t next : successors_[node]) {
      // In post-order, only a back edge leads to a block that is still to come.
      const auto known = longest.find(next);
      path.has_loop |= known == longest.end();
      if (known != longest.end()) rest = std::max(rest, known->second);
    }
    longest[node] = sizes_[node] + rest;
    path.returns |= node == block;
  }
  path.longest = std::max(longest[start], path.shortest);
  return path;
}

// Zero if there is no way.
uint32_t Paths::shortest(uint32_t start, uint32_t end) const {
  std::set<std::pair<uint32_t, uint32_t>> frontier{{0, start}};
  std::set<uint32_t> done;
  while (!frontier.empty()) {
    const auto [distance, node] = frontier.extract(frontier.begin()).value();
    if (node == end) return distance;
    if (!done.insert(node).second) continue;
    for (const uint32_t next : successors_[node]) frontier.emplace(distance + sizes_[node], next);
  }
  return 0;
}

}  // namespace heddle::profile
