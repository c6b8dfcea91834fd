// Integer arithmetic.
#include "translator/lower/emitter.h"

namespace heddle::lower {

void lowerIntegerAdd(Emitter& e) { e.write(0, e.ir().CreateAdd(e.read(1), e.read(2))); }

}  // namespace heddle::lower
