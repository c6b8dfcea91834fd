// Undoes nvcc's unrolling of the loops that threads share out, such as
//
//   for (i = threadIdx.x; i < n; i += 256)
//
// Each thread takes its own leftover turns first (unrolled_loop.h), so a gang's lanes drift apart
// and every later access has to be guessed at. With one copy of the body they stay side by side,
// and there is a fifth of the code to compile. The first loop takes over all turns, once a symbolic
// run has shown that one turn of the second does what so many of the first would.
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/Local.h>

#include "translator/analysis/objects.h"
#include "translator/optimise/passes.h"
#include "translator/optimise/turn_count.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace analysis;

// Threads with a shorter step walk arrays of their own, and gain by moving several elements at
// once.
constexpr int64_t kShortestStep = 8;

// What some turns do: each effect or read of memory, and the condition for it.
class Trace {
 public:
  Trace(Algebra& algebra, const LoopInfo& loops) : algebra_(algebra), loops_(loops) {}

  // `moment` has the header's phis, and gets all else.
  void addTurn(const Loop& loop, Moment& moment) {
    // 1 if it is taken, and else 0. Paths that part and meet again then add up to what they were.
    DenseMap<std::pair<const BasicBlock*, const BasicBlock*>, Expression> edges;
    LoopBlocksRPO order(const_cast<Loop*>(&loop));
    order.perform(&loops_);
    for (const BasicBlock* block : order) {
      Expression runs = algebra_.constant(block == loop.getHeader() ? 1 : 0, 1);
      if (block != loop.getHeader()) {
        for (const BasicBlock* from : predecessors(block))
          runs = algebra_.add(runs, edges.lookup({from, block}));
        for (const PHINode& phi : block->phis()) moment.define(&phi, merge(phi, edges, moment));
      }
      for (const Instruction& one : make_range(block->getFirstNonPHIIt(), std::prev(block->end())))
        moment.define(&one, isPure(one) ? moment.of(&one) : note(one, runs, moment));
      const auto& branch = cast<BranchInst>(*block->getTerminator());
      const Expression first =
          branch.isConditional() && branch.getSuccessor(0) != branch.getSuccessor(1)
              ? algebra_.multiply(runs, moment.of(branch.getCondition()))
              : runs;
      if (branch.isConditional())
        edges[{block, branch.getSuccessor(1)}] = algebra_.subtract(runs, first);
      edges[{block, branch.getSuccessor(0)}] = first;
    }
  }

  [[nodiscard]] bool equals(const Trace& other) const {
    return std::ranges::equal(events_, other.events_, [](const Event& a, const Event& b) {
      return a.name == b.name && a.instruction->hasSameSpecialState(b.instruction);
    });
  }

 private:
  struct Event {
    const Instruction* instruction;
    Algebra::Name name;
  };

  // The result is the same in another trace that has had the same events so far.
  Expression note(const Instruction& instruction, const Expression& runs, Moment& moment) {
    Algebra::Name name = moment.nameOf(instruction);
    name.insert(name.end(), {runs.whole, events_.size()});
    events_.push_back({&instruction, name});
    return algebra_.symbol(name, bitsOf(instruction.getType()));
  }

  template <class Edges>
  Expression merge(const PHINode& phi, const Edges& edges, Moment& moment) {
    SmallVector<std::pair<unsigned, Expression>> inputs;
    for (const auto [input, from] : zip(phi.incoming_values(), phi.blocks()))
      inputs.emplace_back(edges.lookup({from, phi.getParent()}).whole, moment.of(input));
    if (all_equal(make_second_range(inputs))) return inputs[0].second;
    std::ranges::sort(inputs, {}, [](const auto& input) { return input.first; });
    return algebra_.choice(inputs);
  }

  Algebra& algebra_;
  const LoopInfo& loops_;
  std::vector<Event> events_;
};

class Reroller {
 public:
  Reroller(const UnrolledLoop& loop, const Remainder& remainder, const Flow& flow, Algebra& algebra)
      : loop_(loop),
        rest_(*loop.rest),
        bulk_(*loop.bulk),
        remainder_(remainder),
        flow_(flow),
        algebra_(algebra),
        from_rest_(loop.rest_again.other().follow()),
        first_(algebra),
        last_(algebra),
        unrolled_(algebra) {}

  bool run() {
    auto test = loop_.bulk_again.comparison();
    if (!test || !junctionIsPrivate() || !bodiesAgree() || !resultsAgree()) return false;
    if (bulk_.isLoopInvariant(test->left)) test = test->swapped();
    const auto [counter, bound] = findCounter(*test);
    if (counter == nullptr) return false;
    const PlainLoop plain{startOf(*counter, rest_),
                          const_cast<Value*>(stepsOf(*counter, rest_)[0].value), bound,
                          ICmpInst::isSigned(test->predicate)};
    if (const auto* step = dyn_cast<ConstantInt>(plain.step);
        step != nullptr && step->getSExtValue() < kShortestStep)
      return false;
    if (!countsTurnsOf(plain, loop_, remainder_, flow_.dominators(), algebra_)) return false;
    rewrite(*counter, plain);
    return true;
  }

 private:
  // Whether what the rest hands on is used for nothing but the bulk and the loops' results.
  [[nodiscard]] bool junctionIsPrivate() const {
    const BasicBlock* end = loop_.past_bulk.follow().at;
    SmallSetVector<const Instruction*, 16> carriers(from_range,
                                                    make_pointer_range(from_rest_.at->phis()));
    for (size_t i = 0; i < carriers.size(); ++i) {
      for (const Use& use : carriers[i]->uses()) {
        const auto* user = cast<Instruction>(use.getUser());
        const auto* phi = dyn_cast<PHINode>(user);
        const BasicBlock* place = phi != nullptr ? phi->getIncomingBlock(use) : user->getParent();
        if (flow_.dominators().dominates(end, place) || user->isTerminator()) return false;
        if (!bulk_.contains(user) && user->getParent() != end) carriers.insert(user);
      }
    }
    return true;
  }

  // Runs the rest for as many turns as the bulk has copies, once `taken` are over.
  Trace traceRest(const Expression& taken) {
    Trace trace(algebra_, flow_.loops());
    for (const PHINode& phi : rest_.getHeader()->phis()) {
      first_.define(
          &phi,
          counted(phi, rest_, taken, first_).value_or(algebra_.unknown(bitsOf(phi.getType()))));
    }
    last_ = first_;
    trace.addTurn(rest_, last_);
    for (unsigned turn = 1; turn < remainder_.copies; ++turn) {
      Moment next(algebra_);
      for (const PHINode& phi : rest_.getHeader()->phis()) next.define(&phi, afterRest(phi));
      trace.addTurn(rest_, next);
      last_ = std::move(next);
    }
    return trace;
  }

  Expression afterRest(const PHINode& phi) { return last_.of(nextOf(phi, rest_)); }

  // The junction, had the rest taken so many turns. `carried` gives what it knows of the rest's
  // phis.
  Moment atJunction(const Expression& turns,
                    function_ref<std::optional<Expression>(const PHINode&)> carried) {
    Moment moment(algebra_);
    const Arrival passed = loop_.past_rest.follow();
    Moment any(algebra_);
    for (const PHINode& handed : from_rest_.at->phis()) {
      const auto phi = find_if(rest_.getHeader()->phis(), [&](const PHINode& one) {
        return any.of(startOf(one, rest_)) == any.of(passed.inputOf(handed)) &&
               any.of(nextOf(one, rest_)) == any.of(from_rest_.inputOf(handed));
      });
      const auto known = phi != rest_.getHeader()->phis().end() ? carried(*phi) : std::nullopt;
      moment.define(&handed, known.value_or(algebra_.unknown(bitsOf(handed.getType()))));
    }
    moment.define(remainder_.value, algebra_.truncate(turns, bitsOf(remainder_.value->getType())));
    return moment;
  }

  // The bulk's counters follow from its number of turns. For its other phis, induction shows that
  // each turn starts as the first would have after a longer rest.
  bool bodiesAgree() {
    const Expression rest_turns = algebra_.unknown(64);
    const Expression bulk_turns = algebra_.unknown(64);
    const Expression copies = algebra_.constant(remainder_.copies, 64);
    const Expression taken = algebra_.add(rest_turns, algebra_.multiply(bulk_turns, copies));
    const Trace expected = traceRest(taken);
    Moment before = atJunction(taken, [&](const PHINode& phi) { return first_.of(&phi); });
    Moment after =
        atJunction(algebra_.add(taken, copies), [&](const PHINode& phi) { return afterRest(phi); });
    unrolled_ = atJunction(
        rest_turns, [&](const PHINode& phi) { return counted(phi, rest_, rest_turns, first_); });
    // A pointer that nvcc has made of an index agrees with it only in its low bits.
    const auto is_pointer = [&](const PHINode& phi) {
      return phi.getType()->isIntegerTy(64) && !isa<PHINode>(startOf(phi, bulk_));
    };
    for (const PHINode& phi : bulk_.getHeader()->phis()) {
      const Expression start = before.of(startOf(phi, bulk_));
      unrolled_.define(&phi,
                       counted(phi, bulk_, bulk_turns, unrolled_)
                           .value_or(is_pointer(phi) ? algebra_.withLowBitsOf(start) : start));
    }
    Trace found(algebra_, flow_.loops());
    found.addTurn(bulk_, unrolled_);
    return found.equals(expected) && all_of(bulk_.getHeader()->phis(), [&](const PHINode& phi) {
             const Expression next = unrolled_.of(nextOf(phi, bulk_));
             const Expression wanted = after.of(startOf(phi, bulk_));
             return isCounter(phi, bulk_) ||
                    (is_pointer(phi) ? next.low == wanted.low : next == wanted);
           });
  }

  bool resultsAgree() {
    Moment passing(algebra_);
    for (const PHINode& handed : from_rest_.at->phis())
      passing.define(&handed, last_.of(from_rest_.inputOf(handed)));
    const Arrival passed = loop_.past_bulk.follow();
    const Arrival from_bulk = loop_.bulk_again.other().follow();
    return all_of(passed.at->phis(), [&](const PHINode& result) {
      return passing.of(passed.inputOf(result)) == unrolled_.of(from_bulk.inputOf(result));
    });
  }

  // The phi of the rest that the bulk compares, and its bound.
  std::pair<PHINode*, Value*> findCounter(const Comparison& test) {
    if (!ICmpInst::isLT(test.predicate) ||
        !flow_.dominators().dominates(test.right, rest_.getLoopPreheader()->getTerminator()))
      return {};
    const Expression tested = unrolled_.of(test.left);
    for (PHINode& phi : rest_.getHeader()->phis()) {
      if (!isCounter(phi, rest_) || stepsOf(phi, rest_).size() != 1) continue;
      if (afterRest(phi) == tested) return {&phi, test.right};
      // A constant bound may have been lowered instead of the counter being raised.
      const Value* step = stepsOf(phi, rest_)[0].value;
      if (first_.of(&phi) == tested && isSmall(step, false) &&
          isSmall(test.right, ICmpInst::isSigned(test.predicate))) {
        return {&phi, ConstantInt::get(phi.getType(), cast<ConstantInt>(test.right)->getValue() +
                                                          cast<ConstantInt>(step)->getValue() *
                                                              remainder_.copies)};
      }
    }
    return {};
  }

  void rewrite(PHINode& counter, const PlainLoop& plain) const {
    IRBuilder<> builder(rest_.getLoopPreheader()->getTerminator());
    // The counter itself may overflow after the last turn.
    Value* limit = builder.CreateBinaryIntrinsic(
        plain.is_signed ? llvm::Intrinsic::ssub_sat : llvm::Intrinsic::usub_sat, plain.bound,
        plain.step);
    const auto [latch, side] = loop_.rest_again;
    const auto less = plain.is_signed ? CmpInst::ICMP_SLT : CmpInst::ICMP_ULT;
    builder.SetInsertPoint(latch);
    latch->setCondition(
        builder.CreateICmp(side == 0 ? less : CmpInst::getInversePredicate(less), &counter, limit));
    for (const Way& always : {loop_.past_rest.other(), loop_.past_bulk})
      always.branch->setCondition(builder.getInt1(always.side == 0));
  }

  const UnrolledLoop& loop_;
  const Loop& rest_;
  const Loop& bulk_;
  const Remainder& remainder_;
  const Flow& flow_;
  Algebra& algebra_;
  Arrival from_rest_;
  Moment first_;     // at the start of the rest's first traced turn
  Moment last_;      // at the end of its last
  Moment unrolled_;  // at the end of the bulk's
};

}  // namespace

void rerollLoops(Function& kernel, const Pipeline& pipeline) {
  const Flow flow(kernel);
  bool changed = false;
  for (const Loop* rest : flow.loops().getLoopsInPreorder()) {
    const auto loop = findUnrolledLoop(*rest, flow.loops());
    if (!loop) continue;
    // Addresses that are 4 GiB apart cannot both be valid.
    Algebra algebra(/*joins_wraps=*/!pipeline.specialisation.large);
    const auto remainder = findRemainder(*loop, algebra);
    changed |= remainder && Reroller(*loop, *remainder, flow, algebra).run();
  }
  if (!changed) return;
  removeUnreachableBlocks(kernel);
  pipeline.run(kernel, "early-cse,adce,loop-simplify,lcssa");
}

}  // namespace heddle::optimise
