// A library that wants the calls of __gmon_start__ as well.
#include <unistd.h>

void __gmon_start__(void) {
  static const char kText[] = "profiler\n";
  if (write(STDOUT_FILENO, kText, sizeof kText - 1) < 0) _exit(1);
}
