#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/loader.h"
#include "models/model.h"

namespace flatout::inline profile {

struct BenchData {
  Samples samples;
  std::vector<ClassLabel> classes;
  ImageSurvey survey;

  bool real() const { return !classes.empty(); }
};

// All the training samples at `path`, or none if it is empty.
BenchData open_bench_data(const std::string& path, Context context);

// A model as it is, or a network without weights. Without data, `mlp` and `cnn` are set up for
// MNIST, and the others for ImageNet.
Model model_to_measure(const std::string& name, const std::string& img_size, const BenchData& data,
                       Observer& observer);

// Batches without end: from the data epoch after epoch, or else one of random pixels.
class BenchInput {
 public:
  BenchInput(const BenchData& data, LoaderOptions options, int classes, Context context);
  const Batch& next();
  double seconds_waited() const { return loader_ ? loader_->seconds_waited() : 0; }

 private:
  std::optional<Loader> loader_;
  int epoch_ = 0;
  std::vector<std::uint8_t> pixels_;
  std::vector<std::int32_t> labels_;
  std::vector<float> shares_;
  std::vector<float> marks_;
  std::vector<int> sizes_;
  Batch synthetic_;
  bool written_ = false;
};

}  // namespace flatout::inline profile
