// Gives each definition of an entry point the symbol heddle_NAME, which leaves NAME to its thunk.
// The build includes this first in every file of the library.
#pragma once

#define HEDDLE_PRAGMA(text) _Pragma(#text)
#define HEDDLE_PREFIX(function) HEDDLE_PRAGMA(redefine_extname function heddle_##function)
#define HEDDLE_RUNTIME(name, oldest, newest, function) HEDDLE_PREFIX(function)
#define HEDDLE_DRIVER(name, since, function) HEDDLE_PREFIX(function)
#include "libcuda_shim/exports/driver.def"
#include "libcuda_shim/exports/runtime.def"
#undef HEDDLE_RUNTIME
#undef HEDDLE_DRIVER
#undef HEDDLE_PREFIX
#undef HEDDLE_PRAGMA
