#include "profile/bench_trial.h"

#include <fmt/core.h>
#include <sstream>

#include "base/machine.h"
#include "data/load_rate.h"
#include "engine/fastest_form.h"
#include "engine/ranks.h"
#include "models/transplant.h"
#include "options/checks.h"
#include "profile/step_timing.h"
#include "report/trace.h"

namespace flatout::inline profile {
namespace {

constexpr double kTimedSeconds = 3;

Spread only(double value) { return {value, value, value}; }

class Trial {
 public:
  Trial(const BenchOptions& options, bool plain_loader, const BenchData& data, Observer& observer)
      : options_(options),
        data_(data),
        device_(options.compute, observer, whole_job()),
        host_bytes_(host_bytes_besides(resident_bytes())),
        model_(model_to_measure(options.model, options.img_size, data, observer)),
        loading_{model_.spec.preprocessing, *options.batch_size, options.loading},
        result_{options.model, options.mode, *options.batch_size, device_.options().precision,
                device_.options().device} {
    if (plain_loader)
      loading_.data = {.cache = "off", .decode = "exact", .gpu_cache = "off", .gpu_decode = 0};
    device_.configure_loader(loading_);
    result_.machine = device_.backend().description();
    result_.img_size =
        fmt::format("{}x{}", loading_.preprocessing.height, loading_.preprocessing.width);
    result_.fusion = options.compute.fusion;
    result_.loader = !data.real() ? "synthetic" : plain_loader ? "plain" : "fast";
    observer.note("Device: " + result_.machine);
  }

  BenchResult run() {
    if (options_.mode == "load") {
      load();
    } else {
      if (data_.real() && !model_.weights.empty()) {
        transplant(model_, {model_.spec.network, model_.spec.preprocessing, data_.classes},
                   options_.model);
      }
      initialize_missing(model_, 0);
      check_weights(model_, options_.model);
      options_.mode == "train" ? train() : infer();
    }
    result_.rate = only(result_.images_per_second);
    if (result_.peak_memory_bytes == 0) result_.peak_memory_bytes = peak_resident_bytes();
    result_.fallbacks = device_.fallbacks();
    return result_;
  }

 private:
  Span span() const { return {kTimedSeconds, options_.steps}; }
  int classes() const { return static_cast<int>(model_.spec.classes.size()); }

  void load_as_in_training(const CacheRoom& room) {
    if (!data_.real()) return;
    loading_.room = room;
    loading_.epochs = 2;
    resolve_loading(loading_.data, loading_.augment.emplace(options_.augmentation), data_.samples,
                    data_.survey, loading_.preprocessing, device_.context(), room);
    resolve_device_loading(loading_, data_.samples, data_.survey, device_.context());
  }

  void load() {
    constexpr int kDefaultImages = 4096;
    load_as_in_training(
        {device_.host_memory() / 2, device_.group().place().local_size, device_.memory() / 2});
    result_.images_per_second = measure_load_rate(
        data_.samples, loading_, options_.steps.value_or(kDefaultImages / result_.batch_size + 1),
        device_.context());
    result_.data_delay = only(result_.batch_size / result_.images_per_second);
  }

  // `time` takes an input, and gives the pace with it.
  void measure(Program& program, const std::function<Pace(BenchInput&)>& time) {
    if (options_.print_graph) {
      std::istringstream lines(to_string(program.graph()));
      for (std::string line; std::getline(lines, line);) device_.context().observer.note(line);
    }
    const auto pace_on = [&](const BenchData& data) {
      BenchInput input(data, loading_, classes(), device_.context());
      return time(input);
    };
    const Pace pace = pace_on(data_);
    const double compute = (data_.real() ? pace_on({}) : pace).step_seconds();
    result_.images_per_second = pace.images_per_second();
    result_.utilization = pace.utilization;
    result_.compute_delay = only(compute);
    result_.data_delay =
        only(std::max(0.0, result_.batch_size / pace.images_per_second() - compute));
    result_.peak_memory_bytes = peak_resident_bytes();
    if (options_.per_op || !options_.trace.empty()) time_each_op(program);
  }

  void time_each_op(Program& program) {
    Trace trace(!options_.trace.empty() && device_.group().is_leader());
    double start = 0;
    for (const LaunchTime& time : time_launches(program, device_.group(), 1)) {
      if (options_.per_op)
        result_.ops.push_back({time.op, time.node, time.seconds, time.flops, time.bytes});
      trace.add(time.op, time.node, start, time.seconds);
      start += time.seconds;
    }
    trace.write(options_.trace);
  }

  void train() {
    StepRequest request{.batch_size = result_.batch_size,
                        .distribution = options_.distribution,
                        .samples = data_.real() ? data_.samples.size() : 0,
                        .host_bytes = host_bytes_};
    request.settings.optimizer.method = optimizer_named(options_.optimizer);
    Snapshot start = for_timing({std::move(model_.weights)});
    std::optional<StepRig> rig(std::in_place, model_.spec, start, request, device_);
    if (device_.group().size() == 1) start = {};
    return_freed_memory();
    CompiledStep& step = rig->compiled();
    result_.planned_memory_bytes = step.planned_bytes();
    load_as_in_training(step.cache_room());
    measure(step.learner().program(),
            [&](BenchInput& input) { return rig->time_with(input, span()); });
    if (device_.group().size() == 1) return;

    request = step.request();
    const Traffic traffic = traffic_of(step.learner().program().graph(), device_.group().place());
    const double sent = std::ranges::max(
        device_.group().gather(step.parts() * traffic.part_bytes + traffic.update_bytes));
    rig.reset();
    const double alone = seconds_alone(model_.spec, start, request, device_, span());
    const double together = result_.compute_delay.median;
    const LinkSpeed link = measure_link(device_, request.distribution.comm == "host");
    result_.link = {device_.group().size(),
                    request.distribution.comm,
                    link.bytes_per_second,
                    link.latency,
                    sent,
                    std::max(0.0, together - alone),
                    alone / together};
  }

  void infer() {
    const auto rows = static_cast<int>(divide_up(result_.batch_size, device_.group().size()));
    const ModelSpec spec = fastest_form(model_.spec, rows, device_);
    if (!spec.quantization.int8_layers.empty()) result_.precision = "int8";
    Classifier classifier(spec, rows, device_);
    classifier.start(model_.weights);
    model_.weights = {};
    result_.planned_memory_bytes = classifier.own_bytes();
    measure(classifier.program(), [&](BenchInput& input) {
      int running = 0;
      return time_steps(device_, device_.group(), span(), [&] {
        const Batch& batch = input.next();
        if (batch.size == 0) return batch.whole_size();
        classifier.write(batch);
        if (running > 0) classifier.read(running);
        classifier.run();
        running = batch.size;
        return batch.whole_size();
      });
    });
  }

  const BenchOptions& options_;
  const BenchData& data_;
  Device device_;
  std::int64_t host_bytes_;
  Model model_;
  LoaderOptions loading_;
  BenchResult result_;
};

}  // namespace

BenchResult run_trial(const BenchOptions& options, bool plain_loader, const BenchData& data,
                      Observer& observer) {
  return Trial(options, plain_loader, data, observer).run();
}

}  // namespace flatout::inline profile
