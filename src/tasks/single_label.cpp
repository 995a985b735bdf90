#include <algorithm>
#include <array>
#include <numeric>

#include "tasks/task.h"

namespace flatout::inline tasks {
namespace {

class SingleLabel final : public Task {
 public:
  // Mixup and cutmix give a sample a second label, with its share.
  std::vector<ValueId> declare_targets(Graph& graph, int samples,
                                       std::int64_t /*classes*/) const override {
    return {graph.declare("labels", {DType::i32, {samples}}, Storage::input),
            graph.declare("other_labels", {DType::i32, {samples}}, Storage::input),
            graph.declare("other_shares", {DType::f32, {samples}}, Storage::input)};
  }

  const void* target_values(const Batch& batch, std::size_t target) const override {
    return std::array<const void*, 3>{batch.labels, batch.other_labels, batch.other_shares}[target];
  }

  LossValues add_loss(Graph& graph, const std::string& name, ValueId logits,
                      const std::vector<ValueId>& targets, const LossTerms& terms,
                      ValueId loss_scale) const override {
    const std::vector<ValueId> outputs = graph.add(
        CrossEntropy(terms), name, {logits, targets[0], targets[1], targets[2], loss_scale});
    return {outputs[CrossEntropy::kLoss], outputs[CrossEntropy::kTop1]};
  }

  Prediction decide(std::span<const float> logits, const ModelSpec& spec, int most) const override {
    const std::vector<double> probabilities = softmax(logits);
    Prediction prediction;
    for (const int index : ranked(logits, most))
      prediction.top.push_back({index, spec.classes[index], probabilities[index]});
    return prediction;
  }

  Scores::Outcome judge(std::int64_t sample, int label, std::span<const float> logits,
                        std::span<const float> /*thresholds*/) const override {
    return Scores::judge(sample, label, logits);
  }

  Headline summarize(Outcomes outcomes, const HeadlineRequest& request) const override {
    return headline_of(std::move(outcomes), request);
  }
};

}  // namespace

std::vector<int> ranked(std::span<const float> logits, int most) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min<std::ptrdiff_t>(most, std::ssize(order));
  std::partial_sort(order.begin(), end, order.end(), [&](int left, int right) {
    return logits[left] != logits[right] ? logits[left] > logits[right] : left < right;
  });
  order.erase(end, order.end());
  return order;
}

const Task& single_label() {
  static const SingleLabel kTask;
  return kTask;
}

}  // namespace flatout::inline tasks
