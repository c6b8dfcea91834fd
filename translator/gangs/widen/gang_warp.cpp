// Warp operations whose lanes have arrived together. The gang is one or two whole warps.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include "translator/gangs/regions/products.h"
#include "translator/gangs/regions/sums.h"
#include "translator/gangs/widen/gang.h"
#include "translator/gangs/widen/operands.h"
#include "translator/ir/intrinsics.h"
#include "translator/ir/routines.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

class WarpWidener {
 public:
  WarpWidener(Gang& gang, const CallInst& call)
      : gang_(gang),
        builder_(gang.builder),
        call_(call),
        word_(builder_.getInt32Ty()),
        per_warp_(kWarpSize / gang.lanes()),
        regular_(!gang.shapes[&call].varying()) {}

  void widen(Intrinsic intrinsic) {
    if (intrinsic == Intrinsic::WarpCollective) return collective();
    for (unsigned warp = 0; warp < gang_.width() / kWarpSize; ++warp) {
      switch (intrinsic) {
        case Intrinsic::WarpShuffle: shuffle(warp); break;
        case Intrinsic::WarpBallot: ballot(warp); break;
        case Intrinsic::WarpActive: leaders_.push_back(active(warp)); break;
        case Intrinsic::WarpMatch: match(warp); break;
        case Intrinsic::WarpReduce: reduce(warp); break;
        default: return;
      }
    }
    gang_.define(&call_, regular_ ? Wide(Regular{leaders_}) : Varying{parts_});
  }

 private:
  [[nodiscard]] const Value* operand(unsigned index) const { return call_.getArgOperand(index); }
  Value* active(unsigned warp) { return gang_.slice(gang_.mask(), warp * kWarpSize, kWarpSize); }
  Value* leader(unsigned index, unsigned warp) {
    return gang_.lane(operand(index), warp * kWarpSize);
  }
  Values partsOf(unsigned index, unsigned warp) {
    return Values(ArrayRef(gang_.parts(operand(index))).slice(size_t{warp} * per_warp_, per_warp_));
  }

  void reload(Value* buffer) {
    append_range(parts_, ArrayRef(gang_.reload(buffer, word_)).take_front(per_warp_));
  }

  Values permuted(ArrayRef<Value*> values, const Shape& sources, unsigned warp) {
    Value* whole = concatenateVectors(builder_, values);
    Values results;
    for (unsigned from = warp * kWarpSize; from < (warp + 1) * kWarpSize; from += gang_.lanes()) {
      SmallVector<int> picks;
      for (const unsigned lane : seq(from, from + gang_.lanes()))
        picks.push_back(sources.offsets[lane] % kWarpSize);
      results.push_back(builder_.CreateShuffleVector(whole, picks));
    }
    return results;
  }

  void shuffle(unsigned warp) {
    const Shape& source = gang_.shapes[operand(2)];
    const unsigned lanes = gang_.lanes();
    if (regular_ && keepsShape(call_, gang_.shapes)) {
      const unsigned first = warp * kWarpSize;
      return leaders_.push_back(gang_.lane(operand(1), first + source.offsets[first] % kWarpSize));
    }
    // What an absent lane gives is undefined, but programs count on 0, NVIDIA's reduction among
    // them.
    Values values = partsOf(1, warp);
    for (const auto& [part, value] : enumerate(values)) {
      if (gang_.allActive() || call_.hasMetadata(kWholeWarp)) break;
      value = builder_.CreateSelect(gang_.partMask(gang_.mask(), warp * per_warp_ + part), value,
                                    Constant::getNullValue(value->getType()));
    }
    if (regular_) {
      Value* index = builder_.CreateAnd(leader(2, warp), kWarpSize - 1);
      if (const auto* constant = dyn_cast<ConstantInt>(index)) {
        const uint64_t lane = constant->getZExtValue();
        // A float stays in its kind of register.
        Value* vector = values[lane / lanes];
        if (auto* bits = dyn_cast<BitCastInst>(vector)) vector = bits->getOperand(0);
        leaders_.push_back(
            builder_.CreateBitCast(builder_.CreateExtractElement(vector, lane % lanes), word_));
      } else {
        leaders_.push_back(
            builder_.CreateLoad(word_, builder_.CreateGEP(word_, gang_.spill(values, 0), index)));
      }
      return;
    }
    if (source.isConstant()) return append_range(parts_, permuted(values, source, warp));
    // A lane whose source lies past a bound that only the run knows keeps its own value.
    const auto* choice = dyn_cast<SelectInst>(operand(2));
    const auto is_constant = [&](const Value* side) { return gang_.shapes[side].isConstant(); };
    if (choice != nullptr && all_of(drop_begin(choice->operand_values()), is_constant)) {
      const Values tests = gang_.parts(choice->getCondition());
      for (const auto [part, yes, no] :
           enumerate(permuted(values, gang_.shapes[choice->getTrueValue()], warp),
                     permuted(values, gang_.shapes[choice->getFalseValue()], warp)))
        parts_.push_back(builder_.CreateSelect(tests[warp * per_warp_ + part], yes, no));
      return;
    }
    if (gang_.options.permutes) {
      for (Value* indices : partsOf(2, warp))
        parts_.push_back(target::Target::permute(builder_, values, indices));
      return;
    }
    Value* spilled = gang_.spill(values, 0);
    for (Value* indices : partsOf(2, warp)) {
      Value* pointers =
          builder_.CreateGEP(word_, spilled, builder_.CreateAnd(indices, kWarpSize - 1));
      parts_.push_back(builder_.CreateMaskedGather(indices->getType(), pointers, Align(4)));
    }
  }

  void ballot(unsigned warp) {
    Value* votes = builder_.CreateAnd(
        gang_.slice(gang_.bits(operand(1)), warp * kWarpSize, kWarpSize), active(warp));
    if (regular_) return leaders_.push_back(builder_.CreateAnd(votes, leader(0, warp)));
    for (Value* members : partsOf(0, warp)) {
      parts_.push_back(
          builder_.CreateAnd(members, builder_.CreateVectorSplat(gang_.lanes(), votes)));
    }
  }

  // Each lane in turn is compared with all.
  void match(unsigned warp) {
    Values values = partsOf(1, warp);
    if (const auto* wide = dyn_cast<ZExtInst>(operand(1));
        wide && wide->getSrcTy()->getIntegerBitWidth() <= 32) {
      for (Value*& part : values) part = builder_.CreateTrunc(part, gang_.partType(word_));
    }
    Type* type = values[0]->getType()->getScalarType();
    Value* spilled = gang_.spill(values, 0);
    Values equals;
    for (unsigned part = 0; part < per_warp_; ++part) {
      equals.push_back(gang_.variable(gang_.partType(word_)));
      builder_.CreateStore(Constant::getNullValue(gang_.partType(word_)), equals.back());
    }
    const auto splat = [&](Value* one) { return builder_.CreateVectorSplat(gang_.lanes(), one); };
    const auto so_far = [&](Value* variable) {
      return builder_.CreateLoad(gang_.partType(word_), variable);
    };
    gang_.forAllLanes(kWarpSize, [&](Value* lane) {
      Value* own = splat(builder_.CreateLoad(type, builder_.CreateGEP(type, spilled, lane)));
      Value* bit =
          splat(builder_.CreateShl(builder_.getInt32(1), builder_.CreateTrunc(lane, word_)));
      for (const auto [value, variable] : zip(values, equals)) {
        Value* old = so_far(variable);
        builder_.CreateStore(builder_.CreateSelect(builder_.CreateICmpEQ(value, own),
                                                   builder_.CreateOr(old, bit), old),
                             variable);
      }
    });
    for (const auto [members, variable] : zip(partsOf(0, warp), equals)) {
      parts_.push_back(builder_.CreateAnd({so_far(variable), members, splat(active(warp))}));
    }
  }

  void reduce(unsigned warp) {
    static constexpr std::array kKinds{RecurKind::Add,  RecurKind::SMin, RecurKind::SMax,
                                       RecurKind::UMin, RecurKind::UMax, RecurKind::And,
                                       RecurKind::Or,   RecurKind::Xor};
    if (!regular_) {
      Value* members = gang_.spill(partsOf(0, warp), 0);
      Value* values = gang_.spill(partsOf(1, warp), 1);
      callRoutine(builder_, Routine::GangReduce,
                  {active(warp), members, values, leader(2, warp), gang_.buffer(2)});
      return reload(gang_.buffer(2));
    }
    const RecurKind kind = kKinds[cast<ConstantInt>(operand(2))->getZExtValue()];
    Value* counted =
        builder_.CreateZExt(builder_.CreateAnd(active(warp), leader(0, warp)), gang_.maskType());
    leaders_.push_back(reduceLanes(gang_, kind, partsOf(1, warp), counted));
  }

  // `places` has the offset of each of the sums' registers.
  void update(Value* selector, Value* in, Value* sums, Constant* places) {
    callRoutine(builder_, Routine::MatrixUpdate,
                {selector, in, sums, constantTable(gang_, places)});
  }

  Value* inFrame(unsigned warp) {
    Value* slot = builder_.CreateAdd(gang_.first, builder_.getInt32(warp * kWarpSize));
    return pointerTo(gang_, builder_.CreateShl(slot, 2), kFrameSpace);
  }

  Constant* sideBySide(unsigned count) {
    SmallVector<uint32_t, 0> places;
    for (const unsigned index : seq(count)) places.push_back(index * sizeof(WarpRegister));
    return ConstantDataArray::get(builder_.getContext(), places);
  }

  void collective() {
    const bool is_product = isProduct(call_) || call_.hasMetadata(kSumPlaces);
    // These come first, side by side.
    const unsigned scalars = is_product ? shapeOf(call_).scalars() : 0;
    const unsigned first = divideCeil(scalars, kWarpSize);
    const unsigned inputs = call_.arg_size() - kFirstInput - scalars + first;
    const unsigned outputs = call_.getType()->getStructNumElements();
    VectorType* part = gang_.partType(word_);
    Value* in = gang_.warpRegisters(kInputsName, inputs);
    const MDNode* places = call_.getMetadata(kSumPlaces);
    Value* out = places == nullptr ? gang_.warpRegisters(kOutputsName, outputs) : nullptr;
    // The last product has left its results in this very buffer.
    const bool stays = gang_.width() == kWarpSize && continuesLastProduct(call_);
    SmallVector<Wide, 2> results(outputs, Varying{});
    for (unsigned warp = 0; warp < gang_.width() / kWarpSize; ++warp) {
      for (const unsigned index : seq(scalars)) {
        Value* scalar =
            gang_.shapes[operand(kFirstInput + index)].varying()
                ? builder_.CreateExtractElement(partsOf(kFirstInput + index, warp)[0], uint64_t{0})
                : leader(kFirstInput + index, warp);
        builder_.CreateStore(scalar, builder_.CreateConstGEP1_32(word_, in, index));
      }
      for (unsigned input = first; input < inputs - (stays ? outputs : 0); ++input) {
        for (const auto [i, vector] :
             enumerate(partsOf(kFirstInput + scalars + input - first, warp))) {
          builder_.CreateStore(vector,
                               builder_.CreateConstGEP1_32(part, in, input * per_warp_ + i));
        }
      }
      Value* selector = leader(1, warp);
      gang_.onlyIf(gang_.anyActive(warp * kWarpSize, kWarpSize), [&] {
        if (places != nullptr)
          return update(selector, in, inFrame(warp),
                        mdconst::extract<Constant>(places->getOperand(0)));
        if (stays) return update(selector, in, out, sideBySide(outputs));
        auto* type =
            FunctionType::get(builder_.getVoidTy(), {word_, in->getType(), out->getType()}, false);
        builder_.CreateCall(type, call_.getArgOperand(0), {selector, in, out});
      });
      for (unsigned i = 0; i < outputs * per_warp_; ++i) {
        std::get<Varying>(results[i / per_warp_])
            .parts.push_back(builder_.CreateLoad(part, builder_.CreateConstGEP1_32(part, out, i)));
      }
    }
    gang_.defineResults(call_, results);
  }

  Gang& gang_;
  IRBuilder<>& builder_;
  const CallInst& call_;
  Type* word_;
  unsigned per_warp_;
  bool regular_;
  Values leaders_;  // of the result, if it is regular
  Values parts_;
};

}  // namespace

void widenWarpOperation(Gang& gang, const CallInst& call) {
  if (const auto intrinsic = intrinsicOf(&call)) WarpWidener(gang, call).widen(*intrinsic);
}

}  // namespace heddle::gangs
