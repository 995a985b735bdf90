#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/files.h"
#include "data/output_path.h"
#include "data/training_record.h"
#include "flatout/train.h"
#include "run/checkpoint.h"

namespace flatout::inline run {

constexpr const char* kCheckpointName = "checkpoint.safetensors";
constexpr const char* kRecordName = "trained-on.bin";
// Folders within a run's. The last two hold runs of their own.
constexpr const char* kFeaturesName = "features";
constexpr const char* kFineTuningName = "fine-tuning";
constexpr const char* kFoldPrefix = "fold-";

// The file or run folder whose weights a new run starts from; empty if there is none such.
std::string local_starting_model(const TrainOptions& options);

// Throws InputError if the run would be written inside its data, replace one of its inputs, or
// without --force replace any file.
void check_run_destination(const TrainOptions& options);

// A file that `flag` asks for besides the run folder.
Output output_of_run(const TrainOptions& options, const std::string& path, OutputKind kind,
                     const char* flag);

// Nothing if the run did not get that far. The one before stands in for a damaged checkpoint.
std::optional<Checkpoint> read_run_checkpoint(const std::filesystem::path& run, Observer& observer);

std::filesystem::path model_of_run(const std::filesystem::path& run, bool best);

// A line of metrics.csv. `epoch` counts from 1.
std::string metrics_row(int epoch, const TrainingPoint& training,
                        const std::optional<ValidationPoint>& validation);

// The files of one run, which no other process may train in meanwhile. No write leaves half
// a file or half a row.
class RunFolder {
 public:
  // Opens or makes options.out, or else makes a new folder under runs/.
  RunFolder(const TrainOptions& options, const std::string& network);

  const std::filesystem::path& path() const { return path_; }

  void write_config(const TrainOptions& options) const;
  void write_metrics(const std::string& rows, bool multi_label = false) const;
  void append_metrics(const std::string& row) const;
  void write_split(const TrainingData& data) const;
  void remove_split() const;
  void write_record(const TrainingRecord& record) const;
  void write_report(const std::string& page) const;

  // Writes the checkpoint, and then the models that follow from it. So wherever that is cut off,
  // write_models can finish it from the checkpoint.
  void save(const ModelSpec& spec, Weights tensors, const RunState& state);
  void write_best(const ModelSpec& spec, Weights tensors, const RunState& state) const;
  void write_models(const ModelSpec& spec, Weights tensors, const RunState& state) const;

 private:
  std::filesystem::path path_;
  FolderLock lock_;
  bool has_saved_ = false;
};

}  // namespace flatout::inline run
