#include "profile/doctor_words.h"

#include <fmt/core.h>

#include "flatout/text.h"
#include "report/plain_page.h"

namespace flatout::inline profile {

std::string verdict_in_words(Cause cause, double share, double images_per_second) {
  constexpr std::array<const char*, kCauseNames.size()> kPhrases{
      "waiting for storage to deliver the files",
      "decoding and augmenting images on the CPU",
      "copying images to the device",
      "the network's own arithmetic, which only a faster device, a smaller network or smaller "
      "images shorten",
      "what each step costs whatever its size, such as the weight update: the batch is too small",
      "validating and saving",
      "sending gradients between the ranks"};
  return fmt::format("The run will make about {}. {:.0f}% of its time goes to {}.",
                     rate_in_words(images_per_second), 100 * share,
                     kPhrases[static_cast<int>(cause)]);
}

std::string doctor_page(const Diagnosis& found, const std::string& data) {
  PlainPage page("The bottleneck is " + found.bottleneck);
  page.paragraph(fmt::format("{} on {}", data, found.device));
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

  page.section("Advice, with predicted speeds");
  bars = {{"as it is", 0, found.images_per_second, rate_in_words(found.images_per_second)}};
  for (const Advice& advice : found.advice) {
    bars.push_back({command_line(advice.flags), advice.predicted_images_per_second, 0,
                    rate_in_words(advice.predicted_images_per_second)});
  }
  page.bars(bars);
  for (const Advice& advice : found.advice) {
    page.command(command_line(advice.flags));
    page.paragraph(advice.why +
                   (advice.before.empty() ? "" : " First run: " + command_line(advice.before)));
    if (advice.trial) page.paragraph(trial_in_words(*advice.trial));
  }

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
    rows.push_back({one.change, rate_in_words(one.predicted_images_per_second), one.bottleneck});
  page.table({"change", "predicted", "the limit then"}, rows);
  return page.html();
}

}  // namespace flatout::inline profile

namespace flatout {

std::string rate_in_words(double images_per_second) {
  return fmt::format("{:.{}f} img/s", images_per_second, images_per_second < 100 ? 1 : 0);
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
      "its measured peaks are {:.0f} and {:.1f}.{}",
      100 * found.device_busy,
      found.utilization ? fmt::format(" (its driver says {:.0f}%)", 100 * *found.utilization) : "",
      found.flops_per_second / 1e9, found.bytes_per_second / 1e9, found.peak_flops_per_second / 1e9,
      found.peak_bytes_per_second / 1e9,
      found.flops_per_second > found.peak_flops_per_second
          ? " The products that Winograd's method saves count too."
          : "");
}

std::string trial_in_words(const Trial& trial) {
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
