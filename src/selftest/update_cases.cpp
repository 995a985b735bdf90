#include <cmath>

#include "ops/exchange.h"
#include "ops/loss.h"
#include "ops/update.h"
#include "selftest/case_list.h"

namespace flatout::selftest {
namespace {

CaseInput loss_scale(double both) { return fixed(LossScale::type().shape, both, both); }

void add_losses(Cases& cases) {
  const CaseInput labels = batch_of({5}, 0, 7, DType::i32);
  const std::vector inputs{batch_of({5, 7}, -4, 4), labels, labels, batch_of({5}, 0, 1)};
  cases.add(CrossEntropy({0.1F}), "smoothed and mixed", inputs, {0});
  cases.add(CrossEntropy({0}), "huge logits",
            {batch_of({5, 7}, -900, 900), labels, labels, batch_of({5}, 0, 0)});
  cases.add(CrossEntropyGrad({0.1F}), "smoothed and mixed", inputs);
  const LossTerms weighted{0.1F, {1, 0, 2, 0.5F, 3, 1, 1}, 0.3F};
  cases.add(CrossEntropy(weighted), "weighted", inputs, {0});
  cases.add(CrossEntropyGrad(weighted), "weighted", inputs);
  std::vector scaled = inputs;
  scaled.push_back(loss_scale(1024));
  cases.add(CrossEntropyGrad({0}), "scaled", scaled);
  const CaseInput few = batch_of({3}, 0, 1000, DType::i32);
  cases.add(CrossEntropy({0.1F}), "many classes",
            {batch_of({3, 1000}, -4, 4), few, few, batch_of({3}, 0, 1)});

  const std::vector marked{batch_of({5, 7}, -4, 4), batch_of({5, 7}, 0, 1)};
  cases.add(BinaryCrossEntropy(weighted), "weighted", marked, {0});
  cases.add(BinaryCrossEntropy({0}), "huge logits",
            {batch_of({3, 1000}, -900, 900), batch_of({3, 1000}, 0, 1)});
  cases.add(BinaryCrossEntropy({0}), "often right",
            {batch_of({9, 2}, -1, 4), batch_of({9, 2}, 1, 1)});
  cases.add(BinaryCrossEntropyGrad(weighted), "weighted", marked);
  cases.add(BinaryCrossEntropyGrad({0}), "scaled", {marked[0], marked[1], loss_scale(1024)});
}

void add_exchanges(Cases& cases) {
  const CaseInput small = fixed({3});
  const CaseInput large = fixed({3, 7001});
  for (const bool weighted : {false, true}) {
    const std::string name = weighted ? "weighted" : "plain";
    cases.add(Bundle(weighted), name, {small, large});
    cases.add(Unbundle({*small.type, *large.type}, weighted), name, {fixed({3 + 3 * 7001})});
  }
  cases.add(MergeMoments(), "of three", {fixed({3 * 2 * 5}, 0, 1), fixed({3}, 0, 1)});
}

void add_factored_update(Cases& cases, Optimize rule, const std::string& name,
                         const CaseInput& flag, const CaseInput& totals) {
  rule.weight_decay = {0.1F};
  rule.rate_factor = {3};
  const CaseInput like_weight = fixed({103, 601});
  cases.add(OptimizeLinear(rule), rule.attributes() + ", " + name,
            {flag, totals, batch_of({5, 601}), batch_of({5, 103}), like_weight, like_weight,
             rule.has_squares() ? fixed({103, 601}, 0.1, 1) : CaseInput()});
  cases.last().optional = cases.last().always_fp32 = true;
}

void add_updates(Cases& cases) {
  const Shape large{3, 7001};
  cases.add(AllFinite(), "finite", {fixed({3}), fixed(large, -3e38, 3e38)});
  cases.add(AllFinite(), "infinite", {fixed(large), fixed({1}, HUGE_VAL, HUGE_VAL)});
  cases.add(AllFinite(), "NaN", {fixed({40}, NAN, NAN), fixed(large)});
  cases.add(GlobalNorm(), "of two", {fixed({3}), fixed(large)});
  cases.add(FactorSquares(), "of a layer", {batch_of({5, 601}), batch_of({5, 103})});
  cases.last().optional = cases.last().always_fp32 = true;
  cases.add(Accumulate(), "of two", {fixed({3}), fixed({3}), fixed(large), fixed(large)});
  for (const int finite : {0, 1}) {
    const std::string name = finite == 1 ? "applied" : "skipped";
    const CaseInput flag = fixed({1}, finite, finite, DType::i32);
    const CaseInput totals = fixed(Totals::type().shape, 3, 3, DType::f64);
    cases.add(Tally(), name, {flag, totals, fixed({1}), fixed({1}, 1, 1)});
    cases.add(Tally(), name + ", scaled",
              {flag, totals, fixed({1}), fixed({1}, 1, 1), loss_scale(8)});
    cases.add(AdjustLossScale(), name, {flag, loss_scale(8)});
    cases.add(AdjustLossScale(), name + ", due to double", {flag, loss_scale(1999)});
    cases.add(Average(0.9), name,
              {flag, totals, fixed({3}), fixed({3}), fixed(large), fixed(large)});
    TrackMoments track;
    track.sample_pixels = {6};
    cases.add(track, name, {flag, fixed({5}), variances(5), fixed({5}), variances(5)});
    for (int method = 0; method < std::ssize(Optimize::kMethodNames); ++method) {
      Optimize optimize;
      optimize.method = static_cast<Optimize::Method>(method);
      add_factored_update(cases, optimize, name, flag, totals);
      optimize.weight_decay = {0.1F, 0};
      optimize.rate_factor = {1, 3};
      optimize.first_element = {0, 0};
      optimize.largest_norm = 2;
      std::vector inputs{flag, totals, CaseInput(), CaseInput()};
      for (const Shape& shape : {Shape{3}, large}) {
        inputs.insert(inputs.end(), {fixed(shape), fixed(shape), fixed(shape),
                                     optimize.has_squares() ? fixed(shape, 0.1, 1) : CaseInput()});
      }
      cases.add(optimize, optimize.attributes() + ", " + name, inputs);
      inputs[Optimize::kNorm] = fixed({1}, 5, 5);
      cases.add(optimize, optimize.attributes() + ", clipped, " + name, inputs);
      inputs[Optimize::kLossScale] = loss_scale(2);
      inputs[Optimize::position(1, Optimize::kWeight)] = fixed({4, 7001});
      optimize.first_element = {0, 5};
      cases.add(optimize, optimize.attributes() + ", scaled, in part, " + name, inputs);
    }
  }
}

}  // namespace

void add_loss_and_update_cases(Cases& cases) {
  add_losses(cases);
  add_exchanges(cases);
  add_updates(cases);
}

}  // namespace flatout::selftest
