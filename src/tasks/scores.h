#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "report/html_report.h"

// Counts how a classifier does with one label for each sample.
namespace flatout::inline tasks {

std::vector<double> softmax(std::span<const float> logits);
bool all_finite(std::span<const float> values);

// With several labels it names the worst one: as `actual` if it was missed, or as `predicted` if it
// was added, and the other of the two is -1.
struct Mistake {
  std::int64_t sample = 0;
  int actual = 0;
  int predicted = 0;
  double probability = 0;  // of the prediction
  double loss = 0;
};

struct LabelCall {
  float logit = 0;
  bool is_chosen = false;
};

class Scores {
 public:
  struct Count {
    std::int64_t samples = 0;
    std::int64_t correct = 0;

    double accuracy() const { return static_cast<double>(correct) / static_cast<double>(samples); }
  };

  explicit Scores(int classes) : per_class_(classes) {}

  // What the metrics need of one sample's logits.
  struct Outcome {
    Mistake guess;  // which may be right; it predicts -1 if the logits are not finite
    bool in_top5 = false;
    std::uint64_t content_key = 0;
    std::vector<LabelCall> calls;  // with several labels, one for each
  };
  // Ties go to the lower index, and a sample whose logits are not finite is wrong.
  static Outcome judge(std::int64_t sample, int label, std::span<const float> logits);
  void add(const Outcome& outcome);
  // For a sample with several labels, which has no place in the classes' counts.
  void add_of_several(const Mistake& worst);

  const Count& top1() const { return top1_; }
  Count top5() const { return {top1_.samples, top5_}; }
  const std::vector<Count>& per_class() const { return per_class_; }
  double loss() const { return loss_ / static_cast<double>(top1_.samples); }
  std::int64_t non_finite() const { return non_finite_; }
  std::vector<ConfusionCell> confusion() const;
  // A few dozen at most, those with the highest loss first.
  const std::vector<Mistake>& mistakes() const { return mistakes_; }

 private:
  void keep_if_among_worst(const Mistake& mistake);

  Count top1_;
  std::int64_t top5_ = 0;
  std::vector<Count> per_class_;
  double loss_ = 0;
  std::int64_t non_finite_ = 0;
  std::map<std::pair<int, int>, std::int64_t> confusion_;
  std::vector<Mistake> mistakes_;
};

using Outcomes = std::vector<Scores::Outcome>;

}  // namespace flatout::inline tasks
