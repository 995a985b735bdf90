#include "train/run_folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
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

fs::path full_path(const fs::path& path) {
  std::error_code ignored;
  const fs::path full = fs::weakly_canonical(fs::absolute(path), ignored);
  return full.has_filename() ? full : full.parent_path();
}

bool is_inside(const fs::path& inner, const fs::path& outer) {
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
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

fs::path make_run_folder(const TrainOptions& options) {
  if (!options.out.empty()) {
    check_run_destination(options);
    make_folder(options.out);
    return options.out;
  }
  const std::string name = full_path(options.data).stem().string() + '-' + options.model;
  fs::path path = fs::path(kDefaultParent) / name;
  for (int number = 2; !make_folder(path); ++number) {
    path.replace_filename(fmt::format("{}-{}", name, number));
  }
  return path;
}

std::string cell(const std::optional<double>& value) {
  return value ? fmt::format("{:.6g}", *value) : "";
}

}  // namespace

void check_run_destination(const TrainOptions& options) {
  const fs::path out = options.out.empty() ? kDefaultParent : options.out;
  for (const std::string& data : {options.data, options.val}) {
    if (!data.empty() && is_inside(full_path(out), full_path(data))) {
      reject("the run folder {} would lie inside the data {}; choose another with --out",
             out.string(), data);
    }
  }
  for (const char* name : {kConfigName, kMetricsName, kLastModelName, kBestModelName}) {
    std::error_code ignored;
    if (!options.out.empty() && fs::exists(out / name, ignored)) {
      reject("{} already holds a run, which is never overwritten; choose another folder with --out",
             out.string());
    }
  }
}

RunFolder::RunFolder(const TrainOptions& options)
    : path_(make_run_folder(options)),
      metrics_(
          "epoch,steps,lr,train_loss,train_top1,val_loss,val_top1,images_per_second,data_wait\n") {
  write_file(path_ / kConfigName, config_text(options));
}

fs::path RunFolder::best_model() const { return path_ / kBestModelName; }

void RunFolder::record(const EpochMetrics& metrics) {
  metrics_ += fmt::format("{},{},{},{},{},{},{},{},{}\n", metrics.epoch, metrics.steps,
                          cell(metrics.learning_rate), cell(metrics.train_loss),
                          cell(metrics.train_top1), cell(metrics.val_loss), cell(metrics.val_top1),
                          cell(metrics.images_per_second), cell(metrics.data_wait));
  write_file(path_ / kMetricsName, metrics_);
}

void RunFolder::save(const Model& model, bool best) const {
  write_model_file(path_ / kLastModelName, model);
  if (best) write_model_file(best_model(), model);
}

}  // namespace flatout
