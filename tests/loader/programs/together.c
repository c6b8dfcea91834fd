// Opens all the libraries that it is given. Each one's kernel then fills memory that the first
// allocated, and does so again whenever another library has been closed.
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char** argv) {
  void* libraries[argc];
  for (int index = 1; index < argc; ++index) {
    libraries[index] = dlopen(argv[index], RTLD_NOW);
    if (libraries[index] == NULL) return 3;
  }
  int* device = ((int* (*)(void))dlsym(libraries[1], "allocate"))();
  for (int first = 1; first < argc; ++first) {
    for (int index = first; index < argc; ++index) {
      if (((int (*)(int*))dlsym(libraries[index], "runKernelOn"))(device) != 0) return 1;
    }
    dlclose(libraries[first]);
  }
  return 0;
}
