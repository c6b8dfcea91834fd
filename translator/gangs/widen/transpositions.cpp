#include "translator/gangs/widen/transpositions.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>
#include <set>

#include "translator/gangs/widen/gang.h"

namespace heddle::gangs {
namespace {

using namespace llvm;
using namespace PatternMatch;

// A vector of words can also be seen as one of twice as many halves.
struct Element {
  Value* vector;
  int index;  // negative if it is undefined
  unsigned bits;

  [[nodiscard]] int perOwnElement() const {
    return static_cast<int>(vector->getType()->getScalarSizeInBits() / bits);
  }
  auto operator<=>(const Element&) const = default;
};
using Elements = std::vector<Element>;

constexpr unsigned kHalfBits = 16;

int lengthOf(const Value* vector) {
  return static_cast<int>(cast<FixedVectorType>(vector->getType())->getNumElements());
}

// The halves that the words are made of, the low ones first, or nulls.
std::array<Value*, 2> halvesJoinedIn(Value* words) {
  Value* low = nullptr;
  Value* high = nullptr;
  const bool joins =
      match(words, m_c_BinOp(m_ZExt(m_Value(low)),
                             m_Shl(m_ZExt(m_Value(high)), m_SpecificInt(kHalfBits)))) &&
      is_contained({Instruction::Or, Instruction::Add}, Operator::getOpcode(words)) &&
      words->getType()->isIntOrIntVectorTy(2 * kHalfBits) &&
      low->getType()->isIntOrIntVectorTy(kHalfBits) && high->getType() == low->getType();
  return joins ? std::array{low, high} : std::array<Value*, 2>{};
}

// Where the vector's instruction takes the element from, if it only moves it.
std::optional<Element> sourceOf(const Element& element) {
  const auto [vector, index, bits] = element;
  const int per = element.perOwnElement();
  Value* source = nullptr;
  if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(vector)) {
    const int pick = shuffle->getMaskValue(index / per);
    const int length = lengthOf(shuffle->getOperand(0));
    if (pick < 0) return Element{vector, -1, bits};
    return Element{shuffle->getOperand(pick / length), (pick % length * per) + (index % per), bits};
  }
  if (vector->getType()->getScalarType()->isHalfTy() &&
      match(vector, m_BitCast(m_Trunc(m_Value(source)))) &&
      source->getType() ==
          vector->getType()->getWithNewType(Type::getInt32Ty(vector->getContext()))) {
    return Element{source, 2 * index, bits};
  }
  if (match(vector, m_BitCast(m_Value(source))) && source->getType()->isVectorTy() &&
      lengthOf(source) == lengthOf(vector)) {
    return Element{source, index, bits};
  }
  if (per != 2) return std::nullopt;
  if (index % 2 == 0 && match(vector, m_LShr(m_Value(source), m_SpecificInt(kHalfBits))))
    return Element{source, index + 1, bits};
  source = halvesJoinedIn(vector)[index % 2];
  return source != nullptr ? std::optional(Element{source, index / 2, bits}) : std::nullopt;
}

// Where an element comes from, before all shuffles.
Element originOf(Element element) {
  while (element.index >= 0) {
    const auto source = sourceOf(element);
    if (!source) break;
    element = *source;
  }
  return element;
}

// Whether it is needed only for the sake of its users. That holds for all that sourceOf sees
// through.
bool isPure(const Value* value) {
  return isa<ShuffleVectorInst, CastInst, BinaryOperator>(value) && value->getType()->isVectorTy();
}

// A shuffle of one or two vectors.
struct Pick {
  explicit Pick(ArrayRef<Element> elements) : bits(elements[0].bits) {
    for (const Element& element : elements) {
      if (sources.size() > 2) return;
      sources.insert(element.vector);
      const int length = lengthOf(sources[0]) * elements[0].perOwnElement();
      mask.push_back(element.index + (element.vector == sources[0] ? 0 : length));
    }
  }

  [[nodiscard]] bool isPossible() const {
    return sources.size() <= 2 && sources.front()->getType() == sources.back()->getType();
  }
  [[nodiscard]] bool isSlice() const {
    return equal(mask, seq<int>(mask[0], mask[0] + static_cast<int>(mask.size())));
  }
  // Whether it is a slice, a constant, or a broadcast that the code makes anyway.
  [[nodiscard]] bool isFree() const {
    const size_t period =
        std::min<size_t>(sources[0]->getType()->getScalarSizeInBits() / bits, mask.size());
    return isPossible() &&
           (all_of(sources, IsaPred<Constant>) ||
            std::equal(mask.begin() + period, mask.end(), mask.begin()) || isSlice());
  }

  Value* shuffle(IRBuilderBase& builder) const {
    Type* type = sources[0]->getType();
    if (type->getScalarSizeInBits() != bits)
      type = FixedVectorType::get(builder.getIntNTy(bits), type->getPrimitiveSizeInBits() / bits);
    return builder.CreateShuffleVector(builder.CreateBitCast(sources.front(), type),
                                       builder.CreateBitCast(sources.back(), type), mask);
  }

  unsigned bits;
  SmallSetVector<Value*, 2> sources;
  SmallVector<int, 16> mask;
};

// Elements in the order in which a store wants them, cut into vectors.
struct Node {
  unsigned bits;                               // of each element
  SmallVector<Pick, 0> picks;                  // one for each vector, unless it is an operation
  SmallSetVector<Instruction*, 4> operations;  // all alike. It does their work
  SmallVector<Node*, 3> operands;              // null for a scalar
  Values emitted;
};

bool areAlike(const Instruction& a, const Value* other) {
  const auto* b = dyn_cast<Instruction>(other);
  return b != nullptr && a.isSameOperationAs(b) &&
         a.getMetadata(LLVMContext::MD_fpmath) == b->getMetadata(LLVMContext::MD_fpmath) &&
         all_of(zip(a.operands(), b->operands()), [](const auto& pair) {
           const auto& [left, right] = pair;
           return left->getType()->isVectorTy() || left.get() == right.get();
         });
}

// A Target may estimate such a quotient, but only if it finds the root right below it. Its bits
// would change with the shuffles in between.
bool dividesByRoot(Element element) {
  const auto* quotient = cast<Instruction>(element.vector);
  return quotient->getOpcode() == Instruction::FDiv &&
         quotient->hasMetadata(LLVMContext::MD_fpmath) &&
         match(originOf({quotient->getOperand(1), element.index, element.bits}).vector,
               m_Sqrt(m_Value()));
}

class Rewriter {
 public:
  Rewriter(Function& function, unsigned lanes)
      : function_(function), lanes_(lanes), dominators_(function) {}

  void plan(Instruction& store) {
    Value* stored = store.getOperand(0);
    const unsigned own = stored->getType()->getScalarSizeInBits();
    const bool are_pairs = halvesJoinedIn(originOf({stored, 0, own}).vector)[0] != nullptr;
    if (!are_pairs && !isa<ShuffleVectorInst>(stored)) return;
    Elements elements;
    for (const int index : seq(lengthOf(stored) * (are_pairs ? 2 : 1)))
      elements.push_back({stored, index, are_pairs ? kHalfBits : own});
    for (const unsigned length : {4 * lanes_, lanes_}) {
      if (length != lanes_ && own != 8) continue;
      budget_ = kMostOperations;
      Node* root = nodeOf(elements, length);
      if (root != nullptr && pays(*root)) return plans_.push_back({&store, root});
    }
  }

  void rewrite() {
    if (plans_.empty()) return;
    dropPlansThatRepeatWork();
    countWrites();
    SmallVector<WeakTrackingVH> unused;
    for (ArrayRef rest(plans_); !rest.empty();) {
      size_t count = 1;
      while (count < rest.size() && followsAtOnce(*rest[count - 1].first, *rest[count].first))
        ++count;
      rewriteTogether(rest.take_front(count), unused);
      rest = rest.drop_front(count);
    }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
  }

 private:
  // In a longer computation the shuffles hardly count.
  static constexpr int kMostOperations = 64;
  using Plan = std::pair<Instruction*, Node*>;
  using Nodes = SmallSetVector<const Node*, 16>;

  // Null if some vector would have to be put together from many.
  Node* nodeOf(Elements elements, unsigned length) {
    for (Element& element : elements) element = originOf(element);
    if (any_of(elements, [](const Element& element) { return element.index < 0; })) return nullptr;
    const auto [entry, fresh] = nodes_.try_emplace({length, elements});
    if (!fresh) return entry->second.get();
    auto node = std::make_unique<Node>(elements[0].bits);
    for (size_t from = 0; from < elements.size(); from += length) {
      node->picks.emplace_back(ArrayRef(elements).drop_front(from).take_front(length));
    }
    if (!all_of(node->picks, std::mem_fn(&Pick::isFree)) && descend(*node, elements, length)) {
      node->picks.clear();
    } else {
      node->operations.clear();
      node->operands.clear();
      if (!all_of(node->picks, std::mem_fn(&Pick::isPossible))) return nullptr;
    }
    return (entry->second = std::move(node)).get();
  }

  bool descend(Node& node, const Elements& elements, unsigned length) {
    auto* first = dyn_cast<Instruction>(elements[0].vector);
    if (first == nullptr || !isLaneWise(*first) || isa<BitCastInst>(first) ||
        elements[0].perOwnElement() != 1 || !first->getOperand(0)->getType()->isVectorTy() ||
        --budget_ < 0)
      return false;
    for (const Element& element : elements) {
      if (!areAlike(*first, element.vector) || dividesByRoot(element)) return false;
      node.operations.insert(cast<Instruction>(element.vector));
    }
    // What is spread over several fields is computed once, and then shuffled.
    if (std::set(elements.begin(), elements.end()).size() != elements.size()) return false;
    for (const Use& operand : first->operands()) {
      Node*& input = node.operands.emplace_back();
      if (!operand->getType()->isVectorTy()) continue;
      if (operand->getType()->isPtrOrPtrVectorTy()) return false;
      if (length != lanes_ && operand->getType()->getScalarSizeInBits() > 8) return false;
      Elements inputs = elements;
      for (Element& one : inputs) {
        one.vector = cast<User>(one.vector)->getOperand(operand.getOperandNo());
        one.bits = operand->getType()->getScalarSizeInBits();
      }
      input = nodeOf(std::move(inputs), length);
      if (input == nullptr) return false;
    }
    return true;
  }

  static Nodes below(const Node& root) {
    Nodes nodes;
    nodes.insert(&root);
    for (size_t i = 0; i < nodes.size(); ++i) {
      nodes.insert_range(make_filter_range(nodes[i]->operands, std::identity()));
    }
    return nodes;
  }

  // One value may be spread over the fields, as a thread's factor is.
  static bool pays(const Node& root) {
    const auto shuffles = [](const Node* node) {
      return !all_of(node->picks, std::mem_fn(&Pick::isFree));
    };
    return !shuffles(&root) && count_if(below(root), shuffles) <= 1;
  }

  // An operation whose result is needed as it was would be done twice. A plan that is dropped for
  // that reason needs its store's old value, and so perhaps the operations of others.
  void dropPlansThatRepeatWork() {
    DenseMap<const Value*, SmallVector<Instruction*, 2>> stores_of;  // each planned operation
    DenseSet<const Value*> planned;
    for (const auto& [store, root] : plans_) {
      planned.insert(store);
      for (const Node* node : below(*root)) {
        for (const Value* operation : node->operations) stores_of[operation].push_back(store);
      }
    }
    const auto may_go = [&](const Value* one) { return isPure(one) || stores_of.contains(one); };
    SetVector<const Instruction*> needed;
    for (const Instruction& one : instructions(function_)) {
      if (!may_go(&one) && !planned.contains(&one)) needed.insert(&one);
    }
    for (size_t i = 0; i < needed.size(); ++i) {
      if (const auto known = stores_of.find(needed[i]); known != stores_of.end())
        needed.insert_range(known->second);
      for (const Value* operand : needed[i]->operands()) {
        if (may_go(operand)) needed.insert(cast<Instruction>(operand));
      }
    }
    std::erase_if(plans_, [&](const auto& plan) { return needed.contains(plan.first); });
  }

  void countWrites() {
    size_t epoch = 0;
    for (const BasicBlock& block : function_) {
      ++epoch;
      for (const Instruction& one : block) {
        if (one.mayReadOrWriteMemory()) epochs_[&one] = epoch;
        if (one.mayHaveSideEffects() && !isPrefetch(one)) ++epoch;
      }
    }
  }

  static bool followsAtOnce(const Instruction& store, const Instruction& next) {
    return store.getParent() == next.getParent() &&
           none_of(make_range(std::next(store.getIterator()), next.getIterator()),
                   [](const Instruction& one) {
                     return one.mayReadOrWriteMemory() || one.mayHaveSideEffects();
                   });
  }

  // All values come before the first store, so that each can load what it needs when it needs it.
  void rewriteTogether(ArrayRef<Plan> plans, SmallVectorImpl<WeakTrackingVH>& unused) {
    Instruction* last = plans.back().first;
    IRBuilder<> builder(last);
    epoch_ = epochs_.lookup(plans.front().first);
    for (const auto& [store, root] : plans) {
      Value* old = store->getOperand(0);
      const Values vectors = emit(builder, *root, builder.getIntNTy(root->bits));
      Value* whole = vectors.size() > 1 ? concatenateVectors(builder, vectors) : vectors[0];
      store->setOperand(0, builder.CreateBitCast(whole, old->getType()));
      unused.emplace_back(old);
    }
    for (const auto& [store, root] : plans.drop_back()) store->moveBefore(last->getIterator());
  }

  Value* emit(IRBuilderBase& builder, const Pick& pick) const {
    auto* load = dyn_cast<LoadInst>(pick.sources[0]);
    if (load == nullptr || !load->isSimple() || epochs_.lookup(load) != epoch_ ||
        pick.sources.size() > 1 || !pick.isSlice() || pick.bits % 8 != 0) {
      return pick.shuffle(builder);
    }
    Type* element = builder.getIntNTy(pick.bits);
    return builder.CreateAlignedLoad(
        FixedVectorType::get(element, pick.mask.size()),
        builder.CreateConstGEP1_32(element, load->getPointerOperand(), pick.mask[0]), Align(1));
  }

  // The vectors advance together, since each alone would wait for its own results.
  Values emit(IRBuilderBase& builder, Node& node, Type* element) {
    const auto is_at_hand = [&](const Value* value) {
      return dominators_.dominates(value, &*builder.GetInsertPoint());
    };
    if (node.emitted.empty() || !all_of(node.emitted, is_at_hand)) {
      node.emitted = node.picks.empty() ? compute(builder, node) : Values{};
      for (const Pick& pick : node.picks) node.emitted.push_back(emit(builder, pick));
    }
    Values vectors = node.emitted;
    for (Value*& vector : vectors)
      vector = builder.CreateBitCast(vector, vector->getType()->getWithNewType(element));
    return vectors;
  }

  Values compute(IRBuilderBase& builder, const Node& node) {
    const Instruction& model = *node.operations[0];
    SmallVector<Values, 3> inputs;
    for (const auto [input, operand] : zip(node.operands, model.operands())) {
      if (isa<Function>(operand)) continue;
      inputs.push_back(input != nullptr ? emit(builder, *input, operand->getType()->getScalarType())
                                        : Values(inputs[0].size(), operand));
    }
    Values results;
    for (const auto [index, first] : enumerate(inputs[0])) {
      Values operands;
      for (const Values& input : inputs) operands.push_back(input[index]);
      Type* type = first->getType()->getWithNewType(model.getType()->getScalarType());
      results.push_back(applyLaneWise(builder, model, operands, type));
    }
    return results;
  }

  const Function& function_;
  const unsigned lanes_;
  const DominatorTree dominators_;
  std::map<std::pair<unsigned, Elements>, std::unique_ptr<Node>> nodes_;
  std::vector<Plan> plans_;
  // Loads and stores have the same number if they are in one block and nothing is written between.
  DenseMap<const Value*, size_t> epochs_;
  size_t epoch_ = 0;  // in which vectors are being computed
  int budget_ = 0;
};

}  // namespace

void cancelTranspositions(Function& function, unsigned lanes) {
  if (function.isDeclaration()) return;
  Rewriter rewriter(function, lanes);
  for (Instruction& store : instructions(function)) {
    const auto* call = dyn_cast<IntrinsicInst>(&store);
    const bool stores =
        isa<StoreInst>(store) ||
        (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::masked_store);
    const Type* type = stores ? store.getOperand(0)->getType() : nullptr;
    if (stores && type->isVectorTy() && !type->isPtrOrPtrVectorTy()) rewriter.plan(store);
  }
  rewriter.rewrite();
}

}  // namespace heddle::gangs
