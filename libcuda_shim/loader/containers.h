// The two containers that only linking needs: static libraries, which it reads, and cubins, which
// it writes.
#pragma once

#include <string>
#include <vector>

#include "libcuda_shim/loader/elf.h"
#include "libcuda_shim/loader/image.h"

namespace heddle::loader {

// The object files in an `ar` archive.
Result<std::vector<Bytes>> archiveMembers(Bytes archive);

// A cubin without machine code, which holds its PTX as one that is built with -lineinfo does.
Result<std::string> writeCubin(const PtxModules& modules);

}  // namespace heddle::loader
