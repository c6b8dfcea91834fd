// A block that fills a tile through a flat index has the ends of rows inside its vectors:
//
//   for (i = thread; i < 18 * 18; i += 256) tile[i / 18][i % 18] = in[(y + i / 18) * w + x + i %
//   18];
//
// Which thread stores which cell does not matter. So each such store moves to a loop over chunks,
// which takes what the thread's id had decided from a table.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "translator/analysis/expressions.h"
#include "translator/analysis/shape_analysis.h"
#include "translator/analysis/staging.h"
#include "translator/ir/access.h"
#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"
#include "translator/optimise/chunks.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace analysis;

// What carries out an announced access.
SmallVector<Instruction*, 4> partsOf(Instruction& announcement) {
  const bool stores = ir::accessOf(&announcement)->effect == ir::Effect::Write;
  SmallVector<Instruction*, 4> parts;
  for (Instruction* one = announcement.getNextNode(); one != nullptr && !ir::accessOf(one);
       one = one->getNextNode()) {
    if (stores ? isa<StoreInst>(one) && getLoadStoreAddressSpace(one) == ir::kSharedSpace
               : isa<LoadInst>(one) && !isPure(*one))
      parts.push_back(one);
  }
  return parts;
}

// Whether they rest on a division by a constant that is no shift.
bool dividesIndex(ArrayRef<Instruction*> stores) {
  using namespace PatternMatch;
  SmallPtrSet<const Value*, 32> seen;
  SmallVector<Value*> work;
  for (Instruction* store : stores) append_range(work, partsOf(*store));
  while (!work.empty()) {
    auto* next = dyn_cast<Instruction>(work.pop_back_val());
    const APInt* constant = nullptr;
    if (next == nullptr || !seen.insert(next).second) continue;
    const bool divides =
        next->isIntDivRem() ? match(next->getOperand(1), m_APInt(constant))
                            : match(next, m_Shr(m_Mul(m_Value(), m_APInt(constant)), m_Constant()));
    if (divides && !constant->isPowerOf2()) return true;
    append_range(work, next->operands());
  }
  return false;
}

struct Facts {
  explicit Facts(Function& kernel) : flow(kernel), shapes(flow, blockLanes(nullptr)) {}

  const Flow flow;
  const ShapeAnalysis shapes;
};

// One visit of a copy, in new blocks that nothing leads to yet. All but its accesses is speculated.
class Body {
 public:
  Body(const Copy& copy, const Staging& staging, const Facts& facts)
      : copy_(copy), staging_(staging), facts_(facts), builder_(copy.block->getContext()) {
    builder_.SetInsertPoint(newBlock());
    for (Instruction* announcement : copy.announcements) addStore(*announcement);
  }

  bool is_whole = true;             // else it needs something that cannot be moved
  SmallVector<BasicBlock*> blocks;  // the last has no terminator
  // Stand-ins for the values that thread ids decide, and those values.
  SmallVector<Instruction*> inputs;
  SmallVector<Column> columns;

 private:
  BasicBlock* newBlock() {
    return blocks.emplace_back(
        BasicBlock::Create(builder_.getContext(), "stage", copy_.block->getParent()));
  }

  Value* refuse(Type* type) {
    is_whole = false;
    return Constant::getNullValue(type);
  }

  // The operands must be at hand.
  Instruction* repeat(Instruction& original) {
    Instruction* clone = original.clone();
    for (Use& use : clone->operands()) use = valueOf(use);
    clone->insertInto(builder_.GetInsertBlock(), builder_.GetInsertPoint());
    return clone;
  }

  // Repeats accesses under the condition on which their block ran.
  void repeatAccesses(ArrayRef<Instruction*> accesses) {
    for (Instruction* access : accesses)
      for_each(access->operands(), [&](Value* one) { valueOf(one); });
    BasicBlock* home = accesses[0]->getParent();
    Value* ran =
        reaches(home, facts_.flow.dominators().findNearestCommonDominator(home, copy_.block));
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* inside = before;
    if (ran != builder_.getTrue()) builder_.SetInsertPoint(inside = newBlock());
    for (Instruction* access : accesses) values_[access] = repeat(*access);
    if (inside == before) return;
    BasicBlock* after = newBlock();
    BranchInst::Create(inside, after, ran, before);
    builder_.CreateBr(after);
    builder_.SetInsertPoint(after);
    for (Instruction* load : make_filter_range(accesses, IsaPred<LoadInst>)) {
      PHINode* either = builder_.CreatePHI(load->getType(), 2);
      either->addIncoming(std::exchange(values_[load], either), inside);
      either->addIncoming(Constant::getNullValue(load->getType()), before);
    }
  }

  void addAccess(Instruction& announcement) {
    SmallVector<Instruction*> accesses{&announcement};
    append_range(accesses, partsOf(announcement));
    repeatAccesses(accesses);
  }

  // The trace has shown the cell to be aligned, and no other thread's.
  void addStore(Instruction& announcement) {
    addAccess(announcement);
    auto* clone = cast<Instruction>(values_[&announcement]);
    IRBuilder<> builder(clone);
    ir::announce(builder, ir::addressOf(*clone),
                 {ir::Space::Shared, ir::Effect::Signal, ir::accessOf(clone)->bytes});
    clone->eraseFromParent();
  }

  Value* load(LoadInst& original) {
    if (isPure(original)) {
      repeatAccesses(&original);
      return values_[&original];
    }
    Instruction* announcement = &original;
    while (announcement != nullptr && !ir::accessOf(announcement))
      announcement = announcement->getPrevNode();
    if (!staging_.instructions.contains(announcement) ||
        ir::accessOf(announcement)->space != ir::Space::Global || ir::mayBeShared(original) ||
        !repeated_.insert(announcement).second)
      return refuse(original.getType());
    addAccess(*announcement);
    return values_[&original];
  }

  // Whether a thread that runs `root` comes to `block` in the same turn of their loop.
  Value* reaches(BasicBlock* block, BasicBlock* root) {
    if (block == root) return builder_.getTrue();
    if (Value* known = reached_.lookup({block, root})) return known;
    if (facts_.flow.loops().isLoopHeader(block)) return refuse(builder_.getInt1Ty());
    Value* any = builder_.getFalse();
    for (BasicBlock* from : predecessors(block))
      any = builder_.CreateLogicalOr(any, takes(from, block, root));
    return reached_[{block, root}] = any;
  }

  Value* takes(BasicBlock* from, BasicBlock* to, BasicBlock* root) {
    Value* there = reaches(from, root);
    auto* branch = dyn_cast<BranchInst>(from->getTerminator());
    if (branch == nullptr) return refuse(builder_.getInt1Ty());
    if (from->getUniqueSuccessor() != nullptr) return there;
    Value* condition = valueOf(branch->getCondition());
    return builder_.CreateLogicalAnd(
        there, branch->getSuccessor(0) == to ? condition : builder_.CreateNot(condition));
  }

  Value* choose(PHINode& phi) {
    BasicBlock* join = phi.getParent();
    if (!staging_.instructions.contains(&phi) || facts_.flow.loops().isLoopHeader(join))
      return refuse(phi.getType());
    BasicBlock* fork = facts_.flow.dominators().getNode(join)->getIDom()->getBlock();
    Value* chosen = valueOf(phi.getIncomingValue(0));
    for (const auto [from, input] : drop_begin(zip(phi.blocks(), phi.incoming_values()))) {
      Value* own = valueOf(input);
      chosen = builder_.CreateSelect(takes(from, join, fork), own, chosen);
    }
    return chosen;
  }

  Value* inputFor(Instruction& original) {
    Column column;
    for (Visit* visit : copy_.visits) {
      const ConstantInt* known = visit->of(&original);
      if (known == nullptr || !known->getValue().isSignedIntN(32)) return nullptr;
      column.push_back(static_cast<int32_t>(known->getSExtValue()));
    }
    columns.push_back(std::move(column));
    return inputs.emplace_back(
        builder_.Insert(new FreezeInst(PoisonValue::get(original.getType()))));
  }

  Value* valueOf(Value* value) {
    auto* original = dyn_cast<Instruction>(value);
    if (original == nullptr) return value;
    if (Value* known = values_.lookup(value)) return known;
    Value* made = make(*original);
    return values_[value] = made;
  }

  Value* make(Instruction& original) {
    const bool is_uniform = facts_.shapes[&original].uniform();
    const Loop* loop = facts_.flow.loops().getLoopFor(original.getParent());
    if (loop != nullptr && !loop->contains(copy_.block)) return refuse(original.getType());
    if (is_uniform && !staging_.instructions.contains(&original)) return &original;
    if (Value* input = inputFor(original)) return input;
    if (auto* phi = dyn_cast<PHINode>(&original)) return choose(*phi);
    if (auto* own = dyn_cast<LoadInst>(&original)) return load(*own);
    if (!isPure(original) ||
        (isa<CallInst>(original) && !isa<IntrinsicInst>(original) && !is_uniform))
      return refuse(original.getType());
    // A branch may be all that keeps a divisor from being zero.
    if (original.isIntDivRem() && !isSafeToSpeculativelyExecute(&original) &&
        !facts_.flow.dominators().dominates(original.getParent(), copy_.block))
      return refuse(original.getType());
    return repeat(original);
  }

  const Copy& copy_;
  const Staging& staging_;
  const Facts& facts_;
  IRBuilder<> builder_;
  DenseMap<const Value*, Value*> values_;
  SmallPtrSet<const Instruction*, 4> repeated_;  // the announcements of loads
  DenseMap<std::pair<BasicBlock*, BasicBlock*>, Value*> reached_;
};

// For each chunk, its length and the first value of each column. Whole warps take each turn.
GlobalVariable* tabulate(const Body& body, Chunks& chunks, Module& module) {
  chunks.all.resize(alignTo(chunks.all.size(), kWarpSize / chunks.lanes), chunks.all.back());
  std::vector<int32_t> words;
  for (const auto [first, length] : chunks.all) {
    words.push_back(static_cast<int32_t>(length));
    for (const Column& column : body.columns) words.push_back(column[first]);
  }
  Constant* table = ConstantDataArray::get(module.getContext(), words);
  return new GlobalVariable(module, table->getType(), true, GlobalValue::PrivateLinkage, table,
                            "chunks");
}

// Runs the body before the barrier, once for each lane of each chunk.
void addLoop(const Body& body, Chunks chunks, Instruction& barrier, uint32_t threads) {
  GlobalVariable* table = tabulate(body, chunks, *barrier.getModule());
  BasicBlock* before = barrier.getParent();
  BasicBlock* after = before->splitBasicBlock(&barrier);
  IRBuilder<> builder(before->getTerminator());
  const auto block = [&] {
    return BasicBlock::Create(builder.getContext(), "chunk", after->getParent(), after);
  };
  Value* thread = callIntrinsic(builder, Intrinsic::LinearThreadId);
  Value* lane = builder.CreateAnd(thread, chunks.lanes - 1);
  Value* own = builder.CreateLShr(thread, Log2_64(chunks.lanes));
  BasicBlock* header = block();
  BasicBlock* look_up = block();
  BasicBlock* latch = block();
  before->getTerminator()->setSuccessor(0, header);

  builder.SetInsertPoint(header);
  PHINode* first = builder.CreatePHI(own->getType(), 2);
  Value* chunk = builder.CreateAdd(first, own);
  Value* count = builder.getInt32(chunks.all.size());
  builder.CreateCondBr(builder.CreateICmpULT(chunk, count), look_up, latch);

  builder.SetInsertPoint(look_up);
  Type* address = builder.getInt64Ty();
  Value* row = builder.CreateMul(builder.CreateZExt(chunk, address),
                                 builder.getInt64(4 * (1 + body.columns.size())));
  row = builder.CreateAdd(row, builder.CreatePtrToInt(table, address));
  const auto field = [&](size_t index) {
    return loadInvariant(builder, builder.getInt32Ty(),
                         builder.CreateIntToPtr(builder.CreateAdd(row, builder.getInt64(4 * index)),
                                                builder.getPtrTy()));
  };
  for (const auto [index, input, step] : enumerate(body.inputs, chunks.steps)) {
    const auto resized = [&](Value* word) {
      return builder.CreateSExtOrTrunc(word, input->getType());
    };
    input->replaceAllUsesWith(
        builder.CreateAdd(resized(field(1 + index)),
                          builder.CreateMul(resized(lane), resized(builder.getInt32(step)))));
    input->eraseFromParent();
  }
  const bool all_whole = chunks.all.back().length == chunks.lanes;
  builder.CreateCondBr(all_whole ? builder.getTrue() : builder.CreateICmpULT(lane, field(0)),
                       body.blocks.front(), latch);
  BranchInst::Create(latch, body.blocks.back());

  builder.SetInsertPoint(latch);
  Value* next = builder.CreateAdd(first, builder.getInt32(threads / chunks.lanes));
  builder.CreateCondBr(builder.CreateICmpULT(next, count), header, after);
  first->addIncoming(builder.getInt32(0), before);
  first->addIncoming(next, latch);
}

void eraseStore(Instruction* announcement) {
  for (Instruction* store : partsOf(*announcement)) store->eraseFromParent();
  announcement->eraseFromParent();
}

// An announcement would outlive its loads, and keep their addresses and their checks.
void dropLeftovers(Function& kernel, ArrayRef<Instruction*> loads, const Pipeline& pipeline) {
  pipeline.run(kernel, "adce");
  for (Instruction* announcement : loads) {
    if (partsOf(*announcement).empty()) announcement->eraseFromParent();
  }
  pipeline.run(kernel,
               "adce,loop-simplify,lcssa,loop(loop-deletion),early-cse,adce,unreachableblockelim,"
               "loop-simplify,lcssa");
}

void restage(Instruction& barrier, ArrayRef<Instruction*> stores, const Pipeline& pipeline) {
  Function& kernel = *barrier.getFunction();
  const Dim3& block = pipeline.specialisation.block;
  const Facts facts(kernel);
  if (facts.shapes.isInfluenced(barrier.getParent())) return;
  const auto staging = traceStaging(barrier, stores, facts.flow, block);
  if (!staging) return;
  const size_t most_lanes =
      block[0] % (2 * kShortestChunk) == 0 ? 2 * kShortestChunk : kShortestChunk;
  std::vector<std::tuple<const Copy*, std::unique_ptr<Body>, Chunks>> moved;
  for (const Copy& copy : staging->copies) {
    if (!dividesIndex(copy.announcements)) continue;
    auto body = std::make_unique<Body>(copy, *staging, facts);
    auto chunks = body->is_whole && !body->columns.empty()
                      ? cutIntoChunks(body->columns, most_lanes)
                      : std::nullopt;
    if (chunks) {
      moved.emplace_back(&copy, std::move(body), std::move(*chunks));
    } else {
      new UnreachableInst(kernel.getContext(), body->blocks.back());
      DeleteDeadBlocks(body->blocks);
    }
  }
  if (moved.empty()) return;
  SmallVector<Instruction*> loads;
  for (Instruction& one : instructions(kernel)) {
    const auto access = ir::accessOf(&one);
    // An asynchronous copy announces its source earlier, and so never shows any parts.
    if (access && access->space == ir::Space::Global && staging->instructions.contains(&one) &&
        !partsOf(one).empty())
      loads.push_back(&one);
  }
  for (Loop* loop : staging->loops) addStringMetadataToLoop(loop, "llvm.loop.mustprogress", 1);
  for (const auto& [copy, body, chunks] : moved) {
    addLoop(*body, chunks, barrier, block[0] * block[1] * block[2]);
    for_each(copy->announcements, eraseStore);
  }
  for_each(staging->unreached, eraseStore);
  dropLeftovers(kernel, loads, pipeline);
}

}  // namespace

void restageTiles(Function& kernel, const Pipeline& pipeline) {
  constexpr size_t kMostTraced = 8;
  if (pipeline.specialisation.block[0] % kShortestChunk != 0) return;
  const SmallVector<WeakVH> barriers(
      make_pointer_range(make_filter_range(instructions(kernel), isWholeBlockBarrier)));
  size_t traced = 0;
  for (Value* barrier : barriers) {
    if (barrier == nullptr) continue;
    const auto stores = findStagedStores(*cast<Instruction>(barrier));
    if (dividesIndex(stores) && ++traced <= kMostTraced)
      restage(*cast<Instruction>(barrier), stores, pipeline);
  }
}

}  // namespace heddle::optimise
