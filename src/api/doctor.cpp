#include "flatout/doctor.h"
#include "base/interrupted.h"

#include <fmt/core.h>
#include <algorithm>
#include "base/byte_size.h"
#include "base/error.h"
#include "base/machine.h"
#include "data/output_path.h"
#include "engine/ranks.h"
#include "options/checks.h"
#include "options/flag_values.h"
#include "profile/consultation.h"
#include "profile/doctor_words.h"
#include "profile/scratch_folder.h"
#include "recipe/recipe.h"
#include "run/run_folder.h"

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
std::vector<WhatIf> what_if(const DoctorOptions& options, const Consultation& seen, int ranks) {
  const auto predict = [&](const DoctorOptions& asked) {
    Course course = seen.course;
    std::string words;
    const auto suppose = [&](const std::string& change, const auto& changed) {
      words += (words.empty() ? "" : ", and ") + change;
      for (Leg& leg : course) leg.work = changed(leg.work);
    };
    if (const auto factor = asked.faster_device) {
      suppose(fmt::format("a separate device {:g} times as fast", *factor),
              [&](const Workload& work) { return with_faster_device(work, *factor); });
    }
    if (const auto cores = asked.cores) {
      suppose(fmt::format("{} cores", *cores), [&](const Workload& work) {
        return with_cores(work, static_cast<double>(*cores) / seen.threads);
      });
    }
    if (const auto factor = asked.faster_storage) {
      suppose(fmt::format("storage {:g} times as fast", *factor),
              [&](const Workload& work) { return with_faster_storage(work, *factor); });
    }
    if (asked.devices) {
      const std::string link = asked.link.empty() ? kUsualLink : asked.link;
      const Cluster cluster{ranks, *asked.devices, seen.gradient_bytes,
                            link_bytes_per_second(link)};
      suppose(fmt::format("{} devices by all-reduce at {}/s", *asked.devices, link),
              [&](const Workload& work) { return with_devices(work, cluster); });
    }
    const Forecast run = forecast(course);
    return WhatIf{words, run.images_per_second(), name_of(run.bottleneck()),
                  outlook_of(course, seen.doubt())};
  };
  if (options.faster_device || options.cores || options.faster_storage || options.devices)
    return {predict(options)};
  std::vector<WhatIf> usual{predict({.faster_device = 10}), predict({.cores = 4 * seen.threads}),
                            predict({.faster_storage = 10})};
  if (!works_in_stages(seen.course)) usual.push_back(predict({.devices = 4 * ranks}));
  return usual;
}

Diagnosis diagnosis_of(const Consultation& seen) {
  // From here on, the timings say more about the other processes than about the run.
  constexpr double kCrowded = 0.25;
  Diagnosis found = seen.findings;
  Forecast run = forecast(seen.course);
  found.images_per_second = run.images_per_second();
  found.outlook = outlook_of(seen.course, seen.doubt());
  found.device_busy = run.device_seconds / run.total();
  for (const Leg& leg : seen.course) {
    if (works_in_stages(seen.course))
      found.plan.push_back({leg.description, forecast(leg.work).total() / 60, leg.is_certain});
  }

  const bool is_crowded = found.other_processes >= kCrowded;
  const double own = is_crowded ? 1 - found.other_processes : 1;
  if (is_crowded) found.shares.emplace_back(kOtherProcesses, found.other_processes);
  for (std::size_t cause = 0; cause < kCauseNames.size(); ++cause)
    found.shares.emplace_back(kCauseNames[cause], own * run.seconds[cause] / run.total());
  found.bottleneck = is_crowded ? kOtherProcesses : name_of(run.bottleneck());
  found.verdict = verdict_in_words(found, run.bottleneck(), run[run.bottleneck()] / run.total());
  const std::vector<std::string> doubts = doubts_in_words(found);
  found.cautions.insert(found.cautions.begin(), doubts.begin(), doubts.end());
  return found;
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

std::optional<Verification> try_remedy(const Remedy& remedy, TrainOptions options,
                                       const Course& course, Group& group, Observer& observer) {
  constexpr double kLongestTrial = 30;
  constexpr double kLongestPacking = 300;
  const ScratchFolder scratch(options);
  const std::filesystem::path folder = group.broadcast(scratch.path().string());
  Hushed hushed(observer);
  if (std::optional<PackOptions> pack = remedy.pack) {
    const Workload& before = course[0].work;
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
  options = remedy.applied_to(options);
  options.out = (folder / "run").string();
  options.time_limit = fmt::format("{}", kLongestTrial);
  options.patience = 0;
  options.progressive = false;
  options.folds = 0;
  observer.note("Trying " + command_line(remedy.advice.flags));
  const TrainResult result = train_by_recipe(options, hushed);
  if (result.ended == "interrupted") throw Interrupted();

  Course after = remedy.applied_to(course);
  if (works_in_stages(after)) {
    after.resize(std::clamp<std::size_t>(result.stages.size(), 1, after.size()));
    const double seconds = result.stages.empty() ? 0 : result.stages.back().seconds;
    return Verification{seconds * result.images_per_second, forecast(after).images_per_second(),
                        result.images_per_second};
  }
  Workload& work = after[0].work;
  work.growing = 1;
  const double images = static_cast<double>(result.steps) /
                        std::ceil(work.train_images / work.batch) * work.train_images;
  return Verification{images, forecast(work, images).images_per_second(), result.images_per_second};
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

  const Consultation seen =
      consult(run, std::max(group.size(), options.devices.value_or(1)), heard);
  Diagnosis found = diagnosis_of(seen);
  found.what_if = what_if(options, seen, group.size());
  for (const Remedy& remedy : seen.remedies) {
    return_freed_memory();
    const bool worth_it =
        found.advice.empty() || (remedy.advice.helps && std::ssize(found.advice) < kMostTrials);
    found.advice.push_back(remedy.advice);
    if (options.verify && worth_it)
      found.advice.back().trial = try_remedy(remedy, run, seen.course, group, heard);
  }
  if (!options.html.empty() && group.is_leader())
    write_file(link_target(options.html), doctor_page(found, run.data));
  return found;
}

}  // namespace flatout
