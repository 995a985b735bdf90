#include "tasks/multi_label.h"

#include <algorithm>
#include <cmath>

namespace flatout::inline tasks {
namespace {

bool is_chosen(float logit, float threshold) { return sigmoid(logit) >= threshold; }

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// Its loss is the mean over the labels. `actual` equals `predicted` if all are right.
Mistake worst_label(const Scores::Outcome& outcome, std::span<const int> labels) {
  Mistake worst{outcome.guess.sample};
  double highest = -1;
  for (int label = 0; label < std::ssize(outcome.calls); ++label) {
    const auto [logit, chosen] = outcome.calls[label];
    const bool has = std::ranges::binary_search(labels, label);
    const double loss = binary_loss(logit, has ? 1 : 0);
    worst.loss += loss / static_cast<double>(outcome.calls.size());
    if ((chosen == has && std::isfinite(loss)) || loss <= highest) continue;
    highest = loss;
    worst.actual = has ? label : -1;
    worst.predicted = has ? -1 : label;
    worst.probability = sigmoid(logit);
  }
  return worst;
}

MultiLabelScore score_labels(const Outcomes& outcomes, const HeadlineRequest& request,
                             std::vector<std::string>& never_predicted) {
  const MarkedOutcomes marked(outcomes, request.samples);
  const MarkedLogits scored = marked.view();
  MultiLabelScore score{.map = mean_average_precision(scored)};
  double all_found = 0;
  double all_named = 0;
  for (int label = 0; label < scored.labels; ++label) {
    double present = 0;
    double chosen = 0;
    double found = 0;
    for (std::size_t row = 0; row < outcomes.size(); ++row) {
      const float mark = scored.marks[row * scored.labels + label];
      present += mark;
      if (!outcomes[row].calls[label].is_chosen) continue;
      ++chosen;
      found += mark;
    }
    const std::string& name = request.classes[label].name;
    score.labels.push_back({name, std::llround(present), average_precision(scored, label),
                            ratio(found, chosen), ratio(found, present),
                            ratio(2 * found, chosen + present)});
    if (present > 0 && chosen == 0) never_predicted.push_back(name);
    all_found += found;
    all_named += chosen + present;
  }
  score.micro_f1 = ratio(2 * all_found, all_named);
  return score;
}

class MultiLabel final : public Task {
 public:
  std::vector<ValueId> declare_targets(Graph& graph, int samples,
                                       std::int64_t classes) const override {
    return {graph.declare("marks", {DType::f32, {samples, classes}}, Storage::input)};
  }

  const void* target_values(const Batch& batch, std::size_t /*target*/) const override {
    return batch.marks;
  }

  LossValues add_loss(Graph& graph, const std::string& name, ValueId logits,
                      const std::vector<ValueId>& targets, const LossTerms& terms,
                      ValueId loss_scale) const override {
    const std::vector<ValueId> outputs =
        graph.add(BinaryCrossEntropy(terms), name, {logits, targets[0], loss_scale});
    return {outputs[BinaryCrossEntropy::kLoss], outputs[BinaryCrossEntropy::kAllRight]};
  }

  Prediction decide(std::span<const float> logits, const ModelSpec& spec, int most) const override {
    Prediction prediction{.labels = std::vector<Guess>()};
    for (const int index : ranked(logits, static_cast<int>(logits.size()))) {
      const Guess guess{index, spec.classes[index], sigmoid(logits[index])};
      if (std::ssize(prediction.top) < most) prediction.top.push_back(guess);
      if (is_chosen(logits[index], spec.thresholds[index])) prediction.labels->push_back(guess);
    }
    return prediction;
  }

  // The true labels come in when the outcomes are summed up.
  Scores::Outcome judge(std::int64_t sample, int /*label*/, std::span<const float> logits,
                        std::span<const float> thresholds) const override {
    Scores::Outcome outcome{{.sample = sample, .predicted = all_finite(logits) ? 0 : -1}};
    for (std::size_t label = 0; label < logits.size(); ++label)
      outcome.calls.push_back({logits[label], is_chosen(logits[label], thresholds[label])});
    return outcome;
  }

  Headline summarize(Outcomes outcomes, const HeadlineRequest& request) const override {
    for (Scores::Outcome& outcome : outcomes)
      outcome.guess = worst_label(outcome, request.samples.labels(outcome.guess.sample));
    Headline headline{Scores(0), accuracy_of_unseen(outcomes, request)};
    for (const Scores::Outcome& outcome : outcomes) headline.scores.add_of_several(outcome.guess);
    headline.score.multi_label = score_labels(outcomes, request, headline.score.never_predicted);
    return headline;
  }
};

}  // namespace

MarkedOutcomes::MarkedOutcomes(const Outcomes& outcomes, const Samples& samples)
    : labels_(outcomes.empty() ? 0 : static_cast<int>(outcomes[0].calls.size())) {
  for (const Scores::Outcome& outcome : outcomes) {
    for (const LabelCall& call : outcome.calls) logits_.push_back(call.logit);
    samples.append_marks(outcome.guess.sample, marks_);
  }
}

const Task& multi_label() {
  static const MultiLabel kTask;
  return kTask;
}

}  // namespace flatout::inline tasks
