#include "translator/gangs/widen/streams.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "translator/gangs/plan/records.h"
#include "translator/ir/access.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

constexpr int64_t kLineBytes = 64;
constexpr int64_t kShortestStore = 16;

// Stores to ascending, adjacent addresses, with no other access between them.
struct Run {
  SmallVector<StoreInst*, 4> stores;
  std::pair<const Value*, int64_t> start{};
  int64_t bytes = 0;
};

int64_t bytesOf(const StoreInst& store) {
  return static_cast<int64_t>(store.getValueOperand()->getType()->getPrimitiveSizeInBits() / 8);
}

std::pair<const Value*, int64_t> placeOf(const StoreInst& store) {
  APInt offset(64, 0);
  auto place = splitDisplacement(store.getPointerOperand()->stripAndAccumulateConstantOffsets(
      store.getDataLayout(), offset, /*AllowNonInbounds=*/true));
  place.second += offset.getSExtValue();
  return place;
}

void findRuns(BasicBlock& block, SmallVectorImpl<Run>& runs) {
  bool is_open = false;
  for (Instruction& instruction : block) {
    auto* store = dyn_cast<StoreInst>(&instruction);
    if (store == nullptr || !store->hasMetadata(ir::kStreamed) ||
        bytesOf(*store) % kShortestStore != 0) {
      is_open &= !instruction.mayReadOrWriteMemory();
      continue;
    }
    const auto [base, offset] = placeOf(*store);
    if (!is_open || runs.back().start != std::pair(base, offset - runs.back().bytes))
      runs.push_back({.start = {base, offset}});
    runs.back().stores.push_back(store);
    runs.back().bytes += bytesOf(*store);
    is_open = true;
  }
}

void stream(const Run& run) {
  IRBuilder<> builder(run.stores.back());
  Value* start = builder.CreatePtrToInt(run.stores[0]->getPointerOperand(), builder.getInt64Ty());
  Instruction* aligned = nullptr;
  Instruction* other = nullptr;
  SplitBlockAndInsertIfThenElse(builder.CreateIsNull(builder.CreateAnd(start, kLineBytes - 1)),
                                run.stores.back()->getIterator(), &aligned, &other);
  builder.SetInsertPoint(aligned);
  MDNode* yes = MDNode::get(builder.getContext(), ConstantAsMetadata::get(builder.getInt32(1)));
  int64_t offset = 0;
  for (StoreInst* store : run.stores) {
    builder
        .CreateAlignedStore(store->getValueOperand(), store->getPointerOperand(),
                            commonAlignment(Align(kLineBytes), offset))
        ->setMetadata(LLVMContext::MD_nontemporal, yes);
    store->moveBefore(other->getIterator());
    offset += bytesOf(*store);
  }
}

}  // namespace

void streamStores(Function& function) {
  SmallVector<Run> runs;
  for (BasicBlock& block : function) findRuns(block, runs);
  for (const Run& run : runs) {
    if (run.bytes % kLineBytes == 0) stream(run);
  }
}

}  // namespace heddle::gangs
