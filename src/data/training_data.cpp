#include <algorithm>
#include <array>

#include "base/error.h"
#include "data/class_table.h"
#include "data/content.h"
#include "data/hold_out.h"
#include "data/tags.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

std::vector<ClassLabel> classes_for(const TrainingDataRequest& request, const Source& train) {
  const std::vector<std::string> ids = labels_in(train);
  if (ids.empty()) reject("no image in {} has a label; add the labels", request.data.string());
  std::vector<ClassLabel> classes =
      request.classes.empty() ? classes_in_order(ids) : classes_from_file(request.classes, ids);
  if (classes.size() < 2) {
    reject(
        "{} has only the class \"{}\"; give data of two or more classes, the CSV file that "
        "holds the labels, or --label-pattern if the files' names hold them",
        request.data.string(), classes[0].id);
  }
  if (request.image_folder_order && request.classes.empty() && lies_in_class_folders(train)) {
    std::ranges::sort(classes, {}, &ClassLabel::id);
  }
  return classes;
}

void describe_classes(const TrainingData& data, Observer& observer) {
  std::vector<std::int64_t> counts(data.classes.size());
  for (std::int64_t sample = 0; sample < data.train.size(); ++sample) {
    for (const int label : data.train.labels(sample)) ++counts[label];
  }
  std::vector<std::string> described;
  std::vector<std::string> absent;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    described.push_back(fmt::format("{} ({})", data.classes[index].name, counts[index]));
    if (counts[index] == 0) absent.push_back(data.classes[index].name);
  }
  observer.note(fmt::format("Training {}{}: {}", data.train.are_clips() ? "clips" : "images",
                            data.train.is_multi_label() ? ", which may have several labels" : "",
                            list_some(described)));
  if (!absent.empty()) observer.warning("no training images for " + list_some(absent));
}

// Gives a data set's parts, and the data that flags name, their roles in a run.
class Roles {
 public:
  Roles(const TrainingDataRequest& request, double share, const Dataset& dataset, Context context)
      : request_(request), share_(share), dataset_(dataset), context_(context) {}

  TrainingData assign() {
    data_.classes = classes_for(request_, *dataset_.train);
    data_.train = label(dataset_.train, request_.data);
    if (request_.stored) data_.split = *request_.stored;
    const std::string validation = assign_validation();
    assign_test();
    data_.validation.share_cache_with(data_.train);
    context_.observer.note(fmt::format(
        "{}: {}; {} classes, {} training and {} {} {} ({}){}", request_.data.string(),
        dataset_.kind, data_.classes.size(), data_.train.size(), data_.validation.size(),
        data_.validates_on_test ? "test" : "validation",
        data_.train.are_clips() ? "clips" : "images", validation,
        data_.test.size() > 0 ? fmt::format(", and {} test images for the end", data_.test.size())
                              : ""));
    return std::move(data_);
  }

 private:
  Samples label(const std::shared_ptr<const Source>& source, const fs::path& path) const {
    const std::string owner =
        request_.classes.empty() ? "the training part" : request_.classes.string();
    if (source->clips() == nullptr && dataset_.train->clips() != nullptr) {
      reject(
          "{} holds images, but the training data has clips; give videos, or --frames N for "
          "folders of frames",
          path.string());
    }
    Samples samples = label_samples(source, data_.classes, is_multi_label(), path, owner);
    if (request_.keeps_content_keys) samples.keep_content_keys();
    return samples;
  }

  bool is_multi_label() const {
    return request_.reading.multi_label == true || has_tag_sets(*dataset_.train);
  }

  // Takes the first part that the data has of test and validation, in the order asked for.
  Samples open_other(const fs::path& path, bool for_test, std::string& origin) const {
    Opening opening{
        .context = context_, .one_part = true, .needs_test = for_test, .reading = request_.reading};
    if (is_multi_label()) opening.reading.multi_label = true;
    for (const ClassLabel& known : data_.classes)
      opening.known_classes.insert({known.id, known.name});
    const Dataset other = open_dataset(path, opening);
    const auto source = for_test && other.test ? other.test : other.evaluation_part();
    origin = source == other.train ? "of " + path.string() : origin_of(source == other.test, path);
    return apart_from_training(label(source, path), origin);
  }

  static std::string origin_of(bool is_test, const fs::path& data) {
    return fmt::format("of the {} part of {}", is_test ? "test" : "validation", data.string());
  }

  // Folders in different parts may have the same name by chance, but a column's values do not.
  Samples apart_from_training(const Samples& part, const std::string& origin) const {
    if (request_.reading.group_column.empty()) return part;
    Samples apart = without_groups_of(data_.train, part);
    if (apart.size() < part.size()) {
      context_.observer.note(fmt::format("Left out {} images {}, whose {} also has training images",
                                         part.size() - apart.size(), origin,
                                         request_.reading.group_column));
    }
    return apart;
  }

  // Returns in a few words what it is.
  std::string assign_validation() {
    if (!request_.val.empty()) {
      data_.validation = open_other(request_.val, false, data_.validation_origin);
      return request_.val.string();
    }
    if (!request_.val_split && take_own_part()) {
      return data_.validates_on_test ? "its own test part, on which nothing is chosen"
                                     : "its own validation part";
    }
    if (share_ == 0) return "no split";
    hold_out(data_, share_, request_, context_);
    data_.validation_origin = "held out from " + request_.data.string();
    return fmt::format("{:g}% of each class", share_ * 100);
  }

  bool take_own_part() {
    const bool is_test = !dataset_.validation;
    const auto& part = is_test ? dataset_.test : dataset_.validation;
    if (!part || (request_.stored && !request_.stored->held_out.empty())) return false;
    const bool is_free = request_.splits && !request_.resumes;
    if (is_free && is_test && request_.spares_test) return false;
    const std::string origin = origin_of(is_test, request_.data);
    const Samples own = apart_from_training(label(part, request_.data), origin);
    if (own.size() == 0) return false;
    if (is_free && !request_.allows_copies && data_.train.size() <= kMostReadUpFront &&
        are_all_copies(own, data_.train, context_)) {
      context_.observer.note(
          fmt::format("The {} images {} are copies of training images, and would only give "
                      "training accuracy, so others are held out",
                      own.size(), origin));
      data_.split.seen_in_training = own.size();
      return false;
    }
    data_.validation = own;
    data_.validation_origin = origin;
    data_.validates_on_test = is_test;
    return true;
  }

  // All that would be left of it to score are held-out images, on which the best epoch is chosen.
  bool only_repeats_the_split(const Samples& test) {
    return !request_.allows_copies && !data_.split.held_out.empty() && test.size() > 0 &&
           dataset_.train->size() <= kMostReadUpFront &&
           are_all_copies(test, label(dataset_.train, request_.data), context_);
  }

  void assign_test() {
    if (!request_.test.empty()) {
      data_.test = open_other(request_.test, true, data_.test_origin);
      return;
    }
    if (!dataset_.test || data_.validates_on_test || data_.validation.size() == 0) return;
    data_.test_origin = origin_of(true, request_.data);
    try {
      data_.test = apart_from_training(label(dataset_.test, request_.data), data_.test_origin);
      if (only_repeats_the_split(data_.test)) {
        context_.observer.note("The test part only repeats training images, so it is not scored");
        data_.test = {};
      }
    } catch (const InputError& error) {
      // Nobody asked for it, and it may be unlabelled images in a folder such as "unknown".
      context_.observer.warning(fmt::format("the test part is not scored: {}", error.what()));
    }
  }

  const TrainingDataRequest& request_;
  double share_;
  const Dataset& dataset_;
  Context context_;
  TrainingData data_;
};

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
  if (!request.classes.empty()) {
    for (const ClassLabel& known : read_class_file(request.classes))
      opening.known_classes.insert(known.id);
  }
  const Dataset dataset = open_dataset(request.data, opening);
  TrainingData data = Roles(request, share, dataset, context).assign();
  describe_classes(data, context.observer);
  warn_of_lookalikes(data.classes, context.observer);
  return data;
}

}  // namespace flatout::inline data
