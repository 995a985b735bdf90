// Checks each op's gradient rule against finite differences, on every back end.

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "base/random.h"
#include "graph/subject.h"
#include "ops/batch_norm.h"
#include "ops/norm_pool.h"
#include "passes/autodiff.h"
#include "runtime/program.h"
#include "selftest/op_cases.h"

namespace flatout::testing {
namespace {

using namespace selftest;

// Rounding of the outputs, about 1e-7 each over a hundred of them, is divided by this step.
constexpr float kStep = 1.0F / 512;
constexpr double kTolerance = 3e-3;
constexpr int kProbes = 8;

// The scalar seed . op(inputs), and its gradients.
class Objective {
 public:
  Objective(const OpCase& test, Backend& backend) : test_(test), program_(build(), backend) {
    program_.bind(State(backend, program_.graph()), backend.allocate(program_.arena_bytes()));
    program_.set_step({test.batch()});
    for (int position = 0; position < std::ssize(inputs_); ++position) {
      write(inputs_[position], test.values(position, test.batch()).data());
    }
    Random random("seed", {});
    seed_values_.resize(program_.graph().type(seed_).elements(), 1);
    const bool is_loss = test.op->is_loss();
    for (float& value : seed_values_)
      value = is_loss ? 1 : static_cast<float>(random.uniform(-1, 1));
    write(seed_, seed_values_.data());
  }

  double value_with(int position, std::size_t index, float change) {
    Bytes bytes = test_.values(position, test_.batch());
    reinterpret_cast<float*>(bytes.data())[index] += change;
    write(inputs_[position], bytes.data());
    const std::vector<float> result = compute(result_);
    return std::inner_product(result.begin(), result.end(), seed_values_.begin(), 0.0, std::plus(),
                              std::multiplies<double>());
  }

  std::vector<float> gradient(std::size_t which) { return compute(gradients_[which]); }

 private:
  Graph build() {
    Graph graph;
    for (const CaseInput& input : test_.inputs) {
      inputs_.push_back(graph.declare("input", *input.type, Storage::input));
    }
    Node node{test_.op, "tested", inputs_};
    const auto* norm = node.as<BatchNorm>();
    if ((norm != nullptr && !norm->fixed_moments) || node.as<NormMaxPool>() != nullptr) {
      const std::vector<ValueId> moments = graph.add(Moments(), "moments", {inputs_[0]});
      node.set_input(BatchNorm::kMean, moments[Moments::kMean]);
      node.set_input(BatchNorm::kVariance, moments[Moments::kVariance]);
    }
    graph.complete_outputs(node);
    graph.nodes.push_back(node);
    result_ = node.outputs[0];
    seed_ = graph.declare("seed", graph.type(result_), Storage::input);
    std::vector<ValueId> variables;
    for (const int position : test_.differentiable) variables.push_back(inputs_[position]);
    gradients_ = differentiate(graph, result_, variables, seed_);
    for (const ValueId value : gradients_) {
      if (value != seed_) graph.values[value].storage = Storage::output;
    }
    graph.values[result_].storage = Storage::output;
    return graph;
  }

  void write(ValueId value, const void* data) {
    program_.write(value, data, program_.graph().type(value).shape[0]);
  }

  std::vector<float> compute(ValueId value) {
    program_.run(Phase::compute);
    std::vector<float> result(program_.graph().type(value).elements());
    program_.read(value, result.data(), program_.graph().type(value).shape[0]);
    return result;
  }

  const OpCase& test_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> gradients_;
  ValueId result_ = kNoValue;
  ValueId seed_ = kNoValue;
  std::vector<float> seed_values_;
  Program program_;
};

void check_gradient(Objective& objective, std::size_t which, int position) {
  const std::vector<float> gradient = objective.gradient(which);
  const double centre = objective.value_with(position, 0, 0);
  Random random("probes", {});
  int agreed = 0;
  for (int probe = 0; probe < kProbes; ++probe) {
    const std::size_t index = random.below(std::ssize(gradient));
    const double ahead = (objective.value_with(position, index, kStep) - centre) / kStep;
    const double behind = (centre - objective.value_with(position, index, -kStep)) / kStep;
    const double allowed = kTolerance * (1 + std::abs(ahead));
    if (std::abs(ahead - behind) > 2 * allowed) continue;  // a ReLU or a maximum switched
    EXPECT_NEAR(gradient[index], (ahead + behind) / 2, allowed) << "element " << index;
    ++agreed;
  }
  objective.value_with(position, 0, 0);
  EXPECT_GE(agreed, kProbes / 2);
}

class Gradients : public ::testing::TestWithParam<Subject::Choice> {};

TEST_P(Gradients, MatchFiniteDifferences) {
  Subject subject(GetParam());
  for (const OpCase& test : op_cases()) {
    if (test.differentiable.empty()) continue;
    Objective objective(test, subject.backend());
    for (std::size_t which = 0; which < test.differentiable.size(); ++which) {
      SCOPED_TRACE(test.name + ", input " + std::to_string(test.differentiable[which]));
      check_gradient(objective, which, test.differentiable[which]);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EveryBackend, Gradients, ::testing::ValuesIn(Subject::all()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace flatout::testing
