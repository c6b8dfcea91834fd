#include "translator/gangs/plan/fields.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/gangs/plan/join_loads.h"
#include "translator/gangs/plan/options.h"
#include "translator/gangs/plan/records.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

constexpr int64_t kWordBytes = 4;

bool isNarrow(const Type* type) { return type->isIntegerTy(8) || type->isIntegerTy(16); }

bool mayBeField(const Instruction& instruction) {
  const auto* load = dyn_cast<LoadInst>(&instruction);
  return load != nullptr && mayBeJoined(*load) &&
         (isNarrow(load->getType()) || load->getType()->isHalfTy());
}

struct Field {
  int64_t offset;
  LoadInst* load;
};
using Word = SmallVector<Field, kWordBytes>;

SmallSetVector<const Value*, 16> nearResultsOf(const Value* value) {
  constexpr size_t kMost = 64;
  SmallSetVector<const Value*, 16> results;
  results.insert(value);
  for (size_t i = 0; i < std::min(results.size(), kMost); ++i)
    results.insert_range(results[i]->users());
  return results;
}

// Fields that never meet may need no taking apart at all (widen/transpositions.h), and those that
// are only compared may stay narrow (regions/narrow.cpp).
bool areComputedTogether(const Word& word) {
  const auto first = nearResultsOf(word[0].load);
  return any_of(nearResultsOf(word[1].load), [&](const Value* result) {
    return first.contains(result) && isa<BinaryOperator, CallInst>(result) &&
           result->getType()->getScalarSizeInBits() >= 32;
  });
}

class WordFinder {
 public:
  explicit WordFinder(const ShapeAnalysis& shapes) : displacements_(shapes) {}

  void scan(BasicBlock& block) {
    for (Instruction& instruction : block) {
      if (mayBeField(instruction)) {
        add(cast<LoadInst>(instruction));
      } else if (instruction.mayHaveSideEffects() && !isCheck(&instruction) &&
                 !isPrefetch(instruction)) {
        close();
      }
    }
    close();
  }

  std::vector<Word> words;

 private:
  // Threads that lie closer together share their loads, as in a stencil.
  void add(LoadInst& load) {
    const Displacement place = displacements_.of(load.getPointerOperand());
    if (place.period < kWordBytes) return;
    open_[{place.base, load.getPointerAddressSpace(), accessBytes(load)}].push_back(
        {place.offset, &load});
  }

  void close() {
    for (auto& [key, fields] : open_) {
      std::ranges::sort(fields, {}, &Field::offset);
      const int64_t size = std::get<2>(key);
      Word word;
      for (const Field& field : fields) {
        if (!word.empty() && field.offset != word.back().offset + size) word.clear();
        word.push_back(field);
        if (std::ssize(word) * size < kWordBytes) continue;
        if (areComputedTogether(word)) words.push_back(word);
        word.clear();
      }
    }
    open_.clear();
  }

  Displacements displacements_;
  MapVector<std::tuple<unsigned, unsigned, int64_t>, SmallVector<Field>> open_;
};

void loadWhole(const Word& word, const Field& first) {
  IRBuilder<> builder(first.load);
  Value* pointer = first.load->getPointerOperand();
  if (first.offset != word[0].offset) {
    Type* bits = builder.getIntNTy(trackedBits(pointer->getType()));
    Value* address = builder.CreateAdd(builder.CreatePtrToInt(pointer, bits),
                                       ConstantInt::getSigned(bits, word[0].offset - first.offset));
    pointer = builder.CreateIntToPtr(address, pointer->getType());
  }
  Value* whole = loadTogether(builder, builder.getInt32Ty(), pointer,
                              map_to_vector(word, std::mem_fn(&Field::load)));
  for (const auto& [offset, load] : word) {
    builder.SetInsertPoint(load);
    Value* bits =
        offset == word[0].offset ? whole : builder.CreateLShr(whole, 8 * (offset - word[0].offset));
    load->replaceAllUsesWith(builder.CreateBitCast(
        builder.CreateTrunc(bits, builder.getIntNTy(8 * accessBytes(*load))), load->getType()));
  }
}

// Keeps, for each narrow value that comes from words alone, a word with the same low bits.
class Widener {
 public:
  void visit(Instruction& instruction) {
    if (isa<PHINode>(instruction) || instruction.getNumOperands() == 0) return;
    IRBuilder<> builder(&instruction);
    if (isNarrow(instruction.getType())) {
      if (Value* word = wordFor(builder, instruction)) words_[&instruction] = word;
    } else if (Value* same = fromWords(builder, instruction)) {
      instruction.replaceAllUsesWith(same);
    }
  }

 private:
  Value* wordOf(IRBuilderBase& builder, Value* narrow) const {
    return isa<ConstantInt>(narrow) ? builder.CreateSExt(narrow, builder.getInt32Ty())
                                    : words_.lookup(narrow);
  }

  Value* extended(IRBuilderBase& builder, Value* narrow, bool is_signed) const {
    const unsigned bits = narrow->getType()->getIntegerBitWidth();
    Value* word = wordOf(builder, narrow);
    return is_signed ? builder.CreateAShr(builder.CreateShl(word, 32 - bits), 32 - bits)
                     : builder.CreateAnd(word, maskTrailingOnes<uint32_t>(bits));
  }

  [[nodiscard]] bool hasWords(const Instruction& instruction, unsigned first = 0) const {
    return all_of(drop_begin(instruction.operand_values(), first), [&](const Value* operand) {
      return isNarrow(operand->getType()) &&
             (isa<ConstantInt>(operand) || words_.contains(operand));
    });
  }

  Value* wordFor(IRBuilderBase& builder, Instruction& instruction) const {
    Value* a = instruction.getOperand(0);
    const auto word = [&](unsigned index) {
      return wordOf(builder, instruction.getOperand(index));
    };
    if (isa<TruncInst>(instruction) && a->getType()->isIntegerTy(32)) return a;
    if (isa<SelectInst>(instruction))
      return hasWords(instruction, 1) ? builder.CreateSelect(a, word(1), word(2)) : nullptr;
    if (!hasWords(instruction)) return nullptr;
    switch (const unsigned opcode = instruction.getOpcode()) {
      case Instruction::Trunc: return word(0);
      case Instruction::ZExt:
      case Instruction::SExt: return extended(builder, a, opcode == Instruction::SExt);
      case Instruction::Add:
      case Instruction::Sub:
      case Instruction::And:
      case Instruction::Or:
      case Instruction::Xor: return builder.CreateNAryOp(opcode, {word(0), word(1)});
      case Instruction::Shl:
      case Instruction::LShr:
      case Instruction::AShr:
        if (!isa<ConstantInt>(instruction.getOperand(1))) return nullptr;
        return builder.CreateNAryOp(opcode,
                                    {extended(builder, a, opcode == Instruction::AShr), word(1)});
      default: return nullptr;
    }
  }

  Value* fromWords(IRBuilderBase& builder, Instruction& instruction) const {
    if (!isa<ZExtInst, SExtInst, SIToFPInst, UIToFPInst, ICmpInst>(instruction) ||
        !hasWords(instruction)) {
      return nullptr;
    }
    Value* a = instruction.getOperand(0);
    if (const auto* compare = dyn_cast<ICmpInst>(&instruction)) {
      return builder.CreateICmp(compare->getPredicate(), extended(builder, a, compare->isSigned()),
                                extended(builder, compare->getOperand(1), compare->isSigned()));
    }
    Value* word = extended(builder, a, isa<SExtInst, SIToFPInst>(instruction));
    Type* type = instruction.getType();
    return type->isIntegerTy() ? builder.CreateIntCast(word, type, isa<SExtInst>(instruction))
                               : builder.CreateSIToFP(word, type);
  }

  DenseMap<const Value*, Value*> words_;
};

}  // namespace

void loadFieldsAsWords(Function& kernel, bool may_wrap) {
  if (count_if(instructions(kernel), mayBeField) < 2) return;
  const Flow flow(kernel);
  const ShapeAnalysis shapes(
      flow, lanesOf({.width = kWarpSize, .lanes = kWarpSize, .may_wrap = may_wrap}));
  WordFinder finder(shapes);
  for (BasicBlock& block : kernel) finder.scan(block);
  const auto precedes = [](const Field& a, const Field& b) { return a.load->comesBefore(b.load); };
  // Each insertion would make LLVM number its block again.
  const auto firsts = map_to_vector(
      finder.words, [&](const Word& word) { return *std::ranges::min_element(word, precedes); });
  for (const auto& [word, first] : zip(finder.words, firsts)) loadWhole(word, first);
}

void computeFieldsInWords(Function& kernel) {
  Widener widener;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&kernel)) {
    for (Instruction& instruction : *block) widener.visit(instruction);
  }
}

}  // namespace heddle::gangs
