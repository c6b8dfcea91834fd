// Calls the libraries by name, as Python clients do. NVIDIA's headers are not needed.
#pragma once

#include <dlfcn.h>

#include <string>

#include "tests/api/fixture.h"

inline void* openLibrary(const std::string& name) {
  return dlopen((HEDDLE_BUILD "/lib/" + name).c_str(), RTLD_NOW);
}

// Each argument must have the width that the entry point declares.
template <class... Arguments>
int callIn(void* library, const std::string& name, Arguments... arguments) {
  void* function = dlsym(library, name.c_str());
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}
