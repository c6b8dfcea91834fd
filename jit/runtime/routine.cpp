// The table of routines, and those that the C library supplies.
#include "jit/runtime/routine.h"

#include <cstring>
#include <span>

namespace heddle::jit {

// Defined by the linker.
extern const Routine kFirstRoutine asm("__start_heddle_routines");
extern const Routine kEndOfRoutines asm("__stop_heddle_routines");

void* findRoutine(std::string_view name) {
  for (const Routine& routine : std::span(&kFirstRoutine, &kEndOfRoutines)) {
    if (routine.name == name) return routine.address();
  }
  return nullptr;
}

HEDDLE_ROUTINE(memcpy, std::memcpy);
HEDDLE_ROUTINE(memmove, std::memmove);
HEDDLE_ROUTINE(memset, std::memset);

}  // namespace heddle::jit
