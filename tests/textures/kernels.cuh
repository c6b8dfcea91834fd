// One small kernel for each form of the texture and surface instructions.
#pragma once

#include <map>

#include "model.h"

using Kernel = void (*)(unsigned long long, const Probe*, uint4*);

// In TEXT, %0 to %3 are the results, which start as data to store. The inputs follow.
#define TO "{%0, %1, %2, %3}"
#define X "%5"
#define XY "%5, %6"
#define XYZ "%5, %6, %7"
#define LEVEL "%8"
#define I "%9"
#define IJ "%9, %10"
#define IJK "%9, %10, %11"
#define LAYER "%12"
#define SLOPE "%13"
#define AT(coordinates) "[%4, {" coordinates "}]"
#define ZERO "0f00000000"
#define FORM(name, TEXT)                                                                        \
  __global__ void name(unsigned long long handle, const Probe* probes, uint4* results) {        \
    const Probe p = probes[threadIdx.x];                                                        \
    uint4 r = results[threadIdx.x];                                                             \
    asm volatile("{" TEXT ";}"                                                                  \
                 : "+r"(r.x), "+r"(r.y), "+r"(r.z), "+r"(r.w)                                   \
                 : "l"(handle), "f"(p.x), "f"(p.y), "f"(p.z), "f"(p.level), "r"(p.i), "r"(p.j), \
                   "r"(p.k), "r"(p.layer), "f"(p.slope)                                         \
                 : "memory");                                                                   \
    results[threadIdx.x] = r;                                                                   \
  }

FORM(fetchFloat, "tex.1d.v4.f32.s32 " TO ", " AT(I))
FORM(fetchInteger, "tex.1d.v4.s32.s32 " TO ", " AT(I))
FORM(fetch2d, "tex.2d.v4.f32.s32 " TO ", " AT(IJ))
FORM(tex1d, "tex.1d.v4.f32.f32 " TO ", " AT(X))
FORM(tex2d, "tex.2d.v4.f32.f32 " TO ", " AT(XY))
FORM(tex2dInteger, "tex.2d.v4.u32.f32 " TO ", " AT(XY))
FORM(tex2dOffset, "tex.2d.v4.f32.f32 " TO ", " AT(XY) ", {-2, 1}")
FORM(tex2dHalves, "tex.2d.v2.f16x2.f32 {%0, %1}, " AT(XY) ";"
     ".reg .b16 h<4>; mov.b32 {h0, h1}, %0; mov.b32 {h2, h3}, %1; cvt.f32.f16 %0, h0;"
     "cvt.f32.f16 %1, h1; cvt.f32.f16 %2, h2; cvt.f32.f16 %3, h3")
FORM(tex2dHalf, ".reg .b16 h<4>; tex.2d.v4.f16.f32 {h0, h1, h2, h3}, " AT(XY) ";"
     "cvt.f32.f16 %0, h0; cvt.f32.f16 %1, h1; cvt.f32.f16 %2, h2; cvt.f32.f16 %3, h3")
FORM(tex3d, "tex.3d.v4.f32.f32 " TO ", " AT(XYZ ", %7"))
FORM(texLayers1d, "tex.a1d.v4.f32.f32 " TO ", " AT(LAYER ", " X))
FORM(texLayers2d, "tex.a2d.v4.f32.f32 " TO ", " AT(LAYER ", " XY ", %6"))
FORM(texCube, "tex.cube.v4.f32.f32 " TO ", " AT(XYZ ", %7"))
FORM(texCubes, "tex.acube.v4.f32.f32 " TO ", " AT(LAYER ", " XYZ))
FORM(level2d, "tex.level.2d.v4.f32.f32 " TO ", " AT(XY) ", " LEVEL)
FORM(level3d, "tex.level.3d.v4.f32.f32 " TO ", " AT(XYZ ", %7") ", " LEVEL)
FORM(levelLayers, "tex.level.a2d.v4.f32.f32 " TO ", " AT(LAYER ", " XY ", %6") ", " LEVEL)
FORM(levelCube, "tex.level.cube.v4.f32.f32 " TO ", " AT(XYZ ", %7") ", " LEVEL)
FORM(grad1d, "tex.grad.1d.v4.f32.f32 " TO ", " AT(X) ", {" SLOPE "}, {" ZERO "}")
FORM(grad2d,
     "tex.grad.2d.v4.f32.f32 " TO ", " AT(XY) ", {" SLOPE ", " ZERO "}, {" ZERO ", " SLOPE "}")
FORM(gatherRed, "tld4.r.2d.v4.f32.f32 " TO ", " AT(XY))
FORM(gatherGreen, "tld4.g.2d.v4.f32.f32 " TO ", " AT(XY) ", {1, -1}")
FORM(gatherLayers, "tld4.r.a2d.v4.f32.f32 " TO ", " AT(LAYER ", " XY ", %6"))
FORM(gatherCube, "tld4.r.cube.v4.f32.f32 " TO ", " AT(XYZ ", %7"))

FORM(textureSize,
     "txq.width.b32 %0, [%4]; txq.height.b32 %1, [%4]; txq.depth.b32 %2, [%4];"
     "txq.num_mipmap_levels.b32 %3, [%4]")
FORM(levelSize,
     "txq.level.width.b32 %0, [%4], 1; txq.level.height.b32 %1, [%4], 2;"
     "txq.level.depth.b32 %2, [%4], 1; txq.array_size.b32 %3, [%4]")
FORM(surfaceSize,
     "suq.width.b32 %0, [%4]; suq.height.b32 %1, [%4]; suq.depth.b32 %2, [%4];"
     "suq.array_size.b32 %3, [%4]")
FORM(textureModes,
     "txq.normalized_coords.b32 %0, [%4]; txq.filter_mode.b32 %1, [%4];"
     "txq.channel_data_type.b32 %2, [%4]; txq.channel_order.b32 %3, [%4]")

const std::map<Kernel, Form> kForms{
    {fetchFloat, {.axes = 1, .integers = true}},
    {fetchInteger, {.axes = 1, .integers = true}},
    {fetch2d, {.integers = true}},
    {tex1d, {.axes = 1}},
    {tex2d, {}},
    {tex2dInteger, {}},
    {tex2dOffset, {.offset = {-2, 1}}},
    {tex2dHalves, {}},
    {tex2dHalf, {}},
    {tex3d, {.axes = 3}},
    {texLayers1d, {.axes = 1, .layered = true}},
    {texLayers2d, {.layered = true}},
    {texCube, {.cube = true}},
    {texCubes, {.layered = true, .cube = true}},
    {level2d, {.level = Form::Given}},
    {level3d, {.axes = 3, .level = Form::Given}},
    {levelLayers, {.layered = true, .level = Form::Given}},
    {levelCube, {.cube = true, .level = Form::Given}},
    {grad1d, {.axes = 1, .level = Form::Gradient}},
    {grad2d, {.level = Form::Gradient}},
    {gatherRed, {.gathered = 0}},
    {gatherGreen, {.offset = {1, -1}, .gathered = 1}},
    {gatherLayers, {.layered = true, .gathered = 0}},
    {gatherCube, {.cube = true, .gathered = 0}},
};

FORM(load1d, "suld.b.1d.v4.b32.zero " TO ", " AT(I))
FORM(load2dClamp, "suld.b.2d.v2.b32.clamp {%0, %1}, " AT(IJ))
FORM(load2dBytes, ".reg .b16 h<2>; suld.b.2d.v2.b8.zero {h0, h1}, " AT(IJ) ";"
     "cvt.u32.u8 %0, h0; cvt.u32.u8 %1, h1")
FORM(load3d, ".reg .b64 d; suld.b.3d.b64.clamp {d}, " AT(IJK ", %11") "; mov.b64 {%0, %1}, d")
FORM(loadLayers1d, "suld.b.a1d.b32.zero {%0}, " AT(LAYER ", " I))
FORM(loadLayers2d, "suld.b.a2d.b32.clamp {%0}, " AT(LAYER ", " IJ ", %10"))
FORM(store1d, "sust.b.1d.v2.b32.zero " AT(I) ", {%0, %1}")
FORM(store2d, "sust.b.2d.b32.trap " AT(IJ) ", {%0}")
FORM(store3d, ".reg .b16 h; cvt.u16.u32 h, %0; sust.b.3d.b16.zero " AT(IJK ", %11") ", {h}")
FORM(storeLayers, "sust.b.a2d.b32.zero " AT(LAYER ", " IJ ", %10") ", {%0}")
FORM(storeFormatted, "sust.p.2d.v4.b32.zero " AT(IJ) ", " TO)
FORM(reduceAdd, "sured.b.add.2d.u32.zero " AT(IJ) ", %0")
FORM(reduceLeast, "sured.b.min.2d.s32.zero " AT(IJ) ", %0")
FORM(reduceMost, "sured.b.max.2d.u32.zero " AT(IJ) ", %0")
FORM(reduceBits, "sured.b.or.2d.b32.zero " AT(IJ) ", %0")

// Divergent lanes, each with its own texture or with none.
__global__ void divergent(const cudaTextureObject_t* textures, const Probe* probes,
                          float* results) {
  const cudaTextureObject_t texture = textures[threadIdx.x];
  const Probe p = probes[threadIdx.x];
  if (texture != 0) results[threadIdx.x] = tex2D<float>(texture, p.x, p.y);
}

constexpr const char* kReferencesPtx = R"(.version 7.1
.target sm_86
.address_size 64
.global .texref image;
.global .texref line;
.global .surfref canvas;
.visible .entry sample(.param .u64 out) {
  .reg .b32 i, x, v<4>, w<4>; .reg .b64 p, h; .reg .pred q;
  ld.param.u64 p, [out];
  mov.u32 i, %tid.x;
  mad.wide.u32 p, i, 16, p;
  cvt.rn.f32.u32 x, i;
  mul.f32 x, x, 0.75;
  tex.2d.v4.f32.f32 {v0, v1, v2, v3}, [image, {x, x}];
  tex.1d.v4.f32.s32 {w0, w1, w2, w3}, [line, {i}];
  shl.b32 i, i, 2;
  suld.b.2d.b32.zero {v1}, [canvas, {i, 1}];
  txq.width.b32 v2, [image];
  cvt.rn.f32.u32 v2, v2;
  st.global.v4.b32 [p], {v0, w0, v1, v2};
})";
