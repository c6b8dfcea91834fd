// An output that is too large for the cache will have left it before it is read. Stores that go
// past the cache save reading its lines first, which is a third of a copy's traffic.
#include "translator/optimise/streams.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/InstIterator.h>

#include "translator/analysis/evolution.h"
#include "translator/ir/atomics.h"
#include "translator/ir/intrinsics.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace analysis;

// How often a thread runs the block. A loop counts once unless its length is known.
double turnsOf(const BasicBlock& block, Evolution& evolution) {
  const auto is_open = [](const SCEV* part) {
    const auto* leaf = dyn_cast<SCEVUnknown>(part);
    return leaf != nullptr && !intrinsicOf(leaf->getValue());
  };
  double turns = 1;
  for (const Loop* loop = evolution.loops.getLoopFor(&block); loop != nullptr;
       loop = loop->getParentLoop()) {
    const SCEV* count = evolution.scalars.getBackedgeTakenCount(loop);
    if (!isa<SCEVCouldNotCompute>(count) && !SCEVExprContains(count, is_open))
      turns *= std::max(evolution.scalars.getSmallConstantMaxTripCount(loop), 1U);
  }
  return turns;
}

// Whether each row of the block starts a line of the cache if the argument does.
bool rowsStartLines(const Instruction& access, int64_t argument, ScalarEvolution& scalars) {
  constexpr unsigned kLineBits = 6;
  const SCEV* address = scalars.getSCEV(ir::addressOf(access));
  ValueToSCEVMapTy zeros;
  SCEVExprContains(address, [&](const SCEV* part) {
    const auto* leaf = dyn_cast<SCEVUnknown>(part);
    const Value* value = leaf != nullptr ? leaf->getValue() : nullptr;
    if (value != nullptr &&
        (parameterOffsetOf(value) == argument || (intrinsicOf(value) == Intrinsic::ThreadId &&
                                                  constantOperand(*cast<CallInst>(value), 0) == 0)))
      zeros[value] = scalars.getZero(value->getType());
    return false;
  });
  return scalars.getMinTrailingZeros(SCEVParameterRewriter::rewrite(address, scalars, zeros)) >=
         kLineBits;
}

double threadsOf(const Specialisation& specialisation) {
  const auto [x, y, z] = specialisation.block;
  double threads = x * y * z;
  for (const Size& size : specialisation.sizes) {
    if (size.field.home == SizeField::Home::Grid) threads *= static_cast<double>(size.value);
  }
  return threads;
}

struct Output {
  double bytes = 0;  // by one thread
  bool is_read = false;
  SmallVector<Instruction*> stores;
};

}  // namespace

void markStreamedStores(Function& kernel, const ModuleEffects& effects,
                        const Specialisation& specialisation) {
  // Other cores may see such stores late.
  if (specialisation.cache_bytes == 0 || any_of(instructions(kernel), ir::publishes)) return;
  Evolution evolution(kernel);
  MapVector<int64_t, Output> outputs;  // by the arguments' offsets
  Output* written = nullptr;           // by the access that was announced last
  for (Instruction& instruction : instructions(kernel)) {
    if (written != nullptr && isa<StoreInst>(instruction) && !instruction.isAtomic() &&
        !ir::mayBeShared(instruction))
      written->stores.push_back(&instruction);
    const auto access = ir::accessOf(&instruction);
    if (access || instruction.isTerminator()) written = nullptr;
    const Effects* touched = access ? effects.of(instruction) : nullptr;
    if (touched == nullptr || touched->objects.size() != 1 ||
        touched->objects[0].kind != Object::Kind::Argument)
      continue;
    const int64_t argument = touched->objects[0].offset;
    Output& output = outputs[argument];
    output.is_read |= access->effect != ir::Effect::Write;
    output.bytes += access->bytes * turnsOf(*instruction.getParent(), evolution);
    // A tile's short rows gain nothing unless all of them fill lines.
    if (specialisation.block[1] == 1 || rowsStartLines(instruction, argument, evolution.scalars))
      written = &output;
  }
  outputs.remove_if([](const auto& entry) { return entry.second.is_read; });
  double bytes = 0;
  for (const Output& output : make_second_range(outputs)) bytes += output.bytes;
  if (bytes * threadsOf(specialisation) < static_cast<double>(specialisation.cache_bytes)) return;
  for (const Output& output : make_second_range(outputs)) {
    for (Instruction* store : output.stores)
      store->setMetadata(ir::kStreamed, MDNode::get(kernel.getContext(), {}));
  }
}

}  // namespace heddle::optimise
