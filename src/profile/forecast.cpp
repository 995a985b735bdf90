#include "profile/forecast.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace flatout::inline profile {
namespace {

// What one image of a pass costs each stage.
struct Demand {
  double fetch_wait;
  double fetch_work;
  double decode;
  double transfer;
  double device;
};

Demand demand_of(const Loading& loading, bool first_pass, double transfer, double device) {
  const double missed = first_pass ? 1 : 1 - loading.hit_share;
  const double warm = first_pass ? 0 : loading.warm_share;
  return {missed * (warm * loading.fetch_warm + (1 - warm) * loading.fetch_cold),
          missed * loading.fetch_work, missed * loading.miss + (1 - missed) * loading.hit, transfer,
          device};
}

// Stages that share the cores are each blamed for their part. Of those that overlap, the slowest is
// blamed for all. The device's time is left under `compute`.
Forecast blame(const Demand& demand, bool shares_cores) {
  Forecast one;
  const double host =
      demand.fetch_work + demand.decode + (shares_cores ? demand.transfer + demand.device : 0);
  const double slowest = std::max({demand.fetch_wait, host, demand.transfer, demand.device});
  if (slowest == host) {
    one[Cause::fetch] = demand.fetch_work;
    one[Cause::decode] = demand.decode;
    one[Cause::transfer] = shares_cores ? demand.transfer : 0;
    one[Cause::compute] = shares_cores ? demand.device : 0;
  } else {
    one[slowest == demand.fetch_wait ? Cause::fetch
        : slowest == demand.device   ? Cause::compute
                                     : Cause::transfer] = slowest;
  }
  return one;
}

void add_training(const Workload& work, bool first_pass, double images, Forecast& run) {
  const double step = work.compute + work.overhead + work.communication;
  // A short last batch still costs a whole step's overhead.
  const double steps = std::ceil(work.train_images / work.batch) / work.train_images;
  const double fixed = (work.overhead + work.communication) * steps;
  const double compute = work.growing * work.compute / work.batch;
  const double device = compute + fixed;
  Forecast one = blame(demand_of(work.train, first_pass, work.transfer, device), work.shares_cores);
  if (one[Cause::compute] > 0 && step > 0) {
    one[Cause::compute] = compute;
    one[Cause::overhead] = work.overhead * steps;
    one[Cause::communication] = work.communication * steps;
  }
  for (std::size_t cause = 0; cause < one.seconds.size(); ++cause)
    run.seconds[cause] += images * one.seconds[cause];
  run.device_seconds += images * (device - work.communication * steps);
}

// Slow loading is no fault of validation's in the `usual` share of passes, which is one an epoch.
void add_validation(const Workload& work, bool first_pass, double passes, double usual,
                    Forecast& run) {
  const double images = passes * work.val_images;
  Forecast one =
      blame(demand_of(work.validation, first_pass, work.transfer, work.infer), work.shares_cores);
  run[Cause::validation] += images * one.total();
  for (const Cause cause : {Cause::fetch, Cause::decode}) {
    run[cause] += images * usual * one[cause];
    run[Cause::validation] -= images * usual * one[cause];
  }
  run.device_seconds += images * work.infer;
}

}  // namespace

double Forecast::total() const { return std::accumulate(seconds.begin(), seconds.end(), 0.0); }

Cause Forecast::bottleneck() const {
  return static_cast<Cause>(std::ranges::max_element(seconds) - seconds.begin());
}

Forecast forecast(const Workload& work, double images) {
  // The trainer saves unasked only if that keeps saving under this share.
  constexpr double kLargestSavingShare = 0.05;
  Forecast run{.images = std::min(images, work.epochs * work.train_images)};
  const double first = std::min(run.images, work.train_images);
  add_training(work, true, first, run);
  add_training(work, false, run.images - first, run);

  const double epochs = run.images / work.train_images;
  const double steps = epochs * std::ceil(work.train_images / work.batch);
  const double validations = std::ceil(work.val_every > 0 ? steps / work.val_every : epochs);
  const double usual = std::min(1.0, std::ceil(epochs) / validations);
  add_validation(work, true, 1, usual, run);
  add_validation(work, false, validations - 1, usual, run);
  const double checks = std::max(validations, std::ceil(epochs));
  run[Cause::validation] += checks * work.per_validation;
  // Every new best is saved. Those are most of the first validations, and then ever fewer.
  const double bests = work.val_images > 0 ? std::min(validations, 2 * std::sqrt(validations)) : 1;
  const double unasked =
      std::min(checks - bests, kLargestSavingShare * run.total() / std::max(work.checkpoint, 1e-9));
  const double timed = std::min(steps, run.total() / std::max(work.checkpoint_every, 1e-9));
  run[Cause::validation] += std::max(bests + unasked, timed) * work.checkpoint;
  return run;
}

double first_epoch_rate(const Workload& work) {
  Forecast run{.images = 1};
  add_training(work, true, 1, run);
  return run.images_per_second();
}

Forecast forecast(const Course& course) {
  Forecast run;
  for (const Leg& leg : course) {
    const Forecast part = forecast(leg.work);
    std::ranges::transform(run.seconds, part.seconds, run.seconds.begin(), std::plus());
    run.images += part.images + (leg.counts_validation ? leg.work.val_images : 0);
    run.device_seconds += part.device_seconds;
  }
  return run;
}

Outlook outlook_of(const Course& course, double doubt) {
  const auto minutes = [&](double seconds) {
    return std::min(seconds, course[0].work.time_limit) / 60;
  };
  Outlook outlook{{HUGE_VAL, 0}, minutes(forecast(course).total()), {HUGE_VAL, 0}};
  const auto include = [](Bounds& bounds, double least, double most) {
    bounds = {std::min(bounds.least, least), std::max(bounds.most, most)};
  };
  // The run may do without the uncertain legs from any one on.
  Course taken = course;
  for (auto next = std::ssize(taken); next > 0; --next) {
    const Forecast run = forecast(taken);
    include(outlook.images_per_second_range, run.images_per_second() / (1 + doubt),
            run.images_per_second() * (1 + doubt));
    include(outlook.minutes_range, minutes(run.total() / (1 + doubt)),
            minutes(run.total() * (1 + doubt)));
    if (!taken[next - 1].is_certain) taken.erase(taken.begin() + next - 1);
  }
  return outlook;
}

Workload with_faster_device(Workload work, double factor) {
  work.shares_cores = false;
  for (double* seconds : {&work.compute, &work.overhead, &work.infer}) *seconds /= factor;
  return work;
}

Workload with_cores(Workload work, double factor) {
  for (Loading* loading : {&work.train, &work.validation}) {
    for (double* seconds : {&loading->miss, &loading->hit, &loading->fetch_work})
      *seconds /= factor;
  }
  // Overhead is launches and memory traffic, which more cores hardly hasten.
  if (work.shares_cores) work.compute /= factor;
  if (work.shares_cores) work.infer /= factor;
  return work;
}

Workload with_faster_storage(Workload work, double factor) {
  for (Loading* loading : {&work.train, &work.validation}) {
    loading->fetch_cold /= factor;
    loading->fetch_warm /= factor;
  }
  return work;
}

Workload with_devices(Workload work, const Cluster& cluster) {
  constexpr double kLatency = 30e-6;
  constexpr double kBucketBytes = 4e6;
  constexpr double kBackwardShare = 2.0 / 3;
  const double devices = cluster.devices;
  const double factor = devices / cluster.devices_now;
  const double compute = work.compute;
  work = with_cores(work, factor);
  work.compute = compute;
  work.batch = std::min(work.batch * factor, work.train_images);
  work.transfer /= factor;
  if (!work.shares_cores) work.infer /= factor;
  // Each device's cache sees all the samples in turn, so its share of hits stays as it is.
  const double buckets = std::ceil(cluster.gradient_bytes / kBucketBytes);
  const double sending =
      2 * (devices - 1) / devices * cluster.gradient_bytes / cluster.link_bytes_per_second +
      2 * std::log2(devices) * kLatency * buckets;
  // All but the last bucket can hide behind the backward pass.
  work.communication = std::max(sending - kBackwardShare * compute, sending / buckets);
  return work;
}

}  // namespace flatout::inline profile
