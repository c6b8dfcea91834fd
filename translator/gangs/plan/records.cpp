#include "translator/gangs/plan/records.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IntrinsicInst.h>

#include "translator/gangs/plan/pattern.h"
#include "translator/gangs/plan/tables.h"
#include "translator/gangs/regions/frame_ir.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {

using namespace llvm;

namespace {

bool isPlainAccess(const Instruction& instruction) {
  return isa<LoadInst, StoreInst>(instruction) && !instruction.isAtomic() &&
         !instruction.isVolatile();
}

}  // namespace

bool mustStayInOrder(const Instruction& access, const Instruction& other) {
  if (isPrefetch(other) || (access.hasMetadata(ir::kUnchanged) && ir::scopeOf(&other)))
    return false;
  if (!isPlainAccess(other)) return true;
  if (isa<LoadInst>(access) && isa<LoadInst>(other)) return false;
  const auto is_fixed = [](const Instruction& one) {
    return one.hasMetadata(LLVMContext::MD_invariant_load) || one.hasMetadata(ir::kUnchanged);
  };
  if (is_fixed(access) || is_fixed(other)) return false;
  // A generic address may be a shared one, but is never that of a saved value.
  const unsigned space = getLoadStoreAddressSpace(&access);
  const unsigned other_space = getLoadStoreAddressSpace(&other);
  return isPrivateSpace(space) || isPrivateSpace(other_space)
             ? space == other_space || (ir::mayBeShared(access) && ir::mayBeShared(other))
             : true;
}

std::pair<const Value*, int64_t> splitDisplacement(const Value* address) {
  if (const auto* conversion = dyn_cast<IntToPtrInst>(address)) {
    if (trackedBits(conversion->getSrcTy()) == trackedBits(conversion->getType())) {
      address = conversion->getOperand(0);
    }
  }
  int64_t displacement = 0;
  while (const auto* sum = dyn_cast<BinaryOperator>(address)) {
    const auto* constant = dyn_cast<ConstantInt>(sum->getOperand(1));
    if (sum->getOpcode() != Instruction::Add || constant == nullptr ||
        !constant->getValue().isSignedIntN(32)) {
      break;
    }
    displacement += constant->getSExtValue();
    address = sum->getOperand(0);
  }
  return {address, displacement};
}

Records::Records(const Flow& flow, const ShapeAnalysis& shapes, const StrideGuesses& guesses,
                 unsigned lanes)
    : shapes_(shapes), guesses_(guesses), lanes_(lanes) {
  if (lanes < 4) return;
  Displacements displacements(shapes);
  for (const BasicBlock* block : flow.order()) scan(*block, displacements);
}

const Record* Records::of(const Instruction& access) const {
  const auto found = index_.find(&access);
  return found != index_.end() ? &records_[found->second] : nullptr;
}

void Records::scan(const BasicBlock& block, Displacements& displacements) {
  constexpr size_t kMostOpenLists = 32;
  using Key = std::tuple<unsigned, unsigned, unsigned, int64_t>;
  struct List {
    SmallVector<Member, 4> members;
    bool spans_order = false;
  };
  MapVector<Key, List> open;
  for (const Instruction& instruction : block) {
    if (!instruction.mayReadOrWriteMemory() || isPrefetch(instruction) || isCheck(&instruction))
      continue;
    Key key;
    Displacement place{};
    if (isPlainAccess(instruction)) {
      place = displacements.of(getLoadStorePointerOperand(&instruction));
      key = {place.base, instruction.getOpcode(), getLoadStoreAddressSpace(&instruction),
             accessBytes(instruction)};
    }
    const auto ends = [&](const Key& own, List& list) {
      const Instruction& first = *list.members[0].access;
      if (isa<StoreInst>(first) && ir::scopeOf(&instruction)) {
        list.spans_order = true;
        return false;
      }
      if (own != key) return mustStayInOrder(first, instruction);
      // Stores can wait past an Order if no lane's field is another field of some other lane.
      return any_of(list.members, [&](const Member& member) {
        const int64_t distance = std::abs(member.offset - place.offset);
        return distance < std::get<3>(key) ||
               (list.spans_order && std::cmp_greater(distance + std::get<3>(key), place.period));
      });
    };
    const bool crowded = open.size() > kMostOpenLists;
    open.remove_if([&](auto& entry) {
      const bool closes = ends(entry.first, entry.second) || crowded;
      if (closes) close(entry.second.members);
      return closes;
    });
    if (isPlainAccess(instruction)) open[key].members.push_back({place.offset, &instruction});
  }
  for (auto& [key, list] : open) close(list.members);
}

void Records::close(MutableArrayRef<Member> list) {
  std::ranges::sort(list, {}, &Member::offset);
  const int64_t size = accessBytes(*list[0].access);
  while (list.size() > 1) {
    size_t length = 1;
    while (length < list.size() && list[length].offset == list[length - 1].offset + size) ++length;
    for (size_t done = 0; done < length;) {
      // Three that are left over make a record with the one before them.
      const bool overlaps = length - done == 3 && done != 0 && mayRepeat(list.slice(done - 1, 4));
      done -= overlaps ? 1 : 0;
      done += take(list.slice(done, length - done), overlaps);
    }
    list = list.drop_front(length);
  }
}

// Whether the first, which is in a record of four, can be moved again with the others.
bool Records::mayRepeat(ArrayRef<Member> four) const {
  const Record* earlier = of(*four[0].access);
  return earlier != nullptr && earlier->members.size() == 4 && !earlier->dense &&
         four[0].access->comesBefore(four[1].access);
}

// Makes a record of the run's first elements if that pays, and says how many it has dealt with.
size_t Records::take(ArrayRef<Member> run, bool overlaps) {
  constexpr int64_t kLongestDense = 8;
  constexpr int64_t kPieceBytes = 16;
  const Instruction& first = *run[0].access;
  const Shape& shape = shapes_[getLoadStorePointerOperand(&first)];
  const int64_t size = accessBytes(first);
  auto count = static_cast<int64_t>(
      bit_floor(std::min<size_t>({run.size(), lanes_, static_cast<size_t>(kPieceBytes / size)})));
  bool dense = false;
  if (shape.varying()) {
    // Pixels of three channels are better tested one channel at a time.
    if (guesses_.forAccess(first) || guesses_.shortStride(first) == 3 * size ||
        tableBits(first, shapes_))
      return run.size();
  } else {
    const int64_t stride = shape.step(1);
    dense = stride > size && stride % size == 0 && stride <= kLongestRecord &&
            stride / size <= std::min<int64_t>(kLongestDense, std::ssize(run)) &&
            all_of(seq(shape.width()), [&](unsigned lane) {
              return shape.step(lane) - shape.step(lane - lane % lanes_) == lane % lanes_ * stride;
            });
    dense &= stride / size <= 4 || has_single_bit(static_cast<uint64_t>(stride / size));
    if (dense) count = stride / size;
    // Records that lie side by side, at least in pairs, are moved as runs.
    const int64_t longest = std::min<int64_t>({kLongestRecord / size, kLongestDense, lanes_});
    if (!dense && std::ssize(run) >= longest &&
        Pattern(shape, longest * size, lanes_, 0).runs().length > 1) {
      count = longest;
    }
    // Lanes that are close together have cheaper ways.
    const int64_t span = shape.step(lanes_ - 1);
    const int64_t near = size * lanes_ * (isa<LoadInst>(first) ? 2 : 1);
    if (!dense && span > -near && span < near && Pattern(shape, size, lanes_, 0).isShort())
      return run.size();
  }
  if (count < 2) return 1;
  Record record{.anchor = overlaps ? 1U : 0U, .dense = dense, .overlaps = overlaps};
  for (const auto [index, member] : enumerate(run.take_front(count))) {
    // The anchor's address stands for all, so the analysis must know as much of each.
    if (shapes_[getLoadStorePointerOperand(member.access)].group != shape.group) return count;
    record.members.push_back(member.access);
    if (index > record.anchor &&
        member.access->comesBefore(record.members[record.anchor]) == isa<LoadInst>(first)) {
      record.anchor = index;
    }
  }
  for (const Instruction* member : record.members) index_.try_emplace(member, records_.size());
  records_.push_back(std::move(record));
  return count;
}

}  // namespace heddle::gangs
