// Special registers.
#pragma once

#include "translator/lower/emitter.h"

namespace heddle::lower {

// An integer of the register's own width.
llvm::Value* readSpecial(Emitter& e, const ptx::Operand& special);

llvm::Value* laneId(Emitter& e);

}  // namespace heddle::lower
