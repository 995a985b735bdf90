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

// The advice, really run: to the end, or for half a minute.
struct Trial {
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
  std::optional<Trial> trial;
};

struct WhatIf {
  std::string change;
  double predicted_images_per_second = 0;
  std::string bottleneck;
};

// Speeds are end to end, over the whole run, as TrainResult has them.
struct Diagnosis {
  // "fetch", "decode", "transfer", "compute", "overhead", "validation" or "communication"
  std::string bottleneck;
  std::string verdict;
  double images_per_second = 0;
  std::vector<std::pair<std::string, double>> shares;  // of the run's time, by those causes
  std::vector<Stage> stages;

  std::string device;
  double device_busy = 0;  // the share of the run in which it computes
  std::optional<double> utilization;
  double flops_per_second = 0;  // in a step, counting the products of the direct method
  double peak_flops_per_second = 0;
  double bytes_per_second = 0;
  double peak_bytes_per_second = 0;

  std::vector<Advice> advice;  // the fastest first
  std::vector<WhatIf> what_if;
};

Diagnosis diagnose(const DoctorOptions& options, Observer& observer);

// Parts of a diagnosis, for people.
std::string rate_in_words(double images_per_second);
std::string time_in_words(const Stage& stage);
std::string device_in_words(const Diagnosis& found);
std::string trial_in_words(const Trial& trial);
// The words as they would be typed into a shell.
std::string command_line(const std::vector<std::string>& words);

}  // namespace flatout
