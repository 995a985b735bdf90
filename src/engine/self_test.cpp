#include "engine/self_test.h"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "base/modules.h"
#include "base/random.h"
#include "engine/classifier.h"
#include "engine/learner.h"
#include "engine/self_test_images.h"
#include "hub/environment.h"
#include "selftest/op_check.h"

namespace flatout::inline engine {
namespace {

using selftest::Finding;

Network small_residual_layers(int classes) {
  return {{"stem", ConvLayer{9, {3, 1, 1}}},
          {"stem.bn", BatchNormLayer()},
          {"stem.relu", ReluLayer()},
          {"pool", MaxPoolLayer{{3, 2, 1}}},
          {"a", ConvLayer{9, {3, 1, 1}, true}},
          {"a.bn", BatchNormLayer()},
          {"a.add", AddLayer(), {"a.bn", "pool"}},
          {"a.relu", ReluLayer()},
          {"b", ConvLayer{16, {3, 2, 1}}},
          {"b.bn", BatchNormLayer()},
          {"down", ConvLayer{16, {1, 2, 0}}, {"a.relu"}},
          {"down.bn", BatchNormLayer()},
          {"b.add", AddLayer(), {"b.bn", "down.bn"}},
          {"b.relu", ReluLayer()},
          {"mean", GlobalAveragePoolLayer()},
          {"hidden", LinearLayer{7}},
          {"hidden.relu", ReluLayer()},
          {"fc", LinearLayer{classes}}};
}

// With channels in multiples of 8 and a strided stem, a GPU's graph has other ops.
Network aligned_residual_layers(int classes) {
  Network layers;
  const auto add_normed = [&](const std::string& name, ConvLayer conv, const std::string& input) {
    layers.push_back({name, conv, {input}});
    layers.push_back({name + ".bn", BatchNormLayer()});
  };
  const auto add_block = [&](const std::string& name, const std::string& input,
                             const std::string& shortcut, int stride) {
    add_normed(name + ".inner", {8, {3, stride, 1}}, input);
    layers.push_back({name + ".inner.relu", ReluLayer()});
    add_normed(name + ".outer", {16, {1, 1, 0}}, name + ".inner.relu");
    layers.push_back({name + ".add", AddLayer(), {name + ".outer.bn", shortcut}});
    layers.push_back({name, ReluLayer()});
  };
  add_normed("stem", {8, {7, 2, 3}}, kInputName);
  layers.push_back({"stem.relu", ReluLayer()});
  add_normed("down", {16, {1, 2, 0}}, "stem.relu");
  add_block("a", "stem.relu", "down.bn", 2);
  add_block("b", "a", "a", 1);
  layers.push_back({"mean", GlobalAveragePoolLayer()});
  layers.push_back({"fc", LinearLayer{classes}});
  return layers;
}

// What some steps do to the weights, as one list, and the logits after them.
struct TrainedNetwork {
  ArchitecturePtr network;
  std::vector<float> changes;
  std::vector<float> logits;
};

// The steps have batches of their own, short ones too, and all but the first may be replayed.
TrainedNetwork train_briefly(const ArchitecturePtr& network, Device& device) {
  constexpr int kRows = 16;
  constexpr int kClasses = 3;
  Model model{{network, imagenet_preprocessing(), numbered_classes(kClasses)}};
  model.spec.preprocessing.height = model.spec.preprocessing.width = 12;
  initialize_missing(model, 1);
  Learner learner(
      build_step_graph(model.spec, kRows, {.weight_decay = 0.01, .loss = {0.1F}}, device.target()),
      device.backend());
  Snapshot start{model.weights};
  start.tensors[kLossScaleName] = {{2}, {256, 0}};  // low enough that no step is skipped
  learner.start(start, device.backend().allocate(learner.program().arena_bytes()));
  Random random("self-test", {});
  std::vector<std::uint8_t> pixels(kRows * 12 * 12 * 3);
  std::vector<std::int32_t> labels(kRows);
  const std::vector<float> shares(kRows);
  Batch batch{0, pixels.data(), labels.data(), labels.data(), shares.data()};
  for (const int size : {kRows, kRows, kRows - 5, kRows}) {
    for (std::int32_t& label : labels) label = static_cast<std::int32_t>(random.below(kClasses));
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      const bool lit = static_cast<int>(i % 3) == labels[i * kRows / pixels.size()];
      pixels[i] = static_cast<std::uint8_t>(random.below(128) + (lit ? 100 : 0));
    }
    batch.size = size;
    learner.step(batch, 0.02);
  }
  TrainedNetwork trained{network};
  const Weights weights = learner.weights();
  for (const Parameter& parameter : model.spec.parameters()) {
    // Running statistics would drown the rest, and show in the logits.
    if (parameter.role == Parameter::Role::statistic) continue;
    std::ranges::transform(weights.at(parameter.name).values,
                           model.weights.at(parameter.name).values,
                           std::back_inserter(trained.changes), std::minus());
  }
  Classifier classifier(model.spec, kRows, device);
  classifier.start(weights);
  classifier.logits(batch);
  const std::span<const float> logits = classifier.logits(batch);
  trained.logits.assign(logits.begin(), logits.end());
  return trained;
}

Finding compare(const char* what, const std::vector<float>& found, const std::vector<float>& wanted,
                double allowed) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    error += std::pow(found[i] - wanted[i], 2);
    size += std::pow(wanted[i], 2);
  }
  const double share = std::sqrt(error / size);
  if (share <= allowed) return {share / allowed};
  return {share > 0 ? share / allowed : HUGE_VAL,
          fmt::format("{} are off by {:.3g} of their length", what, share)};
}

SelfTestRow check_steps(Device& device, Precision precision,
                        const std::vector<TrainedNetwork>& networks) {
  // A rounding of e flips about that share of the ReLUs and pools, and each flip changes a term of
  // the gradient wholly. So the length of the error goes with the root of e.
  const double rounding = precision == Precision::fp32   ? 0x1p-24
                          : precision == Precision::bf16 ? 0x1p-8
                                                         : 0x1p-11;
  Finding finding;
  try {
    const double allowed = 2 * std::sqrt(rounding);
    for (const TrainedNetwork& wanted : networks) {
      const TrainedNetwork found = train_briefly(wanted.network, device);
      finding.include(compare("the weights' changes", found.changes, wanted.changes, allowed));
      finding.include(compare("the logits", found.logits, wanted.logits, allowed));
    }
  } catch (const std::runtime_error& error) {
    finding = {HUGE_VAL, error.what()};
  }
  return {"training steps", std::string(name_of(precision)), static_cast<int>(networks.size()),
          finding.error, finding.failure};
}

std::vector<SelfTestRow> check_ops(Device& device, Precision precision, bool quick,
                                   std::set<std::type_index>& checked) {
  constexpr int kQuickStride = 11;
  selftest::OpChecker checker;
  struct Tally {
    int seen = 0;
    int run = 0;
    Finding finding;
  };
  std::map<std::string, Tally> by_op;
  Progress progress{.activity = fmt::format("testing {}", name_of(precision)),
                    .unit = "cases",
                    .total = std::ssize(selftest::op_cases())};
  for (const selftest::OpCase& plain : selftest::op_cases()) {
    ++progress.done;
    const auto test =
        is_half(dtype_of(precision)) ? plain.narrowed(dtype_of(precision)) : std::nullopt;
    if (plain.for_gpus && device.backend().is_host()) continue;
    // What is always fp32 is tested once, unless this is the only precision.
    if (precision != Precision::fp32 && plain.always_fp32 && !quick) continue;
    const selftest::OpCase& chosen = test ? *test : plain;
    // A back end may decline a fused form, which the compiler then does not make.
    if ((test || plain.optional) && device.backend().why_unsupported(chosen.signature())) continue;
    Tally& tally = by_op[std::string(plain.op->name())];
    if (tally.seen++ % kQuickStride != 0 && quick) continue;
    device.context().observer.progress(progress);
    ++tally.run;
    checked.insert(plain.op_type());
    // tf32 changes only products.
    const bool exact = plain.always_fp32 || (precision == Precision::tf32 &&
                                             plain.op->flops(plain.signature().inputs) == 0);
    tally.finding.include(
        checker.check(device.backend(), chosen, exact ? Precision::fp32 : precision));
  }
  std::vector<SelfTestRow> rows;
  for (const auto& [name, tally] : by_op) {
    rows.push_back({name, std::string(name_of(precision)), tally.run, tally.finding.error,
                    tally.finding.failure});
  }
  return rows;
}

}  // namespace

ArchitecturePtr small_residual_network() {
  return std::make_shared<Architecture>(
      Architecture{"small", for_any_input(small_residual_layers)});
}

void test_if_new(const ComputeOptions& options, const std::string& description,
                 Observer& observer) {
  const std::filesystem::path cache = cache_folder();
  // A new build has new kernels.
  const std::string setting = description + options.precision + module_stamp("cuda");
  const std::filesystem::path mark =
      cache / "tested" / fmt::format("{:016x}", Random(setting, {}).bits());
  std::error_code ignored;
  if (variable({"FLATOUT_SELFTEST"}) == "off" ||
      (!cache.empty() && std::filesystem::exists(mark, ignored)))
    return;
  observer.note(fmt::format("Checking this card, driver and build once, in {}", options.precision));
  Observer quiet;
  for (const SelfTestRow& row : self_test(options, true, quiet).rows) {
    if (row.failure.empty()) continue;
    fail(
        "{} does not compute correctly in {} ({}: {}). Please report what `flatout selftest` "
        "prints; meanwhile {}",
        description, row.precision, row.name, row.failure,
        row.precision == "uint8"
            ? "set FLATOUT_SELFTEST=off, and train with --gpu-decode 0 --gpu-cache off"
            : "try another --precision or --device cpu, or set FLATOUT_SELFTEST=off to go on "
              "regardless");
  }
  if (cache.empty()) return;
  std::filesystem::create_directories(mark.parent_path(), ignored);
  std::ofstream(mark) << description << '\n';
}

}  // namespace flatout::inline engine

namespace flatout {

SelfTestResult self_test(const ComputeOptions& options, bool quick, Observer& observer) {
  Device device(options, observer, alone(), Device::FirstUse::trust);
  Device reference({.device = "reference", .threads = 1, .fusion = false}, observer);
  std::vector<TrainedNetwork> wanted{train_briefly(small_residual_network(), reference)};
  if (!device.backend().is_host()) {
    wanted.push_back(train_briefly(std::make_shared<Architecture>(Architecture{
                                       "aligned", for_any_input(aligned_residual_layers)}),
                                   reference));
  }
  SelfTestResult result{device.backend().description()};
  std::set<std::type_index> checked;
  const std::string asked = device.options().precision;
  for (const Precision precision : device.backend().precisions()) {
    if (options.precision != "auto" && name_of(precision) != asked) continue;
    device.use_precision(std::string(name_of(precision)));
    for (SelfTestRow& row : check_ops(device, precision, quick, checked))
      result.rows.push_back(std::move(row));
    result.rows.push_back(check_steps(device, precision, wanted));
  }
  // Only the passes for a GPU use the reference's further ops, and some ops have only fp32 cases.
  if (options.device != "reference" && !quick && (options.precision == "auto" || asked == "fp32")) {
    for (const std::string& op : selftest::unchecked_ops(device.backend(), checked))
      result.rows.push_back({op, asked, 0, HUGE_VAL, "the op suite ran no case of it"});
  }
  for (SelfTestRow& row : check_images(device)) result.rows.push_back(std::move(row));
  result.fallbacks = device.fallbacks();
  result.passed = std::ranges::all_of(result.rows, &std::string::empty, &SelfTestRow::failure);
  return result;
}

}  // namespace flatout
