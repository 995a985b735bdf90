#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flatout/train.h"

namespace flatout {

// Each member is the flag of the same name.
struct DoctorOptions {
  TrainOptions train;  // the run to examine, which is neither started nor written to
  bool verify = false;
  std::string html;

  // What if. With none of them, a few usual changes are predicted.
  std::optional<double> faster_device;
  std::optional<int> cores;
  std::optional<double> faster_storage;
  std::optional<int> devices;
  std::string link;  // of those devices: "10Gbit" or "25GB" a second
};

struct Stage {
  std::string name;
  double seconds = 0;
  std::string per;                          // "image", "step" or "time"
  std::optional<double> images_per_second;  // if it were all that there is to do
};

struct Bounds {
  double least = 0;
  double most = 0;
};

// What goes with a predicted speed. The ranges allow for how much the timings varied, and for
// stages that may be left out.
struct Outlook {
  Bounds images_per_second_range;
  double minutes = 0;  // of the whole run
  Bounds minutes_range;
};

// One stage of a run that works in stages.
struct PlannedStage {
  std::string description;
  double minutes = 0;
  bool is_certain = true;  // if not, it runs only where the model before it makes errors
};

// The advice, really run: to the end, or for half a minute.
struct Verification {
  double images = 0;
  double predicted_images_per_second = 0;  // for that many
  double measured_images_per_second = 0;
};

struct Advice {
  std::vector<std::string> flags;   // to add to the run's own
  std::vector<std::string> before;  // a command to run first, if any
  std::string why;
  double predicted_images_per_second = 0;
  bool helps = false;
  bool changes_training = false;
  std::optional<Verification> trial;
  bool changes_model = false;  // another network, input size or set of trained layers
  Outlook outlook;
};

struct WhatIf {
  std::string change;
  double predicted_images_per_second = 0;
  std::string bottleneck;
  Outlook outlook;
};

// Speeds are end to end, over the whole run, as TrainResult has them.
struct Diagnosis {
  // "fetch", "decode", "transfer", "compute", "overhead", "validation", "communication" or "other
  // processes"
  std::string bottleneck;
  std::string verdict;
  double images_per_second = 0;
  std::vector<std::pair<std::string, double>> shares;  // of the run's time, by those causes
  std::vector<Stage> stages;

  std::string device;
  double device_busy = 0;  // the share of the run in which it computes
  std::optional<double> utilization;
  double flops_per_second = 0;  // in a step, counting the products that are carried out
  double peak_flops_per_second = 0;
  double bytes_per_second = 0;
  double peak_bytes_per_second = 0;

  std::vector<Advice> advice;  // what helps with the same model, what changes the model, and what
                               // does not help; in each, the fastest first
  std::vector<WhatIf> what_if;
  Outlook outlook;
  std::vector<std::string> cautions;  // reasons to doubt the figures
  double other_processes = 0;         // the share of the run's cores that they took
  double unsteadiness = 0;  // how far timings of the same work lay from their mean, as a share
  std::vector<PlannedStage> plan;  // empty unless the run works in stages
};

Diagnosis diagnose(const DoctorOptions& options, Observer& observer);

// Parts of a diagnosis, for people.
std::string rate_in_words(double images_per_second);
std::string minutes_in_words(double minutes);
std::string prediction_in_words(double images_per_second, const Outlook& outlook);
std::string stage_in_words(const PlannedStage& stage);
std::string time_in_words(const Stage& stage);
std::string device_in_words(const Diagnosis& found);
std::string trial_in_words(const Verification& trial);
// The words as they would be typed into a shell.
std::string command_line(const std::vector<std::string>& words);

}  // namespace flatout
