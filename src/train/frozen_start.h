#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/feature_store.h"
#include "engine/classifier.h"

namespace flatout::inline training {

// Runs the frozen layers at the start of a network once for each image, and keeps their output.
class FrozenStart {
 public:
  // The last layer of the longest start that always gives the same output, and takes longer to
  // compute than to read back. Empty if there is none.
  static std::string last_layer(const ModelSpec& spec, const StepSettings& settings,
                                Device& device);

  // Compiles, but allocates nothing.
  FrozenStart(const ModelSpec& spec, const std::string& last_layer, int batch_size, Device& device);
  std::int64_t planned_bytes() const;
  // The features go to a file without a name in `folder`, which may take half of the free space.
  void start(const Weights& weights, const std::filesystem::path& folder);

  enum class Part : std::uint8_t { training, validation, thresholds };
  // The batch with features in place of its pixels; valid until the next call.
  const Batch& features_of(const Batch& batch, Part part);

 private:
  int batch_size_;
  Classifier layers_;
  std::optional<FeatureStore> store_;
  std::int64_t most_rows_ = 0;
  std::vector<float> features_;
  Batch batch_;
};

}  // namespace flatout::inline training
