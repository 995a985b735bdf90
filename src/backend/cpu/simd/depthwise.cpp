#include "backend/cpu/simd/depthwise.h"

#include <algorithm>
#include <type_traits>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlockChannels = 64;

// Calls body(pixels, taps, step) with compile-time constants.
template <class Body>
HWY_INLINE void with_tile(const DepthwiseLine& line, const Body& body) {
  const auto call = [&]<int kTaps, int kStep>() HWY_ATTR {
    if (line.slide != Slide{kTaps, kStep}) return;
    constexpr std::integral_constant<int, kTaps> kKnownTaps;
    constexpr std::integral_constant<int, kStep> kKnownStep;
    if (depthwise_tile(line.pixels) == kDepthwisePixels) {
      body(std::integral_constant<int, kDepthwisePixels>(), kKnownTaps, kKnownStep);
    } else {
      body(std::integral_constant<int, kDepthwisePixels - 1>(), kKnownTaps, kKnownStep);
    }
  };
  call.template operator()<1, 1>();
  call.template operator()<2, 1>();
  call.template operator()<3, 1>();
  call.template operator()<5, 1>();
  call.template operator()<7, 1>();
  call.template operator()<3, 2>();
  call.template operator()<5, 2>();
}

// Loads each source pixel of a tile once, and calls visit(vector, tap, pixel) for each use of it.
template <int kPixels, int kTaps, int kStep, class Lanes, class Visit>
HWY_INLINE void slide_over(const float* const* sources, std::int64_t channel, Lanes lanes,
                           const Visit& visit) {
#pragma GCC unroll 32
  for (int at = 0; at < (kPixels - 1) * kStep + kTaps; ++at) {
    const Vector value = lanes.load(sources[at] + channel);
#pragma GCC unroll 7
    for (int tap = 0; tap < kTaps; ++tap) {
      const int start = at - tap;
      if (start >= 0 && start % kStep == 0 && start / kStep < kPixels)
        visit(value, tap, start / kStep);
    }
  }
}

// Each vector of a tile asks for its share, so that the requests are spread over the arithmetic.
template <int kPixels, int kStep>
HWY_INLINE void prefetch_upcoming(const DepthwiseLine& line, std::int64_t first,
                                  std::int64_t channel) {
  if (line.upcoming == nullptr) return;
  const float* share = line.upcoming + (first * line.channels + channel * kPixels) * kStep * kStep;
#pragma GCC unroll 32
  for (int at = 0; at < kPixels * kLanes * kStep * kStep; at += kLineFloats)
    __builtin_prefetch(share + at, 0, 2);
}

template <int kPixels, int kTaps, int kStep, class Lanes>
HWY_INLINE void sum_window(const DepthwiseLine& line, std::int64_t first, const float* weights,
                           std::int64_t channel, Lanes lanes, Vector (&sums)[kPixels][1]) {
#pragma GCC unroll 8
  for (int pixel = 0; pixel < kPixels; ++pixel) sums[pixel][0] = zero();
  for (int run = 0; run < line.runs; ++run) {
    Vector taps[kTaps];
#pragma GCC unroll 7
    for (int tap = 0; tap < kTaps; ++tap)
      taps[tap] = lanes.load(weights + line.taps[run * kTaps + tap] + channel);
    slide_over<kPixels, kTaps, kStep>(
        line.sources + run * line.span + first * kStep, channel, lanes,
        [&](Vector value, int tap, int pixel)
            HWY_ATTR { sums[pixel][0] = hn::MulAdd(value, taps[tap], sums[pixel][0]); });
  }
}

template <int kPixels, int kTaps, int kStep>
HWY_NOINLINE void convolve_tile(const DepthwiseLine& given, std::int64_t first,
                                const float* weights, const Results& results, float* values) {
  const DepthwiseLine line = given;
  const std::int64_t first_channel = results.first_channel;
  for_each_vector(results.channels, [&](std::int64_t column, auto lanes) HWY_ATTR {
    Vector sums[kPixels][1];
    prefetch_upcoming<kPixels, kStep>(line, first, first_channel + column);
    sum_window<kPixels, kTaps, kStep>(line, first, weights, first_channel + column, lanes, sums);
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel)
      Whole().store(sums[pixel][0], values + pixel * kBlockChannels + column);
  });
}

// The line's whole tiles, each stored from its registers. The channels are whole vectors.
template <int kPixels, int kTaps, int kStep>
HWY_NOINLINE HWY_FLATTEN void convolve_and_store(const DepthwiseLine& given, const float* weights,
                                                 const Epilogue& epilogue) {
  const DepthwiseLine line = given;
  const PlainEnding ending(epilogue);
  for (std::int64_t first = 0; first + kPixels <= line.pixels; first += kPixels) {
    std::int64_t offsets[kPixels];
    for (int pixel = 0; pixel < kPixels; ++pixel)
      offsets[pixel] = line.offset + (first + pixel) * line.offset_step;
    for (std::int64_t channel = 0; channel < line.channels; channel += kLanes) {
      Vector sums[kPixels][1];
      sum_window<kPixels, kTaps, kStep>(line, first, weights, channel, Whole(), sums);
      ending.finish(sums, offsets, channel);
    }
  }
}

template <int kPixels, int kTaps, int kStep>
HWY_NOINLINE void add_tile_gradient(const DepthwiseLine& given, std::int64_t first, const float* dy,
                                    float* sums) {
  const DepthwiseLine line = given;
  const float* gradients[kPixels];
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    gradients[pixel] = first + pixel < line.pixels
                           ? dy + line.offset + (first + pixel) * line.offset_step
                           : line.zeros;
  }
  for_each_vector(line.channels, [&](std::int64_t channel, auto lanes) HWY_ATTR {
    prefetch_upcoming<kPixels, kStep>(line, first, channel);
    Vector gradient[kPixels];
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      gradient[pixel] = lanes.load(gradients[pixel] + channel);
      __builtin_prefetch(gradients[pixel] + channel + kPixels * line.offset_step);
    }
    for (int run = 0; run < line.runs; ++run) {
      const std::int64_t* places = line.taps + run * kTaps;
      Vector taps[kTaps];
#pragma GCC unroll 7
      for (int tap = 0; tap < kTaps; ++tap) taps[tap] = lanes.load(sums + places[tap] + channel);
      slide_over<kPixels, kTaps, kStep>(line.sources + run * line.span + first * kStep, channel,
                                        lanes, [&](Vector value, int tap, int pixel) HWY_ATTR {
                                          taps[tap] = hn::MulAdd(value, gradient[pixel], taps[tap]);
                                        });
#pragma GCC unroll 7
      for (int tap = 0; tap < kTaps; ++tap) lanes.store(taps[tap], sums + places[tap] + channel);
    }
  });
}

// The last rows of the window are the ones that the line before did not bring into the cache.
HWY_INLINE void prefetch_sources(const DepthwiseLine& line, int pixels, std::int64_t first,
                                 std::int64_t channel, std::int64_t channels) {
  if (first >= line.pixels || line.is_cached) return;
  const int step = line.slide.step;
  for (int run = std::max(0, line.runs - step); run < line.runs; ++run) {
    const float* const* sources =
        line.sources + run * line.span + first * step + line.slide.taps - step;
    for (int i = 0; i < pixels * step; ++i) prefetch(sources[i] + channel, channels);
  }
}

}  // namespace

void convolve_depthwise(const DepthwiseLine& line, const float* weights, const Epilogue& epilogue,
                        bool starts_sums) {
  const int pixels = depthwise_tile(line.pixels);
  decltype(&convolve_tile<1, 1, 1>) convolve = nullptr;
  with_tile(line, [&](auto... sizes) HWY_ATTR { convolve = convolve_tile<sizes...>; });
  HWY_ALIGN float values[kDepthwisePixels * kBlockChannels];
  std::int64_t offsets[2 * kDepthwisePixels];  // of this tile and the next
  std::int64_t first = 0;
  if (line.results_are_cached && epilogue.is_plain() && line.channels % kLanes == 0) {
    with_tile(line, [&](auto... sizes)
                        HWY_ATTR { convolve_and_store<sizes...>(line, weights, epilogue); });
    first = line.pixels - line.pixels % pixels;
  }
  for (; first < line.pixels; first += pixels) {
    for (int i = 0; i < 2 * pixels; ++i) offsets[i] = line.offset + (first + i) * line.offset_step;
    const int rows = static_cast<int>(std::min<std::int64_t>(pixels, line.pixels - first));
    for (std::int64_t channel = 0; channel < line.channels; channel += kBlockChannels) {
      const Results results{values,
                            kBlockChannels,
                            offsets,
                            rows,
                            channel,
                            std::min<std::int64_t>(kBlockChannels, line.channels - channel),
                            starts_sums && first == 0,
                            pixels * line.offset_step};
      if (!line.results_are_cached && (epilogue.function || epilogue.summing == Summing::none))
        prefetch_for(epilogue, offsets + pixels, pixels, channel, results.channels);
      prefetch_sources(line, pixels, first + pixels, channel, results.channels);
      convolve(line, first, weights, results, values);
      finish(epilogue, results);
    }
  }
}

void add_depthwise_weight_grad(const DepthwiseLine& line, const float* dy, float* sums) {
  const int pixels = depthwise_tile(line.pixels);
  decltype(&add_tile_gradient<1, 1, 1>) add_tile = nullptr;
  with_tile(line, [&](auto... sizes) HWY_ATTR { add_tile = add_tile_gradient<sizes...>; });
  for (std::int64_t first = 0; first < line.pixels; first += pixels) {
    prefetch_sources(line, pixels, first + pixels, 0, line.channels);

    add_tile(line, first, dy, sums);
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(convolve_depthwise);
HWY_EXPORT(add_depthwise_weight_grad);

void convolve_depthwise(const DepthwiseLine& line, const float* weights, const Epilogue& epilogue,
                        bool starts_sums) {
  HWY_DYNAMIC_DISPATCH(convolve_depthwise)(line, weights, epilogue, starts_sums);
}

void add_depthwise_weight_grad(const DepthwiseLine& line, const float* dy, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_depthwise_weight_grad)(line, dy, sums);
}

}  // namespace flatout::cpu
#endif
