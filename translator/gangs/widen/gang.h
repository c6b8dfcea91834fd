// A gang's values while its code is emitted. A gang is several vectors, its parts, that run under
// one mask; a mask is an integer with one bit for each lane. Pointers are held as integers.
#pragma once

#include <llvm/Analysis/IVDescriptors.h>
#include <llvm/IR/IRBuilder.h>

#include <variant>

#include "translator/gangs/plan/plan.h"

namespace heddle::gangs {

using Values = llvm::SmallVector<llvm::Value*, 8>;

// A scalar value for all lanes, in the form that its shape calls for.
struct Regular {
  Values leaders;  // one for each group
  Values indices;  // with a Wrap: the leaders' 32-bit indices
};
struct Varying {
  Values parts;  // vectors
};
struct Mask {
  llvm::Value* bits;  // a varying i1
};
using Wide = std::variant<Regular, Varying, Mask>;

// The arguments of a widened region.
enum RegionArgument : uint8_t {
  kBlockArgument,
  kSharedArgument,
  kFrameArgument,
  kBlockIdArguments
};

// The widened values of a region's first block.
using Invariants = llvm::DenseMap<const llvm::Value*, llvm::Value*>;

class Gang {
 public:
  // `first` is the slot of lane 0. A speculative gang shares the variables of the `general` one
  // where their shapes agree.
  Gang(llvm::IRBuilder<>& builder, const GangPlan& plan, const Invariants& invariants,
       llvm::Value* first, Gang* general = nullptr);

  llvm::IRBuilder<>& builder;
  const GangPlan& plan;
  const GangOptions& options;
  const ShapeAnalysis& shapes;
  const Invariants& invariants;
  llvm::Value* const first;

  [[nodiscard]] unsigned width() const { return options.width; }
  [[nodiscard]] unsigned lanes() const { return options.lanes; }
  [[nodiscard]] unsigned partCount() const { return options.parts(); }
  [[nodiscard]] llvm::IntegerType* maskType() const { return builder.getIntNTy(width()); }
  [[nodiscard]] llvm::Constant* constantMask(LaneSet lanes) const;
  [[nodiscard]] llvm::Value* argument(unsigned index) const;
  [[nodiscard]] llvm::Type* scalarType(const llvm::Type* type) const;
  [[nodiscard]] llvm::VectorType* partType(const llvm::Type* type) const;

  // Starts a copy of a scalar block, with some lane active. A null mask means that all are.
  // No lane outside `possible` is active.
  void beginBlock(llvm::Value* mask, LaneSet possible);
  // Ends its instructions; its values can still be read until the next begins.
  void endBlock();
  // Once all blocks are emitted, stores the values that other blocks read.
  void finish();

  [[nodiscard]] bool allActive() const { return mask_ == nullptr; }
  [[nodiscard]] const AccessPlan& planOf(const llvm::Instruction& access) const {
    return plan.of(access, allActive());
  }
  [[nodiscard]] llvm::Value* mask() const;
  [[nodiscard]] LaneSet possible(unsigned from, unsigned count) const {
    return possible_ >> from & firstLanes(count);
  }
  // The mask's bits for `count` lanes, as an integer of that width.
  llvm::Value* slice(llvm::Value* mask, unsigned from, unsigned count);
  llvm::Value* lastActiveLane();  // an i64
  // Of the lanes from `from` on, each of which has a number, that of the first that is active: an
  // i64. If none is, it is that of any.
  llvm::Value* ofFirstActiveLane(unsigned from, llvm::ArrayRef<uint64_t> numbers);
  // Whether one of these lanes is active.
  llvm::Value* anyActive(unsigned from, unsigned count);
  // One part's lanes of a mask, as a vector. Cached, unless forgotten after a side branch.
  llvm::Value* partMask(llvm::Value* mask, unsigned part);
  // For each element, whether the part's lane that owns it is active. An owner past the part is
  // none.
  llvm::Value* spreadMask(unsigned part, llvm::ArrayRef<int> owners);
  // The reverse of partMask: a mask with only that part's lanes.
  llvm::Value* placeBits(llvm::Value* flags, unsigned part);
  llvm::Value* joinBits(llvm::ArrayRef<llvm::Value*> flags);  // of all parts
  void forgetPartMasks() { part_masks_.clear(); }

  // Reading is cached, so it must happen where it dominates the rest of the block.
  llvm::Value* lane(const llvm::Value* value, unsigned lane);  // of a regular value
  llvm::Value* wrapIndex(const llvm::Value* value, unsigned lane);
  // What a value with a Wrap gains in a lane that is `step` from the one with `index`.
  llvm::Value* wrapExcess(const Wrap& wrap, llvm::Value* index, llvm::Value* step);
  Values parts(const llvm::Value* value);
  llvm::Value* bits(const llvm::Value* value);
  void fetch(const llvm::Value* value) { find(value); }  // in whichever form it has
  // Whether reading it in that form costs nothing.
  bool hasParts(const llvm::Value* value) { return !find(value).varying.parts.empty(); }
  bool hasBits(const llvm::Value* value) { return find(value).mask.bits != nullptr; }
  // A varying i1 may be defined in both of its forms.
  void define(const llvm::Value* value, Wide wide);

  // A phi is a variable that each edge assigns, in all lanes or those of `mask`.
  Wide inShape(const llvm::Value* value, const Shape& shape);
  void assign(const llvm::PHINode& phi, const Wide& wide, llvm::Value* mask, LaneSet possible);
  void clear(const llvm::PHINode& phi);
  // Gives the general gang these values, which other blocks have computed, in its own shapes.
  void handOver(llvm::ArrayRef<const llvm::Value*> values);

  llvm::AllocaInst* variable(llvm::Type* type);
  // One of a few buffers with 16 bytes for each lane, valid within one instruction.
  llvm::Value* buffer(unsigned index);
  // A buffer of WarpRegisters, likewise, with one of the roles of operands.h.
  llvm::Value* warpRegisters(const char* role, unsigned count);
  // Stores the parts that are not null in a buffer.
  llvm::Value* spill(llvm::ArrayRef<llvm::Value*> parts, unsigned index);
  // Leaves out the parts in which no lane can be active, so that they need not be computed.
  llvm::Value* spillActive(llvm::ArrayRef<llvm::Value*> parts, unsigned index);
  Values reload(llvm::Value* buffer, const llvm::Type* type);

  // Emits a loop whose body gets the index of each active lane, as an i64.
  void forActiveLanes(llvm::function_ref<void(llvm::Value*)> body);
  // Likewise for the first `count` lanes, active or not.
  void forAllLanes(unsigned count, llvm::function_ref<void(llvm::Value*)> body);
  // Likewise for one or more `lanes`. The body also gets those that are still to come.
  void forLanes(llvm::Value* lanes, llvm::function_ref<void(llvm::Value*, llvm::Value*)> body);
  void onlyIf(llvm::Value* condition, llvm::function_ref<void()> body);
  // Emits `body` for these lanes alone, and a jump over it if there are none.
  void forSomeLanes(llvm::Value* mask, llvm::function_ref<void()> body);
  // Runs `body` for each active lane in turn, on that lane's `inputs`. A short one is unrolled.
  using LaneBody = llvm::function_ref<Values(llvm::ArrayRef<llvm::Value*>)>;
  llvm::SmallVector<Wide, 2> eachLane(llvm::ArrayRef<const llvm::Value*> inputs,
                                      llvm::ArrayRef<llvm::Type*> results, LaneBody body,
                                      bool is_short = false);
  // Defines an instruction's result, or the fields of its aggregate.
  void defineResults(const llvm::Instruction& instruction, llvm::ArrayRef<Wide> results);

  llvm::Constant* constantPart(llvm::Type* element, unsigned part,
                               llvm::function_ref<uint64_t(unsigned)> value_of_lane) const;
  llvm::BasicBlock* newBlock(const llvm::Twine& name) const;

 private:
  // Those in which a value is at hand. The others are derived on demand.
  struct Forms {
    Regular regular;
    Varying varying;
    Mask mask{};
    void set(Wide wide);
  };
  struct Emitted {
    llvm::BasicBlock* end;
    LaneSet possible;
    llvm::DenseMap<const llvm::Value*, Forms> values;
  };

  Forms& find(const llvm::Value* value);
  Gang& ownerOf(const llvm::Value* value);  // of its variable
  const Wide& variableOf(const llvm::Value* value);
  void store(Wide wide, Wide variable);
  llvm::Value* wordOf(llvm::Value* mask, unsigned part);  // the 32 bits that hold the part's
  Values regularParts(const llvm::Value* value);
  llvm::Value* regularBits(const llvm::Value* value);

  Gang* const general_;
  llvm::Value* mask_ = nullptr;
  LaneSet possible_ = 0;
  llvm::DenseMap<const llvm::Value*, Forms> values_;
  llvm::DenseMap<std::pair<llvm::Value*, unsigned>, llvm::Value*> part_masks_;
  llvm::SmallVector<const llvm::Value*> defined_;
  std::vector<std::pair<Emitted, llvm::SmallVector<const llvm::Value*>>> emitted_;
  llvm::DenseMap<const llvm::Value*, Wide> variables_;
  Values buffers_;
  llvm::SmallDenseMap<std::pair<llvm::StringRef, unsigned>, llvm::AllocaInst*> warp_registers_;
};

// One function for each family of instructions.
void widenArithmetic(Gang& gang, const llvm::Instruction& instruction);
// Defines an instruction by its assumed shape, and returns whether it has that shape.
llvm::Value* widenAssumed(Gang& gang, const llvm::Instruction& instruction);
// Once that has failed: how many lanes come before the first that belies the assumption.
llvm::Value* countLanesAsAssumed(Gang& gang, const llvm::Instruction& instruction);
void widenLoad(Gang& gang, const llvm::LoadInst& load);
void widenStore(Gang& gang, const llvm::StoreInst& store);
void widenRecord(Gang& gang, const Record& record);
void widenAtomic(Gang& gang, const llvm::Instruction& atomic);
void widenCall(Gang& gang, const llvm::CallInst& call);
void widenDotProduct(Gang& gang, const llvm::CallInst& call);
void widenCheck(Gang& gang, const llvm::CallInst& call);
void widenWarpOperation(Gang& gang, const llvm::CallInst& call);

// A pure instruction on the leaders of its regular operands, or on vectors.
void widenRegular(Gang& gang, const llvm::Instruction& instruction);
Values varyingParts(Gang& gang, const llvm::Instruction& instruction);
// A pure call, with one result for each part or each leader of its first `count` operands.
void widenPure(Gang& gang, const llvm::CallInst& call, unsigned count,
               llvm::function_ref<llvm::Value*(const Values&)> compute);
// The instruction's operation, without its flags, on scalars or vectors.
llvm::Value* applyLaneWise(llvm::IRBuilderBase& builder, const llvm::Instruction& instruction,
                           llvm::ArrayRef<llvm::Value*> operands, llvm::Type* result);
bool isSignedDivision(const llvm::Instruction& division);

// A scalar that is true only if the condition has this outcome in all lanes. Null if none is cheap.
llvm::Value* quickTest(Gang& gang, const llvm::Value* condition, bool outcome, unsigned depth = 0);

// The same for a comparison of a strided value with a uniform one.
llvm::Value* testExtremes(Gang& gang, const llvm::ICmpInst& compare, bool outcome);
// The pointer for a widened address of the given space; or a vector of them.
llvm::Value* pointerTo(Gang& gang, llvm::Value* address, unsigned space);
// Stores adjacent elements of all lanes, for that store of the scalar code.
void storeWhole(llvm::IRBuilderBase& builder, llvm::Value* vector, llvm::Value* pointer,
                const llvm::Instruction& original);
// Narrow elements that are no power of two, padded to one, if one move can load them. Else null.
llvm::Value* loadNarrowSpan(Gang& gang, llvm::Type* element, uint64_t count, llvm::Value* pointer);
// Splits `length` records with `count` fields into one vector for each field, or joins them.
Values deinterleave(Gang& gang, llvm::Value* records, unsigned count, unsigned length);
llvm::Value* interleave(Gang& gang, Values columns);
// Moves `count` adjacent elements at each lane's pointer, a power of two.
Values loadColumns(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> pointers,
                   llvm::Type* element, unsigned count);
void storeColumns(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> pointers,
                  const Values& columns);
llvm::Value* constantTable(Gang& gang, llvm::Constant* elements);
// Combines the lanes of `parts` that are in `mask`.
llvm::Value* reduceLanes(Gang& gang, llvm::RecurKind kind, llvm::ArrayRef<llvm::Value*> parts,
                         llvm::Value* mask);

}  // namespace heddle::gangs
