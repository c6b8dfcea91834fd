// Writes and reads bundles. A bundle is kMagic, the engine's identity, a digest of its entries,
// and then those. Each entry is a key, the size of its contents as 8 bytes, and those contents.
#include "jit/compile/bundle.h"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "jit/compile/entries.h"
#include "jit/compile/open_engine.h"
#include "scheduler/pool.h"
#include "translator/base/platform/cpu.h"
#include "translator/base/settings.h"

namespace heddle::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "Heddle bundle 2\n";
constexpr std::string_view kAnyVersion = kMagic.substr(0, kMagic.size() - 2);
constexpr size_t kDigestBytes = 32;

std::string buildOf(const Engine& engine) { return engine.identity(kCpuLevels.front()); }

// The digest of the entries so far, from that of the earlier ones.
std::string digestWith(const Engine& engine, const std::string& earlier, std::string_view key,
                       std::string_view contents) {
  return engine.digest(earlier + engine.digest(contents).append(key));
}

std::string keyOf(const Engine& engine, const std::string& program_digest, const BundleItem& item) {
  return engine.digest(program_digest + ' ' + std::string(item.cpu) + ' ' +
                       describeBlock(item.block) + ' ' + item.kernel->name);
}

Specialisation specialisationFor(const Dim3& block) {
  const bool any = block == kAnyBlock;
  return {.block = block, .force_threads = any, .large = any, .tall = true};
}

// Removes and returns the first `size` bytes, or all that there are.
std::string_view take(std::string_view& bytes, size_t size) {
  const std::string_view part = bytes.substr(0, size);
  bytes.remove_prefix(part.size());
  return part;
}

// A bundle is machine code, so one that lies beside a file must be as well guarded as that file.
bool isTrusted(const fs::path& bundle, const fs::path& file) {
  struct stat own{};
  struct stat other{};
  return stat(bundle.c_str(), &own) == 0 && stat(file.c_str(), &other) == 0 &&
         (own.st_uid == other.st_uid || own.st_uid == geteuid() || own.st_uid == 0) &&
         (own.st_mode & ~other.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// The bundles of this process.
class Shelf {
 public:
  static Shelf& instance() {
    static Shelf& never_destroyed = *new Shelf;
    return never_destroyed;
  }

  void offer(const fs::path& file) {
    std::error_code error;
    const fs::path real = fs::canonical(file, error);
    const fs::path bundle = fs::path(real).concat(kBundleSuffix);
    const std::scoped_lock lock(mutex_);
    if (error || !offered_.insert(real).second || !fs::exists(bundle, error)) return;
    if (isTrusted(bundle, real)) {
      unread_.push_back(bundle);
    } else {
      ignore(bundle, "others can change it who cannot change " + real.string());
    }
  }

  // Reads the bundles that have been offered since the last call.
  bool hasEntries(const Engine& engine) {
    const std::scoped_lock lock(mutex_);
    for (const fs::path& path : std::exchange(unread_, {})) read(engine, path);
    return !entries_.empty();
  }

  std::optional<std::string_view> find(std::string_view key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return std::nullopt;
    return found->second;
  }

 private:
  Shelf() {
    if (!settings().bundle.empty()) unread_.emplace_back(settings().bundle);
  }

  static void ignore(const fs::path& path, const std::string& why) {
    log(LogLevel::Warn, "not using ", path.string(), ": ", why);
  }

  void read(const Engine& engine, const fs::path& path) {
    std::error_code error;
    const auto size = fs::file_size(path, error);
    if (error) return ignore(path, error.message());
    std::ifstream file(path, std::ios::binary);
    std::string bytes(kMagic.size(), '\0');
    if (!file) return ignore(path, "it cannot be read");
    if (!file.read(bytes.data(), std::ssize(bytes)) || !bytes.starts_with(kAnyVersion)) {
      return ignore(path, "`heddle compile` did not write it");
    }
    const std::string foreign = "another build of Heddle wrote it; run `heddle compile` again";
    if (bytes != kMagic) return ignore(path, foreign);
    bytes.resize(size - kMagic.size());
    file.read(bytes.data(), std::ssize(bytes));

    std::string_view rest = bytes;
    const std::string_view build = take(rest, kDigestBytes);
    const std::string_view digest = take(rest, kDigestBytes);
    std::map<std::string_view, std::string_view> entries;
    std::string found = engine.digest("");
    while (!rest.empty()) {
      const std::string_view key = take(rest, kDigestBytes);
      uint64_t length = 0;
      take(rest, sizeof length).copy(reinterpret_cast<char*>(&length), sizeof length);
      const std::string_view contents = take(rest, length);
      found = digestWith(engine, found, key, contents);
      entries.emplace(key, contents);
    }
    if (digest != found) return ignore(path, "it is damaged");
    if (build != buildOf(engine)) return ignore(path, foreign);
    files_.push_back(std::move(bytes));  // which keeps its characters where they are
    entries_.merge(entries);
  }

  std::mutex mutex_;
  std::set<fs::path> offered_;
  std::vector<fs::path> unread_;
  std::list<std::string> files_;
  std::map<std::string_view, std::string_view> entries_;  // in files_
};

}  // namespace

BundleWriter::BundleWriter(const Engine& engine, std::ostream& file)
    : engine_(engine), file_(file), digest_(engine.digest("")) {
  file_ << kMagic << buildOf(engine) << digest_;
}

void BundleWriter::add(std::span<const BundleItem> items,
                       const std::function<void(const BundleItem&, const Result<>&)>& done) {
  std::map<const ptx::Program*, std::string> digests;
  for (const BundleItem& item : items) {
    if (!digests.contains(item.program)) digests[item.program] = digestOf(engine_, *item.program);
  }

  std::mutex mutex;
  std::map<std::string, std::string> entries;
  const auto translate = [&](uint64_t begin, uint64_t end) {
    for (const BundleItem& item : items.subspan(begin, end - begin)) {
      auto entry =
          compileEntry(*item.program, *item.kernel, specialisationFor(item.block), item.cpu);
      const std::scoped_lock lock(mutex);
      done(item, entry ? Result<>() : entry.error());
      if (entry) entries[keyOf(engine_, digests.at(item.program), item)] = std::move(*entry);
    }
  };
  scheduler::Pool::instance(settings().workers)
      .parallelFor(items.size(), translate, {.ascending = true});

  for (const auto& [key, entry] : entries) {
    const uint64_t length = entry.size();
    file_ << key << std::string_view(reinterpret_cast<const char*>(&length), sizeof length)
          << entry;
    digest_ = digestWith(engine_, digest_, key, entry);
  }
}

void BundleWriter::finish() { file_.seekp(kMagic.size() + kDigestBytes) << digest_ << std::flush; }

void offerBundleOf(const fs::path& file) { Shelf::instance().offer(file); }

std::optional<std::string_view> BundledKernel::find(const Dim3& block) const {
  if (!Shelf::instance().hasEntries(engine)) return std::nullopt;
  bool allowed = settings().cpu.empty();
  for (auto cpu = kCpuLevels.rbegin(); cpu != kCpuLevels.rend(); ++cpu) {
    allowed = allowed || *cpu == settings().cpu;
    if (!allowed || !hostCanRun(*cpu)) continue;
    const std::string key = keyOf(engine, source.digest(engine), {nullptr, &kernel, block, *cpu});
    if (const auto entry = Shelf::instance().find(key)) return entry;
  }
  return std::nullopt;
}

std::optional<std::string_view> BundledKernel::exact(Specialisation specialisation) const {
  specialisation.tall = true;
  if (specialisation != specialisationFor(specialisation.block)) return std::nullopt;
  return find(specialisation.block);
}

std::optional<std::string_view> BundledKernel::fallback(
    const Specialisation& specialisation) const {
  if (specialisation.tool != Tool::None) return std::nullopt;
  const auto entry = find(kAnyBlock);
  if (!entry || specialisation.force_threads) return entry;
  std::string lack =
      "this block; use `heddle compile --block " + describeBlock(specialisation.block);
  if (specialisation.large || specialisation.foreign || specialisation.aliased) {
    lack = specialisation.large     ? "grids or allocations this large"
           : specialisation.aliased ? "arguments that share an allocation"
                                    : "arguments that are misaligned or not in device memory";
    lack += "; use `heddle compile --no-fallback";
  }
  log(LogLevel::Warn, "kernel ", kernel.name, " runs its slow code, as its bundle has none for ",
      lack, '`');
  return entry;
}

void recordShape(const ptx::Kernel& kernel, const Dim3& block) {
  const std::string& path = settings().record_shapes;
  if (path.empty()) return;
  // One write, so that lines of several processes do not mix.
  const std::string line = kernel.name + ' ' + describeBlock(block) + '\n';
  if (!std::ofstream(path, std::ios::app).write(line.data(), std::ssize(line)).flush()) {
    log(LogLevel::Warn, "cannot write to ", path, ", which HEDDLE_RECORD_SHAPES names");
  }
}

std::string describeBlock(const Dim3& block) {
  return std::to_string(block[0]) + ',' + std::to_string(block[1]) + ',' + std::to_string(block[2]);
}

}  // namespace heddle::jit
