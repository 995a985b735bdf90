#include "run/run_folder.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "model_io/open_model.h"
#include "models/model_file.h"
#include "models/network_file.h"
#include "options/config_file.h"
#include "report/split_list.h"

namespace flatout::inline run {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultParent = "runs";
constexpr const char* kConfigName = "config.toml";
constexpr const char* kMetricsName = "metrics.csv";
constexpr const char* kLastModelName = "last.safetensors";
constexpr const char* kPreviousCheckpointName = "checkpoint.previous.safetensors";
constexpr const char* kReportName = "report.html";
constexpr const char* kSplitName = "split.csv";
constexpr std::array kFilesOfARun{kCheckpointName, kPreviousCheckpointName,
                                  kBestModelName,  kLastModelName,
                                  kRecordName,     kConfigName,
                                  kMetricsName,    kSplitName,
                                  kReportName};

fs::path full_path(const fs::path& path) {
  std::error_code ignored;
  const fs::path full = fs::weakly_canonical(fs::absolute(path), ignored);
  return full.has_filename() ? full : full.parent_path();
}

// False if it was there already.
bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool made = fs::create_directories(path, error);
  if (error) {
    reject("cannot make the run folder {}: {}; choose another with --out", path.string(),
           error.message());
  }
  return made;
}

fs::path make_run_folder(const TrainOptions& options, const std::string& network) {
  if (!options.out.empty()) {
    check_run_destination(options);
    make_folder(options.out);
    return options.out;
  }
  const std::string name = full_path(options.data).stem().string() + '-' + network;
  fs::path path = fs::path(kDefaultParent) / name;
  for (int number = 2; !make_folder(path); ++number) {
    path.replace_filename(fmt::format("{}-{}", name, number));
  }
  return path;
}

Checkpoint latest_whole_checkpoint(const fs::path& run, Observer& observer) {
  try {
    return read_checkpoint(run / kCheckpointName);
  } catch (const NewerCheckpoint&) {
    throw;
  } catch (const InputError& damage) {
    try {
      Checkpoint previous = read_checkpoint(run / kPreviousCheckpointName);
      observer.warning(
          fmt::format("{} is damaged, so the run goes on from the checkpoint before it",
                      (run / kCheckpointName).string()));
      return previous;
    } catch (const InputError&) {
      throw InputError(damage);
    }
  }
}

Model model_of(const ModelSpec& spec, Weights tensors, const RunState& state) {
  return {spec, model_weights(std::move(tensors)),
          static_cast<std::int64_t>(state.now.totals.applied_steps)};
}

std::string cell(double value) { return fmt::format("{:.6g}", value); }

}  // namespace

std::string local_starting_model(const TrainOptions& options) {
  std::error_code absent;
  for (const std::string& name : {options.pretrained, options.model}) {
    const bool is_word =
        name == "auto" || name == "yes" || name == "no" || find_built_in(name) != nullptr;
    if (!is_word && fs::exists(name, absent) && !is_network_file(name)) return name;
  }
  return "";
}

void check_run_destination(const TrainOptions& options) {
  const fs::path out = options.out.empty() ? kDefaultParent : options.out;
  for (const std::string& data :
       {options.data, options.val, options.test, options.reading.images}) {
    if (!data.empty() && is_inside(out, data)) {
      reject("the run folder {} would lie inside the data {}; choose another with --out",
             out.string(), data);
    }
  }
  if (options.resume || options.out.empty()) return;
  std::error_code absent;
  for (const char* name : kFilesOfARun) {
    if (!fs::exists(fs::symlink_status(out / name, absent))) continue;
    if (!options.force && fs::exists(out / kConfigName, absent) &&
        fs::exists(out / kMetricsName, absent)) {
      reject(
          "{0} already holds a run; choose another folder with --out, go on with --resume {0}, or "
          "replace it with --force",
          out.string());
    }
    if (!options.force) {
      reject("a run would replace {}; choose another folder with --out, or replace it with --force",
             (out / name).string());
    }
    for (const std::string& input : {options.data, options.val, options.test, options.classes,
                                     options.config, options.model, options.pretrained}) {
      if (fs::equivalent(out / name, input, absent) || fs::equivalent(out, input, absent)) {
        reject("--out {} would write to the input {}, which is only read; choose another folder",
               out.string(), input);
      }
    }
  }
}

Output output_of_run(const TrainOptions& options, const std::string& path, OutputKind kind,
                     const char* flag) {
  return {path,
          kind,
          flag,
          options.force,
          {options.data, options.val, options.test, options.classes, options.config},
          options.resume ? options.out : local_starting_model(options),
          options.reading};
}

fs::path model_of_run(const fs::path& run, bool best) {
  return run / (best ? kBestModelName : kLastModelName);
}

std::optional<Checkpoint> read_run_checkpoint(const fs::path& run, Observer& observer) {
  std::error_code ignored;
  if (fs::exists(run / kCheckpointName, ignored)) return latest_whole_checkpoint(run, observer);
  // Models are written after the checkpoint, so these come from a run whose checkpoint is gone.
  if (fs::exists(model_of_run(run, false), ignored) ||
      fs::exists(model_of_run(run, true), ignored)) {
    reject("{0} has no {1} to resume from; start a new run from its weights with --model {0}",
           run.string(), kCheckpointName);
  }
  return std::nullopt;
}

std::string metrics_row(int epoch, const TrainingPoint& training,
                        const std::optional<ValidationPoint>& validation) {
  return fmt::format("{},{},{},{},{},{},{},{},{}\n", epoch, training.step,
                     cell(training.learning_rate), cell(training.loss), cell(training.top1),
                     validation ? cell(validation->loss) : "",
                     validation ? cell(validation->top1) : "", cell(training.images_per_second),
                     cell(training.data_wait));
}

RunFolder::RunFolder(const TrainOptions& options, const std::string& network)
    : path_(make_run_folder(options, network)), lock_(path_) {
  if (lock_.held_by_another()) {
    reject("another flatout is training in {}; stop it first", path_.string());
  }
  remove_partial_files(path_);
  if (options.resume || !options.force) return;
  // Features stay, since they are right for any run that finds them.
  std::vector<fs::path> runs{path_};
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const fs::path& inner = entry.path();
    const std::string name = inner.filename().string();
    if (!fs::is_symlink(inner) && (name == kFineTuningName || name.starts_with(kFoldPrefix)))
      runs.push_back(inner);
  }
  std::error_code absent;
  for (const fs::path& run : runs) {
    for (const char* name : kFilesOfARun) fs::remove(run / name, absent);
  }
}

void RunFolder::write_config(const TrainOptions& options) const {
  write_file(path_ / kConfigName, config_text(options));
}

void RunFolder::write_metrics(const std::string& rows, bool multi_label) const {
  write_file(
      path_ / kMetricsName,
      fmt::format(
          "epoch,steps,lr,train_loss,train_{},val_loss,val_{},images_per_second,data_wait\n{}",
          multi_label ? "exact_match" : "top1", multi_label ? "map" : "top1", rows));
}

void RunFolder::append_metrics(const std::string& row) const {
  append_to_file(path_ / kMetricsName, row);
}

void RunFolder::write_split(const TrainingData& data) const {
  // A resumed run has the split that it had. If it is from before such lists, the name may be
  // taken.
  std::error_code absent;
  if (!fs::exists(path_ / kSplitName, absent)) write_split_list(path_ / kSplitName, data);
}

void RunFolder::remove_split() const { fs::remove(path_ / kSplitName); }

void RunFolder::write_record(const TrainingRecord& record) const {
  record.write(path_ / kRecordName);
}

void RunFolder::write_report(const std::string& page) const {
  write_file(path_ / kReportName, page);
}

void RunFolder::save(const ModelSpec& spec, Weights tensors, const RunState& state) {
  // A checkpoint that this process found may be damaged, and must not displace a whole one. Where
  // there are no hard links, there is only the latest.
  std::error_code ignored;
  if (has_saved_) fs::remove(path_ / kPreviousCheckpointName, ignored);
  fs::create_hard_link(path_ / kCheckpointName, path_ / kPreviousCheckpointName, ignored);
  write_checkpoint(path_ / kCheckpointName, spec, tensors, state);
  has_saved_ = true;
  write_models(spec, std::move(tensors), state);
}

void RunFolder::write_best(const ModelSpec& spec, Weights tensors, const RunState& state) const {
  write_model_file(model_of_run(path_, true), model_of(spec, std::move(tensors), state));
}

void RunFolder::write_models(const ModelSpec& spec, Weights tensors, const RunState& state) const {
  Model model = model_of(spec, std::move(tensors), state);
  if (state.best && state.best->step == state.steps)
    write_model_file(model_of_run(path_, true), model);
  write_model_file(model_of_run(path_, false), std::move(model));
}

}  // namespace flatout::inline run

namespace flatout {

TrainOptions options_to_resume(const std::string& run_dir) {
  std::error_code ignored;
  const fs::path given = run_dir;
  const fs::path run = given.filename() == kCheckpointName ? given.parent_path() / "" : given;
  if (!fs::is_regular_file(run / kConfigName, ignored)) {
    reject("--resume {}: that is not a run folder with a {}; give one, or start a run with --out",
           run_dir, kConfigName);
  }
  TrainOptions options = read_train_config((run / kConfigName).string());
  options.out = run.empty() ? "." : run.string();
  options.resume = true;
  return options;
}

}  // namespace flatout
