// Quantised numbers come packed in words. Taking the bytes of a vector apart costs many shuffles,
// and shifting its words none. So a thread's adjacent bytes or halves are loaded as a word, and
// narrow arithmetic on the fields of words is done in words:
//
//   %a = load i8 %p;  %b = load i8 (%p + 1); ...   =>   %word = load i32 %p
//   %x = sitofp i8 (add i8 %b, 8)                  =>   %y = shl (add i32 ...), 24
//                                                       %x = sitofp (ashr %y, 24)
#pragma once

namespace llvm {
class Function;
}

namespace heddle::gangs {

// These leave dead code behind. `may_wrap` is as in Lanes.
void loadFieldsAsWords(llvm::Function& kernel, bool may_wrap);
void computeFieldsInWords(llvm::Function& kernel);

}  // namespace heddle::gangs
