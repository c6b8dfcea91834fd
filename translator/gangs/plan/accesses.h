// The form of each load, store and atomic operation.
#pragma once

#include <llvm/Analysis/IVDescriptors.h>

#include "translator/gangs/plan/analyses.h"
#include "translator/gangs/plan/options.h"
#include "translator/gangs/plan/pattern.h"

namespace heddle::gangs {

// How one vector's lanes move. An inactive lane never touches memory that could fault.
enum class Move : uint8_t {
  None,          // no lane of the part can be active
  Vector,        // adjacent elements
  MaskedVector,  // likewise, in the active lanes alone
  Blend,         // a store that keeps what inactive lanes find there
  Shuffle,       // a load of the whole span, and a shuffle
  MaskedSpan,    // a masked move of the whole span, and a shuffle
  Runs,          // a short vector for each run of adjacent elements
  Columns,       // a short vector for each lane, which serves the parts `beside` too
  InColumns,     // by an earlier part's Columns
  OneByOne,      // a scalar for each lane that can be active
  Gather,        // or scatter
};

struct PartPlan {
  Move move = Move::None;
  llvm::SmallVector<unsigned, 4> beside;  // for Columns: this part first
  Runs runs{};                            // for Runs
};

struct AccessPlan {
  enum class Form : uint8_t {
    Scalar,    // one for each group of lanes with the same address
    Parts,     // each as in `parts`
    EachLane,  // a loop over the active lanes
    AllLanes,  // a store by each lane without a branch, to a spare cell if it is inactive
    Choice,    // a load from one of two addresses: both, and a blend
    Table,     // a load from a small table in shared memory: all of it, and a permutation
    Record,    // with the other members of its Record
    InRecord,  // by the anchor of its Record
    Combined,  // an atomic operation, once, with the lanes' operands reduced
    Chained,   // the lanes' atomic operations in turn, under one lock
    Vectors,   // atomic operations on adjacent elements of private memory: a load and a store
    Swapped,   // sums at adjacent addresses, several with one compare-and-swap
    Nonzero,   // integer sums that nobody reads back: a loop over the lanes that add something
  };

  Form form = Form::Parts;
  // Tests of a varying address, in this order, each of which leads to a cheaper form: whether lanes
  // lie within a window of two vectors, and whether they are so many bytes apart.
  bool tries_window = false;
  uint64_t table_bits = 0;  // see tableBits. If the table lies in one page, it is loaded whole
  llvm::SmallVector<int64_t, 2> tried_strides;
  bool tries_span = false;  // whether a part's lanes lie within a vector's length, between its ends
  bool tries_packing = false;    // whether the active lanes of a store are adjacent in memory
  bool tries_pieces = false;     // and whether they form only a few runs
  bool tries_all_lanes = false;  // whether no lane of a contiguous access is masked
  unsigned joined_parts = 1;     // so many move as one, where a Record's bytes do not fill a vector
  llvm::SmallVector<PartPlan, 1> parts;  // of a Record: Runs, or else Columns
};

// The address of a load, a store or an atomic operation. Null for other instructions.
const llvm::Value* addressOf(const llvm::Instruction& instruction);

AccessPlan planAccess(const llvm::Instruction& access, Activity activity,
                      const GangOptions& options, const Analyses& analyses);

// What combines the operands of such operations, if their order does not matter.
llvm::RecurKind reductionOf(const llvm::AtomicRMWInst& atomic);

}  // namespace heddle::gangs
