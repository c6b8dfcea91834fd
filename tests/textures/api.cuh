// The part of textures.cu that checks the calls of both APIs. The numbers in each `onGpu` are those
// that an NVIDIA H200 gave.
#pragma once

void onGpu(const string& name, const vector<double>& got, const vector<double>& want) {
  expect(name, got, want);
}

double hashOf(cudaArray_t array) {
  u32 hash = 0;
  for (const u32 word : contents(array)) hash = mix(hash ^ word);
  return hash;
}

void arrays() {
  cudaArray_t array;
  const auto create = [&](cudaChannelFormatDesc f, cudaExtent extent, unsigned flags = 0) {
    return cudaMalloc3DArray(&array, &f, extent, flags);
  };
  onGpu("bad formats",
        numbers(create({8, 8, 8, 0, cudaChannelFormatKindUnsigned}, {4, 4, 0}),
                create({8, 16, 0, 0, cudaChannelFormatKindUnsigned}, {4, 4, 0}),
                create({8, 0, 0, 0, cudaChannelFormatKindFloat}, {4, 4, 0}),
                create({32, 0, 0, 0, cudaChannelFormatKindNone}, {4, 4, 0})),
        {20, 20, 20, 20});
  onGpu("bad shapes",
        numbers(create(kWord, {4, 0, 4}), create(kWord, {4, 4, 0}, cudaArrayLayered),
                create(kWord, {4, 5, 6}, cudaArrayCubemap),
                create(kWord, {4, 4, 12}, cudaArrayCubemap),
                create(kWord, {4, 4, 4}, cudaArrayTextureGather), create(kWord, {1 << 20, 1, 0}),
                create(kWord, {4, 4, 0}, 1 << 20), cudaMallocArray(&array, nullptr, 4)),
        {1, 1, 1, 1, 1, 1, 1, 1});
  onGpu("no width", numbers(create(kWord, {0, 0, 0}), create(kWord, {0, 4, 0})), {1, 1});
  onGpu("null arrays",
        numbers(cudaFreeArray(nullptr), cudaFreeMipmappedArray(nullptr),
                cudaArrayGetInfo(nullptr, nullptr, nullptr, nullptr)),
        {0, 0, 400});

  cudaMipmappedArray_t mipmap;
  CU(cudaMallocMipmappedArray(&mipmap, &kBytes4, {9, 3, 20}, 30, cudaArrayLayered));
  onGpu("level past the last", numbers(cudaGetMipmappedArrayLevel(&array, mipmap, 4)), {1});
  CU(cudaGetMipmappedArrayLevel(&array, mipmap, 2));
  cudaChannelFormatDesc f;
  CU(cudaGetChannelDesc(&f, array));
  CUDA_ARRAY3D_DESCRIPTOR shape;
  CU(cuArray3DGetDescriptor(&shape, reinterpret_cast<CUarray>(array)));
  onGpu("a level",
        numbers(f.x, f.w, f.f, shape.Width, shape.Height, shape.Depth, shape.Format,
                shape.NumChannels, shape.Flags),
        {8, 8, 1, 2, 1, 20, 1, 4, 1});
  CUDA_ARRAY_DESCRIPTOR flat;
  onGpu("2-D descriptor of layers",
        numbers(cuArrayGetDescriptor(&flat, reinterpret_cast<CUarray>(array))), {0});
  CU(cudaFreeMipmappedArray(mipmap));
  size_t limit;
  CU(cudaDeviceGetTexture1DLinearMaxWidth(&limit, &kWord, 0));
  EQ(limit >= 1 << 27, true);
}

void copies() {
  constexpr auto kIn = cudaMemcpyHostToDevice;
  constexpr auto kOut = cudaMemcpyDeviceToHost;
  const auto fresh = [](cudaExtent extent) { return newArray(kWord, extent).res.array.array; };
  const cudaArray_t a = fresh({7, 5, 0}), b = fresh({6, 6, 0});
  vector<u32> host = texels(kWord, 64, 5), back(12);
  u32* device = upload(texels(kWord, 64, 6));
  cudaStream_t stream;
  CU(cudaStreamCreate(&stream));
  CU(cudaMemcpy2DToArray(a, 4, 1, host.data(), 20, 12, 3, kIn));
  CU(cudaMemcpy2DToArrayAsync(a, 16, 0, device, 32, 8, 2, cudaMemcpyDefault, stream));
  CU(cudaMemcpy2DArrayToArray(b, 8, 2, a, 4, 0, 16, 4));
  onGpu("2-D copies", {hashOf(b)}, {973799039});
  CU(cudaMemcpyToArray(a, 8, 1, host.data(), 60, kIn));
  CU(cudaMemcpyToArrayAsync(a, 0, 4, device, 12, cudaMemcpyDeviceToDevice, stream));
  CU(cudaMemcpyArrayToArray(b, 4, 1, a, 12, 1, 80));
  onGpu("runs", {hashOf(b)}, {3327700854});
  CU(cudaMemcpyFromArray(&back[0], a, 20, 1, 16, kOut));
  CU(cudaMemcpyFromArrayAsync(&back[4], a, 0, 4, 8, kOut, stream));
  CU(cudaMemcpy2DFromArrayAsync(&back[6], 12, b, 4, 2, 8, 2, kOut, stream));
  SYNC();
  onGpu("copies out", {back.begin(), back.end()},
        {1274894565, 3272819415, 591293162, 4280646053, 4244186440, 3576693937, 4092109900,
         887027471, 0, 1856115679, 3453392489, 0});
  onGpu("bad copies",
        numbers(cudaMemcpy2DToArray(a, 4, 0, host.data(), 28, 28, 1, kIn),
                cudaMemcpy2DToArray(a, 0, 3, host.data(), 28, 28, 3, kIn),
                cudaMemcpy2DToArray(a, 0, 0, host.data(), 8, 28, 2, kIn),
                cudaMemcpy2DToArray(a, 0, 0, host.data(), 28, 28, 1, kOut),
                cudaMemcpy2DFromArray(host.data(), 28, a, 0, 0, 28, 1, kIn),
                cudaMemcpyToArray(a, 0, 0, host.data(), 144, kIn),
                cudaMemcpy2DToArray(nullptr, 0, 0, host.data(), 28, 28, 1, kIn)),
        {1, 1, 12, 21, 21, 1, 400});
}

void boxCopies() {
  const auto fresh = [](cudaExtent extent) { return newArray(kWord, extent).res.array.array; };
  vector<u32> host = texels(kWord, 64, 5), back(12);
  const vector<u32> first = texels(kWord, 64), source = texels(kWord, 64, 6);
  u32* device = upload(source);
  cudaStream_t stream;
  CU(cudaStreamCreate(&stream));
  const cudaArray_t volume = fresh({4, 3, 5}), other = fresh({5, 4, 3});
  cudaMemcpy3DParms box{.srcPos = {0, 1, 0},
                        .srcPtr = {device, 16, 4, 4},
                        .dstArray = volume,
                        .dstPos = {1, 1, 2},
                        .extent = {2, 2, 3},
                        .kind = cudaMemcpyDefault};
  CU(cudaMemcpy3DAsync(&box, stream));
  box.srcArray = other;
  expect("two sources", numbers(cudaMemcpy3D(&box)), {cudaErrorInvalidValue});
  box = {.srcArray = volume,
         .srcPos = {1, 0, 2},
         .dstArray = other,
         .dstPos = {2, 1, 1},
         .extent = {3, 3, 2},
         .kind = cudaMemcpyDeviceToDevice};
  CU(cudaMemcpy3D(&box));
  const CUDA_MEMCPY3D slab{.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = host.data(),
                           .srcPitch = 8,
                           .srcHeight = 2,
                           .dstXInBytes = 4,
                           .dstZ = 1,
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .dstArray = reinterpret_cast<CUarray>(other),
                           .WidthInBytes = 8,
                           .Height = 1,
                           .Depth = 2};
  CU(cuMemcpy3D(&slab));
  const vector<u32> got = contents(other);
  for (int i = 0; i < 60; ++i) {
    const int x = i % 5, y = i / 5 % 4, z = i / 20;
    u32 want = first[i];
    if (x >= 2 && y >= 1 && z >= 1) want = first[(z + 1) * 12 + (y - 1) * 4 + x - 1];
    if (x >= 2 && x < 4 && y >= 2 && z >= 1) want = source[(z - 1) * 16 + (y - 1) * 4 + x - 2];
    if (x >= 1 && x < 3 && y == 0 && z >= 1) want = host[(z - 1) * 4 + x - 1];
    EQ_AT(i, got[i], want);
  }

  CUarray line, second;
  const CUDA_ARRAY_DESCRIPTOR shape{12, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1};
  const auto address = reinterpret_cast<CUdeviceptr>(device);
  CU(cuArrayCreate(&line, &shape));
  CU(cuArrayCreate(&second, &shape));
  CU(cuMemcpyHtoA(line, 0, host.data(), 48));
  CU(cuMemcpyAtoD(address + 4, line, 16, 8));
  CU(cuMemcpyDtoA(second, 0, address, 48));
  CU(cuMemcpyAtoA(second, 20, line, 4, 12));
  CU(cuMemcpyHtoAAsync(second, 40, &host[20], 4, stream));
  CU(cuMemcpyAtoHAsync(&back[0], second, 0, 24, stream));
  CU(cuMemcpyAtoH(&back[6], second, 24, 24));
  SYNC();
  expect("driver copies", {back.begin(), back.end()},
         numbers(source[0], host[4], host[5], source[3], source[4], host[1], host[2], host[3],
                 source[8], source[9], host[20], source[11]));
  EQ(cuMemcpyHtoA(line, 4, host.data(), 48), CUDA_ERROR_INVALID_VALUE);
  CU(cuArrayDestroy(line));
}

void objects() {
  cudaTextureObject_t texture;
  const auto create = [&](const cudaResourceDesc& resource, const Sampling& sampling = {},
                          const cudaResourceViewDesc* view = nullptr) {
    return cudaCreateTextureObject(&texture, &resource, &sampling, view);
  };
  const auto words = newArray(kWord, {7, 5, 0}), floats = newArray(kFloat1, {7, 5, 0}),
             bytes = newArray(kBytes4, {7, 5, 0});
  const auto halves = newArray(format(cudaChannelFormatKindFloat, 16, 2), {7, 5, 0});
  const auto line = newLinear(kWord, 8);
  onGpu("filtered integers",
        numbers(create(words, {.filterMode = kLinear}), create(bytes, {.filterMode = kLinear}),
                create(line, {.filterMode = kLinear})),
        {26, 26, 26});
  onGpu("normalised reads",
        numbers(create(words, {.readMode = kNormalised}), create(floats, {.readMode = kNormalised}),
                create(halves, {.readMode = kNormalised})),
        {27, 27, 27});
  onGpu("seamless image", numbers(create(floats, {.seamlessCubemap = 1})), {1});
  onGpu("no resource",
        numbers(create({cudaResourceTypeArray}), create({cudaResourceType(9)}),
                create({cudaResourceTypeLinear, {.linear = {nullptr, kWord, 32}}})),
        {400, 1, 1});
  auto* memory = static_cast<char*>(line.res.linear.devPtr);
  const auto run = [&](size_t offset, size_t size) {
    return create({cudaResourceTypeLinear, {.linear = {memory + offset, kWord, size}}});
  };
  onGpu("misaligned memory", numbers(run(4, 32), run(32, 32), run(512, 32)), {1, 1, 0});
  onGpu("sizes of memory", numbers(run(0, 0), run(0, 30), run(0, 1 << 24)), {0, 0, 0});
  const auto rows = [&](size_t width, size_t pitch) {
    return create({cudaResourceTypePitch2D, {.pitch2D = {memory, kWord, width, 2, pitch}}});
  };
  onGpu("bad pitches", numbers(rows(4, 20), rows(9, 32), rows(0, 32)), {1, 0, 0});
  const auto viewed = [&](const cudaResourceViewDesc& view) { return create(words, {}, &view); };
  onGpu("bad views",
        numbers(viewed({cudaResViewFormatFloat2, 7, 5}), viewed({cudaResViewFormatFloat1, 8, 5}),
                viewed({cudaResViewFormatFloat1, 7, 5, 0, 0, 1}),
                viewed({cudaResViewFormatFloat1, 7, 5, 0, 0, 0, 0, 1})),
        {1, 1, 1, 1});
  cudaSurfaceObject_t surface;
  onGpu(
      "surfaces of other memory",
      numbers(cudaCreateSurfaceObject(&surface, &line), cudaCreateSurfaceObject(&surface, &words)),
      {1, 0});
  onGpu("null objects", numbers(cudaDestroyTextureObject(0), cudaDestroySurfaceObject(0)), {0, 0});

  cudaResourceViewDesc view{cudaResViewFormatUnsignedShort2, 7, 5};
  CU(create(
      bytes,
      {{cudaAddressModeMirror, cudaAddressModeBorder}, kLinear, kNormalised, 0, {1, 2, 3, 4}, 1},
      &view));
  Sampling s;
  CUDA_TEXTURE_DESC driver;
  cudaResourceDesc resource;
  CU(cudaGetTextureObjectTextureDesc(&s, texture));
  CU(cuTexObjectGetTextureDesc(&driver, texture));
  CU(cudaGetTextureObjectResourceViewDesc(&(view = {}), texture));
  CU(cudaGetTextureObjectResourceDesc(&resource, texture));
  onGpu("descriptions",
        numbers(s.addressMode[0], s.addressMode[1], s.filterMode, s.readMode, s.normalizedCoords,
                driver.flags, view.format, view.width,
                resource.res.array.array == bytes.res.array.array),
        {2, 3, 1, 1, 1, 2, 8, 7, 1});
  CU(cudaDestroyTextureObject(texture));
  CU(cudaGetTextureObjectResourceDesc(&resource, texture = newTexture(line)));
  onGpu("linear description",
        numbers(resource.resType, resource.res.linear.desc.x, resource.res.linear.sizeInBytes,
                cudaGetTextureObjectResourceViewDesc(&view, texture)),
        {2, 32, 32, 0});
  CU(cudaGetSurfaceObjectResourceDesc(
      &resource, surface = newSurface(newArray(kWord, {7, 5, 0}, cudaArraySurfaceLoadStore))));
  CU(cudaDestroySurfaceObject(surface));

  // The driver normalises integers unless it is told not to.
  const CUDA_RESOURCE_DESC image{CU_RESOURCE_TYPE_ARRAY,
                                 {.array = {reinterpret_cast<CUarray>(bytes.res.array.array)}}};
  CU(cuTexObjectCreate(&texture, &image, &(driver = {}), nullptr));
  models[texture] = modelOf(bytes, {.readMode = kNormalised}, nullptr);
  check("driver texture", tex2d, texture, probes(6), 1, kRounded);
  CU(cuTexObjectDestroy(texture));
  driver = {.filterMode = CU_TR_FILTER_MODE_LINEAR, .flags = CU_TRSF_READ_AS_INTEGER};
  EQ(cuTexObjectCreate(&texture, &image, &driver, nullptr), CUDA_ERROR_INVALID_VALUE);
}

void references() {
  const auto array = reinterpret_cast<CUarray>(
      newArray(kFloat1, {7, 5, 0}, cudaArraySurfaceLoadStore).res.array.array);
  const auto memory = reinterpret_cast<CUdeviceptr>(upload(texels(kFloat1, 80, 3)));
  CUmodule module;
  CUfunction kernel;
  CUtexref image, line, missing;
  CUsurfref canvas;
  CU(cuModuleLoadData(&module, kReferencesPtx));
  CU(cuModuleGetFunction(&kernel, module, "sample"));
  CU(cuModuleGetTexRef(&image, module, "image"));
  CU(cuModuleGetTexRef(&line, module, "line"));
  CU(cuModuleGetSurfRef(&canvas, module, "canvas"));
  onGpu("missing references",
        numbers(cuModuleGetTexRef(&missing, module, "other"),
                cuModuleGetTexRef(&missing, module, "canvas")),
        {500, 500});
  CUaddress_mode mode;
  CUarray bound;
  unsigned flags;
  CU(cuTexRefGetAddressMode(&mode, image, 1));
  CU(cuTexRefGetFlags(&flags, image));
  onGpu(
      "new reference",
      numbers(mode, flags, cuTexRefGetArray(&bound, image), cuTexRefSetAddressMode(image, 3, mode)),
      {1, 0, 1, 1});

  // Each launch keeps the bindings that it was made with.
  constexpr int kValues = 4 * 8;
  float* results = zeros<float>(2 * kValues);
  const auto sample = [&](float* to) {
    void* arguments[] = {&to};
    CU(cuLaunchKernel(kernel, 1, 1, 1, 8, 1, 1, 0, nullptr, arguments, nullptr));
  };
  size_t offset;
  CU(cuTexRefSetArray(image, array, CU_TRSA_OVERRIDE_FORMAT));
  CU(cuSurfRefSetArray(canvas, array, 0));
  CU(cuTexRefSetAddress(&offset, line, memory, 24));
  CU(cuTexRefSetFormat(line, CU_AD_FORMAT_FLOAT, 1));
  CU(cuTexRefGetArray(&bound, image));
  EQ(bound == array, true);
  sample(results);
  const CUDA_ARRAY_DESCRIPTOR shape{6, 5, CU_AD_FORMAT_FLOAT, 1};
  CU(cuTexRefSetAddress2D(image, &shape, memory, 64));
  CU(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
  CU(cuTexRefSetAddressMode(image, 0, CU_TR_ADDRESS_MODE_BORDER));
  CU(cuTexRefSetFormat(line, CU_AD_FORMAT_FLOAT, 2));
  sample(results + kValues);
  const auto got = download(results, 2 * kValues);
  onGpu("references", {got.begin(), got.end()},
        {0.921875,   0.75,     0.578125, 7, 0.921875,     0.203125, 0.921875, 7,
         0.921875,   0.015625, 0.609375, 7, 0.015625,     0.921875, 0.125,    7,
         0.125,      0.34375,  0.890625, 7, 0.125,        0.71875,  0.9375,   7,
         0.03125,    0,        0.515625, 7, 0.296875,     0,        0,        7,
         0.375,      0.75,     0.578125, 6, 0.5830078125, 0.015625, 0.921875, 6,
         0.28125,    0.34375,  0.609375, 6, 0.4423828125, 0,        0.125,    6,
         0.30859375, 0,        0.890625, 6, 0.384765625,  0,        0.9375,   6,
         0.484375,   0,        0.515625, 6, 0.25,         0,        0,        6});
  CU(cuModuleUnload(module));
}
