#include "ops/loss.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "backend/host/plain_kernel.h"
#include "ops/progress_state.h"

namespace flatout::inline backend {
namespace {

// One sample's logits and target.
class Row {
 public:
  Row(const Call& call, std::int64_t sample, const LossTerms& terms)
      : logits_(call.args.in(CrossEntropy::kLogits) + sample * call.inputs[0].channels(),
                call.inputs[0].channels()),
        label_(call.args.in<std::int32_t>(CrossEntropy::kLabels)[sample]),
        other_label_(call.args.in<std::int32_t>(CrossEntropy::kOtherLabels)[sample]),
        other_share_(call.args.in(CrossEntropy::kOtherShares)[sample]),
        terms_(terms),
        top_(std::max_element(logits_.begin(), logits_.end()) - logits_.begin()) {
    double sum = 0;
    for (const double logit : logits_) sum += std::exp(logit - logits_[top_]);
    log_sum_ = logits_[top_] + std::log(sum);
  }

  std::int64_t classes() const { return std::ssize(logits_); }
  bool correct() const { return top_ == (other_share_ > 0.5 ? other_label_ : label_); }
  double log_probability(std::int64_t index) const { return logits_[index] - log_sum_; }
  double target(std::int64_t index) const {
    const double share =
        (index == label_ ? 1 - other_share_ : 0) + (index == other_label_ ? other_share_ : 0);
    const double weight = terms_.class_weights.empty() ? 1 : terms_.class_weights[index];
    return (share * (1.0 - terms_.smoothing) + terms_.smoothing / static_cast<double>(classes())) *
           weight * terms_.weight;
  }

 private:
  std::span<const float> logits_;
  std::int32_t label_;
  std::int32_t other_label_;
  double other_share_;
  const LossTerms& terms_;
  std::int64_t top_;
  double log_sum_ = 0;
};

void cross_entropy(const CrossEntropy& op, const Call& call) {
  double loss = 0;
  double correct = 0;
  for (std::int64_t sample = 0; sample < call.samples(); ++sample) {
    const Row row(call, sample, op.terms);
    for (std::int64_t index = 0; index < row.classes(); ++index) {
      loss -= row.target(index) * row.log_probability(index);
    }
    correct += row.correct() ? 1 : 0;
  }
  *call.args.out(CrossEntropy::kLoss) = static_cast<float>(loss / call.samples());
  *call.args.out(CrossEntropy::kTop1) = static_cast<float>(correct / call.samples());
}

void cross_entropy_grad(const CrossEntropyGrad& op, const Call& call) {
  float* gradient = call.args.out(0);
  const auto* scale = call.args.in<LossScale>(CrossEntropy::kLossScale);
  const double factor = double{call.args.step->rank_share} * (scale != nullptr ? scale->scale : 1);
  for (std::int64_t sample = 0; sample < call.samples(); ++sample) {
    const Row row(call, sample, op.terms);
    double whole = 0;
    for (std::int64_t index = 0; index < row.classes(); ++index) whole += row.target(index);
    for (std::int64_t index = 0; index < row.classes(); ++index) {
      const double excess = whole * std::exp(row.log_probability(index)) - row.target(index);
      *gradient++ = static_cast<float>(excess * factor / call.samples());
    }
  }
}

// One label of one sample.
struct Mark {
  double logit;
  double target;
  double weight;
  bool is_right;

  Mark(const Call& call, std::int64_t index, const LossTerms& terms)
      : logit(call.args.in(BinaryCrossEntropy::kLogits)[index]),
        target(call.args.in(BinaryCrossEntropy::kTargets)[index]),
        weight(terms.weight),
        is_right((logit > 0) == (target > 0.5)) {
    const std::int64_t labels = call.inputs[0].channels();
    target = target * (1.0 - terms.smoothing) + terms.smoothing / static_cast<double>(labels);
    if (!terms.class_weights.empty()) weight *= terms.class_weights[index % labels];
    weight /= static_cast<double>(labels * call.samples());
  }
};

void binary_cross_entropy(const BinaryCrossEntropy& op, const Call& call) {
  const std::int64_t labels = call.inputs[0].channels();
  double loss = 0;
  double correct = 0;
  for (std::int64_t sample = 0; sample < call.samples(); ++sample) {
    bool is_right = true;
    for (std::int64_t label = 0; label < labels; ++label) {
      const Mark mark(call, sample * labels + label, op.terms);
      loss += mark.weight * (std::max(mark.logit, 0.0) - mark.logit * mark.target +
                             std::log1p(std::exp(-std::abs(mark.logit))));
      is_right = is_right && mark.is_right;
    }
    correct += is_right ? 1 : 0;
  }
  *call.args.out(BinaryCrossEntropy::kLoss) = static_cast<float>(loss);
  *call.args.out(BinaryCrossEntropy::kAllRight) = static_cast<float>(correct / call.samples());
}

void binary_cross_entropy_grad(const BinaryCrossEntropyGrad& op, const Call& call) {
  const auto* scale = call.args.in<LossScale>(BinaryCrossEntropy::kLossScale);
  const double factor = double{call.args.step->rank_share} * (scale != nullptr ? scale->scale : 1);
  for (std::int64_t index = 0; index < call.samples() * call.inputs[0].channels(); ++index) {
    const Mark mark(call, index, op.terms);
    call.args.out(0)[index] =
        static_cast<float>((1 / (1 + std::exp(-mark.logit)) - mark.target) * mark.weight * factor);
  }
}

}  // namespace

void add_loss_kernels(KernelTable& table) {
  add_plain_kernel(table, binary_cross_entropy);
  add_plain_kernel(table, binary_cross_entropy_grad);
  add_plain_kernel(table, cross_entropy);
  add_plain_kernel(table, cross_entropy_grad);
}

}  // namespace flatout::inline backend
