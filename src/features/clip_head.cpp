#include "features/clip_head.h"

#include <algorithm>

#include "features/head.h"

namespace flatout::inline features {

// A frame's features stand in for the channels of an image of one pixel.
ModelSpec head_alone(const ModelSpec& spec, const FeatureTable& frames) {
  Layer scores = spec.layers().back();
  scores.inputs.clear();
  const auto make = [scores](const Preprocessing& /*input*/, int /*classes*/,
                             const Variant& /*variant*/) { return Network{scores}; };
  ModelSpec head = spec;
  head.network =
      std::make_shared<Architecture>(Architecture{.name = spec.network->name, .make = make});
  Preprocessing& input = head.preprocessing;
  input.height = input.width = 1;
  input.channels = static_cast<int>(frames.width() / input.frames);
  input.mean.assign(input.channels, 0);
  input.deviation.assign(input.channels, 1);
  return head;
}

const Batch& StoredBatch::of(const FeatureTable& table, std::span<const std::uint32_t> rows) {
  features_.resize(rows.size() * table.width());
  no_shares_.resize(rows.size());
  labels_.clear();
  marks_.clear();
  for (const std::uint32_t row : rows) {
    table.read(row, &features_[labels_.size() * table.width()]);
    labels_.push_back(table.rows[row].label);
    table.samples.append_marks(table.rows[row].sample, marks_);
  }
  return batch_ = {.size = static_cast<int>(rows.size()),
                   .pixels = reinterpret_cast<const std::uint8_t*>(features_.data()),
                   .labels = labels_.data(),
                   .other_labels = labels_.data(),
                   .other_shares = no_shares_.data(),
                   .marks = marks_.data()};
}

FeatureTable joined_over_time(const FeatureTable& frames, const ModelSpec& spec,
                              const std::filesystem::path& scratch_folder, Device& device) {
  constexpr std::size_t kBatch = 64;
  Model head{head_alone(spec, frames)};
  initialize_missing(head, 0);
  Classifier layers(build_inference_graph(head.spec, kBatch, device.target(),
                                          {kFramesLayer, feature_layer(head.spec).value()}),
                    device);
  layers.start(head.weights);
  const auto store =
      std::make_shared<FeatureStore>(FeatureStore::scratch(scratch_folder, layers.classes()));
  const Rows all = frames.all();
  StoredBatch batch;
  for (std::size_t first = 0; first < all.size(); first += kBatch) {
    const auto rows = std::span(all).subspan(first, std::min(kBatch, all.size() - first));
    std::vector<std::uint64_t> keys;
    for (const std::uint32_t row : rows) keys.push_back(frames.rows[row].key);
    store->add(keys, layers.logits(batch.of(frames, rows)));
  }
  return {store, frames.rows, frames.samples};
}

}  // namespace flatout::inline features
