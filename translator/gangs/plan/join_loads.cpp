#include "translator/gangs/plan/join_loads.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/gangs/plan/options.h"
#include "translator/gangs/plan/records.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

struct Piece {
  LoadInst* load;
  uint64_t shift;
};
using Pieces = SmallVector<Piece, 8>;

bool collect(Value* value, uint64_t shift, Pieces& pieces, unsigned depth = 0) {
  using namespace PatternMatch;
  constexpr unsigned kDeepest = 12;
  Value* a = nullptr;
  Value* b = nullptr;
  uint64_t amount = 0;
  if (++depth > kDeepest) return false;
  if (match(value, m_Add(m_Value(a), m_Value(b))) || match(value, m_Or(m_Value(a), m_Value(b)))) {
    return collect(a, shift, pieces, depth) && collect(b, shift, pieces, depth);
  }
  if (match(value, m_Shl(m_Value(a), m_ConstantInt(amount)))) {
    return collect(a, shift + amount, pieces, depth);
  }
  auto* load = match(value, m_ZExt(m_Value(a))) ? dyn_cast<LoadInst>(a) : nullptr;
  if (load == nullptr || !mayBeJoined(*load)) return false;
  pieces.push_back({load, shift});
  return true;
}

// The pieces of a word, the lowest first, if they fill it and nothing is written between their
// loads.
Pieces piecesOf(Instruction& word) {
  constexpr unsigned kFarthest = 256;
  Pieces pieces;
  if (!(word.getType()->isIntegerTy(32) || word.getType()->isIntegerTy(64)) ||
      !collect(&word, 0, pieces) || pieces.size() < 2) {
    return {};
  }
  std::ranges::sort(pieces, {}, &Piece::shift);
  uint64_t bits = 0;
  for (const auto& [load, shift] : pieces) {
    if (shift != std::exchange(bits, bits + 8 * accessBytes(*load))) return {};
  }
  size_t unseen = bits == word.getType()->getIntegerBitWidth() ? pieces.size() : SIZE_MAX;
  const Instruction* before = &word;
  for (unsigned steps = 0; unseen != 0 && steps < kFarthest; ++steps) {
    before = before->getPrevNode();
    if (before == nullptr || (before->mayWriteToMemory() && !isCheck(before))) break;
    unseen -= std::ranges::count(pieces, before, &Piece::load);
  }
  return unseen == 0 ? pieces : Pieces{};
}

}  // namespace

// Local memory is interleaved by thread, so the bytes of a misaligned word are not adjacent.
bool mayBeJoined(const LoadInst& load) {
  return load.isSimple() && load.getPointerAddressSpace() != ir::kLocalSpace;
}

Value* loadTogether(IRBuilderBase& builder, Type* type, Value* pointer,
                    ArrayRef<LoadInst*> pieces) {
  LoadInst* whole = builder.CreateAlignedLoad(type, pointer, Align(1));
  for (const unsigned kind :
       {unsigned{LLVMContext::MD_invariant_load}, unsigned{LLVMContext::MD_noalias_addrspace},
        builder.getContext().getMDKindID(ir::kUnchanged)}) {
    if (all_of(pieces, [&](const LoadInst* piece) { return piece->hasMetadata(kind); }))
      whole->setMetadata(kind, pieces[0]->getMetadata(kind));
  }
  return whole;
}

void joinLoads(Function& kernel, bool may_wrap) {
  SmallVector<std::pair<Instruction*, Pieces>> words;
  for (Instruction& word : instructions(kernel)) {
    if (auto pieces = piecesOf(word); !pieces.empty()) words.emplace_back(&word, std::move(pieces));
  }
  if (words.empty()) return;
  const Flow flow(kernel);
  const ShapeAnalysis shapes(flow, lanesOf({.may_wrap = may_wrap}));
  Displacements displacements(shapes);
  erase_if(words, [&](const auto& word) {
    const LoadInst* lowest = word.second[0].load;
    const Displacement first = displacements.of(lowest->getPointerOperand());
    return any_of(word.second, [&](const Piece& piece) {
      const Displacement own = displacements.of(piece.load->getPointerOperand());
      return own.base != first.base ||
             std::cmp_not_equal(own.offset - first.offset, piece.shift / 8) ||
             piece.load->getPointerAddressSpace() != lowest->getPointerAddressSpace();
    });
  });
  for (const auto& [word, pieces] : words) {
    IRBuilder<> builder(word);
    builder.SetCurrentDebugLocation(pieces[0].load->getDebugLoc());
    word->replaceAllUsesWith(loadTogether(builder, word->getType(),
                                          pieces[0].load->getPointerOperand(),
                                          map_to_vector(pieces, std::mem_fn(&Piece::load))));
  }
}

}  // namespace heddle::gangs
