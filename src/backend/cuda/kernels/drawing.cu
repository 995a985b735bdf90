#include "backend/cuda/drawing.h"
#include "backend/cuda/kernels/common.cuh"

namespace flatout::cuda {
namespace {

// The inputs that one output pixel takes along one axis. As on the CPU, the filter is cut off at
// the pixels that the box touches.
struct Footprint {
  float centre;
  float inverse_stretch;
  int begin;
  int end;
  bool bicubic;

  __device__ Footprint(int output, int outputs, float origin, float length, int inputs, bool cubic)
      : bicubic(cubic) {
    const float scale = length / static_cast<float>(outputs);
    const float stretch = fmaxf(scale, 1);
    const float reach = (bicubic ? 2.0F : 1.0F) * stretch;
    const int lowest = std::min(std::max(static_cast<int>(origin), 0), inputs - 1);
    const int highest =
        std::max(std::min(static_cast<int>(ceilf(origin + length)), inputs), lowest + 1);
    centre = origin + (static_cast<float>(output) + 0.5F) * scale;
    inverse_stretch = 1 / stretch;
    begin = std::min(std::max(static_cast<int>(roundf(centre - reach)), lowest), highest - 1);
    end = std::max(std::min(static_cast<int>(roundf(centre + reach)), highest), begin + 1);
  }

  // A triangle, or Keys' cubic with a = -0.5.
  __device__ float weight(int input) const {
    const float x = fabsf((static_cast<float>(input) + 0.5F - centre) * inverse_stretch);
    if (!bicubic) return fmaxf(1 - x, 0);
    if (x < 1) return (1.5F * x - 2.5F) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5F : 0;
  }
};

struct Canvas {
  int height;
  int width;
  int channels;
  bool bicubic;
  const Drawing* drawings;
  std::uint8_t* batch;
};

__device__ std::uint8_t level_of(float value) {
  return static_cast<std::uint8_t>(fminf(fmaxf(rintf(value), 0), 255));
}

// A column of blocks for each image, and a thread for each of its output pixels.
__global__ void draw_pixels(Canvas canvas) {
  const Drawing image = canvas.drawings[blockIdx.x];
  const DeviceImage::Placement& place = image.placement;
  const int pixels = canvas.height * canvas.width;
  for (auto pixel = static_cast<int>(blockIdx.y * kThreads + threadIdx.x); pixel < pixels;
       pixel += static_cast<int>(gridDim.y) * kThreads) {
    const int y = (place.flip ? canvas.height - 1 - pixel / canvas.width : pixel / canvas.width) -
                  place.shift_down;
    const int x = pixel % canvas.width - place.shift_right;
    float red = 0;
    float green = 0;
    float blue = 0;
    float total = 0;
    if (y >= 0 && y < canvas.height && x >= 0 && x < canvas.width) {
      const Footprint down(y, canvas.height, place.top, place.height, image.height, canvas.bicubic);
      const Footprint across(place.mirror ? canvas.width - 1 - x : x, canvas.width, place.left,
                             place.width, image.width, canvas.bicubic);
      const int next = image.channels == 3 ? 1 : 0;
      for (int row = down.begin; row < down.end; ++row) {
        const float row_weight = down.weight(row);
        for (int column = across.begin; column < across.end; ++column) {
          const float weight = row_weight * across.weight(column);
          const std::uint8_t* from =
              image.pixels + (std::int64_t{row} * image.width + column) * image.channels;
          red += weight * static_cast<float>(from[0]);
          green += weight * static_cast<float>(from[next]);
          blue += weight * static_cast<float>(from[2 * next]);
          total += weight;
        }
      }
    }
    const float gain = total != 0 ? 1 / total : 0;
    std::uint8_t* to = canvas.batch + (std::int64_t{image.row} * pixels + pixel) * canvas.channels;
    if (canvas.channels == 1) {
      to[0] = level_of((0.299F * red + 0.587F * green + 0.114F * blue) * gain);
    } else {
      to[0] = level_of(red * gain);
      to[1] = level_of(green * gain);
      to[2] = level_of(blue * gain);
    }
  }
}

}  // namespace

void draw_images(const Gpu& gpu, const DeviceImageOptions& options, const Drawing* drawings,
                 int count, void* batch) {
  launch(gpu, draw_pixels,
         {static_cast<unsigned>(count), blocks_for(gpu, options.height * options.width).x},
         {options.height, options.width, options.channels, options.bicubic, drawings,
          static_cast<std::uint8_t*>(batch)});
}

}  // namespace flatout::cuda
