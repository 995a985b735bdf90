#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "flatout/doctor.h"

// From the measured stages of a run to its speed. Nothing here measures.

namespace flatout::inline profile {

enum class Cause { fetch, decode, transfer, compute, overhead, validation, communication };
constexpr std::array<std::string_view, 7> kCauseNames{
    "fetch", "decode", "transfer", "compute", "overhead", "validation", "communication"};

// Seconds for each image of a set, with all threads of all ranks at work.
struct Loading {
  double fetch_cold = 0;  // waiting for storage, which overlaps with everything else
  double fetch_warm = 0;  // the same from the system's cache
  double fetch_work = 0;  // the cores' part of either
  double miss = 0;        // decoding and augmenting an image that was fetched
  double hit = 0;         // the same from our cache
  // From the second pass on: the share in our cache, and that of the rest in the system's.
  double hit_share = 0;
  double warm_share = 1;
};

struct Workload {
  double train_images = 0;
  double val_images = 0;
  int epochs = 1;
  double batch = 1;
  int val_every = 0;
  double checkpoint_every = HUGE_VAL;
  bool shares_cores = true;  // loading and compute add up, where a GPU lets them overlap

  // Seconds for each step.
  double compute = 0;  // what grows with the batch
  double overhead = 0;
  double communication = 0;  // what the other ranks add

  Loading train;
  Loading validation;
  double transfer = 0;        // for each image
  double infer = 0;           // for each validation image
  double per_validation = 0;  // for each validation, whatever its size
  double checkpoint = 0;

  double growing =
      1;  // a step's mean compute, where early epochs have smaller images, over that at full size
  double time_limit = HUGE_VAL;
};

// A run has one leg, or one for each of its stages.
struct Leg {
  Workload work;
  std::string description;  // of a stage
  bool is_certain = true;
  bool counts_validation = false;  // among the images of the run's speed
};
using Course = std::vector<Leg>;
inline bool works_in_stages(const Course& course) { return !course[0].description.empty(); }

struct Forecast {
  std::array<double, kCauseNames.size()> seconds{};  // by the cause that they are blamed on
  double images = 0;
  double device_seconds = 0;

  double& operator[](Cause cause) { return seconds[static_cast<int>(cause)]; }
  double total() const;
  double images_per_second() const { return images / total(); }
  Cause bottleneck() const;
};

// For the whole run, or its first `images`. Checkpoints count as validation.
Forecast forecast(const Workload& work, double images = HUGE_VAL);
// For the steps of the first epoch alone.
double first_epoch_rate(const Workload& work);
// With all of its legs.
Forecast forecast(const Course& course);
// Every time may be off by the share `doubt`.
Outlook outlook_of(const Course& course, double doubt);

// What if. More devices each keep their batch and have a host like this one, but share the storage.
Workload with_faster_device(Workload work, double factor);
Workload with_cores(Workload work, double factor);
Workload with_faster_storage(Workload work, double factor);
struct Cluster {
  int devices_now = 1;
  int devices = 1;
  double gradient_bytes = 0;
  double link_bytes_per_second = 0;
};
Workload with_devices(Workload work, const Cluster& cluster);

}  // namespace flatout::inline profile
