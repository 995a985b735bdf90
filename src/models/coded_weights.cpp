#include "models/coded_weights.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/half.h"
#include "graph/tensor_type.h"
#include "ops/byte_grid.h"

namespace flatout::inline models {
namespace {

constexpr std::int64_t kGroup = 32;
constexpr int kMiddle = 8;  // the nibble that stands for 0
constexpr const char* kScaleSuffix = "_scale";

float extreme_of(std::span<const float> values) {
  return std::ranges::max(values, {}, [](float value) { return std::abs(value); });
}

int nibble_of(float weight, float scale) {
  return scale == 0 ? 0 : round_within(weight / scale, -kMiddle, kMiddle - 1);
}

// Tries scales that put the extreme weight near either end of the codes.
float best_scale(std::span<const float> group, std::span<const float> importance) {
  const float extreme = extreme_of(group);
  float best = 0;
  float least = HUGE_VALF;
  for (const float end : {-7.4F, -7.7F, -8.0F, -8.3F, -8.6F, -9.0F, -9.5F, 6.7F, 7.0F, 7.4F}) {
    const auto scale = static_cast<float>(Float16::nearest(std::clamp(extreme / end, -6e4F, 6e4F)));
    float error = 0;
    for (std::size_t i = 0; i < group.size(); ++i) {
      const float miss = group[i] - scale * static_cast<float>(nibble_of(group[i], scale));
      error += importance[i] * miss * miss;
    }
    if (error < least) best = scale;
    least = std::min(least, error);
  }
  return best;
}

Shape nibbles_shape(std::int64_t rows, std::int64_t length) { return {rows, divide_up(length, 2)}; }

}  // namespace

CodedWeight CodedWeight::of(const HostTensor& weight, int bits, std::span<const float> importance) {
  const std::int64_t rows = weight.shape[0];
  const std::int64_t length = std::ssize(weight.values) / rows;
  CodedWeight coded{bits,
                    {bits == 8 ? weight.shape : nibbles_shape(rows, length)},
                    {bits == 8 ? Shape{rows} : Shape{rows, divide_up(length, kGroup)}}};
  std::vector<float>& codes = coded.codes.values;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto filter = std::span(weight.values).subspan(row * length, length);
    if (bits == 8) {
      const float step =
          coded.scales.values.emplace_back(weight_step(std::abs(extreme_of(filter))));
      for (const float value : filter) codes.push_back(weight_code(value, 1 / step));
      continue;
    }
    for (std::int64_t first = 0; first < length; first += kGroup) {
      const auto group = filter.subspan(first, std::min(kGroup, length - first));
      const float scale =
          coded.scales.values.emplace_back(best_scale(group, importance.subspan(first)));
      for (std::size_t i = 0; i < group.size(); i += 2) {
        const int high = i + 1 < group.size() ? nibble_of(group[i + 1], scale) : 0;
        codes.push_back(
            static_cast<float>(nibble_of(group[i], scale) + kMiddle + 16 * (high + kMiddle)));
      }
    }
  }
  return coded;
}

HostTensor CodedWeight::decoded(const Shape& shape) const {
  const std::int64_t length = TensorType{DType::f32, shape}.sample_elements();
  HostTensor weight{shape, std::vector<float>(shape[0] * length)};
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    float* to = &weight.values[row * length];
    if (bits == 8) {
      for (std::int64_t i = 0; i < length; ++i)
        to[i] = codes.values[row * length + i] * scales.values[row];
      continue;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      const int pair = round_within(codes.values[row * codes.shape[1] + i / 2], 0, 255);
      to[i] = static_cast<float>((i % 2 == 0 ? pair % 16 : pair / 16) - kMiddle) *
              scales.values[row * scales.shape[1] + i / kGroup];
    }
  }
  return weight;
}

void CodedWeight::put_in(TensorFile& file, const std::string& name) const {
  file.tensors[name] = codes;
  file.stored_types[name] = bits == 8 ? "I8" : "U8";
  file.tensors[name + kScaleSuffix] = scales;
  file.stored_types[name + kScaleSuffix] = bits == 8 ? "F32" : "F16";
}

void decode_in(TensorFile& file, const std::string& name, const Shape& shape) {
  const auto codes = file.tensors.find(name);
  const auto scales = file.tensors.find(name + kScaleSuffix);
  if (codes == file.tensors.end() || scales == file.tensors.end()) return;
  const std::int64_t length = TensorType{DType::f32, shape}.sample_elements();
  const bool bytes = codes->second.shape == shape && scales->second.shape == Shape{shape[0]};
  const bool nibbles = codes->second.shape == nibbles_shape(shape[0], length) &&
                       scales->second.shape == Shape{shape[0], divide_up(length, kGroup)};
  if (!bytes && !nibbles) return;
  const CodedWeight coded{bytes ? 8 : 4, std::move(codes->second), std::move(scales->second)};
  codes->second = coded.decoded(shape);
  file.tensors.erase(scales);
}

}  // namespace flatout::inline models
