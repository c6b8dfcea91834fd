// Every form of the texture and surface instructions gives the values of a model on the host.
// nvcc: -std=c++20 -arch=compute_86 -lcuda -Xcompiler -Wno-deprecated-declarations
#include <cuda.h>

#include <bit>
#include <cstring>
#include <functional>
#include <string>

#include "../cases/check.h"
#include "kernels.cuh"

namespace {

using std::string;
using Sampling = cudaTextureDesc;

constexpr int kProbes = 13;
constexpr double kExact = 0;
constexpr double kRounded = 1e-6;
constexpr double kFiltered = 0.01;  // of texels between 0 and 1
constexpr auto kLinear = cudaFilterModeLinear;
constexpr auto kNormalised = cudaReadModeNormalizedFloat;

void expect(const string& name, const vector<double>& got, const vector<double>& want,
            double tolerance = kExact) {
  EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(got[i] - want[i]) <= tolerance))
      same(got[i], want[i], name.c_str(), __FILE__, __LINE__, i);
  }
  cudaGetLastError();
}

template <class... T>
vector<double> numbers(T... values) {
  return {static_cast<double>(values)...};
}

cudaChannelFormatDesc format(cudaChannelFormatKind kind, int bits, int channels) {
  return {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, kind};
}
const auto kFloat1 = format(cudaChannelFormatKindFloat, 32, 1);
const auto kFloat2 = format(cudaChannelFormatKindFloat, 32, 2);
const auto kWord = format(cudaChannelFormatKindUnsigned, 32, 1);
const auto kBytes4 = format(cudaChannelFormatKindUnsigned, 8, 4);

// Floats lie between 0 and 1.
vector<u32> texels(const cudaChannelFormatDesc& f, size_t words, u32 seed = 0) {
  vector<u32> data(words);
  for (size_t i = 0; i < words; ++i) {
    data[i] = mix(i + 1000 * seed);
    if (f.f != cudaChannelFormatKindFloat) continue;
    data[i] = f.x == 32 ? bits(data[i] % 64 / 64.F) : (data[i] & 0x0bff0bff) | 0x30003000;
  }
  return data;
}

// Copies a whole array to or from `data`, which is sized to fit.
void copyWhole(cudaArray_t array, vector<u32>& data, cudaMemcpyKind kind, u32 seed = 0) {
  cudaChannelFormatDesc f;
  cudaMemcpy3DParms copy{.kind = kind};
  auto& [width, height, depth] = copy.extent;
  CU(cudaArrayGetInfo(&f, &copy.extent, nullptr, array));
  height += height == 0;
  depth += depth == 0;
  const size_t pitch = width * (f.x + f.y + f.z + f.w) / 8;
  data = texels(f, (pitch * height * depth + 3) / 4, seed);
  const bool in = kind == cudaMemcpyHostToDevice;
  (in ? copy.dstArray : copy.srcArray) = array;
  (in ? copy.srcPtr : copy.dstPtr) = cudaPitchedPtr{data.data(), pitch, width, height};
  CU(cudaMemcpy3D(&copy));
}

void fill(cudaArray_t array, u32 seed = 0) {
  vector<u32> data;
  copyWhole(array, data, cudaMemcpyHostToDevice, seed);
}

vector<u32> contents(cudaArray_t array) {
  vector<u32> data;
  copyWhole(array, data, cudaMemcpyDeviceToHost, 99);
  return data;
}

cudaResourceDesc newArray(const cudaChannelFormatDesc& f, cudaExtent extent, unsigned flags = 0) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  CU(cudaMalloc3DArray(&resource.res.array.array, &f, extent, flags));
  fill(resource.res.array.array);
  return resource;
}

cudaResourceDesc newMipmap(cudaExtent extent, unsigned flags = 0) {
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  CU(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &kFloat1, extent, 4, flags));
  for (unsigned level = 0; level < 4; ++level) {
    cudaArray_t array;
    CU(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    fill(array, level);
  }
  return resource;
}

cudaResourceDesc newLinear(const cudaChannelFormatDesc& f, size_t count) {
  const size_t size = count * (f.x + f.y + f.z + f.w) / 8;
  return {cudaResourceTypeLinear, {.linear = {upload(texels(f, 256)), f, size}}};
}

Model modelOf(const cudaResourceDesc& resource, const Sampling& sampling,
              const cudaResourceViewDesc* view) {
  Model model{.sampling = sampling};
  const auto& [address, f, width, height, pitch] = resource.res.pitch2D;
  if (resource.resType == cudaResourceTypeLinear || resource.resType == cudaResourceTypePitch2D) {
    const size_t texel = (f.x + f.y + f.z + f.w) / 8;
    model.format = f;
    model.levels = {{{int(width), int(height), 1}, pitch / texel, texels(f, 256)}};
    if (resource.resType == cudaResourceTypePitch2D) return model;
    model.levels[0].size = {int(resource.res.linear.sizeInBytes / texel), 1, 1};
    model.sampling.addressMode[0] = cudaAddressModeBorder;
    return model;
  }
  const bool mipmapped = resource.resType == cudaResourceTypeMipmappedArray;
  const unsigned last = view ? view->lastMipmapLevel : mipmapped ? 3 : 0;
  for (unsigned level = view ? view->firstMipmapLevel : 0; level <= last; ++level) {
    cudaArray_t array = resource.res.array.array;
    if (mipmapped) CU(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    cudaExtent size;
    unsigned flags;
    CU(cudaArrayGetInfo(&model.format, &size, &flags, array));
    model.levels.push_back(
        {{int(size.width), std::max<int>(size.height, 1), std::max<int>(size.depth, 1)},
         size.width,
         texels(model.format, 1024, level)});
    model.layers = size.depth / (flags & cudaArrayCubemap ? 6 : 1);
  }
  if (view)
    model.first_layer = view->firstLayer, model.layers = view->lastLayer - view->firstLayer + 1;
  model.sampling.normalizedCoords |= mipmapped;
  return model;
}

std::map<cudaTextureObject_t, Model> models;

cudaTextureObject_t newTexture(const cudaResourceDesc& resource, const Sampling& sampling = {},
                               const cudaResourceViewDesc* view = nullptr) {
  cudaTextureObject_t texture;
  CU(cudaCreateTextureObject(&texture, &resource, &sampling, view));
  models[texture] = modelOf(resource, sampling, view);
  return texture;
}

cudaSurfaceObject_t newSurface(const cudaResourceDesc& resource) {
  cudaSurfaceObject_t surface;
  CU(cudaCreateSurfaceObject(&surface, &resource));
  return surface;
}

// Coordinates from -0.75 to 1.75 times `scale`, and indices from -1 times `step` upwards.
vector<Probe> probes(float scale, int step = 1) {
  vector<Probe> all;
  for (int n = 0; n < kProbes; ++n) {
    const auto random = [&](int axis) { return (mix(7 * n + axis) % 1009 / 403.6F - 0.75F); };
    const auto at = [&](int axis) {
      return scale * (n % 2 ? random(axis) : random(axis) / 3 + 0.3F);
    };
    const float level = 0.37F * n - 0.55F;
    all.push_back({at(0), at(1), at(2), level, (n - 1) * step, n * 3 % 7 - 1, n % 5 - 1, n % 4,
                   std::exp2(level) / 16});
  }
  return all;
}

vector<Probe> directions() {
  vector<Probe> all = probes(1);
  for (Probe& p : all) p.x -= 0.5F, p.y -= 0.5F, p.z -= 0.5F;
  all[0].x = 1, all[0].y = 0.97F, all[0].z = 0.1F;  // beside an edge
  all[2].x = 0.2F, all[2].y = -0.96F, all[2].z = -1;
  return all;
}

vector<u32> launch(Kernel kernel, u64 handle, const vector<Probe>& at, const vector<u32>& data) {
  u32* results = upload(data);
  kernel<<<1, at.size()>>>(handle, upload(at), reinterpret_cast<uint4*>(results));
  return download(results, 4 * at.size());
}

enum class As { Floats, Integers };

void check(const string& name, Kernel kernel, u64 handle, const vector<Probe>& at, int channels,
           double tolerance = kExact, As as = As::Floats) {
  const auto results = launch(kernel, handle, at, vector<u32>(4 * at.size()));
  vector<double> got, want;
  for (size_t i = 0; i < results.size(); ++i) {
    if (static_cast<int>(i % 4) >= channels) continue;
    got.push_back(as == As::Floats ? double{std::bit_cast<float>(results[i])}
                                   : static_cast<int>(results[i]));
    want.push_back(models.at(handle).read(kForms.at(kernel), at[i / 4], i % 4));
  }
  expect(name, got, want, tolerance);
}

Sampling everyAxis(int mode, Sampling sampling = {}) {
  for (auto& axis : sampling.addressMode) axis = static_cast<cudaTextureAddressMode>(mode);
  return sampling;
}

void modes() {
  const auto line = newArray(kFloat1, {7, 0, 0});
  const auto image = newArray(kFloat2, {7, 5, 0});
  const auto volume = newArray(kFloat1, {7, 5, 6});
  for (int setting = 0; setting < 16; ++setting) {
    const int mode = setting % 4, normalised = setting / 4 % 2, linear = setting / 8;
    const Sampling sampling = everyAxis(mode, {.filterMode = cudaTextureFilterMode(linear),
                                               .borderColor = {0.25F, 0.5F, 0.75F, 1},
                                               .normalizedCoords = normalised});
    const string name = string(std::vector{" wrap", " clamp", " mirror", " border"}[mode]) +
                        (normalised ? " normalised" : "") + (linear ? " linear" : " point");
    const auto at = probes(normalised ? 1 : 6);
    const double tolerance = linear ? kFiltered : kExact;
    check("1d" + name, tex1d, newTexture(line, sampling), at, 1, tolerance);
    check("2d" + name, tex2d, newTexture(image, sampling), at, 2, tolerance);
    check("3d" + name, tex3d, newTexture(volume, sampling), at, 1, tolerance);
    check("offset" + name, tex2dOffset, newTexture(image, sampling), at, 1, tolerance);
  }
  vector<cudaTextureObject_t> textures(kProbes);
  for (int n = 0; n < kProbes; ++n) {
    if (n % 3) textures[n] = newTexture(image, everyAxis(n % 4));
  }
  float* results = zeros<float>(kProbes);
  divergent<<<1, kProbes>>>(upload(textures), upload(probes(6)), results);
  const auto got = download(results, kProbes);
  for (int n = 0; n < kProbes; ++n) {
    EQ_AT(n, got[n], n % 3 ? models.at(textures[n]).read({}, probes(6)[n], 0) : 0);
  }
}

void formats() {
  const auto at = probes(6);
  for (const auto kind :
       {cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned, cudaChannelFormatKindFloat}) {
    const bool floats = kind == cudaChannelFormatKindFloat;
    for (int setting = floats ? 3 : 0; setting < 9; ++setting) {
      const int size = 8 << setting / 3, channels = 1 << setting % 3;
      const auto f = format(kind, size, channels);
      const string name =
          string{' ', "suf"[kind]} + std::to_string(size) + 'x' + std::to_string(channels);
      const auto line = newLinear(f, 9);
      const auto image = newArray(f, {7, 5, 0});
      const As as = floats ? As::Floats : As::Integers;
      const Kernel point = floats ? tex2d : tex2dInteger;
      Sampling sampling{.borderColor = {0.25F, 0.5F, 0.75F, 1}};
      check("fetch" + name, floats ? fetchFloat : fetchInteger, newTexture(line), at, channels,
            kExact, as);
      check("point" + name, point, newTexture(image), at, channels, kExact, as);
      check("border" + name, point, newTexture(image, everyAxis(3, sampling)), at, channels, kExact,
            as);
      if (size == 32 && !floats) continue;
      if (!floats) sampling.readMode = kNormalised;
      check("fetch unit" + name, fetchFloat, newTexture(line, {.readMode = sampling.readMode}), at,
            channels, kRounded);
      sampling.filterMode = kLinear;
      check("linear" + name, tex2d, newTexture(image, sampling), at, channels, kFiltered);
      check("linear border" + name, tex2d, newTexture(image, everyAxis(3, sampling)), at, channels,
            kFiltered);
    }
  }
  const auto colours = newArray(kBytes4, {7, 5, 0});
  check("srgb", tex2d, newTexture(colours, {.readMode = kNormalised, .sRGB = 1}), at, 4, 0.004);
  check("f16", tex2dHalf, newTexture(colours, {.readMode = kNormalised}), at, 4, 0.001);
  check("f16x2", tex2dHalves, newTexture(colours, {.readMode = kNormalised}), at, 4, 0.001);
  const cudaResourceViewDesc view{cudaResViewFormatSignedShort2, 7, 5, 0};
  const auto shorts = newTexture(colours, {}, &view);
  models[shorts].format = format(cudaChannelFormatKindSigned, 16, 2);
  check("view of shorts", tex2dInteger, shorts, at, 2, kExact, As::Integers);
  const auto unorm =
      newArray(format(cudaChannelFormatKindUnsignedNormalized16X2, 16, 2), {7, 5, 0});
  check("unorm", tex2d, newTexture(unorm, {.readMode = kNormalised}), at, 2, kRounded);
}

void geometries() {
  const auto layers = newArray(kFloat1, {7, 5, 3}, cudaArrayLayered);
  const auto cube = newArray(kFloat1, {4, 4, 6}, cudaArrayCubemap);
  const auto cubes = newArray(kFloat1, {4, 4, 18}, cudaArrayCubemap | cudaArrayLayered);
  const cudaResourceDesc rows{cudaResourceTypePitch2D,
                              {.pitch2D = {upload(texels(kFloat1, 80)), kFloat1, 7, 5, 64}}};
  for (const auto filter : {cudaFilterModePoint, kLinear}) {
    const string name = filter == kLinear ? " linear" : " point";
    const double tolerance = filter == kLinear ? kFiltered : kExact;
    Sampling sampling = everyAxis(cudaAddressModeClamp, {.filterMode = filter});
    check("pitched" + name, tex2d, newTexture(rows, sampling), probes(6), 1, tolerance);
    check("a1d" + name, texLayers1d,
          newTexture(newArray(kFloat1, {7, 0, 3}, cudaArrayLayered), sampling), probes(6), 1,
          tolerance);
    check("a2d" + name, texLayers2d, newTexture(layers, sampling), probes(6), 1, tolerance);
    check("cube unnormalised" + name, texCube, newTexture(cube, sampling), directions(), 1,
          tolerance);
    sampling.normalizedCoords = 1;
    check("cube" + name, texCube, newTexture(cube, sampling), directions(), 1, tolerance);
    check("cube wrap" + name, texCube, newTexture(cube, everyAxis(0, sampling)), directions(), 1,
          tolerance);
    check("acube" + name, texCubes, newTexture(cubes, sampling), directions(), 1, tolerance);
  }
  // On an edge, a seamless filter gives the mean of the two faces' own values.
  const Sampling clamped =
      everyAxis(cudaAddressModeClamp, {.filterMode = kLinear, .normalizedCoords = 1});
  Sampling seamless = clamped;
  seamless.seamlessCubemap = 1;
  const Model faces = modelOf(cube, clamped, nullptr);
  for (int edge = 0; edge < 12; ++edge) {
    const auto towards = [edge](float first, float second) {
      float direction[3] = {0.3F, 0.3F, 0.3F};
      direction[edge % 3] = edge / 3 % 2 ? first : -first;
      direction[(edge + 1) % 3] = edge / 6 ? second : -second;
      return Probe{direction[0], direction[1], direction[2]};
    };
    const auto got = launch(texCube, newTexture(cube, seamless), {towards(1, 1)}, vector<u32>(4));
    const double sum = faces.read({.cube = true}, towards(1, 0.999F), 0) +
                       faces.read({.cube = true}, towards(0.999F, 1), 0);
    expect("seam " + std::to_string(edge), {std::bit_cast<float>(got[0])}, {sum / 2}, kFiltered);
  }
  const cudaResourceViewDesc view{cudaResViewFormatFloat1, 7, 5, 3, 0, 0, 1, 2};
  check("view of layers", texLayers2d, newTexture(layers, {}, &view), probes(6), 1);
  const auto image = newArray(kFloat2, {7, 5, 0}, cudaArrayTextureGather);
  check("integer coordinates", fetch2d, newTexture(image), probes(1), 1);
  check("gather", gatherRed, newTexture(image), probes(6), 4);
  check("gather with offset", gatherGreen, newTexture(image, everyAxis(3)), probes(6), 4);
  check("gather layers", gatherLayers, newTexture(layers), probes(6), 4);
  check("gather cube", gatherCube, newTexture(cube, everyAxis(1, {.normalizedCoords = 1})),
        directions(), 4);
}

void mipmaps() {
  const auto image = newMipmap({16, 16, 0});
  for (const auto filter : {cudaFilterModePoint, kLinear}) {
    const string name = filter == kLinear ? " linear" : " point";
    const double tolerance = filter == kLinear ? kFiltered : kExact;
    Sampling sampling = everyAxis(cudaAddressModeClamp, {.filterMode = filter,
                                                         .normalizedCoords = 1,
                                                         .mipmapFilterMode = filter,
                                                         .maxMipmapLevelClamp = 9,
                                                         .disableTrilinearOptimization = 1});
    const auto texture = newTexture(image, sampling);
    check("base level" + name, tex2d, texture, probes(1), 1, tolerance);
    check("level 2d" + name, level2d, texture, probes(1), 1, tolerance);
    check("level 3d" + name, level3d, newTexture(newMipmap({9, 5, 12}), sampling), probes(1), 1,
          tolerance);
    check("level a2d" + name, levelLayers,
          newTexture(newMipmap({9, 5, 3}, cudaArrayLayered), sampling), probes(1), 1, tolerance);
    check("level cube" + name, levelCube,
          newTexture(newMipmap({8, 8, 6}, cudaArrayCubemap), sampling), directions(), 1, tolerance);
    check("grad 1d" + name, grad1d, newTexture(newMipmap({16, 0, 0}), sampling), probes(1), 1,
          3 * tolerance);
    check("grad 2d" + name, grad2d, texture, probes(1), 1, 3 * tolerance);
    const cudaResourceViewDesc view{cudaResViewFormatFloat1, 16, 16, 0, 1, 2};
    check("view of levels" + name, level2d, newTexture(image, sampling, &view), probes(1), 1,
          tolerance);
    sampling.mipmapLevelBias = 0.75F, sampling.minMipmapLevelClamp = 0.625F,
    sampling.maxMipmapLevelClamp = 2.25F;
    check("biased level" + name, level2d, newTexture(image, sampling), probes(1), 1, tolerance);
    check("biased grad" + name, grad2d, newTexture(image, sampling), probes(1), 1, 3 * tolerance);
    sampling.normalizedCoords = 0;
    check("unnormalised level" + name, level2d, newTexture(image, sampling), probes(1), 1,
          tolerance);
  }
}

void queries() {
  const auto ask = [](const string& name, Kernel kernel, u64 handle, const vector<double>& want) {
    const auto got = launch(kernel, handle, {Probe{}}, vector<u32>(4));
    expect(name, {got.begin(), got.begin() + want.size()}, want);
  };
  const auto volume = newArray(kWord, {7, 5, 6}, cudaArraySurfaceLoadStore);
  const auto layers = newArray(kWord, {7, 5, 3}, cudaArraySurfaceLoadStore | cudaArrayLayered);
  const auto mipmap = newMipmap({9, 8, 12});
  ask("txq 3d", textureSize, newTexture(volume), {7, 5, 6, 1});
  ask("txq linear", textureSize, newTexture(newLinear(kWord, 11)), {11});
  ask("txq mipmap", textureSize, newTexture(mipmap), {9, 8, 12, 4});
  ask("txq level", levelSize, newTexture(mipmap), {4, 2, 6, 0});
  // OpenCL's CL_FLOAT and CL_R.
  ask("txq modes", textureModes, newTexture(mipmap, {.filterMode = kLinear, .normalizedCoords = 1}),
      {1, 1, 0x10de, 0x10b0});
  ask("suq 3d", surfaceSize, newSurface(volume), {7, 5, 6, 0});
  ask("suq a2d", surfaceSize, newSurface(layers), {7, 5, 3, 3});
}

// One instruction on a surface, and on a copy of its bytes. `effect` gets a thread's registers and
// the bytes that it addresses.
struct Access {
  Kernel kernel;
  int bytes;
  std::function<void(u32*, unsigned char*)> effect;
  bool clamps = false;
  bool counts_texels = false;
};

void access(const string& name, const Access& how, const cudaChannelFormatDesc& f,
            cudaExtent extent, unsigned flags = 0, vector<Probe> at = probes(1)) {
  const auto resource = newArray(f, extent, flags | cudaArraySurfaceLoadStore);
  vector<u32> memory = contents(resource.res.array.array);
  const vector<u32> before =
      how.counts_texels ? texels(kFloat1, 4 * at.size(), 9) : texels(kWord, 4 * at.size(), 9);
  vector<u32> registers = before;
  const int sizes[] = {int(extent.width) * (f.x + f.y + f.z + f.w) / 8 / how.bytes,
                       std::max<int>(extent.height, 1), std::max<int>(extent.depth, 1)};
  for (size_t n = 0; n < at.size(); ++n) {
    Probe& p = at[n];
    int index[] = {p.i, extent.height ? p.j : 0, flags ? p.layer : extent.depth ? p.k : 0};
    bool inside = true;
    for (int axis = 0; axis < 3; ++axis) {
      if (how.clamps) index[axis] = std::clamp(index[axis], 0, sizes[axis] - 1);
      inside &= index[axis] >= 0 && index[axis] < sizes[axis];
    }
    alignas(16) unsigned char outside[16] = {};
    const int offset = ((index[2] * sizes[1] + index[1]) * sizes[0] + index[0]) * how.bytes;
    how.effect(&registers[4 * n],
               inside ? reinterpret_cast<unsigned char*>(memory.data()) + offset : outside);
    if (!how.counts_texels) p.i *= how.bytes;
  }
  const auto results = launch(how.kernel, newSurface(resource), at, before);
  const auto after = contents(resource.res.array.array);
  expect(name + " results", {results.begin(), results.end()}, {registers.begin(), registers.end()});
  expect(name + " memory", {after.begin(), after.end()}, {memory.begin(), memory.end()});
}

void surfaces() {
  const auto load = [](Kernel kernel, int bytes, bool clamps = false) {
    return Access{kernel, bytes, [=](u32* r, unsigned char* m) { memcpy(r, m, bytes); }, clamps};
  };
  const auto store = [](Kernel kernel, int bytes) {
    return Access{kernel, bytes, [=](u32* r, unsigned char* m) { memcpy(m, r, bytes); }};
  };
  const auto of = [](int size, int count) {
    return format(cudaChannelFormatKindUnsigned, size, count);
  };
  access("suld 1d", load(load1d, 16), of(32, 4), {7, 0, 0});
  access("suld 2d clamp", load(load2dClamp, 8, true), of(32, 2), {7, 5, 0});
  access("suld 2d bytes",
         {load2dBytes, 2, [](u32* r, unsigned char* m) { r[0] = m[0], r[1] = m[1]; }}, of(8, 2),
         {8, 5, 0});
  access("suld 3d clamp", load(load3d, 8, true), of(32, 2), {7, 5, 3});
  access("suld a1d", load(loadLayers1d, 4), kWord, {7, 0, 3}, cudaArrayLayered);
  access("suld a2d clamp", load(loadLayers2d, 4, true), kWord, {7, 5, 3}, cudaArrayLayered);
  access("sust 1d", store(store1d, 8), of(32, 2), {7, 0, 0});
  vector<Probe> inside = probes(1), colliding = probes(1);
  for (Probe& p : inside) ++p.i, ++p.j;
  access("sust 2d", store(store2d, 4), kWord, {13, 7, 0}, 0, inside);
  access("sust 3d", store(store3d, 2), of(16, 1), {8, 5, 3});
  access("sust a2d", store(storeLayers, 4), kWord, {7, 5, 3}, cudaArrayLayered);
  access("sust cube", store(storeLayers, 4), kWord, {5, 5, 6}, cudaArrayCubemap);
  access("sust.p floats", {storeFormatted, 8, store(nullptr, 8).effect, false, true}, kFloat2,
         {7, 5, 0});
  const auto toUnits = [](u32* r, unsigned char* m) {
    for (int i = 0; i < 4; ++i) m[i] = std::lrint(255 * std::bit_cast<float>(r[i]));
  };
  access("sust.p unorm", {storeFormatted, 4, toUnits, false, true},
         format(cudaChannelFormatKindUnsignedNormalized8X4, 8, 4), {7, 5, 0});
  for (Probe& p : colliding) p.i %= 2, p.j %= 2;
  const auto reduce = [&](const string& name, Kernel kernel, u32 (*combine)(u32, u32)) {
    const auto effect = [=](u32* r, unsigned char* m) {
      u32& word = *reinterpret_cast<u32*>(m);
      word = combine(word, r[0]);
    };
    access("sured " + name, {kernel, 4, effect}, kWord, {7, 5, 0}, 0, colliding);
  };
  reduce("add", reduceAdd, [](u32 a, u32 b) { return a + b; });
  reduce("or", reduceBits, [](u32 a, u32 b) { return a | b; });
  reduce("min", reduceLeast, [](u32 a, u32 b) -> u32 { return std::min<int>(a, b); });
  reduce("max", reduceMost, [](u32 a, u32 b) { return std::max(a, b); });
}

#include "api.cuh"

void trap() {
  const auto surface = newSurface(newArray(kWord, {7, 5, 0}, cudaArraySurfaceLoadStore));
  store2d<<<1, kProbes>>>(surface, upload(probes(1, 4)), zeros<uint4>(kProbes));
  EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

}  // namespace

int main() {
  for (const auto part : {modes, formats, geometries, mipmaps, queries, surfaces, arrays, copies,
                          boxCopies, objects, references, trap}) {
    part();
  }
  return ok();
}
