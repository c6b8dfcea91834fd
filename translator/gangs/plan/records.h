// Records: the loads, or the stores, with which each thread moves adjacent elements of its own, as
// of a float4 or an unrolled loop. Together they are wide moves and a transposition.
#pragma once

#include "translator/analysis/displacement.h"
#include "translator/gangs/plan/strides.h"

namespace heddle::gangs {

inline constexpr int64_t kLongestRecord = 32;  // bytes

struct Record {
  llvm::SmallVector<const llvm::Instruction*, 4> members;  // by ascending address
  unsigned anchor;  // the member whose place it takes: the first load, or the last store
  bool dense;       // each lane's record follows the last lane's
  bool overlaps;    // the first member is also the last of another record, and is loaded there
};

class Records {
 public:
  Records(const Flow& flow, const ShapeAnalysis& shapes, const StrideGuesses& guesses,
          unsigned lanes);
  [[nodiscard]] const Record* of(const llvm::Instruction& access) const;

 private:
  struct Member {
    int64_t offset;
    const llvm::Instruction* access;
  };
  void scan(const llvm::BasicBlock& block, Displacements& displacements);
  void close(llvm::MutableArrayRef<Member> list);
  [[nodiscard]] bool mayRepeat(llvm::ArrayRef<Member> four) const;
  size_t take(llvm::ArrayRef<Member> run, bool overlaps);

  const ShapeAnalysis& shapes_;
  const StrideGuesses& guesses_;
  unsigned lanes_;
  std::vector<Record> records_;
  llvm::DenseMap<const llvm::Instruction*, size_t> index_;
};

// Whether a plain load or store must stay on its side of an instruction that touches memory.
bool mustStayInOrder(const llvm::Instruction& access, const llvm::Instruction& other);

// An address as a value plus a constant.
std::pair<const llvm::Value*, int64_t> splitDisplacement(const llvm::Value* address);

}  // namespace heddle::gangs
