// Under --use_fast_math every operation flushes subnormals. Spelled out, that takes four times the
// instructions; the CPU does it for nothing, but only to all operations or none.
#pragma once

namespace heddle::ptx {
struct Reach;
}

namespace heddle::lower {

class Emitter;

// Whether the kernel flushes, and has no operation that must keep subnormals.
bool flushesThroughout(const ptx::Reach& reach);

// Whether the CPU's mode does this instruction's flushing.
bool cpuFlushes(const Emitter& e);

}  // namespace heddle::lower
