#include "translator/gangs/regions/regions.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SCCIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "translator/analysis/flow.h"
#include "translator/analysis/warp_shape.h"
#include "translator/gangs/regions/prepare.h"
#include "translator/gangs/regions/sums.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// A barrier that threads may pass by makes two regions share the code behind it.
constexpr size_t kMaxGrowth = 16;
constexpr size_t kSmallKernel = 1000;
constexpr uint64_t kMaxFrameBytes = 1U << 30;

// An access to a saved value. Until the region is tidy, it has the value's own type.
template <class Access>
struct Placed {
  Access* access;
  uint64_t place;
  bool uniform;
};

class RegionBuilder {
 public:
  RegionBuilder(const Points& points, uint32_t point, ArrayRef<LiveValues> live)
      : points_(points),
        start_(points.all[point]),
        point_(point),
        live_(live),
        builder_(start_.resume->getContext()) {
    for (const auto [index, other] : enumerate(points.all)) point_at_[other.resume] = index;
  }

  Region build(const Layout& layout, bool updates_sums) {
    Function* kernel = start_.resume->getParent();
    region_.code = Function::Create(FunctionType::get(builder_.getVoidTy(), false),
                                    Function::InternalLinkage, "thread", kernel->getParent());
    inheritFloatMode(*region_.code, *kernel);
    prologue_ = newBlock("prologue");
    restore_ = newBlock("restore");
    done_ = newBlock("done");
    ReturnInst::Create(builder_.getContext(), done_);
    copyBlocks();
    enter(layout);
    leave();
    connect();
    dropUnchanged();
    BlockSet cyclic;
    for (auto component = scc_begin(region_.code); !component.isAtEnd(); ++component) {
      if (component.hasCycle()) cyclic.insert_range(*component);
    }
    shortenLives(cyclic);
    const SavedAccesses words = savedWords();
    widenSmallValues();
    if (updates_sums && region_.next.size() == 1) updateSumsInPlace(*region_.code, words, cyclic);
    return std::move(region_);
  }

 private:
  BasicBlock* newBlock(const Twine& name) {
    return BasicBlock::Create(builder_.getContext(), name, region_.code);
  }

  void copyBlocks() {
    SetVector<BasicBlock*> originals;
    originals.insert(start_.resume);
    for (size_t i = 0; i < originals.size(); ++i) {
      for (BasicBlock* next : successors(originals[i])) {
        if (const auto point = point_at_.find(next); point != point_at_.end()) {
          region_.next.push_back(point->second);
        } else {
          originals.insert(next);
        }
      }
    }
    for (BasicBlock* original : originals) {
      builder_.SetInsertPoint(blocks_[original] = newBlock(original->getName()));
      for (Instruction& instruction : *original) {
        copies_[&instruction] = builder_.Insert(instruction.clone());
      }
    }
  }

  Value* addressOf(const Saved& saved) {
    return saved.uniform ? frameAddress(builder_, saved.place)
                         : slotAddress(builder_, saved.place, savedBytes(saved.value->getType()));
  }

  // Whether the slot holds a thread that this region is to run.
  Value* isRunning(const Layout& layout) {
    if (!start_.complete) {
      return callSetOperation(builder_, SetOperation::Test, offsetof(Frame, running));
    }
    Value* running = builder_.getTrue();
    if (layout.slots() != layout.arrayLength()) {
      running = builder_.CreateICmpULT(slotOf(builder_), builder_.getInt32(layout.slots()));
    }
    if (layout.row == layout.block[0]) return running;
    Value* row = builder_.getInt32(layout.row);
    Value* x = isPowerOf2_32(layout.row) ? builder_.CreateAnd(slotOf(builder_), layout.row - 1)
                                         : builder_.CreateURem(slotOf(builder_), row);
    return builder_.CreateAnd(builder_.CreateICmpULT(x, builder_.getInt32(layout.block[0])),
                              running);
  }

  void enter(const Layout& layout) {
    for (const Saved& saved : live_[point_].saved) {
      builder_.SetInsertPoint(saved.uniform ? prologue_ : restore_);
      LoadInst* load = builder_.CreateLoad(saved.value->getType(), addressOf(saved));
      const auto shape = points_.in_warp.find(saved.value);
      if (!saved.uniform && start_.aligned && shape != points_.in_warp.end())
        setWarpShape(*load, shape->second);
      loads_.push_back({load, saved.place, saved.uniform});
      restored_[saved.value] = load;
    }
    builder_.SetInsertPoint(restore_);
    for (Instruction* value : live_[point_].recomputed) {
      Instruction* copy = builder_.Insert(value->clone());
      for (Use& operand : copy->operands()) {
        if (Instruction* input = restored_.lookup(operand)) operand.set(input);
      }
      restored_[value] = copy;
    }
    builder_.CreateBr(blocks_[start_.resume]);
    builder_.SetInsertPoint(prologue_);
    builder_.CreateCondBr(isRunning(layout), restore_, done_);
  }

  void leave() {
    for (const auto& [original, block] : blocks_) {
      region_.may_end |= isa<ReturnInst>(original->getTerminator());
    }
    const bool tracks_exits = start_.in_step && any_of(region_.next, [&](uint32_t next) {
                                return !points_.all[next].complete;
                              });
    for (const auto& [original, block] : blocks_) {
      Instruction* last = block->getTerminator();
      builder_.SetInsertPoint(last);
      if (isa<ReturnInst>(last)) {
        if (tracks_exits) callSetOperation(builder_, SetOperation::Erase, offsetof(Frame, running));
      } else if (const auto point = point_at_.find(last->getSuccessor(0));
                 point != point_at_.end()) {
        suspend(point->second);
      } else {
        for (unsigned i = 0; i < last->getNumSuccessors(); ++i) {
          last->setSuccessor(i, blocks_.lookup(last->getSuccessor(i)));
        }
        continue;
      }
      builder_.CreateBr(done_);
      last->eraseFromParent();
    }
  }

  void suspend(uint32_t point) {
    for (const Saved& saved : live_[point].saved) {
      stores_.push_back(
          {builder_.CreateStore(saved.value, addressOf(saved)), saved.place, saved.uniform});
    }
    if (!start_.in_step) {
      callSetOperation(builder_, SetOperation::Insert,
                       pointStateOffset(point) + offsetof(PointState, waiting));
      builder_.CreateStore(builder_.getInt8(1),
                           frameAddress(builder_, offsetof(Frame, has_waiting) + point));
    } else if (region_.reportsNext()) {
      builder_.CreateStore(builder_.getInt32(point), frameAddress(builder_, offsetof(Frame, next)));
    }
  }

  // Points the copies at each other. In a loop, a value may be restored and then computed again.
  void connect() {
    MapVector<Value*, SmallVector<Use*>> ambiguous;
    for (const auto& [original, block] : blocks_) {
      for (PHINode& phi : block->phis()) {
        phi.removeIncomingValueIf(
            [&](unsigned i) { return !blocks_.contains(phi.getIncomingBlock(i)); }, false);
        for (unsigned i = 0; i < phi.getNumIncomingValues(); ++i) {
          phi.setIncomingBlock(i, blocks_.lookup(phi.getIncomingBlock(i)));
        }
      }
      for (Instruction& instruction : *block) {
        for (Use& operand : instruction.operands()) {
          Instruction* copy = copies_.lookup(operand);
          Instruction* restored = restored_.lookup(operand);
          if (copy != nullptr && restored != nullptr &&
              (isa<PHINode>(instruction) || copy->getParent() != block)) {
            ambiguous[operand].push_back(&operand);
          } else if (copy != nullptr || restored != nullptr) {
            operand.set(copy != nullptr ? copy : restored);
          }
        }
      }
    }
    for (const auto& [value, uses] : ambiguous) {
      SSAUpdater updater;
      updater.Initialize(value->getType(), "");
      updater.AddAvailableValue(restore_, restored_.lookup(value));
      updater.AddAvailableValue(copies_.lookup(value)->getParent(), copies_.lookup(value));
      for (Use* use : uses) updater.RewriteUse(*use);
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (BasicBlock& block : *region_.code) {
        for (PHINode& phi : make_early_inc_range(block.phis())) {
          Value* only = phi.hasConstantValue();
          if (only == nullptr) continue;
          phi.replaceAllUsesWith(only);
          phi.eraseFromParent();
          changed = true;
        }
      }
    }
  }

  LoadInst* loadOf(uint64_t place) const {
    const auto* found = find_if(loads_, [&](const auto& load) { return load.place == place; });
    return found != loads_.end() ? found->access : nullptr;
  }

  void dropUnchanged() {
    erase_if(stores_, [&](const Placed<StoreInst>& store) {
      if (store.access->getValueOperand() != loadOf(store.place)) return false;
      store.access->eraseFromParent();
      return true;
    });
  }

  static void moveWithAddress(Instruction& access, BasicBlock::iterator before, uint64_t place) {
    access.moveBefore(*before->getParent(), before);
    IRBuilder<> builder(&access);
    access.setOperand(isa<StoreInst>(access) ? 1 : 0,
                      slotAddress(builder, place, savedBytes(getLoadStoreType(&access))));
  }

  // Loads late and stores early, because a vector that waits in between would be spilled.
  void shortenLives(const BlockSet& cyclic) {
    const DominatorTree dominators(*region_.code);
    DenseMap<const BasicBlock*, Instruction*> first_store;
    for (const auto& store : stores_)
      first_store.try_emplace(store.access->getParent(), store.access);
    for (const auto& load : loads_) {
      Instruction* first = nullptr;
      for (const Use& use : load.access->uses()) {
        auto* user = cast<Instruction>(use.getUser());
        if (auto* phi = dyn_cast<PHINode>(user)) user = phi->getIncomingBlock(use)->getTerminator();
        first = first != nullptr ? dominators.findNearestCommonDominator(first, user) : user;
      }
      if (load.uniform || first == nullptr) continue;
      while (cyclic.contains(first->getParent())) {
        first = dominators.getNode(first->getParent())->getIDom()->getBlock()->getTerminator();
      }
      Instruction* store = first_store.lookup(first->getParent());
      if (store != nullptr && store->comesBefore(first)) first = store;
      moveWithAddress(*load.access, first->getIterator(), load.place);
    }
    // With more ways out, one of them may still need what the place held.
    if (region_.next.size() != 1) return;
    for (const auto& store : stores_) {
      auto* value = dyn_cast<Instruction>(store.access->getValueOperand());
      const LoadInst* load = loadOf(store.place);
      if (store.uniform || value == nullptr || value->getParent() == prologue_ ||
          cyclic.contains(value->getParent()) ||
          (load != nullptr && !load->use_empty() && !dominators.dominates(load, value))) {
        continue;
      }
      if (const auto after = value->getInsertionPointAfterDef()) {
        moveWithAddress(*store.access, *after, store.place);
      }
    }
  }

  [[nodiscard]] SavedAccesses savedWords() const {
    SavedAccesses words;
    const auto add = [&](const auto& placed) {
      if (!placed.uniform && getLoadStoreType(placed.access)->getPrimitiveSizeInBits() == 32)
        words[placed.access] = placed.place;
    };
    for_each(loads_, add);
    for_each(stores_, add);
    return words;
  }

  // A value narrower than its place is kept as an integer of the place's size.
  void widenSmallValues() {
    const auto narrow = [](const Type* type) {
      return !type->isPointerTy() && type->getPrimitiveSizeInBits() != 8 * savedBytes(type);
    };
    for (const auto& [store, place, uniform] : stores_) {
      Type* type = store->getValueOperand()->getType();
      if (!narrow(type)) continue;
      builder_.SetInsertPoint(store);
      Value* bits = builder_.CreateBitCast(store->getValueOperand(),
                                           builder_.getIntNTy(type->getPrimitiveSizeInBits()));
      store->setOperand(0, builder_.CreateZExt(bits, builder_.getIntNTy(8 * savedBytes(type))));
    }
    for (auto [load, place, uniform] : loads_) {
      Type* type = load->getType();
      if (narrow(type)) {
        builder_.SetInsertPoint(load);
        LoadInst* wide = builder_.CreateLoad(builder_.getIntNTy(8 * savedBytes(type)),
                                             load->getPointerOperand());
        Value* bits =
            builder_.CreateTrunc(wide, builder_.getIntNTy(type->getPrimitiveSizeInBits()));
        load->replaceAllUsesWith(builder_.CreateBitCast(bits, type));
        std::exchange(load, wide)->eraseFromParent();
      }
      if (uniform) load->setMetadata(kLoadOnce, MDNode::get(builder_.getContext(), {}));
    }
  }

  const Points& points_;
  const Point& start_;
  uint32_t point_;
  ArrayRef<LiveValues> live_;
  IRBuilder<> builder_;
  Region region_{};
  BasicBlock* prologue_ = nullptr;
  BasicBlock* restore_ = nullptr;
  BasicBlock* done_ = nullptr;
  DenseMap<const BasicBlock*, uint32_t> point_at_;
  MapVector<BasicBlock*, BasicBlock*> blocks_;
  DenseMap<const Value*, Instruction*> copies_;
  DenseMap<const Value*, Instruction*> restored_;
  SmallVector<Placed<LoadInst>> loads_;
  SmallVector<Placed<StoreInst>> stores_;
};

// Gives the region a first block of all that is the same for every thread and safe to compute.
void hoistInvariants(Function& code) {
  BasicBlock* body = &code.getEntryBlock();
  auto* prologue = BasicBlock::Create(code.getContext(), "invariants", &code, body);
  Instruction* end = BranchInst::Create(body, prologue);
  // How many loads lead from the Block to an address that is a fixed distance from the last.
  DenseMap<const Value*, unsigned> depth;
  constexpr unsigned kParameterDepth = 2;
  const ReversePostOrderTraversal<Function*> order(&code);
  for (BasicBlock* block : drop_begin(order)) {
    for (Instruction& instruction : make_early_inc_range(*block)) {
      const bool fixed = all_of(instruction.operands(), [&](const Value* operand) {
        const auto* input = dyn_cast<Instruction>(operand);
        return input == nullptr || input->getParent() == prologue;
      });
      const auto intrinsic = intrinsicOf(&instruction);
      if (!instruction.hasMetadata(kLoadOnce) &&
          (!fixed || !isRepeatable(instruction) || intrinsic == Intrinsic::LinearThreadId)) {
        continue;
      }
      const auto from = depth.find(instruction.getOperand(0));
      const bool derived = from != depth.end();
      if (isa<LoadInst>(instruction) && !instruction.hasMetadata(kLoadOnce)) {
        if (!derived || from->second > kParameterDepth) continue;
        const unsigned deeper = from->second + 1;
        depth[&instruction] = deeper;
      } else if (instruction.isIntDivRem() && !isSafeToSpeculativelyExecute(&instruction)) {
        continue;
      } else if (intrinsic == Intrinsic::CurrentBlock) {
        depth[&instruction] = 0;
      } else if (derived &&
                 (isa<CastInst>(instruction) || (instruction.getOpcode() == Instruction::Add &&
                                                 isa<Constant>(instruction.getOperand(1))))) {
        const unsigned same = from->second;
        depth[&instruction] = same;
      }
      instruction.moveBefore(end->getIterator());
    }
  }
}

Region buildRegion(const Points& points, uint32_t point, ArrayRef<LiveValues> live,
                   const Layout& layout, const optimise::Pipeline& pipeline) {
  Region region =
      RegionBuilder(points, point, live).build(layout, pipeline.specialisation.tool == Tool::None);
  pipeline.run(*region.code, "early-cse,simplifycfg,lower-switch");
  returnEverywhere(*region.code);
  hoistInvariants(*region.code);
  pipeline.run(*region.code, "early-cse,adce,mergereturn,make-reducible,loop-simplify,lcssa");
  return region;
}

}  // namespace

Result<std::vector<Region>> buildRegions(const Points& points, const Layout& layout,
                                         FrameAllocator& frame,
                                         const optimise::Pipeline& pipeline) {
  if (points.all.size() > kMaxPoints) return refusal("its threads wait at too many places");
  const auto live = planSavedValues(points, layout, frame);
  if (frame.size() > kMaxFrameBytes) return refusal("its threads have too much local memory");

  Function& kernel = *points.all.front().resume->getParent();
  std::vector<Region> regions;
  size_t size = 0;
  const size_t size_limit = kMaxGrowth * (kernel.getInstructionCount() + kSmallKernel);
  for (uint32_t point = 0; point < points.all.size(); ++point) {
    regions.push_back(buildRegion(points, point, live, layout, pipeline));
    size += regions.back().code->getInstructionCount();
    if (size > size_limit) {
      return refusal("splitting it at its barriers would repeat too much code");
    }
  }
  kernel.eraseFromParent();
  return regions;
}

}  // namespace heddle::gangs
