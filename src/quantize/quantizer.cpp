#include "quantize/quantizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/interrupted.h"
#include "engine/classifier.h"
#include "quantize/equalize.h"

namespace flatout::inline quantizing {
namespace {

using Layers = std::set<std::string>;

// One layer at some number of bits.
struct Rounded {
  CodedWeight coded;
  HostTensor weight;
  std::vector<double> shifts;  // how far rounding moves each filter's mean output
};

// Neighbouring pixels are much alike, so what counts is the sum of a kernel's rounding errors. The
// weights that were nearest to going the other way do so until that is under half a step, as in
// SQuant.
void balance_rounding(const HostTensor& weight, std::int64_t taps, CodedWeight& coded) {
  const std::int64_t length = std::ssize(weight.values) / weight.shape[0];
  std::vector<float> errors(taps);
  for (std::int64_t first = 0; first < std::ssize(weight.values); first += taps) {
    float* codes = &coded.codes.values[first];
    for (std::int64_t tap = 0; tap < taps; ++tap)
      errors[tap] = codes[tap] - weight.values[first + tap] / coded.scales.values[first / length];
    const auto excess = std::lround(std::accumulate(errors.begin(), errors.end(), 0.0));
    const float step = excess > 0 ? -1 : 1;
    for (auto left = std::abs(excess); left > 0; --left) {
      const auto worst =
          excess > 0 ? std::ranges::max_element(errors) : std::ranges::min_element(errors);
      // The kernels find a filter's step from its largest weight.
      float& code = codes[worst - errors.begin()];
      if (std::abs(code) < 127) code += step;
      *worst += step;
    }
  }
}

class Quantizer {
 public:
  Quantizer(const Model& model, int bits, Calibration calibration, ThreadPool& pool)
      : model_(model),
        bits_(bits),
        calibration_(std::move(calibration)),
        layers_(model.spec.layers()) {
    const std::vector<Product>& products = calibration_.products;
    rounded_.resize(products.size());
    pool.parallel_for(std::ssize(products), [&](std::int64_t index, int /*worker*/) {
      for (const int width : std::set{bits, 8})
        rounded_[index][width] = round(products[index], width);
    });
    if (bits != 8) return;
    for (const auto& [name, activity] : calibration_.activations)
      grids_[name] = activity.best_grid();
  }

  const Calibration& calibration() const { return calibration_; }
  const std::vector<Product>& products() const { return calibration_.products; }
  // What sparing a layer costs: time at 8 bits, and size at 4.
  double cost_of(const Product& product) const {
    return bits_ == 8
               ? product.flops
               : static_cast<double>(model_.weights.at(product.layer + ".weight").values.size());
  }

  // `bits_of` gives a layer's bits, or 0 to leave it.
  QuantizedModel apply(const std::function<int(const std::string&)>& bits_of,
                       bool for_writing = false) const {
    QuantizedModel result{model_};
    Quantization& quantization = result.model.spec.quantization;
    quantization.bits = bits_;
    for (std::size_t index = 0; index < products().size(); ++index) {
      const Product& product = products()[index];
      const int bits = bits_of(product.layer);
      if (bits == 0) continue;
      if (bits_ == 8 && product.can_be_int8) quantization.int8_layers.insert(product.layer);
      const Rounded& rounded = rounded_[index].at(bits);
      result.model.weights[product.layer + ".weight"] = rounded.weight;
      if (for_writing) result.coded[product.layer + ".weight"] = rounded.coded;
      undo_shifts(product.layer, rounded.shifts, result.model.weights);
    }
    place_grids(quantization);
    return result;
  }

 private:
  Rounded round(const Product& product, int bits) const {
    const HostTensor& weight = model_.weights.at(product.layer + ".weight");
    const ActivationStats& input = calibration_.activations.at(product.input);
    const std::int64_t filters = weight.shape[0];
    const std::int64_t length = std::ssize(weight.values) / filters;
    const std::int64_t depth = weight.shape.size() == 4 ? weight.shape[1] : input.channels();
    const std::int64_t taps = length / depth;
    std::vector<float> importance(length, 1);
    for (std::int64_t i = 0; depth == input.channels() && i < length; ++i)
      importance[i] = static_cast<float>(input.variance(i / taps)) + 1e-6F;

    Rounded rounded{CodedWeight::of(weight, bits, importance)};
    if (bits == 8 && weight.shape.size() == 4 && taps > 1)
      balance_rounding(weight, taps, rounded.coded);
    rounded.weight = rounded.coded.decoded(weight.shape);
    for (std::int64_t k = 0; k < filters; ++k) {
      const std::int64_t first_channel = k / (filters * depth / input.channels()) * depth;
      double shift = 0;
      for (std::int64_t i = 0; i < length; ++i) {
        shift += (rounded.weight.values[k * length + i] - weight.values[k * length + i]) *
                 input.mean(first_channel + i / taps);
      }
      rounded.shifts.push_back(shift);
    }
    return rounded;
  }

  // Bias correction: subtracts those shifts in the layer's bias, or else in the batch norms that
  // read it.
  void undo_shifts(const std::string& layer, const std::vector<double>& shifts,
                   Weights& weights) const {
    const auto move = [&](const std::string& name, double sign) {
      const auto tensor = weights.find(name);
      if (tensor == weights.end()) return false;
      for (std::size_t k = 0; k < shifts.size(); ++k)
        tensor->second.values[k] += static_cast<float>(sign * shifts[k]);
      return true;
    };
    if (move(layer + ".bias", -1)) return;
    for (const Layer& reader : layers_) {
      if (reader.inputs[0] == layer) move(reader.name + ".running_mean", 1);
    }
  }

  // The inputs of int8 layers are quantized. So are the outputs that they pass to each other, which
  // saves memory traffic. A residual stream that only float layers read, as in ConvNeXt and
  // transformers, is not: a few of its channels are so large that one grid would lose the rest.
  void place_grids(Quantization& quantization) const {
    Layers made_in_int8;
    for (const Product& product : products()) {
      if (!quantization.int8_layers.contains(product.layer)) continue;
      quantization.grids[product.input] = grids_.at(product.input);
      if (!product.residual.empty() && !product.shares_residual &&
          made_in_int8.contains(product.residual))
        quantization.grids[product.residual] = grids_.at(product.residual);
      made_in_int8.insert(product.output);
    }
    for (const auto& [pool, input] : calibration_.pooled) {
      if (quantization.grids.contains(pool) && made_in_int8.contains(input))
        quantization.grids[input] = quantization.grids.at(pool);
    }
  }

  const Model& model_;
  int bits_;
  Calibration calibration_;
  Network layers_;
  std::vector<std::map<int, Rounded>> rounded_;  // for each product, by bits
  std::map<std::string, ByteGrid> grids_;
};

// How far a model's scores lie from the original's.
class Probe {
 public:
  Probe(const Model& original, const CalibrationImages& images, Device& device)
      : images_(images),
        device_(device),
        classes_(original.spec.classes.size()),
        wanted_(logits(original)) {}

  // The squared error of the logits, as a share of their variance over the classes.
  double noise(const Model& model) const {
    const std::vector<double> found = logits(model);
    double error = 0;
    double signal = 1e-30;
    for (std::size_t i = 0; i < found.size(); ++i) {
      error += std::pow(found[i] - wanted_[i], 2);
      signal += wanted_[i] * wanted_[i];
    }
    return std::isfinite(error) ? error / signal : 1e6;
  }

 private:
  // Each image's lie around 0, as softmax ignores their mean.
  std::vector<double> logits(const Model& model) const {
    constexpr int kImages = 16;
    if (device_.context().observer.stop_requested()) throw Interrupted();
    const Batch batch = images_.batch(0, std::max(2, kImages / model.spec.preprocessing.frames));
    Classifier classifier(model.spec, batch.size, device_);
    classifier.start(model.weights);
    const std::span<const float> all = classifier.logits(batch);
    std::vector<double> centred;
    for (std::size_t start = 0; start < all.size(); start += classes_) {
      const std::span<const float> row = all.subspan(start, classes_);
      const double mean =
          std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(classes_);
      for (const float logit : row)
        centred.push_back(model.spec.is_multi_label() ? logit : logit - mean);
    }
    return centred;
  }

  const CalibrationImages& images_;
  Device& device_;
  std::size_t classes_;
  std::vector<double> wanted_;
};

// With this much, ResNet-50 changes about one ImageNet answer in 200, or in 50.
constexpr double most_noise_at(int bits) { return bits == 8 ? 0.01 : 0.06; }

double noise_of_all(const Quantizer& quantizer, const Probe& probe, int bits) {
  return probe.noise(quantizer.apply([&](const std::string& /*layer*/) { return bits; }).model);
}

// Each layer is tried alone, because among the others one error can hide another.
Layers sensitive_layers(const Quantizer& quantizer, const Probe& probe, int bits,
                        Observer& observer) {
  const double most_noise = most_noise_at(bits);
  constexpr double kMostCostShare = 0.1;
  struct Suspect {
    std::string layer;
    double noise;
    double cost;
  };
  std::vector<Suspect> suspects;
  double noise = 0;
  double budget = 0;
  for (const Product& product : quantizer.products()) {
    observer.progress({.activity = "finding sensitive layers",
                       .unit = "layers",
                       .done = std::ssize(suspects),
                       .total = std::ssize(quantizer.products())});
    const auto only_this = [&](const std::string& layer) {
      return layer == product.layer ? bits : 0;
    };
    suspects.push_back(
        {product.layer, probe.noise(quantizer.apply(only_this).model), quantizer.cost_of(product)});
    noise += suspects.back().noise;
    budget += kMostCostShare * suspects.back().cost;
  }
  std::ranges::sort(suspects, std::greater(),
                    [](const Suspect& one) { return one.noise / std::sqrt(one.cost); });
  Layers spared;
  for (const Suspect& suspect : suspects) {
    // One that is too noisy by itself is spared at any cost.
    const bool affordable =
        noise > most_noise && suspect.cost <= budget && suspect.noise > most_noise / 8;
    if (!affordable && suspect.noise <= most_noise) continue;
    spared.insert(suspect.layer);
    noise -= suspect.noise;
    budget -= suspect.cost;
  }
  return spared;
}

}  // namespace

QuantizedModel quantize_model(const Model& model, int bits, const CalibrationImages& images,
                              Device& device) {
  const Probe probe(model, images, device);
  const auto quantizer_of = [&](const Model& weights) {
    return std::make_unique<Quantizer>(weights, bits, calibrate(weights, images, device),
                                       device.context().pool);
  };
  std::optional<Model> even;
  std::unique_ptr<Quantizer> quantizer = quantizer_of(model);
  double noise = noise_of_all(*quantizer, probe, bits);
  if (bits == 8 && noise > most_noise_at(bits)) {
    std::unique_ptr<Quantizer> other =
        quantizer_of(even.emplace(with_even_channels(model, quantizer->calibration())));
    const double other_noise = noise_of_all(*other, probe, bits);
    if (other_noise < noise) quantizer = std::move(other);
    noise = std::min(noise, other_noise);
  }
  const Layers spared = noise > most_noise_at(bits)
                            ? sensitive_layers(*quantizer, probe, bits, device.context().observer)
                            : Layers();
  const int finer = bits == 4 ? 8 : 0;
  QuantizedModel result = quantizer->apply(
      [&](const std::string& layer) { return spared.contains(layer) ? finer : bits; }, true);
  result.spared = {spared.begin(), spared.end()};
  return result;
}

}  // namespace flatout::inline quantizing
