// cudaNAME, __cudaCDP2NAME and their _ptsz forms call the routine heddle_cudaNAME. It takes the
// Block, the thread's linear index, and then each argument, with a structure as its fields.
#include "translator/lower/device_runtime.h"

#include <algorithm>
#include <array>

namespace heddle::lower {
namespace {

struct RuntimeCall {
  std::string_view name;
  std::array<uint8_t, 8> parameters;  // sizes in bytes, and 0 is none
  uint8_t result = 4;
};

constexpr auto kCalls = std::to_array<RuntimeCall>({
    {"DeviceGetAttribute", {8, 4, 4}},
    {"DeviceGetCacheConfig", {8}},
    {"DeviceGetLimit", {8, 4}},
    {"DeviceGetSharedMemConfig", {8}},
    {"EventCreateWithFlags", {8, 4}},
    {"EventDestroy", {8}},
    {"EventRecord", {8, 8}},
    {"EventRecordWithFlags", {8, 8, 4}},
    {"Free", {8}},
    {"FuncGetAttributes", {8, 8}},
    {"GetDevice", {8}},
    {"GetDeviceCount", {8}},
    {"GetErrorName", {4}, 8},
    {"GetErrorString", {4}, 8},
    {"GetLastError", {}},
    {"GetParameterBuffer", {8, 8}, 8},
    {"GetParameterBufferV2", {8, 12, 12, 4}, 8},
    {"LaunchDevice", {8, 8, 12, 12, 4, 8}},
    {"LaunchDeviceV2", {8, 8}},
    {"Malloc", {8, 8}},
    {"Memcpy2DAsync", {8, 8, 8, 8, 8, 8, 4, 8}},
    {"Memcpy3DAsync", {8, 8}},
    {"MemcpyAsync", {8, 8, 8, 4, 8}},
    {"Memset2DAsync", {8, 8, 4, 8, 8, 8}},
    {"Memset3DAsync", {32, 4, 24, 8}},
    {"MemsetAsync", {8, 4, 8, 8}},
    {"OccupancyMaxActiveBlocksPerMultiprocessor", {8, 8, 4, 8}},
    {"OccupancyMaxActiveBlocksPerMultiprocessorWithFlags", {8, 8, 4, 8, 4}},
    {"PeekAtLastError", {}},
    {"RuntimeGetVersion", {8}},
    {"StreamCreateWithFlags", {8, 4}},
    {"StreamDestroy", {8}},
    {"StreamWaitEvent", {8, 8, 4}},
});

const RuntimeCall* findCall(llvm::StringRef name) {
  if (!name.consume_front("__cudaCDP2") && !name.consume_front("cuda")) return nullptr;
  name.consume_back("_ptsz");
  const auto* found = std::ranges::find(kCalls, std::string_view(name), &RuntimeCall::name);
  return found != kCalls.end() ? found : nullptr;
}

bool suits(const RuntimeCall& call, const ptx::Signature& signature) {
  const std::span sizes(call.parameters.begin(), std::ranges::find(call.parameters, 0));
  return signature.results.size() == 1 && signature.results[0].size == call.result &&
         std::ranges::equal(sizes, signature.parameters, {}, {}, &ptx::Declaration::size);
}

}  // namespace

bool callDeviceRuntime(Emitter& e, const ptx::Symbol& function, const Values& memory) {
  const RuntimeCall* call = findCall(function.name);
  if (call == nullptr) return false;
  if (!suits(*call, function.signature)) {
    e.invalid(ptx::quote(function.name) + " is declared with the wrong parameters");
    return true;
  }
  auto& ir = e.ir();
  Values arguments{e.call(Intrinsic::CurrentBlock), e.call(Intrinsic::LinearThreadId)};
  for (const auto [place, size] : llvm::zip(llvm::drop_begin(memory), call->parameters)) {
    const unsigned field = size % 8 == 0 ? 8 : 4;
    for (unsigned offset = 0; offset < size; offset += field) {
      arguments.push_back(ir.CreateLoad(ir.getIntNTy(8 * field),
                                        ir.CreateConstGEP1_64(ir.getInt8Ty(), place, offset)));
    }
  }
  ir.CreateStore(e.callRoutine("heddle_cuda" + std::string(call->name),
                               ir.getIntNTy(8 * call->result), arguments, Effects::Any),
                 memory[0]);
  return true;
}

}  // namespace heddle::lower
