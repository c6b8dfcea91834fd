// Runs the kernel or, given an argument, calls an entry point that Heddle lacks.
int runKernel(void);
int callUnsupported(void);

int main(int argc, char** argv) {
  (void)argv;
  return argc > 1 ? callUnsupported() : runKernel();
}
