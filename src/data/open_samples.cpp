#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "data/class_table.h"
#include "data/sample_order.h"
#include "data/sources/folders.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultSplit = 0.2;

Samples label(const std::shared_ptr<const Source>& source, const std::vector<ClassLabel>& classes,
              const fs::path& path, const std::string& owner) {
  if (!source) return {};
  return {source, match_classes(source->class_ids(), classes, path, owner)};
}

std::shared_ptr<const Source> open_one_part(const fs::path& path,
                                            const std::vector<ClassLabel>& classes, Context context,
                                            const ReadOptions& reading) {
  Opening opening{.context = context, .one_part = true, .reading = reading};
  for (const ClassLabel& known : classes) opening.known_classes.insert({known.id, known.name});
  const Dataset dataset = open_dataset(path, opening);
  auto source = dataset.evaluation_part();
  context.observer.note(fmt::format("{}: {}; {} images of {} classes{}", path.string(),
                                    dataset.kind, source->size(), source->class_ids().size(),
                                    dataset.validation ? " in its validation part" : ""));
  return source;
}

// Every class keeps a training sample, and one of two or more gives a validation sample.
void split(TrainingData& data, double share, std::uint64_t seed) {
  std::vector<bool> held_out(data.train.size());
  for (const std::vector<std::uint32_t>& members : samples_by_class(data.train)) {
    const std::int64_t count = std::ssize(members);
    if (count < 2) continue;
    // Keyed by the name, so that neither other classes nor their order change the choice.
    const Permutation order(count, Random(data.classes[data.train.label(members[0])].id, {seed}));
    const std::int64_t taken =
        std::clamp<std::int64_t>(std::llround(share * static_cast<double>(count)), 1, count - 1);
    for (std::int64_t place = 0; place < taken; ++place) held_out[members[order(place)]] = true;
  }
  std::vector<std::uint32_t> train;
  std::vector<std::uint32_t> validation;
  for (std::uint32_t sample = 0; sample < held_out.size(); ++sample) {
    (held_out[sample] ? validation : train).push_back(sample);
  }
  data.validation = data.train.subset(std::move(validation));
  data.train = data.train.subset(std::move(train));
}

void describe_classes(const TrainingData& data, Observer& observer) {
  std::vector<std::int64_t> counts(data.classes.size());
  for (std::int64_t sample = 0; sample < data.train.size(); ++sample) {
    ++counts[data.train.label(sample)];
  }
  std::vector<std::string> described;
  std::vector<std::string> absent;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    described.push_back(fmt::format("{} ({})", data.classes[index].name, counts[index]));
    if (counts[index] == 0) absent.push_back(data.classes[index].name);
  }
  observer.note("classes, with their training images: " + list_some(described));
  if (!absent.empty()) observer.warning("no training images for " + list_some(absent));
}

}  // namespace

TrainingData open_training_data(const TrainingDataRequest& request, Context context) {
  const double share = request.val_split.value_or(request.splits ? kDefaultSplit : 0);
  if (!(share >= 0 && share < 1)) {
    reject("--val-split {} is not a share; give a value from 0 to below 1, such as 0.2", share);
  }
  if (!request.val.empty() && request.val_split > 0.0) {
    reject("--val and --val-split both choose the validation data; give only one");
  }
  Opening opening{.context = context, .reading = request.reading};
  Dataset dataset = open_dataset(request.data, opening);
  if (!dataset.validation) dataset.validation = dataset.test;
  if (!request.val.empty() || request.val_split) dataset.validation = nullptr;

  const std::vector<std::string>& ids = dataset.train->class_ids();
  TrainingData data;
  data.classes =
      request.classes.empty() ? classes_in_order(ids) : classes_from_file(request.classes, ids);
  if (data.classes.size() < 2) {
    reject(
        "{} has only the class \"{}\"; give data of two or more classes, or the CSV file that "
        "holds the labels",
        request.data.string(), data.classes[0].id);
  }
  const std::string owner =
      request.classes.empty() ? "the training part" : request.classes.string();
  data.train = label(dataset.train, data.classes, request.data, owner);
  std::string origin = "its own validation part";
  if (!request.val.empty()) {
    data.validation = label(open_one_part(request.val, data.classes, context, request.reading),
                            data.classes, request.val, owner);
    origin = request.val.string();
  } else if (dataset.validation) {
    data.validation = label(dataset.validation, data.classes, request.data, owner);
  } else {
    if (share > 0) split(data, share, request.seed);
    origin = share > 0 ? fmt::format("{:g}% of each class", share * 100) : "no split";
  }
  data.validation.share_cache_with(data.train);
  context.observer.note(fmt::format("{}: {}; {} classes, {} training and {} validation images ({})",
                                    request.data.string(), dataset.kind, data.classes.size(),
                                    data.train.size(), data.validation.size(), origin));
  describe_classes(data, context.observer);
  warn_of_lookalikes(data.classes, context.observer);
  return data;
}

Samples open_evaluation_data(const fs::path& data, const std::vector<ClassLabel>& classes,
                             Context context, const ReadOptions& reading) {
  return label(open_one_part(data, classes, context, reading), classes, data, "the model");
}

Samples open_unlabelled_data(const std::vector<fs::path>& paths, Context context,
                             const ReadOptions& reading) {
  if (paths.size() == 1 && has_dataset_name(paths[0])) {
    const auto source = open_one_part(paths[0], {}, context, reading);
    return {source, std::vector<int>(source->class_ids().size())};
  }
  auto source = std::make_shared<FileSource>();
  IgnoredFiles ignored;
  std::vector<std::string> names;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (!fs::exists(fs::symlink_status(path, error))) {
      reject("cannot open {}: {}; check the path", path.string(), error.message());
    }
    if (fs::is_directory(path, error)) {
      add_unlabelled_images(path, *source, ignored, context);
    } else {
      source->add("", path.native(), "");
    }
    names.push_back(path);
  }
  ignored.warn(context.observer);
  if (source->size() == 0) {
    reject("no images in {}; give image files, or folders that hold some", list_some(names));
  }
  return {source, {0}};
}

}  // namespace flatout
