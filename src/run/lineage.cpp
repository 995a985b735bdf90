#include "run/lineage.h"

#include "base/error.h"
#include "data/content.h"
#include "run/resume.h"
#include "run/run_folder.h"

namespace flatout::inline run {
namespace {

namespace fs = std::filesystem;

// Renamed folders can make a run its own ancestor.
constexpr int kMostGenerations = 16;

std::optional<TrainingRecord> record_of(const std::string& model, Context context, int generation);

std::optional<TrainingRecord> inherited(const TrainOptions& options, Context context,
                                        int generation) {
  const std::string start = local_starting_model(options);
  return start.empty() ? std::nullopt : record_of(start, context, generation);
}

// For a run from before there were records, or one that has lost its own.
std::optional<TrainingRecord> work_out(const fs::path& run, Context context, int generation) {
  Observer quiet;
  TrainOptions options = options_to_resume(run);
  options.test.clear();
  std::optional<TrainingData> data;
  try {
    const RunState state = read_checkpoint(run / kCheckpointName).state;
    data = open_training_data(data_request(options, &state), {context.pool, quiet});
    if (!is_data_of(state, *data)) data.reset();
  } catch (const InputError&) {
    data.reset();
  }
  const bool is_split_known = data.has_value();
  if (!data) {
    data = open_training_data({.data = options.data, .val_split = 0, .reading = options.reading},
                              {context.pool, quiet});
  }
  if (data->train.size() > kMostReadUpFront) return std::nullopt;
  if (!is_split_known) {
    context.observer.note(fmt::format(
        "{} has no record of its split, so all the training part of {} counts as trained on",
        run.string(), options.data));
  }
  TrainingRecord record = inherited(options, context, generation + 1).value_or(TrainingRecord());
  record.add_trained(content_keys(data->train, context));
  if (!data->split.held_out.empty()) record.add_held_out(content_keys(data->validation, context));
  return record;
}

std::optional<TrainingRecord> record_of(const std::string& model, Context context, int generation) {
  std::error_code absent;
  const fs::path path = fs::canonical(model, absent);
  if (absent || generation > kMostGenerations) return std::nullopt;
  const bool is_folder = fs::is_directory(path, absent);
  const fs::path run = is_folder ? path : path.parent_path();
  if (fs::exists(run / kRecordName, absent)) return TrainingRecord::read(run / kRecordName);
  if (!is_folder && path != model_of_run(run, true) && path != model_of_run(run, false))
    return std::nullopt;
  try {
    return work_out(run, context, generation);
  } catch (const InputError&) {
    return std::nullopt;  // it is no run, or its data is gone
  }
}

}  // namespace

std::optional<TrainingRecord> record_of_model(const std::string& model, Context context) {
  return record_of(model, context, 0);
}

std::optional<TrainingRecord> record_of_start(const TrainOptions& options, Context context) {
  std::optional<TrainingRecord> record = inherited(options, context, 0);
  if (const std::string start = local_starting_model(options); !record && !start.empty()) {
    context.observer.note(
        fmt::format("{} has no record of its training images, so the score will be too high if "
                    "this data has some; if it is from a run, give the run folder",
                    start));
  }
  return record;
}

TrainingRecord record_to_resume(const TrainOptions& options, const TrainingData& data,
                                Context context) {
  const fs::path file = fs::path(options.out) / kRecordName;
  std::error_code absent;
  if (fs::exists(file, absent)) return TrainingRecord::read(file);
  TrainingRecord record = record_of_start(options, context).value_or(TrainingRecord());
  record.add_trained(content_keys(data.train, context));
  return record;
}

}  // namespace flatout::inline run
