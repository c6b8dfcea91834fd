// The forms in which the lanes' addresses of one load or store can be had.
#pragma once

#include "translator/gangs/plan/pattern.h"
#include "translator/gangs/widen/gang.h"

namespace heddle::gangs {

class Addresses {
 public:
  Addresses(Gang& gang, const llvm::Instruction& access);
  Addresses(Gang& gang, const llvm::Value* value, unsigned space, int64_t size);

  const llvm::Value* const value;
  const Shape& shape;
  const unsigned space;
  const int64_t size;  // of an element

  [[nodiscard]] bool neighboursAreSafe() const {
    return gangs::neighboursAreSafe(shape, space, gang_.width(), gang_.allActive());
  }
  [[nodiscard]] Pattern patternOf(unsigned part) const {
    return {shape, size, gang_.lanes(), part};
  }
  // What the offsets of a part's pattern count from.
  llvm::Value* partPointer(unsigned part);

  llvm::Value* pointers(unsigned part);  // as a vector
  // One scalar for each lane. Those of inactive lanes are harmless to read and write.
  Values lanePointers(unsigned part);
  // A part of the address itself, likewise.
  llvm::Value* harmlessTargets(unsigned part);
  // A pointer that is harmless if none of these lanes is active.
  llvm::Value* guarded(llvm::Value* pointer, unsigned from, unsigned count);
  llvm::Value* guarded(llvm::Value* pointer, llvm::Value* active);
  llvm::Value* sumOf(llvm::ArrayRef<const llvm::Value*> uniform);  // of some of its terms
  llvm::Value* at(llvm::Value* pointer, int64_t offset);

  // Finds the runs of adjacent elements among the active lanes as the code runs, and emits a loop
  // of `move`. That gets the first lane of a run's part, where that lane would lie, and the run's
  // lanes.
  void forEachPiece(llvm::function_ref<void(llvm::Value*, llvm::Value*, llvm::Value*)> move,
                    llvm::function_ref<void()> too_many);

  // Tests whether, in each part of a varying address, the active lanes lie `stride` apart.
  struct Test {
    llvm::Value* holds;
    Values starts;  // then the pointer of each part's first lane
  };
  Test testStride(int64_t stride);
  // Tests whether all lanes of each part lie between its first and its last, less than a vector's
  // length apart. Then `indices` count elements from the starts.
  Test testSpan(Values& indices);
  // Tests whether all lanes of a regular address are active.
  Test testAllLanes();
  // Tests whether they are adjacent once the inactive ones are left out.
  Test testPacking();
  // Tests whether they lie within a window of two vectors, in a private space. Then `indices`
  // count elements from the starts.
  Test testWindow(Values& indices);
  // Emits `passed` for each part and its start, for when the test holds, and else `failed`. Returns
  // the values of whichever ran.
  Values eitherWay(const Test& test, llvm::function_ref<Values(llvm::Value*, unsigned)> passed,
                   llvm::function_ref<Values()> failed);

 private:
  llvm::Value* harmless();
  llvm::Value* startsOfPieces();
  [[nodiscard]] bool mayWrap() const;  // term_, between two valid addresses
  // The lanes of a part of term_ that do not lie `stride` apart from its `first`.
  llvm::Value* strays(llvm::Value* term, llvm::Value* first, int64_t stride);
  void prepareBranch();
  void decompose();
  llvm::Value* compose(llvm::Value* term);

  Gang& gang_;
  llvm::IRBuilder<>& builder_;
  llvm::SmallDenseMap<unsigned, llvm::Value*> group_pointers_;
  // A varying address is term_, or else base_ + scale_ * term_, where term_ may need extension_.
  const llvm::Value* term_ = nullptr;
  llvm::Value* base_ = nullptr;
  const llvm::CastInst* extension_ = nullptr;
  int64_t scale_ = 1;
};

// Moves a part's runs, in which each lane has `count` elements from `start` bytes beyond its
// address. Returns one vector for each of those.
Values loadRuns(Gang& gang, Addresses& addresses, unsigned part, const Runs& runs,
                llvm::Type* element, unsigned count = 1, int64_t start = 0);
void storeRuns(Gang& gang, Addresses& addresses, unsigned part, const Runs& runs,
               const Values& columns, int64_t start = 0);

// A part with its active lanes moved to the front, and a mask of as many.
llvm::Value* packed(Gang& gang, llvm::Value* vector, unsigned part);
llvm::Value* packedMask(Gang& gang, unsigned part);

// The forms of plan/tables.h. `otherwise` is for a table that may end near a page's end.
Values loadEither(Gang& gang, Addresses& addresses, llvm::Type* element, uint64_t distance);
Values loadFromTable(Gang& gang, Addresses& addresses, llvm::Type* element, uint64_t bits,
                     llvm::function_ref<Values()> otherwise = {});

}  // namespace heddle::gangs
