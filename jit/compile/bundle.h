// Bundles: files of kernels that `heddle compile` has translated ahead of time.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "jit/compile/source.h"
#include "jit/engine/engine.h"

namespace heddle::jit {

// Added to a file's name, this names its bundle.
inline constexpr std::string_view kBundleSuffix = ".heddle";

// One kernel for one block shape, or for kAnyBlock, and for one of kCpuLevels.
struct BundleItem {
  const ptx::Program* program = nullptr;
  const ptx::Kernel* kernel = nullptr;
  Dim3 block{};
  std::string_view cpu;
};

// Writes a bundle part by part, so that it need not fit in memory. The caller checks the stream.
class BundleWriter {
 public:
  // `file` must be empty and allow seeking.
  BundleWriter(const Engine& engine, std::ostream& file);

  // Translates the items on all workers. `done` is told of each item, one at a time. Those that
  // fail are left out.
  void add(std::span<const BundleItem> items,
           const std::function<void(const BundleItem&, const Result<>&)>& done);
  // Completes the header, and flushes the stream.
  void finish();

 private:
  const Engine& engine_;
  std::ostream& file_;
  std::string digest_;
};

// Makes this process use the bundle beside `file`, if there is one. It is read at the next look-up.
void offerBundleOf(const std::filesystem::path& file);

// What the process's bundles hold of one kernel, for the best CPU level that may run.
struct BundledKernel {
  const Engine& engine;
  Source& source;
  const ptx::Kernel& kernel;

  // The entry that was made for just this specialisation.
  [[nodiscard]] std::optional<std::string_view> exact(Specialisation specialisation) const;
  // The entry that suits every launch, unless a tool is in use. Warns that it is the slow one.
  [[nodiscard]] std::optional<std::string_view> fallback(
      const Specialisation& specialisation) const;
  [[nodiscard]] std::optional<std::string_view> find(const Dim3& block) const;
};

// Adds the line "KERNEL X,Y,Z" to the file that HEDDLE_RECORD_SHAPES names, if it names one.
void recordShape(const ptx::Kernel& kernel, const Dim3& block);

// "X,Y,Z"
std::string describeBlock(const Dim3& block);

}  // namespace heddle::jit
