// Passes over kernel IR that all back ends share.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>
#include <string>
#include <string_view>

#include "translator/selectors.h"
#include "translator/specialisation.h"
#include "translator/target/target.h"

namespace llvm {
class Function;
class Instruction;
}  // namespace llvm

namespace heddle::optimise {

// What all passes of one translation share.
class Pipeline {
 public:
  // `shown` gets what Specialisation::show asks for.
  Pipeline(const target::Target& target, const Specialisation& specialisation, std::string& shown)
      : target(target), specialisation(specialisation), shown_(shown) {}

  const target::Target& target;
  const Specialisation& specialisation;

  // Runs LLVM's own passes, named as `opt -passes` names them.
  void run(llvm::Module& module, std::string_view passes) const;
  void run(llvm::Function& function, std::string_view passes) const;
  // Ends each of Heddle's passes: verifies the module if verification is on, and shows it if asked.
  void finish(Pass pass, const llvm::Module& module) const;
  void show(Pass pass, llvm::function_ref<std::string()> describe) const;

 private:
  void check(const llvm::Function& function, std::string_view stage) const;

  std::string& shown_;
};

// Folds the block's size, and gives thread and block ids their ranges.
void specialise(llvm::Module& module, const Specialisation& specialisation);

// These need the kernel's registers promoted.
std::optional<SizeField> sizeReadBy(const llvm::Instruction& load, const KernelTraits& traits);
Selectors findSelectors(llvm::Function& kernel, const KernelTraits& traits,
                        const std::byte* parameters);
void shortenLadders(llvm::Function& kernel, KernelTraits& traits);
void findSizes(const llvm::Function& kernel, KernelTraits& traits);
// For a kernel during which they could change, other than through an argument that it writes.
void forgetPointees(KernelTraits& traits);
void fitToSizes(llvm::Function& kernel, llvm::ArrayRef<Size> sizes, const KernelTraits& traits);
// Finds the indices that those sizes keep far from their wrap: see kSmallIndex.
void markSmallIndices(llvm::Function& kernel);

// Marks for inlining every function that is not recursive, unless its caller would grow too large.
// Returns whether any function is recursive.
bool planInlining(llvm::Module& module, uint64_t most_instructions);

// These three need and keep LCSSA form.
void restageTiles(llvm::Function& kernel, const Pipeline& pipeline);
void rerollLoops(llvm::Function& kernel, const Pipeline& pipeline);
void unrollShortLoops(llvm::Function& kernel, const Pipeline& pipeline);

// These four leave dead code behind. The last two say whether they have changed anything.
void chooseHints(llvm::Module& module, bool keeps_fragments, bool keeps_odd_fmas);
void dropNeedlessFlushes(llvm::Module& module);
bool foldSigns(llvm::Function& kernel);
bool findQuotients(llvm::Function& kernel);

// Puts a Yield in each loop that may wait for another thread's store, or a call of heddle_relax
// where a barrier lets the block's other threads run anyway. Returns whether such a loop may wait
// for more than the block's own cluster. Loops must be in LLVM's simplified form.
bool markSpinLoops(llvm::Module& module);

}  // namespace heddle::optimise
