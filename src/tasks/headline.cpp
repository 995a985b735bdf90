#include "tasks/headline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace flatout::inline tasks {
namespace {

// Frames of a clip, and copies of a photo, are right or wrong together, and so tell less than as
// many separate images. This is the effective sample size: the number of independent images that
// would give the same variance.
double effective_samples(const Outcomes& outcomes, const Samples& samples, double top1) {
  std::vector<std::pair<std::uint64_t, bool>> marks;
  marks.reserve(outcomes.size());
  for (const auto& [guess, in_top5, content_key, calls] : outcomes) {
    const std::uint64_t group = samples.group(guess.sample);
    marks.emplace_back(group != 0 ? group : content_key, guess.predicted == guess.actual);
  }
  std::ranges::sort(marks);
  double clusters = 0;
  double squared_sizes = 0;
  double squared_residuals = 0;
  for (auto mark = marks.begin(); mark != marks.end(); ++clusters) {
    double size = 0;
    double residual = 0;
    for (const std::uint64_t cluster = mark->first; mark != marks.end() && mark->first == cluster;
         ++mark) {
      ++size;
      residual += (mark->second ? 1 : 0) - top1;
    }
    squared_sizes += size * size;
    squared_residuals += residual * residual;
  }
  const auto count = static_cast<double>(marks.size());
  if (clusters == count) return count;
  // Without both kinds of answer, or with few clusters, nothing shows how alike the members are.
  constexpr double kFewestClustersToMeasure = 10;
  if (top1 == 0 || top1 == 1 || clusters < kFewestClustersToMeasure)
    return count * count / squared_sizes;
  const double variance = clusters / (clusters - 1) * squared_residuals / (count * count);
  return std::clamp(top1 * (1 - top1) / variance, 1.0, count);
}

// Having trained on one frame of a clip, a model knows the others. A picture that occurs in
// several groups, such as a black frame, says nothing about them.
std::set<std::uint64_t> seen_groups(const Outcomes& outcomes, const Samples& samples,
                                    const TrainingRecord& record) {
  std::map<std::uint64_t, std::uint64_t> only_group_of_key;
  for (const Scores::Outcome& outcome : outcomes) {
    const std::uint64_t group = samples.group(outcome.guess.sample);
    if (group == 0 || !record.has_trained_on(outcome.content_key)) continue;
    std::uint64_t& only = only_group_of_key.try_emplace(outcome.content_key, group).first->second;
    if (only != group) only = 0;
  }
  std::set<std::uint64_t> groups;
  for (const auto& [key, group] : only_group_of_key) {
    if (group != 0) groups.insert(group);
  }
  return groups;
}

std::optional<double> balanced_accuracy(const Scores& scores) {
  constexpr double kUnevenRatio = 1.5;
  double sum = 0;
  double classes = 0;
  double least = INFINITY;
  double most = 0;
  for (const Scores::Count& count : scores.per_class()) {
    if (count.samples == 0) continue;
    sum += count.accuracy();
    ++classes;
    least = std::min(least, static_cast<double>(count.samples));
    most = std::max(most, static_cast<double>(count.samples));
  }
  return most >= kUnevenRatio * least ? std::optional(sum / classes) : std::nullopt;
}

double calibration_error(const Outcomes& outcomes) {
  constexpr int kRanges = 10;
  std::array<double, kRanges> excess{};
  for (const Scores::Outcome& outcome : outcomes) {
    const Mistake& guess = outcome.guess;
    if (guess.predicted < 0) continue;
    excess[std::min(kRanges - 1, static_cast<int>(guess.probability * kRanges))] +=
        guess.probability - (guess.predicted == guess.actual ? 1 : 0);
  }
  double sum = 0;
  for (const double part : excess) sum += std::abs(part);
  return sum / static_cast<double>(outcomes.size());
}

std::vector<std::string> never_predicted(const Scores& scores,
                                         const std::vector<ClassLabel>& classes) {
  std::vector<bool> predicted(classes.size());
  for (const ConfusionCell& cell : scores.confusion()) {
    if (cell.predicted >= 0) predicted[cell.predicted] = true;
  }
  std::vector<std::string> names;
  for (std::size_t index = 0; index < classes.size(); ++index) {
    if (!predicted[index] && scores.per_class()[index].samples > 0)
      names.push_back(classes[index].name);
  }
  return names;
}

}  // namespace

std::pair<double, double> wilson_interval(double share, double samples) {
  constexpr double kZ = 1.959963984540054;
  const double pull = kZ * kZ / samples;
  const double centre = (share + pull / 2) / (1 + pull);
  const double reach = std::sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull);
  return {std::clamp(centre - reach, 0.0, share), std::clamp(centre + reach, share, 1.0)};
}

Score accuracy_of_unseen(Outcomes& outcomes, const HeadlineRequest& request) {
  Score score{.images = request.origin, .of_clips = request.samples.are_clips()};
  if (request.record != nullptr) {
    const std::set<std::uint64_t> groups = seen_groups(outcomes, request.samples, *request.record);
    const auto is_seen = [&](const Scores::Outcome& outcome) {
      return request.record->has_trained_on(outcome.content_key) ||
             groups.contains(request.samples.group(outcome.guess.sample));
    };
    const std::int64_t seen = std::ranges::count_if(outcomes, is_seen);
    score.seen_in_training = seen;
    score.training_accuracy = seen > 0 && (request.score_seen || seen == std::ssize(outcomes));
    if (seen > 0 && !score.training_accuracy) std::erase_if(outcomes, is_seen);
  }
  score.samples = std::ssize(outcomes);
  const auto right = std::ranges::count_if(outcomes, [](const Scores::Outcome& outcome) {
    return outcome.guess.predicted == outcome.guess.actual;
  });
  score.top1 = static_cast<double>(right) / static_cast<double>(score.samples);
  std::tie(score.low, score.high) =
      wilson_interval(score.top1, effective_samples(outcomes, request.samples, score.top1));
  return score;
}

Headline headline_of(Outcomes outcomes, const HeadlineRequest& request) {
  Headline headline{Scores(static_cast<int>(request.classes.size())),
                    accuracy_of_unseen(outcomes, request)};
  for (const Scores::Outcome& outcome : outcomes) headline.scores.add(outcome);
  headline.score.balanced = balanced_accuracy(headline.scores);
  headline.score.calibration_error = calibration_error(outcomes);
  headline.score.never_predicted = never_predicted(headline.scores, request.classes);
  return headline;
}

}  // namespace flatout::inline tasks
