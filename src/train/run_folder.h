#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "flatout/train.h"
#include "models/model.h"

namespace flatout {

// One row of metrics.csv.
struct EpochMetrics {
  int epoch = 0;  // from 1
  std::int64_t steps = 0;
  double learning_rate = 0;
  double train_loss = 0;
  double train_top1 = 0;
  std::optional<double> val_loss;
  std::optional<double> val_top1;
  double images_per_second = 0;
  double data_wait = 0;
};

// Throws InputError if the run would overwrite another, or be written inside its data.
void check_run_destination(const TrainOptions& options);

// The files of one run. Every write is atomic.
class RunFolder {
 public:
  // Makes options.out, or a new folder under runs/, and writes the resolved options to it.
  explicit RunFolder(const TrainOptions& options);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path best_model() const;

  void record(const EpochMetrics& metrics);
  void save(const Model& model, bool best) const;

 private:
  std::filesystem::path path_;
  std::string metrics_;
};

}  // namespace flatout
