#include "engine/compiled_step.h"

#include <algorithm>

#include "base/error.h"
#include "engine/ranks.h"
#include "flatout/text.h"
#include "passes/recompute.h"

namespace flatout::inline engine {
namespace {

// An automatic batch leaves the rest to the cache and to other programs.
constexpr double kAutomaticMemoryShare = 0.8;

double nominal_seconds(const Program& program, const NominalRates& rates, Phase phase) {
  double seconds = 0;
  for (const LaunchTime& launch : program.launches(phase)) {
    seconds +=
        rates.launch_seconds + launch.flops / rates.flops + launch.bytes / rates.bytes_per_second;
  }
  return seconds;
}

// A step takes about fixed + rows * each.
struct StepCost {
  double fixed;
  double each;

  double overhead_share(double rows) const { return fixed / (fixed + rows * each); }
};

StepCost nominal_cost(const ModelSpec& spec, StepSettings settings, Device& device) {
  settings.ranks = {};
  settings.accumulates = false;
  settings.recomputation = 0;
  const auto seconds_at = [&](int rows) {
    const Program program(build_step_graph(spec, rows, settings, device.target()).forward.graph,
                          device.backend());
    return nominal_seconds(program, device.backend().nominal_rates(), Phase::compute) +
           nominal_seconds(program, device.backend().nominal_rates(), Phase::update);
  };
  const double one = seconds_at(1);
  const double each = seconds_at(2) - one;
  return {one - each, each};
}

}  // namespace

CompiledStep::CompiledStep(const ModelSpec& spec, StepRequest request, Device& device)
    : spec_(spec),
      request_(std::move(request)),
      device_(device),
      group_(request_.alone ? alone() : device.group()) {
  const int ranks = group_.size();
  request_.settings.recomputation = 0;
  request_.settings.ranks = rank_plan(request_.distribution, group_);
  const bool automatic = !request_.batch_size;
  if (automatic) request_.batch_size = group_.broadcast(preferred_batch_size());
  if (batch_size() < ranks) {
    reject(
        "a batch of {} leaves some of the {} ranks nothing to do; raise --batch-size, or lower "
        "--ranks",
        batch_size(), ranks);
  }
  while (automatic && batch_size() / 2 >= ranks && !try_rows(INT32_MAX, kAutomaticMemoryShare)) {
    *request_.batch_size /= 2;
  }
  if (!try_rows(INT32_MAX, 1)) make_it_fit();
  const Comm before = request_.settings.ranks.comm;
  if (ranks > 1)
    request_.settings.ranks =
        plan_ranks(request_.distribution, spec_, request_.settings, rows_, parts_, device);
  if (request_.settings.ranks.comm != before) {
    learner_.reset();
    if (!try_rows(rows_, 1)) make_it_fit();
  }
  if (request_.whole_run && !automatic) {
    overhead_share_ =
        nominal_cost(spec_, request_.settings, device_).overhead_share(rows_ * parts_);
  }
}

// The smallest batch size at which a step's fixed cost is small. It is estimated and not timed, so
// that runs repeat.
int CompiledStep::preferred_batch_size() {
  constexpr double kSmallOverhead = 0.05;
  constexpr int kUsualLeast = 16;  // batch norm wants as many
  constexpr int kMost = 512;
  constexpr int kWantedSteps = 16;
  constexpr int kLeast = 8;
  const int ranks = group_.size();
  const StepCost cost = nominal_cost(spec_, request_.settings, device_);
  int rows = spec_.takes_clips() ? kLeast : kUsualLeast;
  while (rows < kMost && cost.overhead_share(rows) > kSmallOverhead) rows *= 2;
  std::int64_t batch = std::int64_t{rows} * ranks;
  while (batch / 2 >= std::max(kLeast, ranks) && request_.samples < batch * kWantedSteps)
    batch /= 2;
  return static_cast<int>(std::min(batch, request_.samples));
}

bool CompiledStep::try_rows(int most_rows, double share) {
  const std::int64_t own = divide_up(batch_size(), group_.size());
  const auto parts = static_cast<int>(
      divide_up(own, std::min(most_rows, request_.micro_batch.value_or(most_rows))));
  const auto rows = static_cast<int>(divide_up(own, parts));
  if (!learner_ || rows != rows_ || parts != parts_) {
    rows_ = rows;
    parts_ = parts;
    request_.settings.accumulates = parts > 1;
    const Ranks ranks =
        group_.size() > 1 ? device_.connect(request_.settings.ranks.comm == Comm::host) : Ranks();
    const ModelSpec trained = request_.size ? spec_.with_input_size(*request_.size) : spec_;
    learner_.emplace(build_step_graph(trained, rows, request_.settings, device_.target()),
                     device_.backend(), ranks);
    arena_bytes_ = learner_->program().arena_bytes();
    if (request_.whole_run) {
      // Validation has no reason to follow a tiny training batch, and needs far less memory.
      classifier_.emplace(
          build_inference_graph(spec_,
                                std::max(rows, std::min(4 * rows, 32 / spec_.preprocessing.frames)),
                                device_.target(), {request_.settings.start_after}),
          device_);
      arena_bytes_ = std::max(arena_bytes_, classifier_->program().arena_bytes());
    }
    need_ = need();
  }
  const bool fits =
      static_cast<double>(need_.device) <= share * static_cast<double>(device_.memory());
  return group_.any(fits ? 0 : 1) == 0;
}

CompiledStep::Need CompiledStep::need() const {
  constexpr std::int64_t kRingBatches = 3;
  const Preprocessing& input = spec_.preprocessing;
  const std::int64_t ring_rows = rows_ * parts_ + (classifier_ ? classifier_->batch_size() : 0);
  const std::int64_t rings =
      (request_.samples > 0 ? kRingBatches : 1) * ring_rows * input.sample_shape().bytes();
  // The host holds a copy of the weights at the start, and of the optimizer's state too while it
  // writes a checkpoint.
  std::int64_t copies = 0;
  std::int64_t reordered = 0;
  for (const Parameter& tensor : learner_->checkpoint_tensors()) {
    if (request_.whole_run || tensor.name.find(':') == std::string::npos)
      copies += tensor.type.bytes();
    if (tensor.transposed_pixels() > 1) reordered = std::max(reordered, tensor.type.bytes());
  }
  const std::int64_t staged = request_.settings.ranks.comm == Comm::host ? copies / 2 : 0;
  const std::int64_t host = request_.host_bytes + rings + staged;
  const std::int64_t state = learner_->state_bytes();
  if (!device_.backend().is_host()) return {state + arena_bytes_, host + copies + reordered};
  const std::int64_t all = host + state + std::max(arena_bytes_, copies + reordered);
  return {all, all};
}

void CompiledStep::make_it_fit() {
  int& level = request_.settings.recomputation;
  while (level < kMostRecomputation) {
    ++level;
    learner_.reset();
    if (!try_rows(rows_, 1)) continue;
    device_.context().observer.note(fmt::format(
        "A batch of {} fits {} only with recomputation, which takes longer but changes no result",
        batch_size(), format_bytes(device_.memory())));
    return;
  }
  level = 0;
  learner_.reset();
  split_until_it_fits();
}

void CompiledStep::split_until_it_fits() {
  int most = rows_;
  do {
    if (most == 1) refuse();
    most = static_cast<int>(divide_up(most, 2));
  } while (!try_rows(most, 1));
  request_.micro_batch = rows_;
  const bool has_norm =
      std::ranges::any_of(learner_->checkpoint_tensors(), [](const Parameter& tensor) {
        return tensor.role == Parameter::Role::statistic && !tensor.frozen;
      });
  device_.context().observer.note(
      fmt::format("A batch of {} does not fit {}, so it goes through with --micro-batch {}{}",
                  batch_size(), format_bytes(device_.memory()), rows_,
                  has_norm ? "; batch norm then sees only that many images at once" : ""));
}

void CompiledStep::refuse() {
  const std::int64_t needed = need_.device;
  const int sharers = device_.backend().is_host() ? device_.group().place().local_size : 1;
  const Preprocessing asked = spec_.preprocessing;
  std::string smaller = "a smaller network, --optimizer sgd or --freeze backbone needs less";
  try {
    for (Preprocessing& input = spec_.preprocessing;
         std::min(input.height /= 2, input.width /= 2) >= 32;) {
      learner_.reset();
      if (!try_rows(1, 1)) continue;
      smaller = fmt::format("--img-size {}x{} would fit", input.height, input.width);
      break;
    }
  } catch (const InputError&) {
    // The network takes no image that small.
  }
  reject(
      "even one {}x{} image needs {} of memory, but there is {}; --memory-limit {}MB would do if "
      "the "
      "device has that, and {}",
      asked.height, asked.width, format_bytes(needed), format_bytes(device_.memory()),
      divide_up(needed * sharers, 10'000'000) * 10 + 10, smaller);
}

std::string CompiledStep::describe() const {
  return fmt::format(
      "Device: {}, {}, {} of memory planned{}", device_.backend().description(),
      device_.options().precision, format_bytes(need_.device),
      parts_ > 1 ? fmt::format("; each step accumulates {} parts of up to {}", parts_, rows_) : "");
}

CacheRoom CompiledStep::cache_room() const {
  // Decoders and the files that are read ahead take some of what is left.
  const auto most_of = [](std::int64_t left) { return std::max<std::int64_t>(0, left / 4 * 3); };
  return {most_of(device_.host_memory() - need_.host), device_.group().place().local_size,
          device_.backend().is_host() ? 0 : most_of(device_.memory() - need_.device)};
}

void CompiledStep::start(const Snapshot& from) {
  arena_ = device_.backend().allocate(arena_bytes_);
  learner_->start(from, arena_);
  if (classifier_) classifier_->share(learner_->state(), arena_);
}

Snapshot CompiledStep::snapshot() {
  device_.backend().lend(arena_, arena_bytes_);
  return learner_->snapshot();
}

}  // namespace flatout::inline engine
