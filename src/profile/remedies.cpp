#include "profile/remedies.h"

#include <fmt/core.h>

#include <algorithm>

#include "data/loading_plan.h"

namespace flatout::inline profile {
namespace {

double rate_of(const Workload& work) { return forecast(work).images_per_second(); }

double step_of(const Workload& work) { return work.compute + work.overhead; }

class Search {
 public:
  explicit Search(Examination& examination)
      : examination_(examination),
        plan_(examination.plan()),
        options_(plan_.options),
        work_(examination.workload()) {}

  std::vector<Remedy> run() {
    loading();
    batch_size();
    arithmetic();
    communication();
    rarer_validation();

    return found_;
  }

 private:
  static Remedy for_loading(const Examination::Sets& sets) {
    Remedy remedy;
    remedy.changes = {[sets](Workload& work) {
      work.train = sets.train;
      work.validation = sets.validation;
    }};
    return remedy;
  }

  Remedy with_cache(const DataOptions& data) {
    Remedy remedy = for_loading(examination_.loading_with(data, *options_.batch_size));
    const bool pixels = data.cache_form == "pixels";
    remedy.advice = {.flags = {"--cache", data.cache, "--cache-form", data.cache_form},
                     .changes_training = pixels && options_.loading.cache_form != "pixels"};
    if (data.decode != options_.loading.decode)
      remedy.advice.flags.insert(remedy.advice.flags.end(), {"--decode", data.decode});
    remedy.effect =
        pixels
            ? "Keeping shrunken pixels in memory spares reading and decoding after the first epoch"
            : "Keeping the files in memory spares reading them after the first epoch";
    remedy.settings = {[data](TrainOptions& options) {
      options.loading.cache = data.cache;
      options.loading.cache_form = data.cache_form;
      options.loading.decode = data.decode;
    }};
    return remedy;
  }

  Remedy with_pack() {
    Remedy remedy = for_loading(examination_.loading_from_pack());
    const std::filesystem::path data = std::filesystem::absolute(options_.data).lexically_normal();
    const std::string stem = (data.has_filename() ? data : data.parent_path()).stem().string();
    const int side = shrunken_side(plan_.spec.preprocessing);
    remedy.pack = {options_.data, fmt::format("{}-{}.pack", stem, side), side};
    remedy.advice = {.flags = {"--data", remedy.pack->out},
                     .before = {"flatout", "data", "pack", options_.data, "--out", remedy.pack->out,
                                "--shrink", std::to_string(side)},
                     .changes_training = options_.loading.cache_form != "pixels"};
    remedy.pack->reading = options_.reading;
    for (const auto& [flag, value] : {std::pair("--bands", options_.reading.bands),
                                      std::pair("--pixel-range", options_.reading.pixel_range),
                                      std::pair("--alpha", options_.reading.alpha)}) {
      if (!value.empty()) remedy.advice.before.insert(remedy.advice.before.end(), {flag, value});
    }
    remedy.effect =
        "A pack of shrunken pixels on this disk needs no decoding and few reads, at the one-time "
        "cost of about an epoch";
    // A smaller image must not change what the defaults choose.
    remedy.set_size(options_.img_size, examination_.grows());
    return remedy;
  }

  void loading() {
    if (!examination_.needs_decoding()) return;
    std::optional<Remedy> best;
    for (const char* form : {"encoded", "pixels"}) {
      DataOptions data = options_.loading;
      data.cache_form = form;
      if (data.decode == "exact") data.decode = "auto";
      const CacheRoom& room = plan_.train_loading.room;
      if (cache_limit({}, room) > cache_limit(data, room)) data.cache = "auto";
      const DataOptions& now = options_.loading;
      if (data.cache == now.cache && data.cache_form == now.cache_form && data.decode == now.decode)
        continue;
      const Remedy remedy = with_cache(data);
      if (!best || rate_of(remedy.applied_to(work_)) > rate_of(best->applied_to(work_)))
        best = remedy;
    }
    if (plan_.data.train.are_clips()) {
      if (best) found_.push_back(*best);
      return;
    }
    // A pack has to win with the time to make it counted in, and by enough to be worth the trouble.
    const Remedy pack = with_pack();
    const double packing = (work_.train_images + work_.val_images) *
                           std::max(work_.train.miss, work_.train.fetch_cold);
    const double cached = forecast(best ? best->applied_to(work_) : work_).total();
    const bool cache_helps = forecast(work_).total() > kLeastGain * cached;
    const bool pack_wins =
        !cache_helps || cached > 1.3 * (forecast(pack.applied_to(work_)).total() + packing);
    found_.push_back(pack_wins ? pack : *best);
  }

  void batch_size() {
    StepRequest request = examination_.request();
    request.batch_size.reset();
    request.micro_batch.reset();
    request.alone = true;
    request.samples /= plan_.device.group().size();
    const int suited = plan_.device.group().broadcast(
                           CompiledStep(plan_.spec, request, plan_.device).batch_size()) *
                       plan_.device.group().size();
    const int batch = std::max(suited, 2 * *options_.batch_size);
    if (batch > plan_.data.train.size()) return;
    request = examination_.request();
    request.batch_size = batch;
    // A slow step is not worth a trial that can gain only its overhead.
    const bool worth_trying = work_.overhead > (kLeastGain - 1) * step_of(work_);
    const auto times =
        worth_trying
            ? examination_.time_step(request)
            : Examination::StepTimes{batch, work_.overhead + work_.compute * batch / work_.batch,
                                     work_.infer};
    // In memory, the loader's own cost for each batch counts too.
    const bool reloads = worth_trying && !examination_.needs_decoding();
    const Loading loading =
        reloads ? examination_.loading_with(options_.loading, batch).train : work_.train;
    Remedy& remedy = found_.emplace_back();
    remedy.advice = {.flags = {"--batch-size", std::to_string(batch)}, .changes_training = true};
    remedy.effect = fmt::format(
        "A batch of {} spreads each step's overhead and makes the steps {:.2f}x as fast", batch,
        step_of(work_) / work_.batch / (times.step / batch));
    remedy.changes = {[=, before = work_](Workload& work) {
      const double scale = step_of(work) / step_of(before);
      work.overhead = std::min(work.overhead, scale * times.step);
      work.compute = scale * times.step - work.overhead;
      work.batch = batch;
      if (before.infer > 0) work.infer *= times.infer / before.infer;
      if (reloads) work.train = loading;
    }};
    remedy.settings = {[batch](TrainOptions& options) { options.batch_size = batch; }};
  }

  // `use` switches the device to the change, and back.
  Remedy& add_for_arithmetic(const std::string& name, const std::function<void(bool)>& use) {
    const auto time = [&](bool changed) {
      use(changed);
      const Examination::StepTimes times = examination_.time_step(examination_.request());
      use(false);
      return times;
    };
    const Examination::StepTimes times = time(true);
    double gain = step_of(work_) / times.step;
    // The machine's speed may have drifted since the run's own step was timed.
    if (gain >= kLeastGain) {
      const double unchanged = time(false).step;
      gain = std::min(gain, unchanged / time(true).step);
    }
    const double inference_gain = times.infer > 0 ? work_.infer / times.infer : 1;
    Remedy& remedy = found_.emplace_back();
    remedy.effect = fmt::format("{} makes compute {:.2f}x as fast", name, gain);
    remedy.changes = {[=](Workload& work) {
      work.compute /= gain;
      work.overhead /= gain;
      work.infer /= inference_gain;
    }};
    return remedy;
  }

  void arithmetic() {
    Device& device = plan_.device;
    if (!options_.compute.fusion) {
      Remedy& remedy =
          add_for_arithmetic("Fusion", [&](bool changed) { device.use_fusion(changed); });
      remedy.advice.flags = {"--fusion"};
      remedy.settings = {[](TrainOptions& options) { options.compute.fusion = true; }};
    }
    // The fastest, or else the one that people expect to be.
    const std::vector<Precision> all = device.backend().precisions();
    const bool has_fastest = name_of(all[0]) == options_.compute.precision;
    if (has_fastest && is_half(dtype_of(all[0]))) return;
    const std::string other(name_of(all[has_fastest ? 1 : 0]));
    Remedy& remedy = add_for_arithmetic(other, [&](bool changed) {
      device.use_precision(changed ? other : options_.compute.precision);
    });
    remedy.advice = {.flags = {"--precision", other}, .changes_training = true};
    remedy.settings = {[other](TrainOptions& options) { options.compute.precision = other; }};
  }

  void communication() {
    if (plan_.device.group().size() == 1) return;
    std::optional<Remedy> best;
    double least = HUGE_VAL;
    for (const bool compress : {false, true}) {
      StepRequest request = examination_.request();
      if (request.distribution.comm == "factors" &&
          request.distribution.compress_gradients >= compress)
        continue;
      // Rounding the gradients is advised only for a gain of its own.
      const double to_beat = (step_of(work_) + least) / kLeastGain - step_of(work_);
      if (to_beat <= 0) break;
      request.distribution.comm = "factors";
      request.distribution.compress_gradients |= compress;
      const double left =
          std::max(0.0, examination_.time_step(request, true).step - step_of(work_));
      if (left >= to_beat) continue;
      least = left;
      best = {{.flags = {"--comm", "factors"}, .changes_training = compress}};
      if (compress) best->advice.flags.emplace_back("--compress-gradients");
      best->effect = fmt::format(
          "Sending large linear layers' factors{} leaves {:.0f} ms of communication in a step, of "
          "{:.0f}",
          compress ? ", and the other gradients as bf16," : "", 1e3 * left,
          1e3 * work_.communication);
      best->changes = {[left](Workload& work) { work.communication = left; }};
      best->settings = {[chosen = request.distribution](TrainOptions& options) {
        options.distribution = chosen;
      }};
    }
    if (best) found_.push_back(*best);
  }

  void rarer_validation() {
    const auto steps = static_cast<int>(std::ceil(work_.train_images / work_.batch));
    Forecast now = forecast(work_);
    if (work_.val_images > 0 && now[Cause::validation] > (kLeastGain - 1) * now.total()) {
      // Once an epoch, or if that is what it does, three times in all.
      const int every = work_.val_every > 0 && work_.val_every < steps
                            ? 0
                            : steps * static_cast<int>(divide_up(work_.epochs, 3));
      if (every == 0 || every > std::max(steps, work_.val_every)) {
        Remedy& remedy = found_.emplace_back();
        remedy.advice.flags = {"--val-every", std::to_string(every)};
        remedy.effect = every == 0 ? "Validating once an epoch leaves the time to training"
                                   : "Validating three times in all leaves the time to training";
        remedy.changes = {[every](Workload& work) { work.val_every = every; }};
        remedy.settings = {[every](TrainOptions& options) { options.val_every = every; }};
      }
    }
    if (work_.checkpoint > (kLeastGain - 1) * work_.checkpoint_every) {
      const double seconds = std::ceil(100 * work_.checkpoint);
      Remedy& remedy = found_.emplace_back();
      remedy.advice.flags = {"--checkpoint-every", fmt::format("{}s", seconds)};
      remedy.effect = "Fewer checkpoints leave the time to training";
      remedy.changes = {[seconds](Workload& work) { work.checkpoint_every = seconds; }};
      remedy.settings = {[text = remedy.advice.flags[1]](TrainOptions& options) {
        options.checkpoint_every = text;
      }};
    }
  }

  Examination& examination_;
  RunPlan& plan_;
  const TrainOptions& options_;
  const Workload& work_;
  std::vector<Remedy> found_;
};

}  // namespace

std::vector<Remedy> find_remedies(Examination& examination) { return Search(examination).run(); }

}  // namespace flatout::inline profile
