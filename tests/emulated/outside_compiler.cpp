// The translator with the target of AArch64, as a program for this machine. It answers the requests
// of outside_engine.cpp, on its standard input and output.
#include <vector>

#include "jit/engine/compile.h"
#include "tests/emulated/messages.h"
#include "translator/base/platform/cpu.h"

namespace heddle::test {
namespace {

Result<jit::Compiled> compile(const Request& request, const Specialisation& specialisation,
                              const std::string& name, std::vector<std::string> modules) {
  const auto program = ptx::Program::link(std::move(modules));
  if (!program) return program.error();
  // The target tells its two levels apart by kCpuLevels, which here has this machine's names.
  const std::string_view cpu = request.is_base_level ? kCpuLevels.front() : kCpuLevels.back();
  return jit::compileKernel(**program, *(*program)->findKernel(name), specialisation, cpu,
                            request.output, {});
}

bool answer() {
  Request request;
  Specialisation specialisation;
  std::string name;
  const auto take = [](auto& value) { return receive(stdin, value); };
  if (!take(request) || !forEachField(specialisation, take) || !take(name)) return false;
  std::vector<std::string> modules(request.modules);
  for (std::string& module : modules) {
    if (!receive(stdin, module)) return false;
  }
  const auto compiled = compile(request, specialisation, name, std::move(modules));
  send(stdout, compiled ? Reply(compiled->traits) : Reply());
  send(stdout, compiled ? compiled->reason : compiled.error().describe());
  send(stdout, compiled ? compiled->output : "");
  return std::fflush(stdout) == 0;
}

}  // namespace
}  // namespace heddle::test

int main() {
  heddle::jit::initialiseLlvm();
  while (heddle::test::answer()) {
  }
}
