// The CUDA version that the driver reports.
#pragma once

namespace heddle::exports {

// Later than the API table's 13.0. A client takes it as the newest PTX that the driver accepts, and
// one that was built with a later toolkit would hand over machine code.
inline constexpr int kDriverVersion = 13050;

}  // namespace heddle::exports
