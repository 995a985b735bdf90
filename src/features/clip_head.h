#pragma once

#include <filesystem>
#include <span>

#include "engine/classifier.h"
#include "features/feature_table.h"

// The part of a model for clips that follows the stored features of the frames.
namespace flatout::inline features {

// That part alone, with the same names for its tensors. Run it from after kFramesLayer.
ModelSpec head_alone(const ModelSpec& spec, const FeatureTable& frames);

// Some rows of a table as a batch for that part.
class StoredBatch {
 public:
  // Valid until the next call.
  const Batch& of(const FeatureTable& table, std::span<const std::uint32_t> rows);

 private:
  std::vector<float> features_;
  std::vector<std::int32_t> labels_;
  std::vector<float> no_shares_;
  std::vector<float> marks_;
  Batch batch_;
};

// The same rows with what the last layer reads, for a time head that has no weights.
FeatureTable joined_over_time(const FeatureTable& frames, const ModelSpec& spec,
                              const std::filesystem::path& scratch_folder, Device& device);

}  // namespace flatout::inline features
