#include "translator/gangs/regions/sums.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "translator/gangs/regions/frame_ir.h"
#include "translator/gangs/regions/products.h"
#include "translator/ir/intrinsics.h"
#include "translator/ir/routines.h"
#include "translator/lower/matrix.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// Products along k, each of which takes the results of the last as its sums.
struct Chain {
  SmallVector<CallInst*, 2> calls;
  SmallVector<uint32_t, 0> places;
};

unsigned sumCount(const CallInst& product) { return product.getType()->getStructNumElements(); }

auto sumsOf(const CallInst& product) {
  return drop_begin(product.args(), product.arg_size() - sumCount(product));
}

// What a value was before its bit casts, if nothing else reads any of them. Else null.
Value* soleSource(Value* value) {
  if (!value->hasOneUse()) return nullptr;
  return isa<BitCastInst>(value) ? soleSource(cast<User>(value)->getOperand(0)) : value;
}

bool isResult(const Value* value, const CallInst* product, size_t index) {
  const auto* field = dyn_cast_or_null<ExtractValueInst>(value);
  return field != nullptr && field->getAggregateOperand() == product &&
         field->getIndices()[0] == index;
}

bool continues(const CallInst& product, const CallInst* last) {
  return last->hasNUses(sumCount(product)) && all_of(enumerate(sumsOf(product)), [&](auto sum) {
           return isResult(soleSource(sum.value()), last, sum.index());
         });
}

bool mayUpdate(const Instruction& call) {
  if (!isProduct(call)) return false;
  const MatrixProduct shape = shapeOf(cast<CallInst>(call));
  return !shape.sparse && shape.half_c == shape.half_d &&
         static_cast<MatrixInput>(shape.input) != MatrixInput::F64;
}

class Updater {
 public:
  explicit Updater(const SavedAccesses& saved) : saved_(saved) {
    for (const auto& [access, place] : saved) {
      if (const auto* store = dyn_cast<StoreInst>(access))
        stores_[place] = const_cast<StoreInst*>(store);
    }
  }

  void add(CallInst& product) {
    for (Chain& chain : chains_) {
      if (continues(product, chain.calls.back())) return chain.calls.push_back(&product);
    }
    Chain chain{{&product}};
    for (Value* sum : sumsOf(product)) {
      const auto load = saved_.find(soleSource(sum));
      if (load == saved_.end()) return;
      chain.places.push_back(load->second);
    }
    chains_.push_back(std::move(chain));
  }

  void rewrite() {
    erase_if(chains_, [&](const Chain& chain) { return !goesBack(chain); });
    for (const Chain& chain : chains_) {
      for (const uint32_t place : chain.places) stores_[place]->eraseFromParent();
      for (User* result : chain.calls.back()->users()) {
        reload(*result, chain.places[cast<ExtractValueInst>(result)->getIndices()[0]]);
      }
      for (CallInst* call : reverse(chain.calls)) replace(*call, chain.places);
    }
  }

 private:
  [[nodiscard]] bool goesBack(const Chain& chain) const {
    return all_of(enumerate(chain.places), [&](auto place) {
      const StoreInst* store = stores_.lookup(place.value());
      const Value* stored = store != nullptr ? store->getValueOperand() : nullptr;
      if (isa_and_nonnull<BitCastInst>(stored)) stored = cast<User>(stored)->getOperand(0);
      return isResult(stored, chain.calls.back(), place.index());
    });
  }

  // The place keeps the result to the region's end, so each use can read it when it needs it.
  static void reload(Value& result, uint32_t place) {
    for (Use& use : make_early_inc_range(result.uses())) {
      auto* user = cast<Instruction>(use.getUser());
      if (isa<BitCastInst>(user)) {
        reload(*user, place);
        user->eraseFromParent();
      } else if (auto* phi = dyn_cast<PHINode>(user)) {
        IRBuilder<> builder(phi->getIncomingBlock(use)->getTerminator());
        use.set(builder.CreateLoad(result.getType(), slotAddress(builder, place, 4)));
      } else {
        IRBuilder<> builder(user);
        use.set(builder.CreateLoad(result.getType(), slotAddress(builder, place, 4)));
      }
    }
  }

  static void replace(CallInst& product, ArrayRef<uint32_t> places) {
    Module& module = *product.getModule();
    SmallVector<Value*> arguments(drop_end(product.args(), places.size()));
    arguments[0] = declareRoutine(module, Routine::MatrixUpdate);
    IRBuilder<> builder(&product);
    CallInst* update =
        builder.CreateCall(declareCollective(module, arguments.size() - kFirstInput, 0), arguments);
    Metadata* table = ConstantAsMetadata::get(ConstantDataArray::get(module.getContext(), places));
    update->setMetadata(kSumPlaces, MDNode::get(module.getContext(), table));
    // What is left of its uses is dead.
    product.replaceAllUsesWith(PoisonValue::get(product.getType()));
    product.eraseFromParent();
  }

  const SavedAccesses& saved_;
  DenseMap<uint32_t, StoreInst*> stores_;
  std::vector<Chain> chains_;
};

}  // namespace

bool continuesLastProduct(const CallInst& call) {
  if (!mayUpdate(call)) return false;
  const Instruction* last = call.getPrevNode();
  while (last != nullptr && intrinsicOf(last) != Intrinsic::WarpCollective)
    last = last->getPrevNode();
  return last != nullptr && last->getType() == call.getType() &&
         continues(call, cast<CallInst>(last));
}

void updateSumsInPlace(Function& region, const SavedAccesses& saved,
                       const analysis::BlockSet& cyclic) {
  Updater updater(saved);
  for (Instruction& call : instructions(region)) {
    if (mayUpdate(call) && !cyclic.contains(call.getParent())) updater.add(cast<CallInst>(call));
  }
  updater.rewrite();
}

}  // namespace heddle::gangs
