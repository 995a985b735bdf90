#include <fmt/core.h>

#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/doctor.h"
#include "flatout/launch.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

Json maybe(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

// Adds its keys to `json`.
Json with_outlook(Json json, const std::string& prefix, const Outlook& outlook) {
  json[prefix + "images_per_second_range"] = {outlook.images_per_second_range.least,
                                              outlook.images_per_second_range.most};
  json[prefix + "minutes"] = outlook.minutes;
  json[prefix + "minutes_range"] = {outlook.minutes_range.least, outlook.minutes_range.most};
  return json;
}

Json json_of(const Diagnosis& found) {
  Json stages = Json::array();
  for (const Stage& stage : found.stages) {
    stages.push_back({{"name", stage.name},
                      {"seconds", stage.seconds},
                      {"per", stage.per},
                      {"images_per_second", maybe(stage.images_per_second)}});
  }
  Json shares = Json::object();
  for (const auto& [cause, share] : found.shares) shares[cause] = share;
  Json advice = Json::array();
  for (const Advice& one : found.advice) {
    advice.push_back(with_outlook({{"flags", one.flags},
                                   {"before", one.before},
                                   {"why", one.why},
                                   {"predicted_images_per_second", one.predicted_images_per_second},
                                   {"helps", one.helps},
                                   {"changes_training", one.changes_training},
                                   {"changes_model", one.changes_model}},
                                  "predicted_", one.outlook));
    if (!one.trial) continue;
    advice.back()["trial"] = {
        {"images", one.trial->images},
        {"predicted_images_per_second", one.trial->predicted_images_per_second},
        {"measured_images_per_second", one.trial->measured_images_per_second}};
  }
  Json what_if = Json::array();
  for (const WhatIf& one : found.what_if) {
    what_if.push_back(
        with_outlook({{"change", one.change},
                      {"predicted_images_per_second", one.predicted_images_per_second},
                      {"bottleneck", one.bottleneck}},
                     "predicted_", one.outlook));
  }
  Json plan = Json::array();
  for (const PlannedStage& stage : found.plan) {
    plan.push_back({{"description", stage.description},
                    {"minutes", stage.minutes},
                    {"certain", stage.is_certain}});
  }
  return with_outlook({{"cautions", found.cautions},
                       {"other_processes", found.other_processes},
                       {"unsteadiness", found.unsteadiness},
                       {"bottleneck", found.bottleneck},
                       {"verdict", found.verdict},
                       {"images_per_second", found.images_per_second},
                       {"device", found.device},
                       {"device_busy", found.device_busy},
                       {"utilization", maybe(found.utilization)},
                       {"flops_per_second", found.flops_per_second},
                       {"peak_flops_per_second", found.peak_flops_per_second},
                       {"bytes_per_second", found.bytes_per_second},
                       {"peak_bytes_per_second", found.peak_bytes_per_second},
                       {"shares", shares},
                       {"stages", stages},
                       {"advice", advice},
                       {"what_if", what_if},
                       {"plan", plan}},
                      "", found.outlook);
}

std::string advice_text(const std::vector<Advice>& advice) {
  std::string text;
  std::string useless;
  for (const Advice& one : advice) {
    const std::string flags = command_line(one.flags);
    if (!one.helps) {
      useless += fmt::format("  {}: {}{}\n", flags, minutes_in_words(one.outlook.minutes),
                             one.trial ? ". " + trial_in_words(*one.trial) : "");
      continue;
    }
    text += fmt::format("  {}{}\n", flags, one.changes_model ? "  (changes the model)" : "");
    const auto add_line = [&](const std::string& line) { text += fmt::format("      {}\n", line); };
    add_line(prediction_in_words(one.predicted_images_per_second, one.outlook));
    if (!one.before.empty()) add_line("First: " + command_line(one.before));
    add_line(printable(one.why));
    if (one.trial) add_line(trial_in_words(*one.trial));
  }
  return (text.empty() ? "\nNo flag was found that helps.\n" : "\nAdvice\n" + text) +
         (useless.empty() ? "" : "\nWill not help\n" + useless);
}

std::string text_of(const Diagnosis& found) {
  std::string text;
  for (const std::string& caution : found.cautions) text += caution + '\n';
  text += fmt::format("{}Bottleneck: {}\n{}\n", text.empty() ? "" : "\n", found.bottleneck,
                      found.verdict);
  if (!found.plan.empty()) text += "\nThe run works in stages\n";
  for (const PlannedStage& stage : found.plan) text += fmt::format("  {}\n", stage_in_words(stage));
  text += advice_text(found.advice) + "\nWhat if (predictions only)\n";
  for (const WhatIf& one : found.what_if) {
    text += fmt::format("  {}: {}; the limit is then {}\n", printable(one.change),
                        prediction_in_words(one.predicted_images_per_second, one.outlook),
                        one.bottleneck);
  }
  text += "\nEach stage alone\n";
  for (const Stage& stage : found.stages) {
    text += fmt::format("  {:<22}{:>20}{:>16}\n", stage.name, time_in_words(stage),
                        stage.images_per_second ? rate_in_words(*stage.images_per_second) : "");
  }
  return text + device_in_words(found) + '\n';
}

}  // namespace

void add_doctor_command(const Command& root) {
  Command command =
      root.subcommand("doctor", "Name a run's bottleneck, and predict what each fix gains",
                      "  flatout doctor photos --model resnet50 --html doctor.html\n"
                      "  flatout doctor photos --verify\n"
                      "  flatout doctor runs/photos-dinov2\n"
                      "  flatout doctor photos --devices 8 --link 100Gbit");
  const auto options = std::make_shared<DoctorOptions>();
  add_train_flags(command, options->train, RunAsData::its_settings);
  command.section("The doctor");
  command("verify", options->verify, "Run the best advice, and show measured beside predicted");
  command("html", options->html, "Also write the findings to this page");
  command.force(options->train.force);
  command("faster-device", options->faster_device,
          "What if the device were this many times faster");
  command("cores", options->cores, "What if there were this many cores");
  command("faster-storage", options->faster_storage, "What if storage were this many times faster");
  command("devices", options->devices, "What if there were this many devices");
  command("link", options->link,
          "Their link: such as 10Gbit, or 25GB in bytes, a second (default: 10Gbit)");
  command.unlist({"out"});
  command.main_flags({"model", "effort", "img-size", "batch-size", "device", "verify", "html",
                      "cores", "devices"});
  command.on_run(
      [options](Observer& observer) {
        const Diagnosis found = diagnose(*options, observer);
        return Report{dump(json_of(found)), text_of(found)};
      },
      [options] { return ranks_for(options->train.compute, options->train.distribution); });
}

}  // namespace flatout::cli
