#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/files.h"
#include "data/output_path.h"
#include "flatout/train.h"
#include "train/checkpoint.h"

namespace flatout {

// Throws InputError if the run would overwrite another, or be written inside its data.
void check_run_destination(const TrainOptions& options);

// A file that `flag` asks for besides the run folder.
Output output_of_run(const TrainOptions& options, const std::string& path, OutputKind kind,
                     const char* flag);

// Nothing if the run did not get that far.
std::optional<Checkpoint> read_run_checkpoint(const std::filesystem::path& run);

std::filesystem::path model_of_run(const std::filesystem::path& run, bool best);

// A line of metrics.csv. `epoch` counts from 1.
std::string metrics_row(int epoch, const TrainingPoint& training,
                        const std::optional<ValidationPoint>& validation);

// The files of one run, which no other process may train in meanwhile. Every write is atomic.
class RunFolder {
 public:
  // Opens or makes options.out, or else makes a new folder under runs/.
  RunFolder(const TrainOptions& options, const std::string& network);

  const std::filesystem::path& path() const { return path_; }

  void write_config(const TrainOptions& options) const;
  void write_metrics(const std::string& rows) const;
  void write_report(const std::string& page) const;

  // Writes the checkpoint, and then the models that follow from it. So wherever that is cut off,
  // write_models can finish it from the checkpoint.
  void save(const ModelSpec& spec, Weights tensors, const RunState& state) const;
  void write_models(const ModelSpec& spec, Weights tensors, const RunState& state) const;

 private:
  std::filesystem::path path_;
  FolderLock lock_;
};

}  // namespace flatout
