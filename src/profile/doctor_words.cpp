#include "profile/doctor_words.h"

#include <fmt/core.h>

#include "flatout/text.h"
#include "report/plain_page.h"

namespace flatout::inline profile {

std::string verdict_in_words(const Diagnosis& found, Cause cause, double share) {
  constexpr std::array<const char*, kCauseNames.size()> kPhrases{
      "waiting for storage to deliver the files",
      "decoding and augmenting images on the CPU",
      "copying images to the device",
      "the network's own arithmetic, which only a faster device, a smaller network or smaller "
      "images shorten",
      "what each step costs whatever its size, such as the weight update: the batch is too small",
      "validating and saving",
      "sending gradients between the ranks"};
  const std::string prediction = prediction_in_words(found.images_per_second, found.outlook);
  if (found.bottleneck == kOtherProcesses) {
    return fmt::format(
        "Other processes are slowing the run. If they go on, it will take {}. Stop them, and ask "
        "again.",
        prediction);
  }
  return fmt::format("The run will take {}. {:.0f}% of its time goes to {}.", prediction,
                     100 * share, kPhrases[static_cast<int>(cause)]);
}

std::vector<std::string> doubts_in_words(const Diagnosis& found) {
  constexpr double kWorthAWord = 0.1;
  std::vector<std::string> doubts;
  if (found.other_processes >= kWorthAWord) {
    doubts.push_back(fmt::format(
        "Other processes took {:.0f}% of the run's cores during these timings; `top` lists them.",
        100 * found.other_processes));
  }
  if (found.unsteadiness >= kWorthAWord) {
    doubts.push_back(
        fmt::format("The timings are unsteady: those of the same work lay up to {:.0f}% from their "
                    "mean. The ranges allow for that.",
                    100 * found.unsteadiness));
  }
  return doubts;
}

std::string doctor_page(const Diagnosis& found, const std::string& data) {
  PlainPage page("The bottleneck is " + found.bottleneck);
  page.paragraph(fmt::format("{} on {}", data, found.device));
  if (!found.cautions.empty()) page.section("Read this first");
  for (const std::string& caution : found.cautions) page.paragraph(caution);

  page.section("Where the time goes");
  page.paragraph(found.verdict);
  std::vector<PlainPage::Bar> bars;
  for (const auto& [cause, share] : found.shares) {
    const bool limits = cause == found.bottleneck;
    bars.push_back(
        {cause, limits ? 0 : share, limits ? share : 0, fmt::format("{:.0f}%", 100 * share)});
  }
  page.bars(bars);
  page.paragraph(device_in_words(found));

  if (!found.plan.empty()) page.section("The run works in stages");
  for (const PlannedStage& stage : found.plan) page.paragraph(stage_in_words(stage));

  page.section("Advice, with predicted durations");
  bars = {{"as it is", 0, found.outlook.minutes, minutes_in_words(found.outlook.minutes)}};
  std::vector<std::string> useless;
  for (const Advice& advice : found.advice) {
    const std::string flags = command_line(advice.flags);
    if (advice.helps)
      bars.push_back({flags, advice.outlook.minutes, 0, minutes_in_words(advice.outlook.minutes)});
    if (!advice.helps)
      useless.push_back(flags + ": " + advice.why +
                        (advice.trial ? ' ' + trial_in_words(*advice.trial) : ""));
  }
  page.bars(bars);
  for (const Advice& advice : found.advice) {
    if (!advice.helps) continue;
    page.command(command_line(advice.flags));
    page.paragraph(fmt::format(
        "It takes {}. {}{}",
        prediction_in_words(advice.predicted_images_per_second, advice.outlook), advice.why,
        advice.before.empty() ? "" : " First run: " + command_line(advice.before)));
    if (advice.trial) page.paragraph(trial_in_words(*advice.trial));
  }
  if (!useless.empty()) page.folded("What will not help", useless);

  page.section("Each stage alone");
  std::vector<std::vector<std::string>> rows;
  for (const Stage& stage : found.stages) {
    rows.push_back({stage.name, time_in_words(stage),
                    stage.images_per_second ? rate_in_words(*stage.images_per_second) : ""});
  }
  page.table({"stage", "time", "speed"}, rows);

  page.section("What if (predictions only)");
  rows.clear();
  for (const WhatIf& one : found.what_if)
    rows.push_back({one.change, prediction_in_words(one.predicted_images_per_second, one.outlook),
                    one.bottleneck});
  page.table({"change", "predicted", "the limit then"}, rows);
  return page.html();
}

}  // namespace flatout::inline profile

namespace flatout {
namespace {

std::string figure(double value) {
  return fmt::format("{:.{}f}", value, value < 1 ? 2 : value < 100 ? 1 : 0);
}

}  // namespace

std::string rate_in_words(double images_per_second) { return figure(images_per_second) + " img/s"; }

std::string minutes_in_words(double minutes) { return figure(minutes) + " min"; }

std::string prediction_in_words(double images_per_second, const Outlook& outlook) {
  return fmt::format("{} ({} to {}) at {} ({} to {})", minutes_in_words(outlook.minutes),
                     figure(outlook.minutes_range.least), figure(outlook.minutes_range.most),
                     rate_in_words(images_per_second),
                     figure(outlook.images_per_second_range.least),
                     figure(outlook.images_per_second_range.most));
}

std::string stage_in_words(const PlannedStage& stage) {
  return fmt::format("{}: {}{}", minutes_in_words(stage.minutes), stage.description,
                     stage.is_certain ? "" : ", if the model before it makes errors");
}

std::string time_in_words(const Stage& stage) {
  const double milliseconds = 1e3 * stage.seconds;
  return fmt::format("{:.{}f} ms {} {}", milliseconds,
                     milliseconds < 0.1   ? 4
                     : milliseconds < 100 ? 2
                                          : 0,
                     stage.per == "image" ? "an" : "a", stage.per);
}

std::string device_in_words(const Diagnosis& found) {
  return fmt::format(
      "The device computes {:.0f}% of the time{}. A step reaches {:.0f} GFLOP/s and {:.1f} GB/s; "
      "its measured peaks are {:.0f} and {:.1f}.",
      100 * found.device_busy,
      found.utilization ? fmt::format(" (its driver says {:.0f}%)", 100 * *found.utilization) : "",
      found.flops_per_second / 1e9, found.bytes_per_second / 1e9, found.peak_flops_per_second / 1e9,
      found.peak_bytes_per_second / 1e9);
}

std::string trial_in_words(const Verification& trial) {
  return fmt::format("Tried on {:.0f} images: predicted {}, measured {}.", trial.images,
                     rate_in_words(trial.predicted_images_per_second),
                     rate_in_words(trial.measured_images_per_second));
}

std::string command_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

}  // namespace flatout
