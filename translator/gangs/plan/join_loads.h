// A GPU cannot load a misaligned word, so programs assemble one from its halves or bytes. A CPU
// can:
//
//   %low = load i16 %p;  %high = load i16 (%p + 2)
//   %word = or (zext %low), (shl (zext %high), 16)     =>   %word = load i32 %p, align 2
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace heddle::gangs {

// `may_wrap` is as in Lanes.
void joinLoads(llvm::Function& kernel, bool may_wrap);

// Whether the load may become part of a wider one.
bool mayBeJoined(const llvm::LoadInst& load);
// A load that stands for `pieces`, with what is known of them all.
llvm::Value* loadTogether(llvm::IRBuilderBase& builder, llvm::Type* type, llvm::Value* pointer,
                          llvm::ArrayRef<llvm::LoadInst*> pieces);

}  // namespace heddle::gangs
