#include "tasks/class_weights.h"

#include <algorithm>

#include "base/error.h"
#include "options/flag_values.h"

namespace flatout::inline tasks {
namespace {

std::vector<double> class_sizes(const TrainingData& data) {
  std::vector<double> counts(data.classes.size());
  for (std::int64_t sample = 0; sample < data.train.size(); ++sample) {
    for (const int label : data.train.labels(sample)) ++counts[label];
  }
  return counts;
}

// Every class that has samples weighs the same in all, and the samples' mean weight is 1.
std::vector<float> balanced(const TrainingData& data) {
  const std::vector<double> counts = class_sizes(data);
  const auto present = static_cast<double>(std::ssize(counts) - std::ranges::count(counts, 0));
  std::vector<float> weights;
  weights.reserve(counts.size());
  for (const double count : counts) {
    weights.push_back(
        count > 0 ? static_cast<float>(static_cast<double>(data.train.size()) / present / count)
                  : 1);
  }
  return weights;
}

constexpr double kMostUneven = 3;

// Full balance would trade many errors in the large classes for few in the small ones.
std::vector<float> lifted(const TrainingData& data) {
  const std::vector<double> counts = class_sizes(data);
  const double least = std::ranges::max(counts) / kMostUneven;
  double total = 0;
  for (const double count : counts) total += count > 0 ? std::max(count, least) : 0;
  std::vector<float> weights;
  weights.reserve(counts.size());
  for (const double count : counts) {
    const double lift = count > 0 ? std::max(1.0, least / count) : 1;
    weights.push_back(static_cast<float>(lift * static_cast<double>(data.train.size()) / total));
  }
  return weights;
}

std::size_t class_named(const std::string& name, const std::vector<ClassLabel>& classes) {
  auto found = std::ranges::find(classes, name, &ClassLabel::id);
  if (found == classes.end()) found = std::ranges::find(classes, name, &ClassLabel::name);
  if (found == classes.end()) {
    reject("--class-weights: there is no class \"{}\"; `flatout data check` lists them", name);
  }
  return found - classes.begin();
}

}  // namespace

void lift_small_classes(TrainOptions& options, const TrainingData& data, Observer& observer) {
  // With several labels, a rare one gets a low threshold instead.
  if (!options.class_weights.empty() || options.augmentation.balance_classes ||
      data.train.is_multi_label())
    return;
  const auto [least, most] = std::ranges::minmax(lifted(data));
  if (least == most) return;
  options.class_weights = "lifted";
  observer.note(
      "The classes are uneven, so the small ones count for more (--class-weights none turns this "
      "off)");
}

std::vector<float> class_weights(const std::string& text, const TrainingData& data) {
  const std::vector<std::string> items = list_items(text);
  if (items.empty() || text == "none") return {};
  if (text == "lifted") return lifted(data);
  if (text == "balanced") return balanced(data);
  std::vector<float> weights(data.classes.size(), 1);
  if (std::ranges::all_of(items, [](const auto& item) { return parse_amount(item).has_value(); })) {
    if (items.size() != weights.size()) {
      reject(
          "--class-weights has {} numbers, but there are {} classes; give one for each, in order",
          items.size(), weights.size());
    }
    std::ranges::transform(items, weights.begin(), [](const std::string& item) {
      return static_cast<float>(*parse_amount(item));
    });
  } else {
    for (const std::string& item : items) {
      const NamedNumber weight = parse_named_number(item, "class-weights", "cat=2");
      weights[class_named(weight.name, data.classes)] = static_cast<float>(weight.number);
    }
  }
  if (std::ranges::max(weights) == 0) reject("--class-weights are all 0; raise at least one");
  return weights;
}

}  // namespace flatout::inline tasks
