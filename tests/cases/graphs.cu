// Graphs built by hand and by capture: every type of node, updates, memory, and the codes for broken rules.
// nvcc: -lcuda
#include <cuda.h>
#include <atomic>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include "check.h"

using Node = cudaGraphNode_t;
using Condition = cudaGraphConditionalHandle;
// Each launch appends a decimal digit, so a result spells the order in which they ran.
__global__ void digit(u32 *p, u32 d) { *p = *p * 10 + d; }
__global__ void sum(u32 *to, const u32 *from, int n) { for (int i = 0; i < n; i++) *to += from[i]; }
__global__ void choose(Condition c, const u32 *p) { cudaGraphSetConditional(c, *p); }
__global__ void countDown(Condition c, u32 *p) { cudaGraphSetConditional(c, --*p); }
__device__ u32 table[4];

cudaStream_t s, t;
cudaEvent_t e, f;
u32 *d, *h;  // 64 words of device memory, and of pinned memory

#define FAILS(call, code) (EQ((int)(call), (int)(code)), cudaGetLastError())
u32 take(int i = 0) {
  u32 v = download(d + i, 1)[0];
  return CU(cudaMemset(d + i, 0, 4)), SYNC(), v;
}
cudaGraph_t newGraph() { cudaGraph_t g; return CU(cudaGraphCreate(&g, 0)), g; }
cudaGraphExec_t build(cudaGraph_t g, u64 flags = 0) { cudaGraphExec_t x; return CU(cudaGraphInstantiate(&x, g, flags)), x; }
u32 run(cudaGraphExec_t x) { return CU(cudaGraphLaunch(x, s)), take(); }
size_t nodeCount(cudaGraph_t g) { size_t n = 0; return CU(cudaGraphGetNodes(g, nullptr, &n)), n; }
void begin(cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) { CU(cudaStreamBeginCapture(s, mode)); }
cudaGraph_t end() { cudaGraph_t g = nullptr; return CU(cudaStreamEndCapture(s, &g)), g; }
template <class F> cudaGraph_t captured(F work) { return begin(), work(), end(); }
template <class F> void captureInto(cudaGraph_t g, F work) {
  CU(cudaStreamBeginCaptureToGraph(s, g, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  work(), EQ(end() == g, true);
}
void put(u32 value, cudaStream_t stream = s) { digit<<<1, 1, 0, stream>>>(d, value); }
void follow(cudaStream_t later, cudaStream_t earlier) { CU(cudaEventRecord(e, earlier)), CU(cudaStreamWaitEvent(later, e)); }
struct Digit {
  u32 value, *to = d;
  void *args[2] = {&to, &value};
  cudaKernelNodeParams p = {(void *)digit, 1, 1, 0, args};
};
Node addDigit(cudaGraph_t g, u32 value, vector<Node> after = {}) {
  Digit k{value};
  Node n;
  return CU(cudaGraphAddKernelNode(&n, g, after.data(), after.size(), &k.p)), n;
}

void structure() {
  cudaGraph_t g = newGraph(), clone;
  Node c = addDigit(g, 3), a = addDigit(g, 1), b = addDigit(g, 2, {a}), n, list[4], to[4];
  CU(cudaGraphAddDependencies(g, &b, &c, nullptr, 1));
  FAILS(cudaGraphAddDependencies(g, &b, &c, nullptr, 1), cudaErrorInvalidValue);
  FAILS(cudaGraphRemoveDependencies(g, &a, &c, nullptr, 1), cudaErrorInvalidValue);
  Node twice[] = {a, a};
  FAILS(cudaGraphAddEmptyNode(&n, g, twice, 2), cudaErrorInvalidValue);
  FAILS(cudaGraphAddEmptyNode(&n, newGraph(), &a, 1), cudaErrorInvalidValue);
  size_t count = 4;
  CU(cudaGraphGetRootNodes(g, list, &count)), EQ(count, 1u), EQ(list[0], a), EQ(list[3], Node());
  CU(cudaGraphNodeGetDependentNodes(b, list, nullptr, &count)), EQ(list[0], c);
  CU(cudaGraphNodeGetDependencies(b, list, nullptr, &count)), EQ(list[0], a);
  count = 4, CU(cudaGraphGetEdges(g, list, to, nullptr, &count)), EQ(count, 2u);
  for (int i = 0; i < 2; i++) EQ(to[i], list[i] == a ? b : c);

  CU(cudaGraphClone(&clone, g)), CU(cudaGraphNodeFindInClone(&n, b, clone));
  cudaKernelNodeParams p;
  CU(cudaGraphKernelNodeGetParams(n, &p)), EQ(p.func, (void *)digit), EQ(*(u32 *)p.kernelParams[1], 2u);
  Digit seven{7};
  CU(cudaGraphKernelNodeSetParams(n, &seven.p));
  EQ(run(build(clone)), 173u), EQ(run(build(g)), 123u);

  CU(cudaGraphAddDependencies(g, &c, &a, nullptr, 1));
  cudaGraphExec_t x;
  cudaGraphInstantiateParams report = {};
  FAILS(cudaGraphInstantiateWithParams(&x, g, &report), cudaErrorInvalidValue);
  EQ(report.result_out, cudaGraphInstantiateInvalidStructure);
  CU(cudaGraphDestroyNode(b)), EQ(run(build(g)), 31u);

  cudaGraphEdgeData early = {cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic}, found;
  g = newGraph(), a = addDigit(g, 1), b = addDigit(g, 2), count = 1;
  CU(cudaGraphAddDependencies(g, &a, &b, &early, 1));
  FAILS(cudaGraphNodeGetDependencies(b, list, nullptr, &count), cudaErrorLossyQuery);
  count = 1, CU(cudaGraphNodeGetDependencies(b, list, &found, &count)), EQ(found.type, early.type);

  cudaKernelNodeAttrValue value = {};
  value.priority = -1, CU(cudaGraphKernelNodeSetAttribute(a, cudaLaunchAttributePriority, &value));
  CU(cudaGraphKernelNodeCopyAttributes(a, a)), value = {};
  CU(cudaGraphKernelNodeGetAttribute(a, cudaLaunchAttributePriority, &value)), EQ(value.priority, -1);

  char path[] = "/tmp/graph XXXXXX";
  fclose(fdopen(mkstemp(path), "w")), CU(cudaGraphDebugDotPrint(g, path, cudaGraphDebugDotFlagsVerbose));
  std::ifstream file(path);
  std::string dot(std::istreambuf_iterator<char>(file), {});
  remove(path), EQ(dot.find("digraph"), 0u), EQ(dot.find("digit") != dot.npos && dot.find("->") != dot.npos, true);
  FAILS(cudaGraphDebugDotPrint(g, "/no/such/folder/graph.dot", 0), cudaErrorOperatingSystem);
}

void nodeTypes() {
  cudaGraph_t g = newGraph(), inner = newGraph(), embedded;
  Node fill, in, out, child, host, record, wait, n;
  u32 pageable = 1;
  cudaMemsetParams rows = {d + 8, 16, 0x0102, 2, 2, 2}, rows_back;
  CU(cudaGraphAddEventWaitNode(&wait, g, nullptr, 0, f));
  CU(cudaGraphAddMemsetNode(&fill, g, &wait, 1, &rows));
  CU(cudaGraphAddMemcpyNodeToSymbol(&in, g, &fill, 1, table, &pageable, 4, 8, cudaMemcpyHostToDevice));
  CU(cudaGraphAddMemcpyNodeFromSymbol(&n, g, &in, 1, d, table, 4, 8, cudaMemcpyDeviceToDevice));
  addDigit(inner, 2), CU(cudaGraphAddChildGraphNode(&child, g, &n, 1, inner));
  addDigit(inner, 9), CU(cudaGraphChildGraphNodeGetGraph(child, &embedded));
  size_t one = 1;
  CU(cudaGraphGetNodes(embedded, &n, &one)), addDigit(embedded, 3, {n});
  CU(cudaGraphAddMemcpyNode1D(&out, g, &child, 1, h, d, 64, cudaMemcpyDeviceToHost));
  cudaHostNodeParams call = {[](void *p) { *(u32 *)p += h[1] + 1000; }, h};
  CU(cudaGraphAddHostNode(&host, g, &out, 1, &call));
  CU(cudaGraphAddEventRecordNode(&record, g, &host, 1, e));
  FAILS(cudaGraphAddMemcpyNodeToSymbol(&n, g, nullptr, 0, table, h, 4, 16, cudaMemcpyHostToDevice), cudaErrorInvalidValue);

  cudaMemcpy3DParms copy;
  cudaEvent_t event;
  cudaGraphNodeType type;
  CU(cudaGraphMemsetNodeGetParams(fill, &rows_back)), EQ(memcmp(&rows, &rows_back, sizeof rows), 0);
  CU(cudaGraphMemcpyNodeGetParams(out, &copy)), EQ(copy.extent.width, 64u), EQ(copy.srcPtr.ptr, d), EQ(copy.kind, cudaMemcpyDeviceToHost);
  CU(cudaGraphMemcpyNodeSetParams(out, &copy));
  CU(cudaGraphEventWaitNodeGetEvent(wait, &event)), EQ(event, f);
  CU(cudaGraphNodeGetType(child, &type)), EQ(type, cudaGraphNodeTypeGraph);
  FAILS(cudaGraphMemsetNodeGetParams(out, &rows_back), cudaErrorInvalidValue);
  rows.elementSize = 3, FAILS(cudaGraphMemsetNodeSetParams(fill, &rows), cudaErrorInvalidValue);

  // The source is read at the launch, and the wait is for the record that is then the latest.
  cudaGraphExec_t x = build(g);
  pageable = 4;
  CU(cudaLaunchHostFunc(t, [](void *) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }, nullptr));
  digit<<<1, 1, 0, t>>>(d + 1, 5), CU(cudaEventRecord(f, t));
  CU(cudaGraphUpload(x, s)), CU(cudaGraphLaunch(x, s)), CU(cudaEventSynchronize(e));
  EQ(h[0], 1428u), EQ(h[8], 0x01020102u), EQ(h[9], 0u), EQ(h[12], 0x01020102u);
  CU(cudaMemset(d, 0, 256)), SYNC();
}

// More branches than there are lanes, and launches of one executable in two streams.
void wideAndRepeated() {
  cudaGraph_t g = newGraph();
  vector<Node> ends;
  Node clear, n;
  cudaMemsetParams zero = {d + 1, 0, 0, 4, 50, 1};
  CU(cudaGraphAddMemsetNode(&clear, g, nullptr, 0, &zero));
  for (u32 i = 0; i < 50; i++) {
    n = clear;
    for (u32 value : {i, 1u}) {
      Digit k{value, d + 1 + i};
      CU(cudaGraphAddKernelNode(&n, g, vector{n}.data(), 1, &k.p));
    }
    ends.push_back(n);
  }
  u32 *from = d + 1;
  int count = 50;
  void *args[] = {&d, &from, &count};
  cudaKernelNodeParams p = {(void *)sum, 1, 1, 0, args};
  CU(cudaGraphAddKernelNode(&n, g, ends.data(), ends.size(), &p));
  cudaGraphExec_t x = build(g);
  for (int i = 0; i < 20; i++) CU(cudaGraphLaunch(x, i % 2 ? s : t));
  CU(cudaGraphExecDestroy(x)), CU(cudaGraphDestroy(g));
  EQ(take(), 20u * (1225 * 10 + 50));
  CU(cudaMemset(d, 0, 256)), SYNC();
}

void updates() {
  cudaGraph_t g = newGraph();
  Node a = addDigit(g, 1), b = addDigit(g, 2, {a});
  cudaGraphExec_t x = build(g);
  Digit three{3};
  // Launches that are already queued keep their parameters.
  CU(cudaLaunchHostFunc(s, [](void *) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }, nullptr));
  CU(cudaGraphLaunch(x, s)), CU(cudaGraphExecKernelNodeSetParams(x, b, &three.p));
  CU(cudaGraphLaunch(x, s)), CU(cudaGraphNodeSetEnabled(x, a, 0));
  EQ(run(x), 12133u);

  cudaGraphExecUpdateResultInfo report;
  unsigned enabled = 1;
  CU(cudaGraphExecUpdate(x, captured([] { put(4), put(5); }), &report)), EQ(report.result, cudaGraphExecUpdateSuccess);
  CU(cudaGraphNodeGetEnabled(x, a, &enabled)), EQ(enabled, 0u), EQ(run(x), 5u);
  CU(cudaGraphNodeSetEnabled(x, a, 1)), EQ(run(x), 45u);
  FAILS(cudaGraphExecUpdate(x, captured([] { put(6); }), &report), cudaErrorGraphExecUpdateFailure);
  EQ(report.result, cudaGraphExecUpdateErrorTopologyChanged);
  FAILS(cudaGraphExecUpdate(x, captured([] { cudaMemsetAsync(d, 0, 4, s), put(6); }), &report), cudaErrorGraphExecUpdateFailure);
  EQ(report.result, cudaGraphExecUpdateErrorNodeTypeChanged), EQ(run(x), 45u);
  FAILS(cudaGraphExecKernelNodeSetParams(x, addDigit(g, 1), &three.p), cudaErrorInvalidValue);

  // Nodes pair up by their edges, whatever the order in which they were made.
  cudaGraph_t backwards = newGraph();
  b = addDigit(backwards, 7), a = addDigit(backwards, 6), CU(cudaGraphAddDependencies(backwards, &a, &b, nullptr, 1));
  CU(cudaGraphExecUpdate(x, backwards, &report)), EQ(run(x), 67u);

  g = newGraph(), h[0] = 1, h[1] = 2;
  CU(cudaGraphAddMemcpyNode1D(&a, g, nullptr, 0, d, h, 4, cudaMemcpyHostToDevice));
  CU(cudaGraphAddChildGraphNode(&b, g, &a, 1, backwards));
  x = build(g, cudaGraphInstantiateFlagUseNodePriority);
  CU(cudaGraphExecMemcpyNodeSetParams1D(x, a, d, h + 1, 4, cudaMemcpyHostToDevice));
  CU(cudaGraphExecChildGraphNodeSetParams(x, b, captured([] { put(8), put(9); }))), EQ(run(x), 289u);
  FAILS(cudaGraphNodeSetEnabled(x, b, 0), cudaErrorInvalidValue);
  u64 flags;
  CU(cudaGraphExecGetFlags(x, &flags)), EQ(flags, (u64)cudaGraphInstantiateFlagUseNodePriority);
}

vector<cudaGraph_t> addConditional(cudaGraph_t g, Condition c, cudaGraphConditionalNodeType type, u32 size) {
  size_t count = nodeCount(g);
  vector<Node> after(count);
  if (count) CU(cudaGraphGetNodes(g, after.data(), &count));
  cudaGraphNodeParams p = {cudaGraphNodeTypeConditional};
  p.conditional = {c, type, size};
  Node n;
  CU(cudaGraphAddNode(&n, g, after.data(), nullptr, count, &p));
  return {p.conditional.phGraph_out, p.conditional.phGraph_out + size};
}

void conditionals() {
  struct { cudaGraphConditionalNodeType type; u32 size, results[4]; } kinds[] = {
      {cudaGraphCondTypeIf, 1, {0, 1, 1, 1}}, {cudaGraphCondTypeIf, 2, {2, 1, 1, 1}}, {cudaGraphCondTypeSwitch, 3, {1, 2, 3, 0}}};
  Condition c, inner;
  for (auto &kind : kinds) {
    cudaGraph_t g = newGraph();
    CU(cudaGraphConditionalHandleCreate(&c, g));
    captureInto(g, [&] { choose<<<1, 1, 0, s>>>(c, h); });
    u32 number = 0;
    for (cudaGraph_t body : addConditional(g, c, kind.type, kind.size)) addDigit(body, ++number);
    cudaGraphExec_t x = build(g);
    for (u32 i = 0; i < 4; i++) h[0] = i, EQ_AT(i, run(x), kind.results[i]);
  }

  // A loop whose default starts it at each launch, around a switch on its counter.
  cudaGraph_t g = newGraph(), clone;
  cudaGraphExec_t x;
  CU(cudaGraphConditionalHandleCreate(&c, g, 1, cudaGraphCondAssignDefault));
  FAILS(cudaGraphInstantiate(&x, g, 0), cudaErrorInvalidValue);
  cudaGraph_t loop = addConditional(g, c, cudaGraphCondTypeWhile, 1)[0];
  CU(cudaGraphConditionalHandleCreate(&inner, loop));
  captureInto(loop, [&] { countDown<<<1, 1, 0, s>>>(c, h), choose<<<1, 1, 0, s>>>(inner, h); });
  u32 number = 0;
  for (cudaGraph_t body : addConditional(loop, inner, cudaGraphCondTypeSwitch, 3)) addDigit(body, ++number);
  x = build(g);
  h[0] = 5, EQ(run(x), 321u), h[0] = 2, EQ(run(x), 21u);
  FAILS(cudaGraphClone(&clone, g), cudaErrorNotSupported);
  FAILS(cudaGraphInstantiate(&x, g, 0), cudaErrorNotSupported);
}

u64 footprint(cudaGraphMemAttributeType which = cudaGraphMemAttrUsedMemCurrent) {
  u64 bytes;
  return CU(cudaDeviceGetGraphMemAttribute(0, which, &bytes)), bytes;
}

void memory() {
  constexpr size_t kSize = 4 << 20;
  u32 *first, *second;
  cudaGraph_t g = captured([&] {
    CU(cudaMallocAsync(&first, kSize, s)), CU(cudaFreeAsync(first, s));
    CU(cudaMallocAsync(&second, kSize, s)), CU(cudaMemsetAsync(second, 0, kSize, s));
    digit<<<1, 1, 0, s>>>(second, 8);
  });
  EQ(first, second), EQ(nodeCount(g), 5u), EQ(footprint(), 0u);
  cudaGraphExec_t x = build(g), other;
  FAILS(cudaGraphInstantiate(&other, g, 0), cudaErrorNotSupported);
  CU(cudaGraphLaunch(x, s)), EQ(download(second, 1)[0], 8u), EQ(footprint() >= kSize, true);
  FAILS(cudaGraphLaunch(x, s), cudaErrorInvalidValue);
  CU(cudaFreeAsync(second, s)), CU(cudaGraphLaunch(x, s));

  cudaGraph_t freeing = newGraph();
  Node n;
  void *address;
  CU(cudaGraphAddMemFreeNode(&n, freeing, nullptr, 0, second)), CU(cudaGraphMemFreeNodeGetParams(n, &address)), EQ(address, second);
  FAILS(cudaGraphAddMemFreeNode(&n, freeing, nullptr, 0, second), cudaErrorInvalidValue);
  FAILS(cudaGraphAddMemFreeNode(&n, freeing, nullptr, 0, d), cudaErrorInvalidValue);
  other = build(freeing), CU(cudaGraphLaunch(other, s)), SYNC();
  CU(cudaDeviceGraphMemTrim(0)), EQ(footprint(), 0u), EQ(footprint(cudaGraphMemAttrUsedMemHigh) >= kSize, true);
  u64 zero = 0;
  CU(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &zero)), EQ(footprint(cudaGraphMemAttrUsedMemHigh), 0u);

  // An allocation outlives its graph, and is not trimmed.
  CU(cudaGraphExecDestroy(x)), x = build(g, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  CU(cudaGraphLaunch(x, s)), CU(cudaGraphLaunch(x, s)), SYNC();
  for (auto each : {x, other}) CU(cudaGraphExecDestroy(each));
  CU(cudaGraphDestroy(g)), CU(cudaGraphDestroy(freeing)), CU(cudaDeviceGraphMemTrim(0));
  EQ(download(second, 1)[0], 8u), CU(cudaFree(second));

  // Allocations that may be alive together get different addresses.
  cudaMemAllocNodeParams p = {{cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}}, nullptr, 0, kSize};
  Node allocate;
  g = newGraph(), CU(cudaGraphAddMemAllocNode(&allocate, g, nullptr, 0, &p)), address = p.dptr;
  CU(cudaGraphAddMemFreeNode(&n, g, &allocate, 1, address));
  CU(cudaGraphAddMemAllocNode(&n, g, &allocate, 1, &p)), EQ(p.dptr != address, true);
  CU(cudaGraphMemAllocNodeGetParams(allocate, &p)), EQ(p.dptr, address), EQ(p.bytesize, kSize);
  FAILS(cudaGraphDestroyNode(n), cudaErrorNotSupported);
}

cudaStreamCaptureStatus statusOf(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  return CU(cudaStreamIsCapturing(stream, &status)), status;
}
// The call fails with that code and spoils the capture.
#define SPOILS(call, code) (begin(), put(1), FAILS(call, code), EQ(statusOf(s), cudaStreamCaptureStatusInvalidated), \
                            FAILS(cudaStreamEndCapture(s, &g), cudaErrorStreamCaptureInvalidated), EQ(g, cudaGraph_t()))

void captureRules() {
  cudaGraph_t g;
  void *p;
  FAILS(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);
  FAILS(cudaStreamEndCapture(s, &g), cudaErrorIllegalState);
  cudaGraphExec_t x = build(captured([] { put(1); }));
  SPOILS(cudaMalloc(&p, 4), cudaErrorStreamCaptureUnsupported);
  SPOILS(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported);
  SPOILS(cudaStreamQuery(s), cudaErrorStreamCaptureUnsupported);
  SPOILS(cudaGraphLaunch(x, s), cudaErrorStreamCaptureUnsupported);
  SPOILS(cudaStreamAddCallback(s, [](cudaStream_t, cudaError_t, void *) {}, nullptr, 0), cudaErrorStreamCaptureUnsupported);
  SPOILS(cudaMemcpy(h, d, 4, cudaMemcpyDeviceToHost), cudaErrorStreamCaptureImplicit);
  SPOILS((cudaEventRecord(e, s), cudaEventQuery(e)), cudaErrorCapturedEvent);
  FAILS(cudaEventSynchronize(e), cudaErrorInvalidValue);
  SPOILS((cudaEventRecord(f, t), cudaStreamWaitEvent(s, f)), cudaErrorStreamCaptureIsolation);

  begin(), FAILS(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal), cudaErrorIllegalState);
  follow(t, s), put(1, t), EQ(statusOf(t), cudaStreamCaptureStatusActive);
  FAILS(cudaStreamEndCapture(s, &g), cudaErrorStreamCaptureUnjoined), EQ(statusOf(t), cudaStreamCaptureStatusNone);
  begin(), CU(cudaStreamBeginCapture(t, cudaStreamCaptureModeGlobal)), put(1), put(1, t), CU(cudaEventRecord(e, t));
  FAILS(cudaStreamWaitEvent(s, e), cudaErrorStreamCaptureMerge);
  for (auto stream : {s, t}) FAILS(cudaStreamEndCapture(stream, &g), cudaErrorStreamCaptureInvalidated);

  // Modes say who may allocate meanwhile.
  auto allocate = [&] { CU(cudaMalloc(&p, 4)), CU(cudaFree(p)); };
  begin(cudaStreamCaptureModeRelaxed), allocate(), std::thread(end).join();
  begin(cudaStreamCaptureModeThreadLocal), std::thread(allocate).join(), end();
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  begin(), CU(cudaThreadExchangeStreamCaptureMode(&mode)), EQ(mode, cudaStreamCaptureModeGlobal);
  allocate(), CU(cudaThreadExchangeStreamCaptureMode(&mode)), end();
  EQ(take(), 0u);

  // A node made by hand is spliced into a capture, and an external record becomes a node.
  g = captured([] {
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    const Node *last;
    size_t count;
    put(1), CU(cudaStreamGetCaptureInfo(s, &status, nullptr, &graph, &last, nullptr, &count)), EQ(count, 1u);
    Node n = addDigit(graph, 2, {*last});
    CU(cudaStreamUpdateCaptureDependencies(s, &n, nullptr, 1, cudaStreamSetCaptureDependencies));
    follow(t, s), put(3, t), follow(s, t);
    CU(cudaMemcpyAsync(h, d, 4, cudaMemcpyDeviceToHost, s)), CU(cudaEventRecordWithFlags(f, s, cudaEventRecordExternal));
  });
  EQ(nodeCount(g), 5u), CU(cudaGraphLaunch(build(g), t)), CU(cudaEventSynchronize(f)), EQ(h[0], 123u), take();

  // A small copy from pageable memory is captured as an address, not as its bytes.
  u32 pageable = 1;
  x = build(captured([&] { CU(cudaMemcpyAsync(d, &pageable, 4, cudaMemcpyHostToDevice, s)); }));
  EQ(take(), 0u), pageable = 2, EQ(run(x), 2u);
}

void userObjects() {
  static std::atomic<int> destroyed;
  cudaUserObject_t object;
  cudaGraph_t g = captured([] { put(1); }), clone;
  CU(cudaUserObjectCreate(&object, nullptr, [](void *) { destroyed++; }, 2, cudaUserObjectNoDestructorSync));
  CU(cudaGraphRetainUserObject(g, object, 1, cudaGraphUserObjectMove)), CU(cudaGraphRetainUserObject(g, object, 2));
  CU(cudaUserObjectRetain(object)), CU(cudaUserObjectRelease(object, 2)), CU(cudaGraphReleaseUserObject(g, object, 2));
  CU(cudaGraphClone(&clone, g)), CU(cudaGraphDestroy(g));
  cudaGraphExec_t x = build(clone);
  CU(cudaGraphDestroy(clone)), EQ(run(x), 1u), EQ(destroyed.load(), 0);
  CU(cudaGraphExecDestroy(x)), SYNC();
  for (int i = 0; i < 10000 && !destroyed; i++) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EQ(destroyed.load(), 1);
}

template <class... Arguments> CUresult callAs(int version, const char *name, Arguments... arguments) {
  void *function;
  CU(cuGetProcAddress(name, &function, version, 0, nullptr));
  return ((CUresult(*)(Arguments...))function)(arguments...);
}

// The driver's own nodes and layouts, and the signatures of CUDA 11.
void driver() {
  CUcontext context;
  CUgraph g;
  CUgraphExec x;
  Node write, kernel, copy, found;
  CU(cuCtxGetCurrent(&context)), CU(cuGraphCreate(&g, 0));
  CUstreamBatchMemOpParams step = {};
  step.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, (CUdeviceptr)d, {4}};
  CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {context, 1, &step}, batch_back;
  CU(cuGraphAddBatchMemOpNode(&write, g, nullptr, 0, &batch));
  CU(cuGraphBatchMemOpNodeGetParams(write, &batch_back)), EQ(batch_back.paramArray[0].writeValue.value, 4u);
  Digit two{2};
  CUDA_KERNEL_NODE_PARAMS_v1 launch = {nullptr, 1, 1, 1, 1, 1, 1, 0, two.args};
  CU(cudaGetFuncBySymbol(&launch.func, (void *)digit));
  CU(callAs(11000, "cuGraphAddKernelNode", &kernel, g, &write, size_t(1), &launch));
  CUDA_MEMCPY3D rows = {};
  rows.srcMemoryType = CU_MEMORYTYPE_DEVICE, rows.srcDevice = (CUdeviceptr)d;
  rows.dstMemoryType = CU_MEMORYTYPE_HOST, rows.dstHost = h, rows.WidthInBytes = 4, rows.Height = rows.Depth = 1;
  CU(cuGraphAddMemcpyNode(&copy, g, nullptr, 0, &rows, context));
  CU(callAs(11000, "cuGraphAddDependencies", g, &kernel, &copy, size_t(1)));
  size_t count = 1;
  CU(callAs(11000, "cuGraphNodeGetDependencies", copy, &found, &count)), EQ(found, kernel);
  CU(callAs(11000, "cuGraphInstantiate", &x, g, &found, (char *)nullptr, size_t(0)));
  CU(cuGraphLaunch(x, s)), EQ(take(), 42u), EQ(h[0], 42u);
  step.writeValue.value = 5, CU(cuGraphExecBatchMemOpNodeSetParams(x, write, &batch)), EQ(run(x), 52u);

  CU(cuStreamBeginCapture(s, CU_STREAM_CAPTURE_MODE_GLOBAL)), CU(cuStreamWriteValue32(s, (CUdeviceptr)d, 6, 0));
  put(7), CU(cuMemcpyDtoHAsync(h, (CUdeviceptr)d, 4, s)), CU(cuStreamEndCapture(s, &g));
  CUgraphExecUpdateResult result;
  CU(callAs(11000, "cuGraphExecUpdate", x, g, &found, &result)), EQ(result, CU_GRAPH_EXEC_UPDATE_SUCCESS);
  EQ(run(x), 67u), EQ(h[0], 67u);
}

int main() {
  d = zeros<u32>(64);
  CU(cudaMallocHost(&h, 256)), CU(cudaStreamCreate(&s)), CU(cudaStreamCreate(&t)), CU(cudaEventCreate(&e)), CU(cudaEventCreate(&f));
  for (auto part : {structure, nodeTypes, wideAndRepeated, updates, conditionals, memory, captureRules, userObjects, driver}) part();
  return ok();
}
