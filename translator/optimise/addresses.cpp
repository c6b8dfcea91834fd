#include "translator/optimise/addresses.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <map>

#include "translator/analysis/anchor.h"
#include "translator/ir/intrinsics.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace analysis;
using Kind = Object::Kind;

// Accesses that lie this close share a check. The runtime looks at its two ends, and so at every
// page between them.
constexpr int64_t kLongestSpan = 2048;

// Where an address is expected. The runtime decides about one that lies elsewhere.
enum class Range : uint8_t { Device, Shared, Local };

class Checker {
 public:
  Checker(Function& function, const Origins& origins, bool may_guard, KernelTraits& traits)
      : function_(function), origins_(origins), may_guard_(may_guard), traits_(traits) {}

  void run() {
    for (BasicBlock& block : function_) {
      for (Instruction& instruction : block) {
        // The thread may end in the callee.
        if (deviceCallee(instruction) != nullptr) open_.clear();
        if (const auto access = ir::accessOf(&instruction)) visit(instruction, *access);
      }
      open_.clear();
    }
    for (const Span& span : spans_) emit(span);
    for (const auto& [access, alignment] : alignments_) {
      IRBuilder<> builder(access);
      callIntrinsic(builder, Intrinsic::CheckAlignment,
                    {builder.CreateTrunc(alignedLike(*access), builder.getInt32Ty()),
                     builder.getInt32(alignment)});
    }
  }

 private:
  // The bytes from `first` up to `end`, counted from the address of `access`.
  struct Span {
    Instruction* access;
    Range range;
    const AllocaInst* variable;  // of a local range, if it is known
    int64_t first;
    int64_t end;
    Anchor anchor;
  };

  void visit(Instruction& instruction, const ir::Access& access) {
    const Origin origin = origins_[ir::addressOf(instruction)];
    if (access.space == ir::Space::Local || origin.is(Kind::Local)) {
      const auto* variable = origin.objects.size() == 1 && origin.is(Kind::Local)
                                 ? cast<AllocaInst>(origin.objects[0].value)
                                 : nullptr;
      if (variable != nullptr && !variable->isStaticAlloca()) variable = nullptr;
      if (variable == nullptr || origin.reach > bytesOf(*variable)) {
        addSpan(instruction, access, Range::Local, variable);
      }
      return;
    }
    if (access.space == ir::Space::Shared || origin.isShared()) {
      // Any offset of 32 bits that is not in the window faults.
      if (access.space != ir::Space::Shared && origin.reach >= kNarrowMargin / 2) {
        addSpan(instruction, access, Range::Shared, nullptr);
      }
      // A GPU may lay the variables out otherwise, so one that is not aligned here proves nothing.
      const bool laid_out = all_of(origin.objects, [&](const Object& object) {
        return object.kind != Kind::Shared || object.offset % access.alignment == 0;
      });
      const bool from_start = origin.isShared() || origin.isInteger();
      if (laid_out && !(from_start && keepsAlignment(origin, access))) {
        addAlignment(instruction, access, origin);
      }
      return;
    }
    if (!isNearDeviceMemory(instruction, origin))
      addSpan(instruction, access, Range::Device, nullptr);
    const auto align = [&](PointerGuard& each) {
      each.alignment = std::max(each.alignment, access.alignment);
    };
    if (access.alignment > 1 && !(keepsAlignment(origin, access) && guard(origin, align))) {
      addAlignment(instruction, access, origin);
    }
  }

  // A quarter of it is for the anchor, and half for the distance between a gang's lanes.
  [[nodiscard]] uint64_t marginOf(Range range) const {
    return range == Range::Local                                   ? 0
           : range == Range::Device && traits_.guards.wide_margins ? kWideMargin
                                                                   : kNarrowMargin;
  }
  [[nodiscard]] Anchor anchorIn(Range range, const Instruction& access) const {
    return anchorOf(access, origins_, marginOf(range) / 4);
  }

  // Whether the launch's guards, or else an earlier check, leave only the margin to stray into.
  bool isNearDeviceMemory(const Instruction& access, const Origin& origin) {
    if (!guard(origin, [](PointerGuard& each) { each.known = true; })) return false;
    const auto terms = anchorIn(Range::Device, access).terms;
    if (terms.size() == 1 && terms[0].second == 1 &&
        origins_[terms[0].first].reach < kWideMargin / 2) {
      return true;
    }
    const Instruction*& checked = checked_anchors_[terms];
    if (checked != nullptr && origins_.dominators().dominates(checked, &access)) return true;
    checked = &access;
    return false;
  }

  static bool keepsAlignment(const Origin& origin, const ir::Access& access) {
    return origin.zeros >= Log2_32(access.alignment);
  }
  static uint64_t bytesOf(const AllocaInst& variable) {
    return variable.getAllocationSize(variable.getDataLayout())->getFixedValue();
  }

  // Has the launch check the origin's objects, if it can. A module's variables need no check.
  bool guard(const Origin& origin, function_ref<void(PointerGuard&)> require) {
    const auto is_guarded = [&](const Object& object) {
      return object.kind == Kind::Variable ||
             (object.kind == Kind::Argument && traits_.guardAt(object.offset) != nullptr);
    };
    if (!may_guard_ || !origin.isAll(is_guarded)) return false;
    for (const Object& object : origin.objects) {
      if (object.kind == Kind::Argument) require(*traits_.guardAt(object.offset));
    }
    return true;
  }

  void addSpan(Instruction& instruction, const ir::Access& access, Range range,
               const AllocaInst* variable) {
    const auto [base, offset] = splitConstant(ir::addressOf(instruction));
    if (const auto open = open_.find(base); open != open_.end()) {
      Span& span = spans_[open->second];
      const int64_t from = offset - splitConstant(ir::addressOf(*span.access)).second;
      const int64_t first = std::min(span.first, from);
      const int64_t end = std::max(span.end, from + access.bytes);
      if (span.range == range && range != Range::Local && end - first <= kLongestSpan) {
        span.first = first, span.end = end;
        return;
      }
    }
    open_[base] = spans_.size();
    spans_.push_back(
        {&instruction, range, variable, 0, access.bytes, anchorIn(range, instruction)});
  }

  // One check serves the later accesses that are a multiple of their alignment away from it.
  void addAlignment(Instruction& instruction, const ir::Access& access, const Origin& origin) {
    const Value* address = ir::addressOf(instruction);
    if (const auto* extension = dyn_cast<ZExtInst>(address)) address = extension->getOperand(0);
    auto [base, offset] = splitConstant(address);
    if (origin.objects.size() == 1 && origin.objects[0].value != nullptr &&
        keepsAlignment(origin, access)) {
      base = origin.objects[0].value, offset = 0;
    }
    auto& earlier = aligned_[{base, offset & (access.alignment - 1)}];
    if (!earlier.empty() && alignments_[earlier.back()] >= access.alignment &&
        origins_.dominators().dominates(earlier.back(), &instruction)) {
      return;
    }
    earlier.push_back(&instruction);
    alignments_[&instruction] = access.alignment;
  }

  // The access's address, or else a pointer with the same low bits, which more threads share.
  [[nodiscard]] Value* alignedLike(Instruction& instruction) const {
    Value* address = ir::addressOf(instruction);
    const Origin origin = origins_[address];
    if (origin.objects.size() != 1 || !origin.is(Kind::Argument)) return address;
    const auto terms = anchorOf(instruction, origins_, kWideMargin).terms;
    if (terms.size() != 1 || terms[0].second != 1) return address;
    const Origin base = origins_[terms[0].first];
    const ir::Access access = *ir::accessOf(&instruction);
    return base.objects == origin.objects && keepsAlignment(base, access) &&
                   keepsAlignment(origin, access)
               ? terms[0].first
               : address;
  }

  // Loaded on entry, so that it is plainly the same in all threads.
  Value* blockField(size_t offset) {
    Value*& field = block_fields_[offset];
    if (field != nullptr) return field;
    IRBuilder<> builder(&function_.front(), function_.front().getFirstNonPHIOrDbgOrAlloca());
    return field = loadBlockField(builder, offset);
  }

  void emit(const Span& span) {
    IRBuilder<> builder(span.access);
    Value* start = builder.getInt64(0);
    Value* bytes = builder.getInt64(0);
    if (span.range == Range::Device) {
      start = blockField(offsetof(Block, device_start));
      bytes = blockField(offsetof(Block, device_bytes));
    } else if (span.range == Range::Shared) {
      start = blockField(offsetof(Block, shared));
      bytes = builder.getInt64(kClusterWindow);
    } else if (span.variable != nullptr) {
      start = builder.CreatePtrToInt(const_cast<AllocaInst*>(span.variable), start->getType());
      bytes = builder.getInt64(bytesOf(*span.variable));
    }
    Value* first = builder.CreateAdd(ir::addressOf(*span.access), builder.getInt64(span.first));
    Value* anchor = builder.getInt64(0);
    for (const auto& [value, factor] : span.anchor.terms) {
      anchor = builder.CreateAdd(anchor, builder.CreateMul(value, builder.getInt64(factor)));
    }
    callIntrinsic(builder, Intrinsic::CheckAddress,
                  {anchor, start, bytes, builder.getInt32(span.end - span.first),
                   builder.getInt64(marginOf(span.range) / 2), first});
  }

  Function& function_;
  const Origins& origins_;
  bool may_guard_;  // the pointers
  KernelTraits& traits_;
  DenseMap<size_t, Value*> block_fields_;
  std::vector<Span> spans_;
  DenseMap<const Value*, size_t> open_;  // the span that may still grow, by its base
  std::map<decltype(Anchor::terms), const Instruction*> checked_anchors_;
  MapVector<Instruction*, uint8_t> alignments_;
  DenseMap<std::pair<const Value*, int64_t>, SmallVector<Instruction*, 1>> aligned_;
};

}  // namespace

void checkAddresses(Module& module, const ModuleEffects& effects,
                    const Specialisation& specialisation, KernelTraits& traits) {
  traits.guards.wide_margins = !specialisation.foreign;
  // A framework's structures hold pointers that are not set, and a failed guard would mean
  // translating twice.
  const bool may_guard =
      !specialisation.foreign && !(specialisation.quick && traits.tier == Tier::Vector);
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    Checker(function, effects.originsOf(function), may_guard, traits).run();
  }
}

void forgetAnnouncements(Module& module) {
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      const auto intrinsic = intrinsicOf(&instruction);
      if (intrinsic == Intrinsic::SharedVariable) {
        instruction.replaceAllUsesWith(instruction.getOperand(0));
      }
      if (intrinsic == Intrinsic::SharedVariable || intrinsic == Intrinsic::Access) {
        instruction.eraseFromParent();
      }
    }
  }
}

}  // namespace heddle::optimise
