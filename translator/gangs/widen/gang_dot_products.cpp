// dp4a, on CPUs that multiply unsigned bytes by signed ones.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

#include "translator/gangs/widen/gang.h"
#include "translator/ir/dot_product.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;
using target::Bytes;
using Kind = Bytes::Kind;

Kind kindOf(const CallInst& call, unsigned operand) {
  const KnownBits known = computeKnownBits(call.getArgOperand(operand), call.getDataLayout());
  if (APInt(32, Bytes::kTops).isSubsetOf(known.Zero)) return Kind::Small;
  return constantOperand(call, 2 + operand) != 0 ? Kind::Signed : Kind::Unsigned;
}

}  // namespace

void widenDotProduct(Gang& gang, const CallInst& call) {
  const std::array kinds{kindOf(call, 0), kindOf(call, 1)};
  // The work on a factor that serves several products is done once.
  const bool swaps =
      kinds[0] != kinds[1] ? kinds[1] < kinds[0] : call.getArgOperand(0)->hasOneUse();
  const auto sums = gang.shapes[&call].varying() ? gang.options.byte_sums : target::ByteSums::None;
  widenPure(gang, call, 2, [&](const Values& words) {
    Bytes a{words[0], kinds[0]};
    Bytes b{words[1], kinds[1]};
    if (swaps) std::swap(a, b);
    return sums != target::ByteSums::None ? target::Target::dotBytes(gang.builder, sums, a, b)
                                          : ir::dotProduct(gang.builder, call, words[0], words[1]);
  });
}

}  // namespace heddle::gangs
