// All of libcudart.so.N, for N = HEDDLE_RUNTIME_MAJOR: thunks into libheddle.so, which has the
// state.
#include "libcuda_shim/exports/thunks.h"

#define HEDDLE_RUNTIME(name, oldest, newest, function) \
  "runtime_row " #name ", " #oldest ", " #newest ", " HEDDLE_RUNTIME_MAJOR "\n"

asm(HEDDLE_THUNK_MACROS R"(
.macro runtime_row name, oldest, newest, major
  .if \oldest <= \major && \major <= \newest
    thunk \major, \name
  .endif
  next_row
.endm
.pushsection .text
)"
#include "libcuda_shim/exports/runtime.def"
                        ".popsection\n");
