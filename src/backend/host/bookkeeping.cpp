#include <algorithm>
#include <cmath>

#include "backend/host/plain_kernel.h"
#include "ops/batch_norm.h"
#include "ops/update.h"

namespace flatout::inline backend {
namespace {

void tally(const Tally& /*op*/, const Call& call) {
  const KernelArgs& args = call.args;
  args.state<Totals>(Tally::kTotals)
      ->count(*args.in<std::int32_t>(Tally::kFinite) != 0, *args.in(Tally::kLoss),
              *args.in(Tally::kTop1), args.step->samples, args.in<LossScale>(Tally::kLossScale));
}

void adjust_loss_scale(const AdjustLossScale& /*op*/, const Call& call) {
  call.args.state<LossScale>(AdjustLossScale::kLossScale)
      ->adjust(*call.args.in<std::int32_t>(AdjustLossScale::kFinite) != 0);
}

void track_moments(const TrackMoments& op, const Call& call) {
  using Track = TrackMoments;
  if (*call.args.in<std::int32_t>(Track::kFinite) == 0) return;
  const int parts = call.args.step->parts;
  const double momentum = 1 - std::pow(1.0 - op.momentum, parts);
  for (int layer = 0; layer < std::ssize(op.sample_pixels); ++layer) {
    const auto count =
        static_cast<double>(op.sample_pixels[layer] * call.samples()) / (parts * op.replicas);
    if (count < 2) continue;  // one value says nothing about a variance
    const auto blend = [&](Track::LayerInput running, Track::LayerInput batch, double factor) {
      float* kept = call.args.state(Track::position(layer, running));
      const float* fresh = call.args.in(Track::position(layer, batch));
      const std::int64_t channels = call.inputs[Track::position(layer, batch)].channels();
      for (std::int64_t c = 0; c < channels; ++c) {
        kept[c] = static_cast<float>(kept[c] + momentum * (fresh[c] * factor - kept[c]));
      }
    };
    blend(Track::kRunningMean, Track::kMean, 1);
    blend(Track::kRunningVariance, Track::kVariance, count / (count - 1));
  }
}

void fold_batch_norm(const FoldBatchNorm& op, const Call& call) {
  using Fold = FoldBatchNorm;
  const KernelArgs& args = call.args;
  const TensorType& weight = call.inputs[Fold::kWeight];
  const std::int64_t length = weight.sample_elements();
  for (std::int64_t k = 0; k < weight.shape[0]; ++k) {
    double factor = args.in(Fold::kScale)[k];
    double bias = call.inputs.has(Fold::kBias) ? args.in(Fold::kBias)[k] : 0;
    double shift = 0;
    if (call.inputs.has(Fold::kMean)) {
      factor /= std::sqrt(double{args.in(Fold::kVariance)[k]} + op.epsilon);
      bias -= args.in(Fold::kMean)[k];
      shift = args.in(Fold::kShift)[k];
    }
    args.out(Fold::kFoldedBias)[k] = static_cast<float>(bias * factor + shift);
    const float* filter = args.in(Fold::kWeight) + k * length;
    std::transform(filter, filter + length, args.out(Fold::kFoldedWeight) + k * length,
                   [scale = static_cast<float>(factor)](float value) { return value * scale; });
  }
}

}  // namespace

void add_bookkeeping_kernels(KernelTable& table) {
  add_plain_kernel(table, tally);
  add_plain_kernel(table, adjust_loss_scale);
  add_plain_kernel(table, track_moments);
  add_plain_kernel(table, fold_batch_norm);
}

}  // namespace flatout::inline backend
