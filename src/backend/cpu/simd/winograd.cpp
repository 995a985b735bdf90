#include "backend/cpu/simd/winograd.h"

#include <algorithm>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/epilogue-inl.h"
#include "backend/cpu/simd/winograd_forms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

// Calls body(Form).
template <class Body>
HWY_INLINE void with_form(const Patches& grid, const Body& body) {
  if (grid.size == 5) return body(Form<5, 2>());
  grid.tile == 4 ? body(Form<3, 4>()) : body(Form<3, 2>());
}

// load(index) and store(index, vector) count through a square row by row. All loads come first.
template <class Transform, class Load, class Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  Vector halfway[kIn][kOut];
  Vector in[kIn];
  Vector out[kOut];
#pragma GCC unroll 6
  for (int column = 0; column < kIn; ++column) {
#pragma GCC unroll 6
    for (int row = 0; row < kIn; ++row) in[row] = load(row * kIn + column);
    Transform::apply(in, halfway[column]);
  }
#pragma GCC unroll 6
  for (int row = 0; row < kOut; ++row) {
#pragma GCC unroll 6
    for (int column = 0; column < kIn; ++column) in[column] = halfway[column][row];
    Transform::apply(in, out);
#pragma GCC unroll 6
    for (int column = 0; column < kOut; ++column) store(row * kOut + column, out[column]);
  }
}

// Walks the patches in order, without dividing.
struct Cursor {
  std::int64_t sample;
  std::int64_t top;
  std::int64_t left;

  Cursor(const Patches& grid, std::int64_t patch)
      : sample(patch / grid.per_sample()),
        top(patch / grid.across() % grid.down() * grid.tile),
        left(patch % grid.across() * grid.tile) {}

  HWY_INLINE void advance(const Patches& grid) {
    if ((left += grid.tile) < grid.output.width) return;
    left = 0;
    if ((top += grid.tile) < grid.output.height) return;
    top = 0;
    ++sample;
  }

  // Where a pixel near the patch starts in `image`, or -1 if it lies outside.
  HWY_INLINE std::int64_t offset(const Image& image, std::int64_t down, std::int64_t across) const {
    const std::int64_t y = top + down;
    const std::int64_t x = left + across;
    const bool inside = y >= 0 && y < image.height && x >= 0 && x < image.width;
    return inside ? ((sample * image.height + y) * image.width + x) * image.channels : -1;
  }

  template <int kSide>
  HWY_INLINE void point_at(const Image& image, std::int64_t padding, const float* data,
                           const float* zeros, const float** pixels) const {
    const std::int64_t y = top - padding;
    const std::int64_t x = left - padding;
    const bool inside = y >= 0 && x >= 0 && y + kSide <= image.height && x + kSide <= image.width;
    const std::int64_t first = ((sample * image.height + y) * image.width + x) * image.channels;
#pragma GCC unroll 6
    for (int row = 0; row < kSide; ++row) {
      const bool row_inside = y + row >= 0 && y + row < image.height;
#pragma GCC unroll 6
      for (int column = 0; column < kSide; ++column) {
        const bool there = inside || (row_inside && x + column >= 0 && x + column < image.width);
        pixels[row * kSide + column] =
            there ? data + (first + (row * image.width + column) * image.channels) : zeros;
      }
    }
  }
};

template <class Transform>
HWY_NOINLINE HWY_FLATTEN void transform_in_place(float* planes, std::int64_t plane_stride,
                                                 std::int64_t count) {
  for (float* at = planes; at < planes + count; at += kLanes) {
    transform_square<Transform>([&](int i) HWY_ATTR { return Whole().load(at + i * plane_stride); },
                                [&](int i, Vector value)
                                    HWY_ATTR { Whole().store(value, at + i * plane_stride); });
  }
}

template <class F, bool kNormalises>
HWY_NOINLINE HWY_FLATTEN void inputs_to_planes(const Patches& grid, const float* input,
                                               const Prologue& prologue, const float* zeros,
                                               Range patches, Range channels,
                                               const Planes& planes) {
  const Patches g = grid;
  const Prologue p = prologue;
  const float ceiling = ceiling_of(p.clamp);
  const float floor = floor_of(p.clamp);
  const std::int64_t stride = planes.plane_stride;
  Cursor cursor(g, patches.begin);
  for (std::int64_t row = 0; row < patches.size(); ++row, cursor.advance(g)) {
    const float* pixels[F::kSide * F::kSide];
    cursor.point_at<F::kSide>(g.input, g.padding, input + channels.begin, zeros, pixels);
    float* to = planes.data + row * planes.row_stride;
    for_each_vector(channels.size(), [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Norm norm(kNormalises ? p : Prologue(), channels.begin + c, lanes);
      transform_square<InputTransform<F>>(
          [&](int i) HWY_ATTR {
            const Vector value = lanes.load(pixels[i] + c);
            return kNormalises && pixels[i] != zeros ? clip(norm(value), floor, ceiling) : value;
          },
          [&](int i, Vector value) HWY_ATTR { Whole().store(value, to + i * stride + c); });
    });
  }
}

template <class F>
HWY_NOINLINE HWY_FLATTEN void planes_to_outputs(const Patches& grid, const Planes& planes,
                                                Range patches, Range channels,
                                                const Epilogue& epilogue) {
  constexpr int kPixels = F::kTile * F::kTile;
  constexpr int kGroup = 16 / kPixels;      // patches for each run of the epilogue
  constexpr int kSpare = kPixels * kGroup;  // the row that takes pixels beyond the image
  HWY_ALIGN float values[kSpare + 1][kMostOutputChannels];
  std::int64_t offsets[kSpare];
  int rows[kGroup][kPixels];
  const std::int64_t stride = planes.plane_stride;
  Cursor cursor(grid, patches.begin);
  for (std::int64_t first = 0; first < patches.size(); first += kGroup) {
    const int count = static_cast<int>(std::min<std::int64_t>(kGroup, patches.size() - first));
    Results results{values[0],      kMostOutputChannels, offsets,   0,
                    channels.begin, channels.size(),     first == 0};
    for (int patch = 0; patch < count; ++patch, cursor.advance(grid)) {
      for (int i = 0; i < kPixels; ++i) {
        const std::int64_t at = cursor.offset(grid.output, i / F::kTile, i % F::kTile);
        rows[patch][i] = at < 0 ? kSpare : results.rows;
        if (at >= 0) offsets[results.rows++] = at;
      }
    }
    prefetch_for(epilogue, offsets, results.rows, channels.begin, channels.size());
    for (int patch = 0; patch < count; ++patch) {
      const float* from = planes.data + (first + patch) * planes.row_stride;
      for (std::int64_t c = 0; c < channels.size(); c += kLanes) {
        transform_square<Combination<F, F::kTile, false>>(
            [&](int i) HWY_ATTR { return Whole().load(from + i * stride + c); },
            [&](int i, Vector value)
                HWY_ATTR { Whole().store(value, values[rows[patch][i]] + c); });
      }
    }
    finish(epilogue, results);
  }
}

template <class F>
HWY_NOINLINE HWY_FLATTEN void gradients_to_planes(const Patches& grid, const float* dy,
                                                  const float* zeros, Range patches, Range channels,
                                                  const Planes& planes) {
  const std::int64_t stride = planes.plane_stride;
  Cursor cursor(grid, patches.begin);
  for (std::int64_t row = 0; row < patches.size(); ++row, cursor.advance(grid)) {
    const float* pixels[F::kTile * F::kTile];
    cursor.point_at<F::kTile>(grid.output, 0, dy + channels.begin, zeros, pixels);
    for (std::int64_t first = 0; first < channels.size(); first += planes.row_stride) {
      const std::int64_t width = std::min(planes.row_stride, channels.size() - first);
      float* to = planes.data + first * patches.size() + row * round_up(width, kLanes);
      for_each_vector(width, [&](std::int64_t c, auto lanes) HWY_ATTR {
        transform_square<Evaluation<F, F::kTile, false>>(
            [&](int i) HWY_ATTR { return lanes.load(pixels[i] + first + c); },
            [&](int i, Vector value) HWY_ATTR { Whole().store(value, to + i * stride + c); });
      });
    }
  }
}

}  // namespace

void transform_inputs(const Patches& grid, const float* input, const Prologue& prologue,
                      const float* zeros, Range patches, Range channels, const Planes& planes) {
  with_form(grid, [&]<class F>(F /*form*/) HWY_ATTR {
    (prologue.terms != nullptr
         ? inputs_to_planes<F, true>
         : inputs_to_planes<F, false>)(grid, input, prologue, zeros, patches, channels, planes);
  });
}

void transform_outputs(const Patches& grid, const Planes& planes, Range patches, Range channels,
                       const Epilogue& epilogue) {
  with_form(grid, [&]<class F>(F /*form*/) HWY_ATTR {
    planes_to_outputs<F>(grid, planes, patches, channels, epilogue);
  });
}

void transform_output_gradients(const Patches& grid, const float* dy, const float* zeros,
                                Range patches, Range channels, const Planes& planes) {
  with_form(grid, [&]<class F>(F /*form*/) HWY_ATTR {
    gradients_to_planes<F>(grid, dy, zeros, patches, channels, planes);
  });
}

void transform_weights(const Patches& grid, float* planes, std::int64_t plane_stride,
                       std::int64_t count) {
  with_form(grid, [&]<class F>(F /*form*/) HWY_ATTR {
    transform_in_place<Evaluation<F, F::kSize, true>>(planes, plane_stride, count);
  });
}

void transform_weight_gradients(const Patches& grid, float* planes, std::int64_t plane_stride,
                                std::int64_t count) {
  with_form(grid, [&]<class F>(F /*form*/) HWY_ATTR {
    transform_in_place<Combination<F, F::kSize, true>>(planes, plane_stride, count);
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(transform_inputs);
HWY_EXPORT(transform_outputs);
HWY_EXPORT(transform_output_gradients);
HWY_EXPORT(transform_weights);
HWY_EXPORT(transform_weight_gradients);

void transform_inputs(const Patches& grid, const float* input, const Prologue& prologue,
                      const float* zeros, Range patches, Range channels, const Planes& planes) {
  HWY_DYNAMIC_DISPATCH(transform_inputs)(grid, input, prologue, zeros, patches, channels, planes);
}

void transform_outputs(const Patches& grid, const Planes& planes, Range patches, Range channels,
                       const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(transform_outputs)(grid, planes, patches, channels, epilogue);
}

void transform_output_gradients(const Patches& grid, const float* dy, const float* zeros,
                                Range patches, Range channels, const Planes& planes) {
  HWY_DYNAMIC_DISPATCH(transform_output_gradients)(grid, dy, zeros, patches, channels, planes);
}

void transform_weights(const Patches& grid, float* planes, std::int64_t plane_stride,
                       std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(transform_weights)(grid, planes, plane_stride, count);
}

void transform_weight_gradients(const Patches& grid, float* planes, std::int64_t plane_stride,
                                std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(transform_weight_gradients)(grid, planes, plane_stride, count);
}

}  // namespace flatout::cpu
#endif
