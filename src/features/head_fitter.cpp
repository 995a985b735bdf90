#include "features/head_fitter.h"

#include "features/clip_head.h"
#include "features/lstm_fitter.h"

namespace flatout::inline features {
namespace {

// Solves the last layer. For clips, it reads what the time head makes of the stored frames.
class LinearFitter final : public HeadFitter {
 public:
  LinearFitter(const ModelSpec& spec, const FeatureTable& table, HeadProblem problem,
               std::filesystem::path folder, Device& device)
      : HeadFitter(table, std::move(problem)),
        spec_(spec),
        layer_(spec.layers().back().name),
        folder_(std::move(folder)),
        device_(device),
        inputs_(inputs_for(table)),
        solver_(inputs_, this->problem(), device.context()) {}

  PenaltyChoice choose(const Rows& rows) override { return choose_penalty(solver_, rows); }

  Trial try_on(const FittedHead& head, const FeatureTable& other, const Rows& rows) override {
    const Head linear{head.tensors.at(layer_ + ".weight").values,
                      head.tensors.at(layer_ + ".bias").values};
    if (&other == &table()) return try_head(linear, inputs_, rows);
    return try_head(linear, inputs_for(other), rows);
  }

 private:
  FittedHead fit_tensors(const Rows& rows, const PenaltyChoice& choice) override {
    SolvedHead solved = solve_head(solver_, rows, choice);
    const std::int64_t classes = problem().classes;
    return {{{layer_ + ".weight", {{classes, inputs_.width()}, std::move(solved.head.weights)}},
             {layer_ + ".bias", {{classes}, std::move(solved.head.biases)}}},
            {},
            solved.loss,
            solved.top1,
            solved.iterations};
  }

  FeatureTable inputs_for(const FeatureTable& stored) const {
    return spec_.takes_clips() ? joined_over_time(stored, spec_, folder_, device_) : stored;
  }

  ModelSpec spec_;
  std::string layer_;
  std::filesystem::path folder_;
  Device& device_;
  FeatureTable inputs_;
  HeadSolver solver_;
};

}  // namespace

void FittedHead::put_into(Model& model) const {
  for (const auto& [name, tensor] : tensors) model.weights.at(name).values = tensor.values;
  model.spec.thresholds = thresholds;
}

FittedHead HeadFitter::fit(const Rows& rows, const PenaltyChoice& choice) {
  FittedHead head = fit_tensors(rows, choice);
  if (!table_.samples.is_multi_label()) return head;
  head.thresholds = thresholds_for(choice.trial, choice.calibration.sharpness);
  head.thresholds.resize(problem_.classes, kEvenThreshold);
  return head;
}

Outcomes HeadFitter::judge(const FittedHead& head, const FeatureTable& table, const Rows& rows) {
  const Trial trial = try_on(head, table, rows);
  Outcomes outcomes;
  for (const std::uint32_t place : rows) {
    const FeatureTable::Row& row = table.rows[place];
    const auto scores =
        std::span(trial.scores).subspan(outcomes.size() * trial.classes, trial.classes);
    outcomes.push_back(problem_.task.judge(row.sample, row.label, scores, head.thresholds));
    outcomes.back().content_key = row.key;
  }
  return outcomes;
}

std::unique_ptr<HeadFitter> make_fitter(const ModelSpec& spec, const FeatureTable& table,
                                        HeadProblem problem, const std::filesystem::path& folder,
                                        Device& device) {
  if (spec.takes_clips() && is_recurrent(spec.time_head))
    return make_lstm_fitter(spec, table, std::move(problem), device);
  problem.scales_each_feature =
      spec.takes_clips() || spec.network->variant.pooling == Variant::Pooling::token_and_mean;
  return std::make_unique<LinearFitter>(spec, table, std::move(problem), folder, device);
}

}  // namespace flatout::inline features
