// An ordinary CUDA program: path-traces spheres at sunset, one thread for each pixel, into a PNG.
// nvcc: -O2 -arch=sm_75 -lpng
#include <png.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kWidth = 960;
constexpr int kHeight = 540;
constexpr int kBounces = 6;
constexpr int kSpheres = 16;
constexpr float kPi = 3.14159265f;
constexpr float kFar = 1e9f;

struct Vec {
  float x, y, z;
};
__device__ Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Vec operator*(Vec a, Vec b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ Vec operator*(Vec a, float s) { return {a.x * s, a.y * s, a.z * s}; }
__device__ float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ Vec unit(Vec a) { return a * rsqrtf(dot(a, a) + 1e-20f); }
__device__ Vec blend(Vec a, Vec b, float t) { return a + (b - a) * t; }

enum class Material { Paint, Metal, Glass };
struct Sphere {
  Vec centre;
  float radius;
  Vec colour;
  Material material;
};
__constant__ Sphere scene[kSpheres];

struct Random {
  unsigned state;

  __device__ float next() {
    state = state * 747796405u + 2891336453u;
    const unsigned mixed = (state ^ state >> 16) * 0x7feb352du;
    return ((mixed ^ mixed >> 15) >> 8) * 0x1p-24f;
  }
  __device__ Vec direction() {
    const float y = 2 * next() - 1;
    const float angle = 2 * kPi * next();
    const float radius = sqrtf(1 - y * y);
    return {radius * __cosf(angle), y, radius * __sinf(angle)};
  }
};

__device__ Vec sky(Vec direction) {
  const float height = sqrtf(fmaxf(direction.y, 0));
  const float sun = fmaxf(dot(direction, Vec{-0.8f, 0.53f, 0.28f}) - 0.5f, 0) * 2;
  return blend({1.0f, 0.5f, 0.28f}, {0.04f, 0.17f, 0.5f}, fminf(height * 1.7f, 1)) +
         Vec{4, 3.1f, 2.1f} * (sun * sun);
}

// Returns the distance to the nearest surface, and its sphere or -1 for the floor.
__device__ float intersect(Vec origin, Vec direction, int& nearest) {
  float distance = direction.y < -1e-4f && origin.y > 1e-3f ? -origin.y / direction.y : kFar;
  nearest = -1;
  for (int i = 0; i < kSpheres; ++i) {
    const Vec offset = scene[i].centre - origin;
    const float along = dot(offset, direction);
    const float square = along * along - dot(offset, offset) + scene[i].radius * scene[i].radius;
    if (square <= 0) continue;
    const float half_chord = sqrtf(square);
    const float t = along - half_chord > 1e-3f ? along - half_chord : along + half_chord;
    if (t > 1e-3f && t < distance) {
      distance = t;
      nearest = i;
    }
  }
  return distance;
}

// Turns the ray at a surface, and returns the share of each colour that the surface passes on.
__device__ Vec scatter(Vec& direction, Vec normal, Vec colour, Material material, Random& random) {
  const bool inside = dot(direction, normal) > 0;
  if (inside) normal = normal * -1;
  const float cosine = -dot(direction, normal);
  const float grazing = 1 - cosine;
  const float shine = 0.04f + 0.96f * grazing * grazing * grazing * grazing * grazing;
  const float ratio = inside ? 1.5f : 1 / 1.5f;
  const float refraction = 1 - ratio * ratio * (1 - cosine * cosine);

  if (material == Material::Metal || random.next() < shine || refraction < 0) {
    direction = unit(direction + normal * (2 * cosine));
    return material == Material::Metal ? colour : Vec{1, 1, 1};
  }
  direction = unit(material == Material::Glass
                       ? direction * ratio + normal * (ratio * cosine - sqrtf(refraction))
                       : normal + random.direction());
  return colour;
}

__device__ Vec trace(Vec origin, Vec direction, Random& random) {
  Vec share{1, 1, 1};
  for (int bounce = 0; bounce < kBounces; ++bounce) {
    int nearest;
    const float distance = intersect(origin, direction, nearest);
    if (distance == kFar) return share * sky(direction);
    origin = origin + direction * distance;
    const bool dark = (int(floorf(origin.x)) + int(floorf(origin.z))) & 1;
    Sphere hit{origin - Vec{0, 1, 0}, 1, Vec{1, 1, 1} * (dark ? 0.12f : 0.6f), Material::Paint};
    if (nearest >= 0) hit = scene[nearest];
    share = share * scatter(direction, unit(origin - hit.centre), hit.colour, hit.material, random);
  }
  return {0, 0, 0};
}

__device__ unsigned char encode(float light) { return 255 * sqrtf(__saturatef(light)); }

__global__ void render(uchar4* image, int samples) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= kWidth || y >= kHeight) return;
  Random random{(y * kWidth + x) * 0x9e3779b9u};
  Vec sum{0, 0, 0};
  for (int i = 0; i < samples; ++i) {
    const float right = (x + random.next() - kWidth / 2) / kHeight;
    const float up = (kHeight / 2 - y - random.next()) / kHeight;
    sum = sum + trace({0, 2.2f, 8.5f}, unit({right, up - 0.34f, -1.7f}), random);
  }
  sum = sum * (1.0f / samples);
  image[y * kWidth + x] = {encode(sum.x), encode(sum.y), encode(sum.z), 255};
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// Three large spheres in a ring of small ones that runs through the hues.
std::vector<Sphere> makeScene() {
  std::vector<Sphere> spheres{{{-2.05f, 1, -0.5f}, 1, {0.8f, 0.08f, 0.06f}, Material::Paint},
                              {{0, 1, 0.3f}, 1, {0.97f, 1, 1}, Material::Glass},
                              {{2.05f, 1, -0.5f}, 1, {0.95f, 0.8f, 0.5f}, Material::Metal}};
  const int ring = kSpheres - spheres.size();
  for (int i = 0; i < ring; ++i) {
    const float angle = 2 * kPi * (i + 0.5f) / ring;
    const auto hue = [&](int third) { return 0.47f + 0.44f * cosf(2 * angle + third * 2.1f); };
    spheres.push_back({{3.6f * sinf(angle), 0.3f, 2.7f * cosf(angle) - 0.3f},
                       0.3f,
                       {hue(0), hue(1), hue(2)},
                       i % 3 == 1 ? Material::Metal : Material::Paint});
  }
  return spheres;
}

double secondsToRender(uchar4* image, int samples) {
  const auto start = std::chrono::steady_clock::now();
  const dim3 block(16, 8);
  const dim3 grid((kWidth + block.x - 1) / block.x, (kHeight + block.y - 1) / block.y);
  render<<<grid, block>>>(image, samples);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Each character shows two cells of the picture, as its foreground and its background.
void preview(const std::vector<uchar4>& image) {
  constexpr int kCell = kWidth / 80;
  const auto set_colour = [&](int layer, int left, int top) {
    int r = 0, g = 0, b = 0;
    constexpr int kArea = kCell * kCell;
    for (int i = 0; i < kArea; ++i) {
      const uchar4 pixel = image[(top + i / kCell) * kWidth + left + i % kCell];
      r += pixel.x, g += pixel.y, b += pixel.z;
    }
    std::printf("\033[%d;2;%d;%d;%dm", layer, r / kArea, g / kArea, b / kArea);
  };
  for (int top = 0; top + 2 * kCell <= kHeight; top += 2 * kCell) {
    for (int left = 0; left < kWidth; left += kCell) {
      set_colour(38, left, top);
      set_colour(48, left, top + kCell);
      std::printf("\u2580");
    }
    std::printf("\033[0m\n");
  }
}

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "spheres.png";
  const int samples = argc > 2 ? std::atoi(argv[2]) : 64;
  if (argc > 3 || samples < 1 || path[0] == '-') {
    std::fprintf(stderr, "Usage: %s [PICTURE.png [PATHS_PER_PIXEL]]\n", argv[0]);
    return 2;
  }

  cudaDeviceProp device;
  check(cudaGetDeviceProperties(&device, 0));
  check(cudaMemcpyToSymbol(scene, makeScene().data(), sizeof scene));
  std::vector<uchar4> image(kWidth * kHeight);
  const size_t bytes = image.size() * sizeof(uchar4);
  uchar4* device_image;
  check(cudaMalloc(&device_image, bytes));
  const double warm_up = secondsToRender(device_image, 1);
  const double seconds = secondsToRender(device_image, samples);
  check(cudaMemcpy(image.data(), device_image, bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(device_image));

  png_image png{nullptr, PNG_IMAGE_VERSION, kWidth, kHeight, PNG_FORMAT_RGBA};
  if (!png_image_write_to_file(&png, path, 0, image.data(), 0, nullptr)) {
    std::fprintf(stderr, "Cannot write %s: %s\n", path, png.message);
    return 1;
  }
  if (isatty(STDOUT_FILENO)) preview(image);
  std::printf("Traced %zu paths in %.2f s on %s, after %.2f s of warm-up. Wrote %s\n",
              image.size() * samples, seconds, device.name, warm_up, path);
}
