// In order of preference: one scalar, contiguous vectors, vectors and a shuffle, then a gather or
// one lane at a time.
#include "translator/gangs/plan/accesses.h"

#include "translator/gangs/plan/tables.h"
#include "translator/ir/atomics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;
using Form = AccessPlan::Form;

class Chooser {
 public:
  Chooser(const Instruction& access, Activity activity, const GangOptions& options,
          const Analyses& analyses)
      : access_(access),
        activity_(activity),
        options_(options),
        analyses_(analyses),
        shape_(analyses.shapes[addressOf(access)]),
        space_(getLoadStoreAddressSpace(&access)),
        size_(accessBytes(access)),
        safe_(!shape_.varying() && neighboursAreSafe(shape_, space_, options.width, activity.all)) {
  }

  [[nodiscard]] AccessPlan choose() const {
    if (const Record* record = usableRecord()) {
      AccessPlan plan{&access_ == record->members[record->anchor] ? Form::Record : Form::InRecord};
      const int64_t bytes = size_ * std::ssize(record->members);
      if (isa<LoadInst>(access_) && mayTest() && mayStep(bytes) && !usefulRuns(0, bytes))
        plan.tried_strides = {bytes};
      if (record->dense && activity_.all && !has_single_bit(record->members.size()))
        plan.joined_parts = partsInRow(bytes);
      for (const unsigned part : seq(plan.form == Form::Record ? options_.parts() : 0)) {
        const auto runs = usefulRuns(part, bytes);
        plan.parts.push_back(
            {.move = runs ? Move::Runs : Move::Columns, .runs = runs.value_or(Runs{})});
      }
      return plan;
    }
    AccessPlan plan = isa<LoadInst>(access_) ? load() : store();
    plan.tries_all_lanes = lacksOnlyMasks();
    return plan;
  }

 private:
  // Lanes that are this few are cheaper one by one.
  static constexpr unsigned kSparse = 2;

  [[nodiscard]] LaneSet possible(unsigned part) const {
    return activity_.among(part * options_.lanes, options_.lanes);
  }
  [[nodiscard]] bool isSparse(unsigned part) const {
    return !activity_.all && countLanes(possible(part)) <= kSparse;
  }
  [[nodiscard]] bool hasMaskedMoves() const { return size_ >= 4 || options_.mask_registers; }
  // A load of narrow elements may take a branch for that: see widen/narrow_loads.h.
  [[nodiscard]] bool masksVectors() const {
    return hasMaskedMoves() || (isa<LoadInst>(access_) && !options_.compact);
  }
  // Most gangs of a long region have all their lanes, though there is no code for those alone.
  [[nodiscard]] bool lacksOnlyMasks() const {
    return !options_.all_lanes_path && !activity_.all && !shape_.varying() && !safe_ &&
           !masksVectors() && activity_.possible == firstLanes(options_.width) &&
           options_.lanes > 1 && all_of(seq(options_.parts()), [&](unsigned part) {
             return patternOf(part).isContiguous();
           });
  }
  [[nodiscard]] Pattern patternOf(unsigned part) const {
    return {shape_, size_, options_.lanes, part};
  }
  [[nodiscard]] bool hasShortStride(const Pattern& pattern) const {
    return pattern.stride && *pattern.stride != 0 && pattern.isShort() && hasMaskedMoves();
  }
  [[nodiscard]] bool mayTest() const {
    // In quick code a test takes longer than a gather.
    if (options_.quick && isa<LoadInst>(access_)) return false;
    return shape_.varying() && (activity_.all || masksVectors());
  }
  // A weak guess is not worth its code in a long region.
  [[nodiscard]] bool mayStep(int64_t stride) const {
    return !options_.compact && analyses_.guesses.mayStep(access_, stride);
  }
  [[nodiscard]] SmallVector<int64_t, 2> stridesToTry() const {
    if (!mayTest()) return {};
    const auto likely = analyses_.guesses.forAccess(access_);
    if (likely == size_) return {size_};
    SmallVector<int64_t, 2> strides;
    if (mayStep(size_)) strides.push_back(size_);
    if (isa<StoreInst>(access_)) return strides;
    const auto stride = analyses_.guesses.shortStride(access_);
    if (stride && mayStep(*stride) && (activity_.all || hasMaskedMoves())) return {*stride};
    if (likely == 0 || !strides.empty()) strides.push_back(0);
    return strides;
  }

  // A part's runs of elements of this size, if they take fewer moves than its lanes would.
  [[nodiscard]] std::optional<Runs> usefulRuns(unsigned part, int64_t bytes) const {
    constexpr unsigned kMostSharing = 8;
    std::optional<Runs> runs;
    if (!shape_.varying()) {
      runs = Pattern(shape_, bytes, options_.lanes, part).runs();
    } else if (activity_.all) {
      runs = runsOfGroups((*analyses_.fine)[addressOf(access_)], bytes, options_.lanes);
    }
    if (!runs || 2 * runs->count() > options_.lanes) return std::nullopt;
    if (isa<StoreInst>(access_)) return activity_.all && runs->sharing() == 1 ? runs : std::nullopt;
    const bool can_mask =
        runs->length == 1 || (hasMaskedMoves() && runs->sharing() <= kMostSharing);
    return activity_.all || safe_ || can_mask ? runs : std::nullopt;
  }

  // The lanes of a varying address may well form a few runs, as at the end of a row. Under a mask,
  // one run is no likelier than two, and gets no code of its own.
  void addTests(AccessPlan& plan) const {
    if (shape_.varying() && usefulRuns(0, size_)) return;
    plan.tried_strides = stridesToTry();
    plan.tries_pieces = shape_.varying() && options_.mask_registers && options_.lanes >= 8 &&
                        mayStep(size_) && !plan.parts.empty();
    if (plan.tries_pieces && !activity_.all) erase(plan.tried_strides, size_);
  }

  [[nodiscard]] const Record* usableRecord() const {
    const Record* record = analyses_.records.of(access_);
    if (record == nullptr || activity_.all) return record;
    const bool sparse = countLanes(activity_.possible) <= options_.parts();
    const bool can_mask =
        has_single_bit(record->members.size()) ? masksVectors() : hasMaskedMoves();
    return sparse || (record->dense && !can_mask) ? nullptr : record;
  }

  // How many parts have their records end to end, up to those that fill a vector with one field.
  [[nodiscard]] unsigned partsInRow(int64_t bytes) const {
    unsigned parts =
        std::min<int64_t>(std::max<int64_t>(4 / size_, 1), shape_.group / options_.lanes);
    const auto follows = [&](unsigned lane) {
      const unsigned within = lane % (parts * options_.lanes);
      return shape_.step(lane) - shape_.step(lane - within) == within * bytes;
    };
    while (parts > 1 && !all_of(seq(options_.width), follows)) parts /= 2;
    return parts;
  }

  // Where a tile is transposed, parts of different rows touch adjacent elements. Returns such
  // parts, from this one onwards, if they can move together.
  [[nodiscard]] SmallVector<unsigned, 4> partsSideBySide(unsigned part) const {
    constexpr int64_t kPieceBytes = 16;
    SmallVector<unsigned, 4> chain{part};
    Pattern pattern = patternOf(part);
    if (pattern.isShort()) return chain;
    const unsigned leader = shape_.leader(part * options_.lanes);
    for (int64_t& offset : pattern.offsets) offset += size_;
    for (unsigned next = part + 1; next * options_.lanes < leader + shape_.group; ++next) {
      if (patternOf(next).offsets != pattern.offsets) continue;
      chain.push_back(next);
      for (int64_t& offset : pattern.offsets) offset += size_;
    }
    chain.resize(bit_floor(std::min<size_t>(
        {chain.size(), options_.lanes, static_cast<size_t>(std::max(kPieceBytes / size_, 1L))})));
    return chain;
  }

  [[nodiscard]] SmallVector<PartPlan, 1> planParts(bool may_use_columns,
                                                   function_ref<Move(unsigned)> move) const {
    SmallVector<PartPlan, 1> parts(options_.parts());
    for (const auto [part, plan] : enumerate(parts)) {
      if (plan.move == Move::InColumns || possible(part) == 0) continue;
      if (may_use_columns && !isSparse(part)) plan.beside = partsSideBySide(part);
      for (const unsigned other : plan.beside) parts[other].move = Move::InColumns;
      plan.move = plan.beside.size() > 1 ? Move::Columns : move(part);
      if (plan.move != Move::Runs) continue;
      plan.runs = shape_.varying() ? *usefulRuns(part, size_) : patternOf(part).runs();
    }
    return parts;
  }

  [[nodiscard]] Move varyingMove(unsigned part) const {
    return usefulRuns(part, size_) ? Move::Runs : Move::Gather;
  }

  [[nodiscard]] Move loadMove(unsigned part) const {
    if (shape_.varying()) return varyingMove(part);
    const Pattern pattern = patternOf(part);
    if (safe_ && pattern.isContiguous()) return Move::Vector;
    if (safe_ && pattern.isShort()) return Move::Shuffle;
    if (isSparse(part)) return Move::OneByOne;
    if (safe_ && (!options_.compact || size_ < 4 || 2 * pattern.runs().count() <= options_.lanes))
      return Move::Runs;
    if (pattern.isContiguous() && masksVectors()) return Move::MaskedVector;
    if (hasShortStride(pattern)) return Move::MaskedSpan;
    if (usefulRuns(part, size_)) return Move::Runs;
    // Each element of the span takes its mask from one lane.
    const bool is_span = pattern.isShort() && masksVectors() && pattern.runs().sharing() == 1;
    return is_span ? Move::MaskedSpan : Move::Gather;
  }

  [[nodiscard]] AccessPlan load() const {
    if (!analyses_.shapes[&access_].varying()) return {Form::Scalar};
    const uint64_t table = tableBits(access_, analyses_.shapes).value_or(0);
    if (has_single_bit(table)) return {.form = Form::Choice, .table_bits = table};
    // The margins of shared memory make up for a test of the table's page.
    if (table != 0 && options_.permutes && space_ == ir::kSharedSpace)
      return {.form = Form::Table, .table_bits = table};
    AccessPlan plan{.parts = planParts(safe_, [&](unsigned part) { return loadMove(part); })};
    if (table != 0 && options_.permutes) {
      plan.table_bits = table;
    } else if (shape_.varying() && isPrivateSpace(space_) && size_ == 4 && options_.permutes &&
               analyses_.guesses.isClustered(access_)) {
      plan.tries_window = true;
    } else {
      addTests(plan);
      // A quotient that differs in a part may still take few values, as the index of a group's
      // scale.
      plan.tries_span = activity_.all && !isPrivateSpace(space_) && options_.permutes &&
                        !options_.compact && size_ <= 4 && hasMaskedMoves() &&
                        plan.tried_strides.size() == 1 && plan.tried_strides[0] == 0;
    }
    return plan;
  }

  [[nodiscard]] bool storesOneByOne(unsigned part) const {
    return isSparse(part) || (activity_.all && !options_.compact && !shape_.varying());
  }
  [[nodiscard]] bool canStore(unsigned part) const {
    const bool can_scatter = options_.mask_registers && size_ >= 4;
    if (possible(part) == 0 || can_scatter || storesOneByOne(part)) return true;
    if (shape_.varying()) return usefulRuns(part, size_).has_value();
    return patternOf(part).isContiguous() && (safe_ || hasMaskedMoves());
  }

  [[nodiscard]] Move storeMove(unsigned part) const {
    if (!shape_.varying() && !isSparse(part)) {
      const Pattern pattern = patternOf(part);
      if (pattern.isContiguous() && activity_.all) return Move::Vector;
      if (pattern.isContiguous()) {
        return safe_ && !options_.mask_registers ? Move::Blend : Move::MaskedVector;
      }
      if (activity_.all && pattern.runs().length > 1) return Move::Runs;
      if (options_.mask_registers && hasShortStride(pattern)) return Move::MaskedSpan;
    }
    if (storesOneByOne(part)) return Move::OneByOne;
    return shape_.varying() ? varyingMove(part) : Move::Gather;
  }

  // Whether the value derives from a gather, as a neighbour's index does.
  [[nodiscard]] bool isGathered(const Value* value, unsigned depth = 0) const {
    if (const auto* load = dyn_cast<LoadInst>(value))
      return analyses_.shapes[load->getPointerOperand()].varying();
    return depth < 6 && isa<BinaryOperator, CastInst>(value) &&
           any_of(
               cast<User>(value)->operands(),
               [&](const Value* one) { return isGathered(one, depth + 1); });
  }

  // A loop over the active lanes ends unpredictably, which costs more than a narrow gang's stores.
  [[nodiscard]] bool storesInAllLanes() const {
    constexpr unsigned kWidest = 16;
    return shape_.varying() && !activity_.all && !options_.quick && options_.width <= kWidest &&
           space_ != kFrameSpace && activity_.possible == firstLanes(options_.width);
  }

  [[nodiscard]] AccessPlan store() const {
    if (shape_.uniform()) return {Form::Scalar};
    AccessPlan plan{storesInAllLanes() ? Form::AllLanes : Form::EachLane};
    if (all_of(seq(options_.parts()), [&](unsigned part) { return canStore(part); })) {
      plan.form = Form::Parts;
      plan.parts = planParts(!shape_.varying() && activity_.all,
                             [&](unsigned part) { return storeMove(part); });
    }
    addTests(plan);
    plan.tries_packing = shape_.varying() && !activity_.all && !options_.compact &&
                         options_.mask_registers && options_.lanes >= 8 && size_ >= 4 &&
                         !plan.tries_pieces && plan.tried_strides.empty() && !isSparse(0) &&
                         !isGathered(addressOf(access_));
    return plan;
  }

  const Instruction& access_;
  Activity activity_;
  const GangOptions& options_;
  const Analyses& analyses_;
  const Shape& shape_;
  unsigned space_;
  int64_t size_;
  bool safe_;  // inactive lanes may touch their addresses too
};

int64_t bytesOf(const AtomicRMWInst& update) { return update.getType()->getScalarSizeInBits() / 8; }

bool isContiguous(const AtomicRMWInst& update, const GangOptions& options,
                  const ShapeAnalysis& shapes) {
  const Shape& shape = shapes[update.getPointerOperand()];
  return options.lanes > 1 && !shape.varying() && all_of(seq(options.parts()), [&](unsigned part) {
           return Pattern(shape, bytesOf(update), options.lanes, part).isContiguous();
         });
}

// The lock is costly, and a block that hands in its histogram has many empty bins.
bool mayAddNothing(const AtomicRMWInst& update, const ShapeAnalysis& shapes) {
  return update.getOperation() == AtomicRMWInst::Add && update.use_empty() &&
         update.getOrdering() == AtomicOrdering::Monotonic && ir::needsLock(update) &&
         shapes[update.getValOperand()].varying();
}

bool canSwap(const AtomicRMWInst& update, const GangOptions& options) {
  const int64_t size = bytesOf(update);
  return is_contained({AtomicRMWInst::FAdd, AtomicRMWInst::Add}, update.getOperation()) &&
         update.use_empty() && update.getOrdering() == AtomicOrdering::Monotonic &&
         size < options.widest_swap && size * options.lanes >= options.widest_swap;
}

}  // namespace

const Value* addressOf(const Instruction& instruction) {
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) return instruction.getOperand(0);
  return getLoadStorePointerOperand(&instruction);
}

AccessPlan planAccess(const Instruction& access, Activity activity, const GangOptions& options,
                      const Analyses& analyses) {
  if (isa<LoadInst, StoreInst>(access))
    return Chooser(access, activity, options, analyses).choose();
  const auto* update = dyn_cast<AtomicRMWInst>(&access);
  if (update != nullptr && isContiguous(*update, options, analyses.shapes)) {
    if (ir::needsLock(*update)) {
      if (activity.all && canSwap(*update, options)) return {Form::Swapped};
    } else if (bytesOf(*update) == 4 || bytesOf(*update) == 8) {
      return {Form::Vectors};
    }
  }
  if (update == nullptr || options.width == 1) return {Form::EachLane};
  if (!analyses.shapes[addressOf(access)].uniform()) {
    return {mayAddNothing(*update, analyses.shapes) ? Form::Nonzero : Form::EachLane};
  }
  return {reductionOf(*update) != RecurKind::None ? Form::Combined : Form::Chained};
}

RecurKind reductionOf(const AtomicRMWInst& atomic) {
  switch (atomic.getOperation()) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub: return RecurKind::Add;
    case AtomicRMWInst::And: return RecurKind::And;
    case AtomicRMWInst::Or: return RecurKind::Or;
    case AtomicRMWInst::Xor: return RecurKind::Xor;
    case AtomicRMWInst::Min: return RecurKind::SMin;
    case AtomicRMWInst::Max: return RecurKind::SMax;
    case AtomicRMWInst::UMin: return RecurKind::UMin;
    case AtomicRMWInst::UMax: return RecurKind::UMax;
    default: return RecurKind::None;
  }
}

}  // namespace heddle::gangs
