#include "profile/remedy.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/machine.h"

namespace flatout::inline profile {
namespace {

// Not images a second, as some changes make fewer passes over the images.
double runs_per_second(const Course& course) { return 1 / forecast(course).total(); }

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

Remedy combined(const std::vector<const Remedy*>& members) {
  Remedy all;
  for (const Remedy* member : members) {
    append(all.advice.flags, member->advice.flags);
    append(all.advice.before, member->advice.before);
    append(all.changes, member->changes);
    append(all.settings, member->settings);
    all.advice.changes_training = all.advice.changes_training || member->advice.changes_training;
    if (member->pack) all.pack = member->pack;
  }
  all.effect = "Each of these takes away the limit that the one before leaves";
  return all;
}

// Adds the remedy that gains most, as long as one gains enough. They are kept in their own order.
std::vector<const Remedy*> best_together(const std::vector<Remedy>& remedies,
                                         const Course& course) {
  std::vector<const Remedy*> chosen;
  for (double rate = runs_per_second(course);;) {
    std::vector<const Remedy*> best;
    double best_rate = kLeastGain * rate;
    for (const Remedy& remedy : remedies) {
      if (remedy.measured || std::ranges::count(chosen, &remedy) > 0) continue;
      std::vector<const Remedy*> tried = chosen;
      tried.insert(std::ranges::upper_bound(tried, &remedy), &remedy);
      const double tried_rate = runs_per_second(combined(tried).applied_to(course));
      if (tried_rate > best_rate) best = tried;
      best_rate = std::max(best_rate, tried_rate);
    }
    if (best.empty()) return chosen;
    chosen = best;
    rate = best_rate;
  }
}

}  // namespace

Workload Remedy::applied_to(Workload work) const {
  for (const auto& change : changes) change(work);
  return work;
}

Course Remedy::applied_to(Course course) const {
  if (measured) return *measured;
  for (Leg& leg : course) leg.work = applied_to(leg.work);
  return course;
}

TrainOptions Remedy::applied_to(TrainOptions options) const {
  for (const auto& setting : settings) setting(options);
  return options;
}

void Remedy::set_size(const std::string& size, bool grows) {
  append(advice.flags, {"--img-size", size});
  if (grows) advice.flags.emplace_back("--progressive");
  settings.emplace_back([=](TrainOptions& options) {
    options.img_size = size;
    if (grows) options.progressive = true;
  });
}

std::optional<Remedy> more_threads(int used) {
  const int all = machine_limits().threads;
  if (used >= all) return std::nullopt;
  return Remedy{{.flags = {"--threads", std::to_string(all)}},
                fmt::format("There are {} cores, of which {} work", all, used),
                {[=](Workload& work) { work = with_cores(work, static_cast<double>(all) / used); }},
                {[all](TrainOptions& options) { options.compute.threads = all; }}};
}

void add_combination(std::vector<Remedy>& remedies, const Course& course) {
  const std::vector<const Remedy*> members = best_together(remedies, course);
  if (members.size() > 1) remedies.push_back(combined(members));
}

void rank_remedies(std::vector<Remedy>& remedies, const Course& course, double doubt) {
  for (Remedy& remedy : remedies) {
    const Course changed = remedy.applied_to(course);
    const Forecast after = forecast(changed);
    const double gain = runs_per_second(changed) / runs_per_second(course);
    const std::string_view limit = kCauseNames[static_cast<int>(after.bottleneck())];
    Advice& advice = remedy.advice;
    advice.predicted_images_per_second = after.images_per_second();
    advice.outlook = outlook_of(changed, doubt);
    // A gain within the doubt would come and go from one examination to the next.
    advice.helps = gain >= std::max(kLeastGain, 1 + doubt);
    advice.why =
        advice.helps
            ? fmt::format("{}. The run becomes {:.1f}x as fast, and its limit is then {}.",
                          remedy.effect, gain, limit)
            : fmt::format("Will not help. {}. The run becomes {:.2f}x as fast, {}.", remedy.effect,
                          gain,
                          gain < kLeastGain ? fmt::format("as its limit is {}", limit)
                                            : "which is within the doubt of these timings");
    if (advice.changes_training) {
      advice.why += fmt::format(" It changes {}, so check the accuracy.",
                                advice.changes_model ? "the model" : "the training itself");
    }
  }
  std::ranges::stable_sort(remedies, {}, [&](const Remedy& remedy) {
    const Advice& advice = remedy.advice;
    return std::tuple(!advice.helps, advice.helps && advice.changes_model,
                      forecast(remedy.applied_to(course)).total());
  });
}

}  // namespace flatout::inline profile
