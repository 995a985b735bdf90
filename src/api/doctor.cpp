#include "flatout/doctor.h"
#include "base/interrupted.h"

#include "base/byte_size.h"
#include "base/error.h"
#include "base/machine.h"
#include "data/output_path.h"
#include "engine/ranks.h"
#include "options/checks.h"
#include "options/flag_values.h"
#include "profile/doctor_words.h"
#include "profile/remedies.h"
#include "profile/scratch_folder.h"
#include "recipe/route.h"
#include "run/run_folder.h"
#include "train/trainer.h"

namespace flatout {
namespace {

constexpr const char* kUsualLink = "10Gbit";

double link_bytes_per_second(const std::string& text) {
  const bool bits = text.ends_with("bit");
  const auto rate =
      static_cast<double>(parse_byte_size(bits ? text.substr(0, text.size() - 3) : text, "--link"));
  if (rate <= 0) reject("--link is {}; give a speed such as 10Gbit or 25GB", text);
  return bits ? rate / 8 : rate;
}

void check_options(const DoctorOptions& options) {
  check_options(options.train);
  check_range("faster-device", options.faster_device, 0.001, 1e6);
  check_range("faster-storage", options.faster_storage, 0.001, 1e6);
  check_range("cores", options.cores, 1, 4096);
  check_range("devices", options.devices, 1, 4096);
  if (!options.link.empty() && !options.devices)
    reject("--link is the link of --devices N; give that too");
  if (!options.link.empty()) link_bytes_per_second(options.link);
  if (!options.html.empty())
    check_output(output_of_run(options.train, options.html, OutputKind::doctor_page, "--html"));
}

std::string name_of(Cause cause) { return std::string(kCauseNames[static_cast<int>(cause)]); }

// Those that were asked for apply together.
std::vector<WhatIf> what_if(const DoctorOptions& options, Examination& examination) {
  Device& device = examination.plan().device;
  const int threads = device.context().pool.size() * device.group().place().local_size;
  const auto predict = [&](const DoctorOptions& asked) {
    Workload work = examination.workload();
    std::string words;
    const auto say = [&](const std::string& change) {
      words += (words.empty() ? "" : ", and ") + change;
    };
    if (asked.faster_device) {
      work = with_faster_device(work, *asked.faster_device);
      say(fmt::format("a separate device {:g} times as fast", *asked.faster_device));
    }
    if (asked.cores) {
      work = with_cores(work, static_cast<double>(*asked.cores) / threads);
      say(fmt::format("{} cores", *asked.cores));
    }
    if (asked.faster_storage) {
      work = with_faster_storage(work, *asked.faster_storage);
      say(fmt::format("storage {:g} times as fast", *asked.faster_storage));
    }
    if (asked.devices) {
      const std::string link = asked.link.empty() ? kUsualLink : asked.link;
      work = with_devices(work, {device.group().size(), *asked.devices,
                                 examination.gradient_bytes(), link_bytes_per_second(link)});
      say(fmt::format("{} devices by all-reduce at {}/s", *asked.devices, link));
    }
    const Forecast run = forecast(work);
    return WhatIf{words, run.images_per_second(), name_of(run.bottleneck())};
  };
  if (options.faster_device || options.cores || options.faster_storage || options.devices)
    return {predict(options)};
  return {predict({.faster_device = 10}), predict({.cores = 4 * threads}),
          predict({.faster_storage = 10}), predict({.devices = 4 * device.group().size()})};
}

void give_verdict(const Examination& examination, Diagnosis& found) {
  Forecast run = forecast(examination.workload());
  found.bottleneck = name_of(run.bottleneck());
  found.images_per_second = run.images_per_second();
  found.verdict = verdict_in_words(run.bottleneck(), run[run.bottleneck()] / run.total(),
                                   found.images_per_second);
  if (const double agreement = examination.agreement(); agreement < 0.7 || agreement > 1.5) {
    found.verdict += fmt::format(
        " Together the stages ran {:.1f}x as fast as they add up to, so take the figures as rough.",
        agreement);
  }
  for (std::size_t cause = 0; cause < kCauseNames.size(); ++cause) {
    found.shares.emplace_back(kCauseNames[cause], run.seconds[cause] / run.total());
  }
  found.device_busy = run.device_seconds / run.total();
}

// Hears only requests to stop, and shows the progress.
class Hushed final : public Observer {
 public:
  explicit Hushed(Observer& observer) : observer_(observer) {}
  void progress(const Progress& progress) override { observer_.progress(progress); }
  bool stop_requested() override { return observer_.stop_requested(); }

 private:
  Observer& observer_;
};

std::optional<Trial> try_remedy(const Remedy& remedy, TrainOptions options, const Workload& before,
                                Group& group, Observer& observer) {
  constexpr double kLongestTrial = 30;
  constexpr double kLongestPacking = 300;
  const ScratchFolder scratch(options);
  const std::filesystem::path folder = group.broadcast(scratch.path().string());
  Hushed hushed(observer);
  if (std::optional<PackOptions> pack = remedy.pack) {
    if (before.train_images * std::max(before.train.miss, before.train.fetch_cold) >
        kLongestPacking) {
      observer.note("The pack is not tried, as making it would take more than five minutes");
      return std::nullopt;
    }
    options.data = pack->out = (folder / "data.pack").string();
    pack->reading = options.reading;
    Observer quiet;
    if (group.is_leader()) pack_data(*pack, quiet);
    group.gather(0);
  }
  for (const auto& setting : remedy.settings) setting(options);
  options.out = (folder / "run").string();
  options.time_limit = fmt::format("{}", kLongestTrial);
  options.patience = 0;
  observer.note("Trying " + command_line(remedy.advice.flags));
  const TrainResult result = Trainer(options, hushed).run();
  if (result.ended == "interrupted") throw Interrupted();
  const Workload after = remedy.applied_to(before);
  const double images = static_cast<double>(result.steps) /
                        std::ceil(after.train_images / after.batch) * after.train_images;
  return Trial{images, forecast(after, images).images_per_second(), result.images_per_second};
}

}  // namespace

Diagnosis diagnose(const DoctorOptions& options, Observer& observer) {
  constexpr int kMostTrials = 3;
  check_options(options);
  Group& group = join_ranks(options.train.distribution);
  RankObserver heard(observer, group);
  TrainOptions run = options.train;
  run.resume = false;
  run.trace.clear();
  if (may_work_in_stages(run, group.size())) {
    heard.note(
        "With these flags `train` may work in stages, which the doctor does not forecast; it "
        "examines a plain run");
  }
  run.progressive = false;

  Diagnosis found;
  Workload work;
  std::vector<Remedy> remedies;
  {
    const ScratchFolder scratch(run);
    Examination examination(run, scratch.path(), heard);
    found = examination.findings();
    const RunPlan& plan = examination.plan();
    const bool grows_unasked = run.img_size.empty() && plan.options.pretrained == "no" &&
                               gains_by_growing(plan.spec, run.epochs);
    if (options.train.progressive.value_or(grows_unasked))
      heard.note("The forecast is for epochs at full size, and the early ones will be faster");
    work = examination.workload();
    give_verdict(examination, found);
    remedies = rank_remedies(find_remedies(examination), work);
    found.what_if = what_if(options, examination);
  }
  for (Remedy& remedy : remedies) {
    return_freed_memory();
    const bool worth_it =
        found.advice.empty() || (remedy.advice.helps && std::ssize(found.advice) < kMostTrials);
    if (options.verify && worth_it)
      remedy.advice.trial = try_remedy(remedy, run, work, group, heard);
    found.advice.push_back(remedy.advice);
  }
  if (!options.html.empty() && group.is_leader())
    write_file(link_target(options.html), doctor_page(found, run.data));
  return found;
}

}  // namespace flatout
