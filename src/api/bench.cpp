#include "flatout/bench.h"

#include <functional>

#include "base/error.h"
#include "base/machine.h"
#include "base/stopwatch.h"
#include "data/load_rate.h"
#include "models/transplant.h"
#include "train/bench_input.h"
#include "train/classifier.h"
#include "train/learner.h"
#include "train/settings.h"

namespace flatout {
namespace {

constexpr double kWarmUpSeconds = 0.3;
constexpr double kTimedSeconds = 3;
// Small enough that random labels cannot make the weights diverge.
constexpr double kLearningRate = 1e-3;

Model model_to_bench(const BenchOptions& options, const BenchData& data, Observer& observer) {
  Model model = model_to_measure(options.model, options.img_size, data, observer);
  if (options.mode == "load") return model;
  if (data.real() && !model.weights.empty()) {
    transplant(model, {model.spec.network, model.spec.preprocessing, data.classes}, options.model);
  }
  initialize_missing(model, 0);
  check_weights(model, options.model);
  return model;
}

// `step` enqueues one step and returns its number of images.
double images_per_second(const BenchOptions& options, Device& device,
                         const std::function<int()>& step) {
  Observer& observer = device.context().observer;
  Progress progress{.activity = "warming up"};
  observer.progress(progress);
  Stopwatch watch;
  do {
    step();
    device.backend().synchronize();
  } while (watch.seconds() < kWarmUpSeconds);

  progress.activity = "timing";
  observer.progress(progress);
  Stopwatch since_report;
  watch.restart();
  for (int done = 0; options.steps ? done < *options.steps : watch.seconds() < kTimedSeconds;
       ++done) {
    progress.done += step();
    if (since_report.every(0.5)) observer.progress(progress);
  }
  device.backend().synchronize();
  return static_cast<double>(progress.done) / watch.seconds();
}

// Each op's best time over a few runs of the batch that is loaded.
std::vector<OpTime> time_ops(Program& program) {
  std::vector<OpTime> best;
  const Stopwatch watch;
  do {
    std::vector<LaunchTime> times;
    program.run_timed(Phase::compute, times);
    program.run_timed(Phase::update, times);
    for (std::size_t index = 0; index < times.size(); ++index) {
      const LaunchTime& time = times[index];
      if (index == best.size()) best.push_back({time.op, time.node, time.seconds, time.flops});
      best[index].seconds = std::min(best[index].seconds, time.seconds);
    }
  } while (watch.seconds() < 1);
  return best;
}

void measure(const BenchOptions& options, Device& device, Program& program,
             const std::function<int()>& step, BenchResult& result) {
  if (options.print_graph) {
    const std::string text = to_string(program.graph());
    device.context().observer.note(text.substr(0, text.size() - 1));
  }
  result.images_per_second = images_per_second(options, device, step);
  if (options.per_op) result.ops = time_ops(program);
}

void bench_training(const BenchOptions& options, Model model, BenchInput& input, Device& device,
                    BenchResult& result) {
  StepRecipe recipe;
  recipe.optimizer.method = optimizer_named(options.optimizer);
  Learner learner(build_step_graph(model.spec, result.batch_size, recipe, device.fusion()),
                  device.backend());
  const std::int64_t arena_bytes = learner.program().arena_bytes();
  device.require_memory(arena_bytes + learner.state_bytes(), result.batch_size);
  learner.start({std::move(model.weights)}, device.backend().allocate(arena_bytes));
  std::uint64_t steps = 0;
  const auto step = [&] {
    const Batch& batch = input.next();
    learner.step(batch, kLearningRate, ++steps);
    return batch.size;
  };
  measure(options, device, learner.program(), step, result);
  if (learner.totals().skipped_steps > 0) {
    fail("some steps were not finite and skipped their update, so their time means nothing");
  }
}

void bench_inference(const BenchOptions& options, const Model& model, BenchInput& input,
                     Device& device, BenchResult& result) {
  Classifier classifier(model.spec, result.batch_size, device);
  classifier.start(model.weights);
  const auto step = [&] {
    const Batch& batch = input.next();
    classifier.logits(batch);
    return batch.size;
  };
  measure(options, device, classifier.program(), step, result);
}

}  // namespace

std::vector<BenchResult> bench(const BenchOptions& options, Observer& observer) {
  if (options.mode != "train" && options.mode != "infer" && options.mode != "load") {
    reject("--mode is \"{}\"; use train, infer or load", options.mode);
  }
  if (options.mode == "load" && options.data.empty()) reject("--mode load needs --data DATA");
  if (options.steps.value_or(1) < 1) reject("--steps is {}; give 1 or more", *options.steps);
  check_batch_size(options.batch_size);

  Device device(options.compute, observer);
  const BenchData data = open_bench_data(options.data, device.context());
  Model model = model_to_bench(options, data, observer);
  BenchResult result{options.model, options.mode, options.batch_size.value_or(32),
                     device.options().precision, device.options().device};
  observer.note("Device: " + device.backend().description());

  LoaderOptions loading{model.spec.preprocessing, result.batch_size, options.loading};
  if (data.real() && options.mode != "infer") {
    resolve_loading(loading.data, loading.augment.emplace(options.augmentation), data.samples,
                    data.survey, loading.preprocessing, device.context());
  }
  if (options.mode == "load") {
    constexpr int kDefaultImages = 4096;
    result.images_per_second = measure_load_rate(
        data.samples, loading, options.steps.value_or(kDefaultImages / result.batch_size + 1),
        device.context());
  } else {
    BenchInput input(data, loading, static_cast<int>(model.spec.classes.size()), device.context());
    if (options.mode == "train") {
      bench_training(options, std::move(model), input, device, result);
    } else {
      bench_inference(options, model, input, device, result);
    }
  }
  result.peak_memory_bytes = peak_resident_bytes();
  return {result};
}

}  // namespace flatout
