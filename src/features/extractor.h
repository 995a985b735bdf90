#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "engine/classifier.h"
#include "features/feature_table.h"

namespace flatout::inline features {

// Computes what a model's head reads, for the images whose features are not stored yet.
class Extractor {
 public:
  struct Settings {
    std::filesystem::path folder;     // of the stores
    std::filesystem::path inherited;  // another run's, whose stores are copied; may be empty
    std::optional<int> batch_size;
    DataOptions loading;
    std::uint64_t seed = 0;
  };
  // The model has a stored layer, and must outlive this.
  Extractor(const Model& model, Settings settings, Device& device);

  struct Pass {
    const char* activity = "";
    bool for_training = false;  // decodes as training does, and needs every class
    // Gets the number of images that are done and that there are to do, after each batch. It
    // returns whether to go on.
    std::function<bool(std::int64_t, std::int64_t)> goes_on;
  };
  struct Result {
    FeatureTable table;
    std::vector<SkippedFile> skipped;
    bool is_whole = true;
  };
  // `samples` should keep their content keys.
  Result extract(const Samples& samples, const Pass& pass);

  int batch_size() const { return layers_->batch_size(); }
  double flops_per_image() const { return layers_->flops(); }
  std::int64_t images_computed() const { return images_computed_; }

 private:
  std::shared_ptr<FeatureStore> open_store(const std::string& decode) const;
  // Returns how many of the samples it went through.
  std::int64_t fill(FeatureStore& store, const Samples& samples, Loader& loader, const Pass& pass);
  void compute(FeatureStore& store, std::vector<std::uint64_t>& keys, const std::uint8_t* pixels);

  const Model& model_;
  Settings settings_;
  Device& device_;
  std::optional<Classifier> layers_;
  bool started_ = false;
  std::int64_t images_computed_ = 0;
};

}  // namespace flatout::inline features
