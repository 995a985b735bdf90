#include "train/run_folder.h"

#include <algorithm>

#include "base/error.h"
#include "models/model_file.h"
#include "models/open_model.h"
#include "train/config_file.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultParent = "runs";
constexpr const char* kConfigName = "config.toml";
constexpr const char* kMetricsName = "metrics.csv";
constexpr const char* kLastModelName = "last.safetensors";
constexpr const char* kCheckpointName = "checkpoint.safetensors";
constexpr const char* kReportName = "report.html";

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

std::string cell(double value) { return fmt::format("{:.6g}", value); }

}  // namespace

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
  for (const char* name :
       {kConfigName, kMetricsName, kLastModelName, kBestModelName, kCheckpointName, kReportName}) {
    std::error_code ignored;
    if (fs::exists(out / name, ignored)) {
      reject(
          "{0} already holds a run, which is never overwritten; choose another folder with --out, "
          "or go on with --resume {0}",
          out.string());
    }
  }
}

Output output_of_run(const TrainOptions& options, const std::string& path, OutputKind kind,
                     const char* flag) {
  std::error_code absent;
  const std::string& start =
      fs::exists(options.pretrained, absent) ? options.pretrained : options.model;
  return {path,
          kind,
          flag,
          options.force,
          {options.data, options.val, options.test, options.classes},
          options.resume ? options.out : start,
          options.reading};
}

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

fs::path model_of_run(const fs::path& run, bool best) {
  return run / (best ? kBestModelName : kLastModelName);
}

std::optional<Checkpoint> read_run_checkpoint(const fs::path& run) {
  std::error_code ignored;
  if (fs::exists(run / kCheckpointName, ignored)) return read_checkpoint(run / kCheckpointName);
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
}

void RunFolder::write_config(const TrainOptions& options) const {
  write_file(path_ / kConfigName, config_text(options));
}

void RunFolder::write_metrics(const std::string& rows) const {
  write_file(
      path_ / kMetricsName,
      "epoch,steps,lr,train_loss,train_top1,val_loss,val_top1,images_per_second,data_wait\n" +
          rows);
}

void RunFolder::write_report(const std::string& page) const {
  write_file(path_ / kReportName, page);
}

void RunFolder::save(const ModelSpec& spec, Weights tensors, const RunState& state) const {
  write_checkpoint(path_ / kCheckpointName, spec, tensors, state);
  write_models(spec, std::move(tensors), state);
}

void RunFolder::write_models(const ModelSpec& spec, Weights tensors, const RunState& state) const {
  Model model{spec, model_weights(std::move(tensors)),
              static_cast<std::int64_t>(state.now.totals.applied_steps)};
  if (state.best && state.best->step == state.steps)
    write_model_file(model_of_run(path_, true), model);
  write_model_file(model_of_run(path_, false), std::move(model));
}

}  // namespace flatout
