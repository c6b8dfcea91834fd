#include "translator/gangs/regions/driver.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/IR/Module.h>

#include "translator/gangs/regions/counters.h"
#include "translator/ir/routines.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

class EntryBuilder {
 public:
  EntryBuilder(Module& module, const Points& points, ArrayRef<Region> regions, const Layout& layout)
      : module_(module),
        points_(points),
        regions_(regions),
        layout_(layout),
        builder_(module.getContext()),
        word_(builder_.getInt32Ty()),
        has_named_barriers_(any_of(
            points.all, [](const Point& point) { return point.kind == PointKind::NamedBarrier; })) {
  }

  void build(unsigned sweeps) {
    Type* pointer = builder_.getPtrTy();
    entry_ = Function::Create(FunctionType::get(builder_.getVoidTy(), {pointer, word_}, false),
                              Function::ExternalLinkage, kEntryName, module_);
    inheritFloatMode(*entry_, *regions_.front().code);
    builder_.SetInsertPoint(newBlock("entry"));
    Value* block = entry_->getArg(0);
    Value* shared = builder_.CreateLoad(pointer, field(block, offsetof(Block, shared)));
    frame_ = builder_.CreateLoad(pointer, field(block, offsetof(Block, scratch)));
    const auto id = [&](size_t dimension) {
      return field(block, offsetof(Block, id) + 4 * dimension);
    };
    Value* first = builder_.CreateLoad(word_, id(0));
    Value* y = builder_.CreateLoad(word_, id(1));
    Value* z = builder_.CreateLoad(word_, id(2));
    Value* end = builder_.CreateAdd(first, entry_->getArg(1));
    resetFrame();

    PHINode* sweep = sweeps > 1 ? beginSweep() : nullptr;
    BasicBlock* before = builder_.GetInsertBlock();
    for (size_t i = 0; i < regions_.size(); ++i) runs_.push_back(newBlock("point"));
    block_done_ = newBlock("block.done");
    builder_.CreateBr(runs_[0]);
    builder_.SetInsertPoint(runs_[0]);
    PHINode* x = builder_.CreatePHI(word_, 2, "x");
    builder_.CreateStore(x, id(0));
    markAllRunning();
    for (const auto [index, region] : enumerate(regions_)) {
      builder_.SetInsertPoint(runs_[index]);
      run(index, {block, shared, frame_, x, y, sweep != nullptr ? sweep : z});
    }

    builder_.SetInsertPoint(block_done_);
    Value* next = builder_.CreateAdd(x, builder_.getInt32(1));
    x->addIncoming(first, before);
    x->addIncoming(next, block_done_);
    BasicBlock* done = newBlock("done");
    builder_.CreateCondBr(builder_.CreateICmpNE(next, end), runs_[0], done);
    builder_.SetInsertPoint(done);
    if (sweep != nullptr) endSweep(*sweep, sweeps);
    builder_.CreateRetVoid();
  }

 private:
  BasicBlock* newBlock(const Twine& name) {
    return BasicBlock::Create(module_.getContext(), name, entry_);
  }
  Value* field(Value* base, uint64_t offset) {
    return builder_.CreatePtrAdd(base, builder_.getInt64(offset));
  }
  Value* inFrame(uint64_t offset) { return field(frame_, offset); }
  [[nodiscard]] unsigned setWords() const { return layout_.arrayLength() / kWarpSize; }

  PHINode* beginSweep() {
    BasicBlock* before = builder_.GetInsertBlock();
    builder_.SetInsertPoint(builder_.CreateBr(newBlock("sweep"))->getSuccessor(0));
    PHINode* sweep = builder_.CreatePHI(word_, 2);
    sweep->addIncoming(builder_.getInt32(0), before);
    return sweep;
  }

  void endSweep(PHINode& sweep, unsigned sweeps) {
    Value* next = builder_.CreateAdd(&sweep, builder_.getInt32(1));
    sweep.addIncoming(next, builder_.GetInsertBlock());
    BasicBlock* swept = newBlock("swept");
    builder_.CreateCondBr(builder_.CreateICmpNE(next, builder_.getInt32(sweeps)), sweep.getParent(),
                          swept);
    builder_.SetInsertPoint(swept);
  }

  // A block that ends leaves these as it found them.
  void resetFrame() {
    if (any_of(points_.all, [](const Point& point) { return point.votes; })) {
      builder_.CreateStore(builder_.getInt32(0), inFrame(offsetof(Frame, votes)));
    }
    for (const Point& point : points_.all) {
      if (point.counter_type != nullptr) resetCounter(builder_, inFrame(point.counter));
    }
    if (!points_.needScheduler()) return;
    const size_t count = points_.all.size();
    const auto clear = [&](uint64_t offset, uint64_t size) {
      builder_.CreateMemSet(inFrame(offset), builder_.getInt8(0), size, Align(8));
    };
    clear(offsetof(Frame, has_waiting), alignTo(count, 8));
    clear(offsetof(Frame, has_ready), alignTo(count, 8));
    BitVector scheduled(count);
    for (const auto [point, region] : zip(points_.all, regions_)) {
      if (point.in_step) continue;
      for (const uint32_t next : region.next) scheduled.set(next);
    }
    // Each block that waits has a frame of its own, so the fewer lines it touches the better.
    constexpr size_t kManyPoints = 64;
    if (scheduled.count() > kManyPoints) return clear(sizeof(Frame), count * sizeof(PointState));
    for (const uint32_t point : scheduled.set_bits()) {
      for (const size_t set : {offsetof(PointState, waiting), offsetof(PointState, ready)})
        clear(pointStateOffset(point) + set, setWords() * sizeof(uint32_t));
    }
  }

  void markAllRunning() {
    if (!points_.all.front().in_step ||
        all_of(points_.all, [](const Point& point) { return point.complete; }))
      return;
    SmallVector<uint32_t> words(setWords());
    for (unsigned slot = 0; slot < layout_.slots(); ++slot) {
      words[slot / kWarpSize] |= static_cast<uint32_t>(slot % layout_.row < layout_.block[0])
                                 << slot % kWarpSize;
    }
    builder_.CreateAlignedStore(ConstantDataVector::get(module_.getContext(), words),
                                inFrame(offsetof(Frame, running)), Align(4));
  }

  void run(size_t index, ArrayRef<Value*> arguments) {
    const Region& region = regions_[index];
    if (const Point& point = points_.all[index]; point.counter_type != nullptr) {
      flushCounter(builder_, inFrame(point.counter), point.counter_type);
    }
    const bool in_step = points_.all[index].in_step;
    if (!in_step || !region.reportsNext()) {
      builder_.CreateCall(region.code, arguments);
      builder_.CreateBr(!in_step              ? scheduler()
                        : region.next.empty() ? end()
                                              : open(region.next[0]));
      return;
    }
    Value* next = inFrame(offsetof(Frame, next));
    builder_.CreateStore(builder_.getInt32(kNoPoint), next);
    builder_.CreateCall(region.code, arguments);
    SwitchInst* choice = builder_.CreateSwitch(builder_.CreateLoad(word_, next), end());
    for (const uint32_t point : region.next) choice->addCase(builder_.getInt32(point), open(point));
  }

  // Where threads go that have reached the point in step.
  BasicBlock* open(uint32_t point) {
    if (!points_.all[point].votes) return runs_[point];
    const IRBuilderBase::InsertPointGuard guard(builder_);
    builder_.SetInsertPoint(newBlock("verdict"));
    Value* votes = inFrame(offsetof(Frame, votes));
    builder_.CreateStore(builder_.CreateLoad(word_, votes), inFrame(offsetof(Frame, verdict)));
    builder_.CreateStore(builder_.getInt32(0), votes);
    return builder_.CreateBr(runs_[point])->getParent();
  }

  // Where they go when all have exited. The scheduler forgets arrivals at named barriers then.
  BasicBlock* end() { return has_named_barriers_ ? scheduler() : block_done_; }

  // Threads that are not in step are scheduled by jit/execute/regions.cpp.
  BasicBlock* scheduler() {
    if (scheduler_ != nullptr) return scheduler_;
    const IRBuilderBase::InsertPointGuard guard(builder_);
    builder_.SetInsertPoint(scheduler_ = newBlock("schedule"));
    SmallVector<uint32_t> infos;
    for (const Point& point : points_.all)
      infos.append({static_cast<uint32_t>(point.kind), point.line});
    Constant* table = ConstantDataArray::get(module_.getContext(), infos);
    Value* next =
        callRoutine(builder_, Routine::NextRegion,
                    {entry_->getArg(0),
                     new GlobalVariable(module_, table->getType(), true,
                                        GlobalValue::PrivateLinkage, table, "points"),
                     builder_.getInt32(points_.all.size()), builder_.getInt32(setWords())});
    SwitchInst* choice = builder_.CreateSwitch(next, block_done_);
    for (uint32_t point = 1; point < runs_.size(); ++point)
      choice->addCase(builder_.getInt32(point), runs_[point]);
    return scheduler_;
  }

  Module& module_;
  const Points& points_;
  ArrayRef<Region> regions_;
  const Layout& layout_;
  IRBuilder<> builder_;
  Type* word_;
  bool has_named_barriers_;
  Function* entry_ = nullptr;
  Value* frame_ = nullptr;
  SmallVector<BasicBlock*> runs_;
  BasicBlock* block_done_ = nullptr;
  BasicBlock* scheduler_ = nullptr;
};

}  // namespace

void buildEntry(Module& module, const Points& points, ArrayRef<Region> regions,
                const Layout& layout, unsigned sweeps) {
  EntryBuilder(module, points, regions, layout).build(sweeps);
}

}  // namespace heddle::gangs
