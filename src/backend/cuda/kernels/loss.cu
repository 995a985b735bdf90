#include "backend/cuda/kernels/common.cuh"
#include "ops/loss.h"
#include "ops/progress_state.h"

namespace flatout::cuda {
namespace {

struct Scoring {
  const StepValues* step;
  int classes;
  const float* logits;
  const std::int32_t* labels;
  const std::int32_t* other_labels;
  const float* other_shares;
  const LossScale* scale;
  const float* class_weights;  // may be null
  float smoothing;
  float weight;
  float* gradient;  // if null, each sample's loss and whether it is right go to `scores`
  float* scores;
};

struct Top {
  float logit;
  int index;
};

// A block for each sample.
__global__ void score_samples(Scoring work) {
  const auto sample = static_cast<int>(blockIdx.x);
  if (sample >= work.step->samples) return;
  const float* logits = work.logits + std::int64_t{sample} * work.classes;
  const int label = work.labels[sample];
  const int other_label = work.other_labels[sample];
  const float other_share = work.other_shares[sample];
  const auto target = [&](int c) {
    const float share = (c == label ? 1 - other_share : 0) + (c == other_label ? other_share : 0);
    return (share * (1 - work.smoothing) + work.smoothing / static_cast<float>(work.classes)) *
           (work.class_weights != nullptr ? work.class_weights[c] : 1) * work.weight;
  };
  const auto higher = [](Top left, Top right) {
    const bool wins =
        right.logit > left.logit || (right.logit == left.logit && right.index < left.index);
    return wins ? right : left;
  };
  const auto own = static_cast<int>(threadIdx.x);
  Top top{logits[0], 0};
  for (int c = own; c < work.classes; c += kThreads) top = higher(top, {logits[c], c});
  top = block_reduce(top, higher);
  float exponentials = 0;
  float targets = 0;
  float distance = 0;
  for (int c = own; c < work.classes; c += kThreads) {
    exponentials += expf(logits[c] - top.logit);
    targets += target(c);
    distance += target(c) * (top.logit - logits[c]);
  }
  exponentials = block_sum(exponentials);
  targets = block_sum(targets);
  if (work.gradient == nullptr) {
    distance = block_sum(distance);
    if (own > 0) return;
    work.scores[2 * sample] = distance + targets * logf(exponentials);
    work.scores[2 * sample + 1] = top.index == (other_share > 0.5F ? other_label : label) ? 1 : 0;
    return;
  }
  const float factor = work.step->rank_share * (work.scale != nullptr ? work.scale->scale : 1) /
                       static_cast<float>(work.step->samples);
  for (int c = own; c < work.classes; c += kThreads) {
    work.gradient[std::int64_t{sample} * work.classes + c] =
        (targets * expf(logits[c] - top.logit) / exponentials - target(c)) * factor;
  }
}

struct Means {
  const StepValues* step;
  const float* scores;
  float* loss;
  float* top1;
};

__global__ void average_scores(Means work) {
  float loss = 0;
  float correct = 0;
  for (auto sample = static_cast<int>(threadIdx.x); sample < work.step->samples;
       sample += kThreads) {
    loss += work.scores[2 * sample];
    correct += work.scores[2 * sample + 1];
  }
  loss = block_sum(loss);
  correct = block_sum(correct);
  if (threadIdx.x > 0) return;
  *work.loss = loss / static_cast<float>(work.step->samples);
  *work.top1 = correct / static_cast<float>(work.step->samples);
}

template <class OpType>
Kernel cross_entropy(const OpType& op, const Signature& node, Gpu& gpu) {
  using Loss = CrossEntropy;
  constexpr bool kForward = std::is_same_v<OpType, Loss>;
  const TensorType logits = node.inputs[Loss::kLogits];
  const auto enqueue = [=, &gpu, weights = std::make_shared<DeviceList>()](const KernelArgs& args) {
    auto* scores = static_cast<float*>(args.scratch);
    launch(gpu, score_samples, static_cast<unsigned>(logits.shape[0]),
           {args.step, static_cast<int>(logits.channels()), args.in(Loss::kLogits),
            args.in<std::int32_t>(Loss::kLabels), args.in<std::int32_t>(Loss::kOtherLabels),
            args.in(Loss::kOtherShares), args.in<LossScale>(Loss::kLossScale),
            weights->holding(gpu, op.terms.class_weights), op.terms.smoothing, op.terms.weight,
            kForward ? nullptr : args.out(0), scores});
    if (kForward) {
      launch(gpu, average_scores, 1,
             {args.step, scores, args.out(Loss::kLoss), args.out(Loss::kTop1)});
    }
  };
  return {enqueue, kForward ? 2 * logits.shape[0] * std::int64_t{sizeof(float)} : 0};
}

struct Marking {
  const StepValues* step;
  int labels;
  const float* logits;
  const float* targets;
  const LossScale* scale;
  const float* class_weights;  // may be null
  float smoothing;
  float weight;
  float* gradient;  // as in Scoring
  float* scores;
};

// A block for each sample.
__global__ void mark_samples(Marking work) {
  const auto sample = static_cast<int>(blockIdx.x);
  if (sample >= work.step->samples) return;
  const auto labels = static_cast<float>(work.labels);
  const float factor = work.step->rank_share * (work.scale != nullptr ? work.scale->scale : 1) /
                       static_cast<float>(work.step->samples);
  float loss = 0;
  float wrong = 0;
  for (auto c = static_cast<int>(threadIdx.x); c < work.labels; c += kThreads) {
    const std::int64_t at = std::int64_t{sample} * work.labels + c;
    const float logit = work.logits[at];
    const float target = work.targets[at] * (1 - work.smoothing) + work.smoothing / labels;
    const float weight =
        (work.class_weights != nullptr ? work.class_weights[c] : 1) * work.weight / labels;
    loss += weight * ((logit < 0 ? 0 : logit) - logit * target + log1pf(expf(-fabsf(logit))));
    wrong += (logit > 0) == (work.targets[at] > 0.5F) ? 0 : 1;
    if (work.gradient != nullptr)
      work.gradient[at] = (1 / (1 + expf(-logit)) - target) * weight * factor;
  }
  if (work.gradient != nullptr) return;
  loss = block_sum(loss);
  wrong = block_sum(wrong);
  if (threadIdx.x > 0) return;
  work.scores[2 * sample] = loss;
  work.scores[2 * sample + 1] = wrong == 0 ? 1 : 0;
}

template <class OpType>
Kernel binary_cross_entropy(const OpType& op, const Signature& node, Gpu& gpu) {
  using Loss = BinaryCrossEntropy;
  constexpr bool kForward = std::is_same_v<OpType, Loss>;
  const TensorType logits = node.inputs[Loss::kLogits];
  const auto enqueue = [=, &gpu, weights = std::make_shared<DeviceList>()](const KernelArgs& args) {
    auto* scores = static_cast<float*>(args.scratch);
    launch(gpu, mark_samples, static_cast<unsigned>(logits.shape[0]),
           {args.step, static_cast<int>(logits.channels()), args.in(Loss::kLogits),
            args.in(Loss::kTargets), args.in<LossScale>(Loss::kLossScale),
            weights->holding(gpu, op.terms.class_weights), op.terms.smoothing, op.terms.weight,
            kForward ? nullptr : args.out(0), scores});
    if (kForward) {
      launch(gpu, average_scores, 1,
             {args.step, scores, args.out(Loss::kLoss), args.out(Loss::kAllRight)});
    }
  };
  return {enqueue, kForward ? 2 * logits.shape[0] * std::int64_t{sizeof(float)} : 0};
}

}  // namespace

void add_loss_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, binary_cross_entropy<BinaryCrossEntropy>, gpu);
  add_kernel(table, binary_cross_entropy<BinaryCrossEntropyGrad>, gpu);
  add_kernel(table, cross_entropy<CrossEntropy>, gpu);
  add_kernel(table, cross_entropy<CrossEntropyGrad>, gpu);
}

}  // namespace flatout::cuda
