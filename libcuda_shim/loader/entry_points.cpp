// Finds a linked runtime's entry points by their symbols, and tells its major version.
#include "libcuda_shim/loader/entry_points.h"

#include <algorithm>
#include <iterator>

#include "libcuda_shim/exports/table.h"

namespace heddle::loader {
namespace {

// Fewer names than any runtime since CUDA 11.0 has, and more than a program's own wrappers.
constexpr size_t kFewestEntryPoints = 250;

struct Symbols {
  std::vector<EntryPoint> candidates;  // functions whose names have the runtime's form
  std::vector<uint64_t> starts;        // of all functions
  bool has_local = false;
};

Symbols readSymbols(const Elf& object, const Section* table) {
  Symbols symbols;
  if (table == nullptr || table->header.sh_link >= object.sections().size()) return symbols;
  const Bytes names = object.sections()[table->header.sh_link].contents;
  for (uint64_t offset = 0; const auto symbol = read<Elf64_Sym>(table->contents, offset);
       offset += sizeof(Elf64_Sym)) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF) continue;
    symbols.has_local |= ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    symbols.starts.push_back(symbol->st_value);
    const std::string_view name = stringAt(names, symbol->st_name);
    if (looksLikeEntryPoint(name)) {
      symbols.candidates.push_back({name, symbol->st_value, symbol->st_size});
    }
  }
  return symbols;
}

// The functions with names of the runtime's form, if the symbols are sure to list every one. A
// linker makes local those that the program calls, and `strip -x` removes just these.
std::vector<EntryPoint> findBySymbols(const Elf& object) {
  Symbols symbols = readSymbols(object, object.find(".symtab"));
  if (!symbols.has_local) {
    // NVIDIA's shared runtime exports all its entry points.
    const Section* names = object.find(".dynstr");
    const Section* versions = object.find(".gnu.version_d");
    if (names == nullptr || versions == nullptr ||
        asText(names->contents).find("libcudart.so.") == std::string_view::npos) {
      return {};
    }
    symbols = readSymbols(object, object.find(".dynsym"));
  }
  std::ranges::sort(symbols.starts);
  for (EntryPoint& entry : symbols.candidates) {
    const auto next = std::ranges::upper_bound(symbols.starts, entry.address);
    if (next != symbols.starts.end()) entry.room = *next - entry.address;
  }
  std::ranges::sort(symbols.candidates, {}, &EntryPoint::address);
  return std::move(symbols.candidates);
}

size_t countKnown(std::span<const EntryPoint> entries, int major) {
  return std::ranges::count_if(entries, [&](const EntryPoint& entry) {
    return exports::findRuntimeRow(entry.name, major) != nullptr;
  });
}

// Drops the program's own functions, such as a cudaCheck. A name that the table lacks belongs to
// the runtime, which is then a newer one, only if it lies among that runtime's other entry points.
void dropForeignNames(LinkedRuntime& runtime) {
  const auto known = [&](const EntryPoint& entry) {
    return exports::findRuntimeRow(entry.name, runtime.major) != nullptr;
  };
  std::vector<EntryPoint> kept;
  std::vector<EntryPoint> unknown;  // since the last known one, each starting where another ends
  uint64_t end = 0;
  for (const EntryPoint& entry : runtime.entries) {
    const bool adjacent = entry.address == end;
    if (!adjacent) unknown.clear();
    if (known(entry)) {
      std::ranges::copy(unknown, std::back_inserter(kept));
      unknown.clear();
      kept.push_back(entry);
    } else if (adjacent) {
      unknown.push_back(entry);
    } else {
      continue;
    }
    end = entry.address + entry.room;
  }
  runtime.entries = std::move(kept);
}

bool hasRuntimeStrings(const Elf& object) {
  const Section* constants = object.find(".rodata");
  return constants != nullptr &&
         asText(constants->contents).find("CUDA driver version is insufficient") !=
             std::string_view::npos;
}

}  // namespace

// Each major version has names that the others lack, so its own table fits best.
int majorOf(std::span<const EntryPoint> entries) {
  int best = exports::kOldestRuntime;
  for (int major = best + 1; major <= exports::kNewestRuntime; ++major) {
    if (countKnown(entries, major) > countKnown(entries, best)) best = major;
  }
  return best;
}

bool looksLikeEntryPoint(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda";
  if (name.starts_with("__")) name.remove_prefix(2);
  if (!name.starts_with(kPrefix) || name.size() == kPrefix.size()) return false;
  name.remove_prefix(kPrefix.size());
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  return is_capital(name.front()) && std::ranges::all_of(name, [&](char c) {
           return is_capital(c) || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
         });
}

Result<LinkedRuntime> findLinkedRuntime(const Elf& object) {
  LinkedRuntime runtime{.entries = findBySymbols(object)};
  runtime.major = majorOf(runtime.entries);
  if (countKnown(runtime.entries, runtime.major) >= kFewestEntryPoints) {
    dropForeignNames(runtime);
    return runtime;
  }
  if (!hasRuntimeStrings(object)) return LinkedRuntime{};

  auto entries = findStrippedEntryPoints(object);
  if (!entries) return entries.error();
  runtime = {majorOf(*entries), std::move(*entries)};
  if (countKnown(runtime.entries, runtime.major) < kFewestEntryPoints) {
    return Error{Error::Kind::Unsupported, "it is stripped, and is not from CUDA 11.8 to 13"};
  }
  return runtime;
}

}  // namespace heddle::loader
