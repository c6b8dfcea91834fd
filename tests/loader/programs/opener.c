// A program without CUDA. It opens each library that it is given, runs its kernel and closes it.
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (errno != 0 || dlerror() != NULL) return 2;
  for (int index = 1; index < argc; ++index) {
    void* library = dlopen(argv[index], RTLD_NOW);
    if (library == NULL) return 3;
    int (*run)(void) = (int (*)(void))dlsym(library, "runKernel");
    if (run() != 0) return 1;
    dlclose(library);
  }
  return 0;
}
