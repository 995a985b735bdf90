#include "backend/cpu/simd/winograd.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

// Each transform is one small matrix, applied down and then across. The first three taps of a
// window make four planes by F(2, 3), and any other two make three more by F(2, 2).
constexpr int side_of_planes(int size) { return size == 3 ? 4 : 7; }

template <int kSize>
struct InputTransform {
  static constexpr int kIn = kSize + 1;
  static constexpr int kOut = side_of_planes(kSize);
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    out[0] = hn::Sub(in[0], in[2]);
    out[1] = hn::Add(in[1], in[2]);
    out[2] = hn::Sub(in[2], in[1]);
    out[3] = hn::Sub(in[3], in[1]);
    if constexpr (kSize == 5) {
      out[4] = hn::Sub(in[3], in[4]);
      out[5] = in[4];
      out[6] = hn::Sub(in[5], in[4]);
    }
  }
};

template <int kSize>
struct OutputTransform {
  static constexpr int kIn = side_of_planes(kSize);
  static constexpr int kOut = 2;
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    out[0] = hn::Add(hn::Add(in[1], in[2]), in[0]);
    out[1] = hn::Add(hn::Sub(in[1], in[2]), in[3]);
    if constexpr (kSize == 5) {
      out[0] = hn::Add(out[0], hn::Add(in[4], in[5]));
      out[1] = hn::Add(out[1], hn::Add(in[5], in[6]));
    }
  }
};

template <int kSize>
struct OutputGradientTransform {
  static constexpr int kIn = 2;
  static constexpr int kOut = side_of_planes(kSize);
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    out[0] = in[0];
    out[1] = hn::Add(in[0], in[1]);
    out[2] = hn::Sub(in[0], in[1]);
    out[3] = in[1];
    if constexpr (kSize == 5) {
      out[4] = in[0];
      out[5] = out[1];
      out[6] = in[1];
    }
  }
};

template <int kSize>
struct WeightTransform {
  static constexpr int kIn = kSize;
  static constexpr int kOut = side_of_planes(kSize);
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    const Vector ends = hn::Mul(hn::Add(in[0], in[2]), splat(0.5F));
    out[0] = in[0];
    out[1] = hn::MulAdd(in[1], splat(0.5F), ends);
    out[2] = hn::NegMulAdd(in[1], splat(0.5F), ends);
    out[3] = in[2];
    if constexpr (kSize == 5) {
      out[4] = in[3];
      out[5] = hn::Add(in[3], in[4]);
      out[6] = in[4];
    }
  }
};

template <int kSize>
struct WeightGradientTransform {
  static constexpr int kIn = side_of_planes(kSize);
  static constexpr int kOut = kSize;
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    const Vector middle = hn::Mul(hn::Add(in[1], in[2]), splat(0.5F));
    out[0] = hn::Add(in[0], middle);
    out[1] = hn::Mul(hn::Sub(in[1], in[2]), splat(0.5F));
    out[2] = hn::Add(in[3], middle);
    if constexpr (kSize == 5) {
      out[3] = hn::Add(in[4], in[5]);
      out[4] = hn::Add(in[5], in[6]);
    }
  }
};

// load(index) and store(index, vector) count through a square row by row. All loads come first.
template <class Transform, class Load, class Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  Vector halfway[kIn][kOut];
  Vector in[kIn];
  Vector out[kOut];
#pragma GCC unroll 7
  for (int column = 0; column < kIn; ++column) {
#pragma GCC unroll 7
    for (int row = 0; row < kIn; ++row) in[row] = load(row * kIn + column);
    Transform::apply(in, halfway[column]);
  }
#pragma GCC unroll 7
  for (int row = 0; row < kOut; ++row) {
#pragma GCC unroll 7
    for (int column = 0; column < kIn; ++column) in[column] = halfway[column][row];
    Transform::apply(in, out);
#pragma GCC unroll 7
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
        top(patch / grid.across() % grid.down() * 2),
        left(patch % grid.across() * 2) {}

  HWY_INLINE void advance(const Patches& grid) {
    if ((left += 2) < grid.output.width) return;
    left = 0;
    if ((top += 2) < grid.output.height) return;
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
#pragma GCC unroll 16
    for (int i = 0; i < kSide * kSide; ++i) {
      const std::int64_t at = offset(image, i / kSide - padding, i % kSide - padding);
      pixels[i] = at < 0 ? zeros : data + at;
    }
  }
};

template <class Transform>
HWY_INLINE void transform_in_place(float* planes, std::int64_t plane_stride, std::int64_t count) {
  for (float* at = planes; at < planes + count; at += kLanes) {
    transform_square<Transform>([&](int i) HWY_ATTR { return Whole().load(at + i * plane_stride); },
                                [&](int i, Vector value)
                                    HWY_ATTR { Whole().store(value, at + i * plane_stride); });
  }
}

template <int kSize>
void inputs_to_planes(const Patches& grid, const float* input, const float* zeros, Range patches,
                      Range channels, const Planes& planes) {
  const Patches g = grid;
  const std::int64_t stride = planes.plane_stride;
  Cursor cursor(g, patches.begin);
  for (std::int64_t row = 0; row < patches.size(); ++row, cursor.advance(g)) {
    const float* pixels[(kSize + 1) * (kSize + 1)];
    cursor.point_at<kSize + 1>(g.input, g.padding, input + channels.begin, zeros, pixels);
    float* to = planes.data + row * planes.row_stride;
    for_each_vector(channels.size(), [&](std::int64_t c, auto lanes) HWY_ATTR {
      transform_square<InputTransform<kSize>>(
          [&](int i) HWY_ATTR { return lanes.load(pixels[i] + c); },
          [&](int i, Vector value) HWY_ATTR { Whole().store(value, to + i * stride + c); });
    });
  }
}

template <int kSize>
void planes_to_outputs(const Patches& grid, const Planes& planes, Range patches, Range channels,
                       const Epilogue& epilogue) {
  constexpr int kGroup = 3;           // patches for each run of the epilogue
  constexpr int kSpare = 4 * kGroup;  // the row that takes pixels beyond the image
  HWY_ALIGN float values[kSpare + 1][kMostOutputChannels];
  std::int64_t offsets[kSpare];
  int rows[kGroup][4];
  const std::int64_t stride = planes.plane_stride;
  Cursor cursor(grid, patches.begin);
  for (std::int64_t first = 0; first < patches.size(); first += kGroup) {
    const int count = static_cast<int>(std::min<std::int64_t>(kGroup, patches.size() - first));
    Results results{values[0],      kMostOutputChannels, offsets,   0,
                    channels.begin, channels.size(),     first == 0};
    for (int patch = 0; patch < count; ++patch, cursor.advance(grid)) {
      for (int i = 0; i < 4; ++i) {
        const std::int64_t at = cursor.offset(grid.output, i / 2, i % 2);
        rows[patch][i] = at < 0 ? kSpare : results.rows;
        if (at >= 0) offsets[results.rows++] = at;
      }
    }
    prefetch_for(epilogue, offsets, results.rows, channels.begin, channels.size());
    for (int patch = 0; patch < count; ++patch) {
      const float* from = planes.data + (first + patch) * planes.row_stride;
      for (std::int64_t c = 0; c < channels.size(); c += kLanes) {
        transform_square<OutputTransform<kSize>>(
            [&](int i) HWY_ATTR { return Whole().load(from + i * stride + c); },
            [&](int i, Vector value)
                HWY_ATTR { Whole().store(value, values[rows[patch][i]] + c); });
      }
    }
    finish(epilogue, results);
  }
}

template <int kSize>
void gradients_to_planes(const Patches& grid, const float* dy, const float* zeros, Range patches,
                         Range channels, const Planes& planes) {
  const std::int64_t stride = planes.plane_stride;
  Cursor cursor(grid, patches.begin);
  for (std::int64_t row = 0; row < patches.size(); ++row, cursor.advance(grid)) {
    const float* pixels[4];
    cursor.point_at<2>(grid.output, 0, dy + channels.begin, zeros, pixels);
    for (std::int64_t first = 0; first < channels.size(); first += planes.row_stride) {
      const std::int64_t width = std::min(planes.row_stride, channels.size() - first);
      float* to = planes.data + first * patches.size() + row * round_up(width, kLanes);
      for_each_vector(width, [&](std::int64_t c, auto lanes) HWY_ATTR {
        transform_square<OutputGradientTransform<kSize>>(
            [&](int i) HWY_ATTR { return lanes.load(pixels[i] + first + c); },
            [&](int i, Vector value) HWY_ATTR { Whole().store(value, to + i * stride + c); });
      });
    }
  }
}

}  // namespace

void transform_inputs(const Patches& grid, const float* input, const float* zeros, Range patches,
                      Range channels, const Planes& planes) {
  (grid.size == 3 ? inputs_to_planes<3> : inputs_to_planes<5>)(grid, input, zeros, patches,
                                                               channels, planes);
}

void transform_outputs(const Patches& grid, const Planes& planes, Range patches, Range channels,
                       const Epilogue& epilogue) {
  (grid.size == 3 ? planes_to_outputs<3> : planes_to_outputs<5>)(grid, planes, patches, channels,
                                                                 epilogue);
}

void transform_output_gradients(const Patches& grid, const float* dy, const float* zeros,
                                Range patches, Range channels, const Planes& planes) {
  (grid.size == 3 ? gradients_to_planes<3> : gradients_to_planes<5>)(grid, dy, zeros, patches,
                                                                     channels, planes);
}

void transform_weights(const Patches& grid, float* planes, std::int64_t plane_stride,
                       std::int64_t count) {
  if (grid.size == 3) return transform_in_place<WeightTransform<3>>(planes, plane_stride, count);
  transform_in_place<WeightTransform<5>>(planes, plane_stride, count);
}

void transform_weight_gradients(const Patches& grid, float* planes, std::int64_t plane_stride,
                                std::int64_t count) {
  if (grid.size == 3)
    return transform_in_place<WeightGradientTransform<3>>(planes, plane_stride, count);
  transform_in_place<WeightGradientTransform<5>>(planes, plane_stride, count);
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

void transform_inputs(const Patches& grid, const float* input, const float* zeros, Range patches,
                      Range channels, const Planes& planes) {
  HWY_DYNAMIC_DISPATCH(transform_inputs)(grid, input, zeros, patches, channels, planes);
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
