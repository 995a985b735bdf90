#include "quantize/equalize.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace flatout::inline quantizing {
namespace {

bool passes_scale_on(const Layer& layer) {
  const auto* relu = layer.kind.as<ReluLayer>();
  return (relu != nullptr && relu->clamp == Clamp::relu) ||
         layer.kind.as<MaxPoolLayer>() != nullptr;
}

bool is_dense_convolution(const Layer* layer) {
  const auto* conv = layer->kind.as<ConvLayer>();
  return conv != nullptr && conv->groups == 1;
}

std::vector<const Layer*> readers_of(const Network& layers, const std::string& name) {
  std::vector<const Layer*> readers;
  for (const Layer& layer : layers) {
    if (std::ranges::count(layer.inputs, name) > 0) readers.push_back(&layer);
  }
  return readers;
}

// Calls visit(filter, channel, its taps) for a weight of [filters, channels, rows, columns].
template <class Visit>
void for_each_kernel(HostTensor& weight, const Visit& visit) {
  const std::int64_t taps = weight.shape[2] * weight.shape[3];
  for (std::int64_t at = 0; at < weight.shape[0] * weight.shape[1]; ++at)
    visit(at / weight.shape[1], at % weight.shape[1],
          std::span(weight.values).subspan(at * taps, taps));
}

// For each channel, the root mean square of its weights, with every filter scaled to the same norm.
std::vector<double> weight_sizes(const std::vector<HostTensor*>& weights, std::int64_t channels) {
  std::vector<double> sizes(channels);
  const auto squares = [](std::span<const float> taps) {
    double sum = 0;
    for (const double tap : taps) sum += tap * tap;
    return sum;
  };
  for (HostTensor* weight : weights) {
    std::vector<double> norms(weight->shape[0], 1e-30);
    for_each_kernel(
        *weight, [&](auto filter, auto /*channel*/, auto taps) { norms[filter] += squares(taps); });
    for_each_kernel(*weight, [&](auto filter, auto channel, auto taps) {
      sizes[channel] += squares(taps) / norms[filter];
    });
  }
  for (double& size : sizes) size = std::sqrt(size);
  return sizes;
}

// The square root shares the unevenness between the activations and the weights, as in SmoothQuant.
std::vector<float> divisors_for(const ActivationStats& activity, const std::vector<double>& sizes) {
  // Channels that were all but dead on these few images may not be on others.
  constexpr double kLeastShare = 1.0 / 32;
  std::vector<double> levels;
  for (std::int64_t channel = 0; channel < activity.channels(); ++channel)
    levels.push_back(std::hypot(activity.mean(channel), std::sqrt(activity.variance(channel))));
  const double top_level = std::max(std::ranges::max(levels), 1e-30);
  const double top_size = std::max(std::ranges::max(sizes), 1e-30);
  std::vector<float> divisors;
  for (std::size_t channel = 0; channel < levels.size(); ++channel) {
    divisors.push_back(
        static_cast<float>(std::sqrt(std::max(levels[channel] / top_level, kLeastShare) /
                                     std::max(sizes[channel] / top_size, kLeastShare))));
  }
  return divisors;
}

}  // namespace

Model with_even_channels(Model model, const Calibration& calibration) {
  const Network layers = model.spec.layers();
  for (const Layer& norm : layers) {
    if (norm.kind.as<BatchNormLayer>() == nullptr) continue;
    std::string last = norm.name;
    std::vector<const Layer*> readers = readers_of(layers, last);
    while (readers.size() == 1 && passes_scale_on(*readers[0])) {
      last = readers[0]->name;
      readers = readers_of(layers, last);
    }
    if (!calibration.activations.contains(last) ||
        !std::ranges::all_of(readers, is_dense_convolution))
      continue;

    const ActivationStats& activity = calibration.activations.at(last);
    std::vector<HostTensor*> weights;
    for (const Layer* reader : readers)
      weights.push_back(&model.weights.at(reader->name + ".weight"));
    const std::vector<float> divisors =
        divisors_for(activity, weight_sizes(weights, activity.channels()));
    for (const char* part : {".weight", ".bias"}) {
      std::vector<float>& values = model.weights.at(norm.name + part).values;
      std::ranges::transform(values, divisors, values.begin(), std::divides());
    }
    for (HostTensor* weight : weights) {
      for_each_kernel(*weight, [&](auto /*filter*/, auto channel, auto taps) {
        for (float& tap : taps) tap *= divisors[channel];
      });
    }
  }
  return model;
}

}  // namespace flatout::inline quantizing
