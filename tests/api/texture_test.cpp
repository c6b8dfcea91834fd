// What tests/textures cannot record on a GPU: CUDA 11's references, and the lives of handles.
#include <dlfcn.h>

#include <climits>

#include "tests/api/fixture.h"

namespace {

constexpr const char* kPtx = R"(.version 7.1
.target sm_75
.address_size 64
.global .texref image;
.global .surfref canvas;
.visible .entry sample(.param .u64 out, .param .f32 x) {
  .reg .b32 v<4>; .reg .b64 p;
  ld.param.u64 p, [out];
  ld.param.f32 v0, [x];
  tex.1d.v4.f32.f32 {v0, v1, v2, v3}, [image, {v0}];
  st.global.b32 [p], v0;
}
.visible .entry paint(.param .u64 out, .param .f32 x) {
  .reg .b32 v; .reg .b64 p, h; .reg .pred q<2>;
  ld.param.f32 v, [x];
  sust.b.1d.b32.trap [canvas, {4}], {v};
  mov.u64 h, canvas;
  istypep.surfref q0, h;
  istypep.texref q1, h;
  selp.f32 v, 1.0, 0.0, q0;
  @q1 mov.f32 v, 2.0;
  ld.param.u64 p, [out];
  st.global.b32 [p], v;
})";

template <class Result = cudaError_t, class... Arguments>
Result cuda11(const char* name, Arguments... arguments) {
  void* function = dlvsym(RTLD_DEFAULT, name, "libcudart.so.11.0");
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

constexpr cudaChannelFormatDesc kFloat{32, 0, 0, 0, cudaChannelFormatKindFloat};

class Textures : public Api {
 protected:
  void SetUp() override {
    Api::SetUp();
    // As the code that nvcc 11 generates does.
    image = {};
    void** registration = cuda11<void**>("__cudaRegisterFatBinary", kPtx);
    for (const char* name : {kSample, kPaint}) {
      cuda11<void>("__cudaRegisterFunction", registration, name, name, name);
    }
    cuda11<void>("__cudaRegisterTexture", registration, &image, "image", "::image", 1, 0, 0);
    cuda11<void>("__cudaRegisterSurface", registration, &canvas, "canvas", "::canvas", 1, 0);
    results = upload(std::vector<float>(4, -1));
    ASSERT_OK(cudaMallocArray(&array, &kFloat, 2, 0, cudaArraySurfaceLoadStore));
    const float texels[] = {10, 20};
    ASSERT_OK(cudaMemcpy2DToArray(array, 0, 0, texels, 8, 8, 1, cudaMemcpyHostToDevice));
  }

  cudaError_t launch(const char* kernel, float x, int slot) {
    float* out = results + slot;
    void* arguments[] = {&out, &x};
    return cudaLaunchKernel(kernel, 1, 1, arguments, 0, nullptr);
  }

  static constexpr char kSample[] = "sample";
  static constexpr char kPaint[] = "paint";
  static inline struct {
    int normalised;
    cudaTextureFilterMode filter;
    int rest[29];
  } image;
  static inline cudaChannelFormatDesc canvas = kFloat;
  cudaArray_t array = nullptr;
  float* results = nullptr;
};

TEST_F(Textures, EachLaunchSeesAReferenceAsItStoodThen) {
  Gate gate(nullptr);
  ASSERT_OK(launch(kSample, 1, 0));
  ASSERT_OK(cuda11("cudaBindTextureToArray", &image, array, &kFloat));
  ASSERT_OK(launch(kSample, 1, 1));
  image.filter = cudaFilterModeLinear;
  ASSERT_OK(launch(kSample, 1, 2));
  ASSERT_OK(cuda11("cudaUnbindTexture", &image));
  ASSERT_OK(launch(kSample, 1, 3));
  gate.open();
  EXPECT_EQ(download(results, 4), (std::vector<float>{0, 20, 15, 0}));
}

TEST_F(Textures, AReferenceBindsMemoryUpToTheEndOfItsAllocation) {
  float* memory = upload(std::vector<float>{1, 2, 3});
  size_t offset = 9;
  EXPECT_EQ(cuda11("cudaGetTextureAlignmentOffset", &offset, &image),
            cudaErrorInvalidTextureBinding);
  ASSERT_OK(cuda11("cudaBindTexture", &offset, &image, memory + 1, &kFloat, size_t{UINT_MAX}));
  EXPECT_EQ(offset, 0U);
  for (int i = 0; i < 3; ++i) ASSERT_OK(launch(kSample, i, i));
  ASSERT_OK(cuda11("cudaBindTexture2D", &offset, &image, memory, &kFloat, 3UL, 1UL, 32UL));
  ASSERT_OK(launch(kSample, 9, 3));
  EXPECT_EQ(download(results, 4), (std::vector<float>{2, 3, 0, 3}));

  constexpr cudaChannelFormatDesc kInteger{32, 0, 0, 0, cudaChannelFormatKindSigned};
  image.filter = cudaFilterModeLinear;
  EXPECT_EQ(cuda11("cudaBindTexture2D", &offset, &image, memory, &kInteger, 3UL, 1UL, 32UL),
            cudaErrorInvalidFilterSetting);
  EXPECT_EQ(cuda11("cudaUnbindTexture", &canvas), cudaErrorInvalidTexture);
  EXPECT_EQ(cuda11("cudaBindSurfaceToArray", &image, array, &kFloat), cudaErrorInvalidSurface);
}

TEST_F(Textures, ASurfaceReferenceWritesItsArrayAndKnowsItsType) {
  ASSERT_OK(cuda11("cudaBindSurfaceToArray", &canvas, array, &kFloat));
  ASSERT_OK(cuda11("cudaBindTextureToArray", &image, array, &kFloat));
  ASSERT_OK(launch(kPaint, 7, 0));
  ASSERT_OK(launch(kSample, 1, 1));
  EXPECT_EQ(download(results, 2), (std::vector<float>{1, 7}));
}

TEST_F(Textures, HandlesEndWithTheirObjectsAndTheirContext) {
  const cudaResourceDesc resource{cudaResourceTypeArray, {.array = {array}}};
  cudaTextureDesc sampling{.seamlessCubemap = 1};  // past the end of CUDA 11's structure
  cudaTextureObject_t texture = 0;
  ASSERT_OK(cuda11("cudaCreateTextureObject", &texture, &resource, &sampling, nullptr));
  ASSERT_OK(cuda11("cudaGetTextureObjectTextureDesc", &sampling, texture));
  EXPECT_EQ(sampling.seamlessCubemap, 1);
  ASSERT_OK(cudaGetTextureObjectTextureDesc(&sampling, texture));
  EXPECT_EQ(sampling.seamlessCubemap, 0);
  EXPECT_EQ(cudaDestroySurfaceObject(texture), cudaErrorInvalidValue);

  size_t before = 0;
  size_t after = 0;
  ASSERT_OK(cudaMemGetInfo(&before, nullptr));
  ASSERT_OK(cudaFreeArray(array));
  ASSERT_OK(cudaMemGetInfo(&after, nullptr));
  EXPECT_GT(after, before);
  EXPECT_EQ(cudaFreeArray(array), cudaErrorInvalidResourceHandle);
  ASSERT_OK(cudaDeviceReset());
  EXPECT_EQ(cudaDestroyTextureObject(texture), cudaErrorInvalidValue);
  const cudaChannelFormatDesc compressed{8, 8, 8, 8, cudaChannelFormatKindUnsignedBlockCompressed1};
  EXPECT_EQ(cudaMallocArray(&array, &compressed, 4, 4), cudaErrorNotSupported);
}

}  // namespace
