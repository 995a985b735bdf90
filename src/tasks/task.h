#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/loader.h"
#include "flatout/inference.h"
#include "models/model.h"
#include "ops/loss.h"
#include "tasks/headline.h"

namespace flatout::inline tasks {

// Each is f32[1], a mean over the batch.
struct LossValues {
  ValueId loss;
  ValueId accuracy;
};

// What a model learns from a sample. The engine, the training loop and prediction leave all of this
// to the task.
class Task {
 public:
  virtual ~Task() = default;

  // The targets: inputs of the training step that have a row for each sample. Zeros must give a
  // finite loss.
  virtual std::vector<ValueId> declare_targets(Graph& graph, int samples,
                                               std::int64_t classes) const = 0;
  // The batch's array for one of those, by its place in the list.
  virtual const void* target_values(const Batch& batch, std::size_t target) const = 0;

  // The loss. `loss_scale` may be kNoValue.
  virtual LossValues add_loss(Graph& graph, const std::string& name, ValueId logits,
                              const std::vector<ValueId>& targets, const LossTerms& terms,
                              ValueId loss_scale) const = 0;

  // The decision for one sample's logits, with up to `most` guesses. It has no path yet.
  virtual Prediction decide(std::span<const float> logits, const ModelSpec& spec,
                            int most) const = 0;

  // The metrics: of one sample, and then of all that were scored, with what the report shows.
  // `thresholds` are those of a ModelSpec.
  virtual Scores::Outcome judge(std::int64_t sample, int label, std::span<const float> logits,
                                std::span<const float> thresholds) const = 0;
  virtual Headline summarize(Outcomes outcomes, const HeadlineRequest& request) const = 0;
};

// Softmax and cross-entropy on one label for each sample.
const Task& single_label();

// A sigmoid and a threshold for each label.
const Task& multi_label();

inline const Task& task_of(const ModelSpec& spec) {
  return spec.is_multi_label() ? multi_label() : single_label();
}

// The indices of the `most` highest logits, from the top. Ties go to the lower index.
std::vector<int> ranked(std::span<const float> logits, int most);

}  // namespace flatout::inline tasks
