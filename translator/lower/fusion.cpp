#include "translator/lower/fusion.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <tuple>

#include "translator/lower/basic_blocks.h"

namespace heddle::lower {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Type;

struct Use {
  Instruction* sum;
  size_t operand;
};

struct Product {
  const Instruction* mul = nullptr;
  size_t position = 0;
  std::vector<Use> uses;  // the sums that could take its factors instead
};

bool mayFuse(const Instruction& each) {
  return each.types.size() == 1 && each.which({"rn", "rz", "rm", "rp"}).empty() &&
         llvm::is_contained({Type::F32, Type::F64, Type::F16, Type::F16x2}, each.type());
}

bool isProduct(const Instruction& each) {
  return each.mnemonic == "mul" && mayFuse(each) && !each.guard && !each.has("sat") &&
         isPlainRegister(each.operands[0]);
}

bool isSum(const Instruction& each) {
  return (each.mnemonic == "add" || each.mnemonic == "sub") && mayFuse(each);
}

// Finds the products, by the registers that hold them.
class ProductFinder {
 public:
  explicit ProductFinder(ptx::Body& body) : set_until_(body.registers.size()) {
    size_t position = 0;
    for (const auto block : basicBlocksOf(body)) {
      block_start_ = position;
      for (Instruction& each : block) visit(each, position++);
    }
  }

  std::map<uint32_t, Product> products;

 private:
  void visit(Instruction& each, size_t position) {
    if (each.operands.empty()) return;
    if (isSum(each)) {
      for (const size_t operand : {1, 2}) noteUse({&each, operand});
    }
    if (isProduct(each)) products[each.operands[0].index] = {&each, position};
    forEachRegister(each.operands[0], [&](uint32_t index) { set_until_[index] = position + 1; });
  }

  void noteUse(Use use) {
    const Operand& operand = use.sum->operands[use.operand];
    const auto found = isPlainRegister(operand) ? products.find(operand.index) : products.end();
    if (found == products.end()) return;
    Product& product = found->second;
    const Instruction& mul = *product.mul;
    bool fits = product.position >= block_start_ && mul.type() == use.sum->type() &&
                mul.has("ftz") == use.sum->has("ftz") &&
                (product.uses.empty() || product.uses.back().sum != use.sum);
    for (const Operand& factor : llvm::drop_begin(mul.operands)) {
      forEachRegister(factor, [&](uint32_t i) { fits &= set_until_[i] <= product.position; });
    }
    if (fits) product.uses.push_back(use);
  }

  size_t block_start_ = 0;
  std::vector<size_t> set_until_;  // for each register, the position after its latest write
};

std::vector<size_t> countMentions(const ptx::Body& body) {
  std::vector<size_t> mentions(body.registers.size());
  const auto count = [&](const std::vector<Operand>& operands) {
    for (const Operand& each : operands) forEachRegister(each, [&](uint32_t i) { ++mentions[i]; });
  };
  count(body.results);
  for (const Instruction& each : body.instructions) count(each.operands);
  return mentions;
}

void fuse(const Instruction& mul, Use use) {
  std::vector<Operand>& operands = use.sum->operands;
  operands = {operands[0], mul.operands[1], mul.operands[2], operands[use.operand == 1 ? 2 : 1]};
  operands[use.operand == 1 ? 3 : 1].negated ^= use.sum->mnemonic == "sub";
}

}  // namespace

void fuseProducts(ptx::Body& body) {
  const std::vector<size_t> mentions = countMentions(body);
  const ProductFinder finder(body);
  std::vector<const Product*> candidates;
  for (const auto& [index, product] : finder.products) {
    if (!product.uses.empty() && mentions[index] == 1 + product.uses.size()) {
      candidates.push_back(&product);
    }
  }
  std::ranges::sort(candidates, {}, [](const Product* each) {
    return std::tuple(each->uses.size(), each->uses[0].sum, each->uses[0].operand);
  });
  const auto is_taken = [](Use use) { return use.sum->operands.size() == kFusedOperands; };
  for (const Product* product : candidates) {
    if (llvm::any_of(product->uses, is_taken)) continue;
    for (const Use use : product->uses) fuse(*product->mul, use);
  }
}

}  // namespace heddle::lower
