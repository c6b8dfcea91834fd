// What a linked program lacks and offers, and which kernel an address in it stands for.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "translator/ptx/program.h"

namespace heddle::ptx {

using NameSet = std::set<std::string, std::less<>>;

// The names that are used and not defined. This parses every body, so it also validates them.
Result<NameSet> undefinedNames(const Program& program);
bool exportsAnyOf(const Program& program, const NameSet& names);

// Null unless device code gets `address` by naming a kernel.
const Kernel* kernelAt(const Program& program, uint64_t address);

}  // namespace heddle::ptx
