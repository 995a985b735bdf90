#include "quantize/calibration.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/interrupted.h"
#include "engine/classifier.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "passes/int8.h"

namespace flatout::inline quantizing {
namespace {

// The sign, the exponent and five more bits: each bin is 1.6% to 3% wide.
constexpr unsigned kDroppedBits = 18;

struct Bin {
  double value;
  double count;
};

double squared_error(const std::vector<Bin>& bins, const ByteGrid& grid) {
  double error = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = value - std::clamp<double>(value, grid.value(0), grid.value(255));
    const double rounding = std::min(value * value, double{grid.scale} * grid.scale / 12);
    error += count * (clipped != 0 ? clipped * clipped : rounding);
  }
  return error;
}

Calibration find_products(const ModelSpec& spec, const ForwardGraph& forward) {
  std::map<ValueId, std::string> names{{forward.outputs.at(kInputName), kInputName}};
  std::set<std::string> weighted;
  for (const Layer& layer : spec.layers()) {
    const auto output = forward.outputs.find(layer.name);
    if (output != forward.outputs.end()) names.emplace(output->second, layer.name);
    if (layer.kind.facts().can_be_head) weighted.insert(layer.name);
  }
  std::map<ValueId, int> readers;
  for (const Node& node : forward.graph.nodes) {
    for (const ValueId input : node.inputs) ++readers[input];
  }
  Calibration found;
  for (const Node& node : forward.graph.nodes) {
    if (weighted.contains(node.name)) {
      found.products.push_back({node.name, can_be_int8(forward.graph, node),
                                names[node.inputs[Conv::kX]], names[node.input(Conv::kResidual)],
                                names[node.outputs[0]],
                                node.op->flops(forward.graph.signature(node).inputs),
                                readers[node.input(Conv::kResidual)] > 1});
    } else if (node.as<MaxPool>() != nullptr && readers[node.inputs[0]] == 1) {
      found.pooled[node.name] = names[node.inputs[0]];
    }
  }
  return found;
}

}  // namespace

CalibrationImages::CalibrationImages(const Samples& samples, const Preprocessing& input,
                                     Context context)
    : image_bytes_(input.sample_shape().bytes()) {
  Loader loader(samples, {input, 16}, context);
  loader.start_epoch(0);
  while (const Batch* batch = loader.next())
    pixels_.insert(pixels_.end(), batch->pixels, batch->pixels + batch->size * image_bytes_);
  skipped_ = loader.skipped();
  if (pixels_.empty()) reject("no image could be read; `flatout data check` lists the reasons");
}

Batch CalibrationImages::batch(int first, int most) const {
  return {std::min(most, size() - first), &pixels_[first * image_bytes_]};
}

ActivationStats::ActivationStats(std::int64_t channels)
    : counts_(1U << (32 - kDroppedBits)), sums_(channels), squares_(channels) {}

void ActivationStats::add(std::span<const float> values) {
  for (std::size_t start = 0; start < values.size(); start += sums_.size(), ++rows_) {
    for (std::size_t c = 0; c < sums_.size(); ++c) {
      const float value = values[start + c];
      ++counts_[std::bit_cast<std::uint32_t>(value) >> kDroppedBits];
      sums_[c] += value;
      squares_[c] += double{value} * value;
    }
  }
}

double ActivationStats::variance(std::int64_t channel) const {
  return std::max(0.0, squares_[channel] / rows_ - mean(channel) * mean(channel));
}

ByteGrid ActivationStats::best_grid() const {
  constexpr float kShrink = 0.95F;
  constexpr int kTries = 60;
  std::vector<Bin> bins;
  float low = 0;
  float high = 1e-10F;
  for (std::uint32_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] == 0) continue;
    const auto value = std::bit_cast<float>(bin << kDroppedBits | 1U << (kDroppedBits - 1));
    bins.push_back({value, static_cast<double>(counts_[bin])});
    if (value < -1e-30F) low = std::min(low, value);
    high = std::max(high, value);
  }
  ByteGrid best;
  double least = HUGE_VAL;
  for (int lower = 0; lower < (low < 0 ? kTries : 1); ++lower, low *= kShrink) {
    float top = high;
    for (int upper = 0; upper < kTries; ++upper, top *= kShrink) {
      const float scale = (top - low) / 255;
      const ByteGrid grid{scale, round_within(-low / scale, 0, 255)};
      const double error = squared_error(bins, grid);
      if (error < least) best = grid;
      least = std::min(least, error);
    }
  }
  return best;
}

Calibration calibrate(const Model& model, const CalibrationImages& images, Device& device) {
  constexpr int kBatch = 4;
  ForwardGraph forward = build_fused_graph(model.spec, kBatch);
  Calibration found = find_products(model.spec, forward);
  std::vector<std::pair<ValueId, ActivationStats*>> watched;
  for (const Product& product : found.products) {
    for (const std::string& name : {product.input, product.residual}) {
      if (name.empty() || found.activations.contains(name)) continue;
      const ValueId value = forward.outputs.at(name);
      forward.graph.values[value].storage = Storage::output;
      watched.emplace_back(
          value,
          &found.activations.emplace(name, forward.graph.type(value).channels()).first->second);
    }
  }
  Classifier classifier(forward, device);
  classifier.start(model.weights);
  std::vector<std::vector<float>> values(watched.size());
  const Context context = device.context();
  for (int first = 0; first < images.size(); first += kBatch) {
    if (context.observer.stop_requested()) throw Interrupted();
    context.observer.progress({.activity = "calibrating", .done = first, .total = images.size()});
    const Batch batch = images.batch(first, kBatch);
    if (!all_finite(classifier.logits(batch)))
      reject("the model gives NaN or infinity; train it again with a lower --lr");
    for (std::size_t index = 0; index < watched.size(); ++index) {
      const TensorType& type = forward.graph.type(watched[index].first);
      const std::int64_t rows = type.shape[0] / kBatch * batch.size;
      values[index].resize(rows * type.sample_elements());
      classifier.program().read(watched[index].first, values[index].data(), rows);
    }
    context.pool.parallel_for(std::ssize(watched), [&](std::int64_t index, int /*worker*/) {
      watched[index].second->add(values[index]);
    });
  }
  return found;
}

}  // namespace flatout::inline quantizing
