#include "run/run_display.h"

#include <algorithm>

#include "base/error.h"
#include "flatout/score.h"
#include "run/score_sections.h"

namespace flatout::inline run {
namespace {

constexpr double kLeastSecondsApart = 5;
constexpr double kLargestTimeShare = 0.01;

}  // namespace

RunDisplay::RunDisplay(RunReport report, const RunFolder& folder, const Samples& validation,
                       const ModelSpec& spec, Context context)
    : report_(std::move(report)),
      folder_(folder),
      validation_(validation),

      input_(spec.preprocessing),
      context_(context) {
  report_.is_multi_label = spec.is_multi_label();
}

bool RunDisplay::due() const {
  return since_refresh_.seconds() >
         std::max(kLeastSecondsApart, refresh_seconds_ / kLargestTimeShare);
}

void RunDisplay::refresh(const RunState& state, const std::string& status, bool running) {
  const Stopwatch watch;
  report_.status = status;
  report_.running = running;
  report_.history = state.history;
  try {
    if (state.best && state.best->top1 && report_.best_step != state.best->step) {
      show_best(*state.best);
    }
    folder_.write_report(html_report(report_));
    if (!events_) events_.emplace(folder_.path(), report_.is_multi_label);
    events_->update(state.history);
  } catch (const std::runtime_error& error) {
    if (!warned_) context_.observer.warning(fmt::format("the report is behind: {}", error.what()));
    warned_ = true;
  }
  refresh_seconds_ = watch.seconds();
  since_refresh_.restart();
}

void RunDisplay::show_test(const Score& score) { report_.scores.push_back(fact_of("Test", score)); }

void RunDisplay::show_best(const BestModel& best) {
  if (best.score)
    report_.scores = {fact_of(report_.scored_on_test ? "Test" : "Best validation", *best.score)};
  report_.best_step = best.step;
  show_scores(report_, best, validation_, input_, context_.pool);
}

void RunDisplay::show_final_model(const BestModel& best, const Model& model, Device& device) {
  if (!best.top1) return;
  try {
    show_best(best);
    show_heat_maps(report_, best, validation_, model, device);
  } catch (const std::runtime_error& error) {
    context_.observer.warning(fmt::format("the report has no heat maps: {}", error.what()));
  }
}

std::vector<RunReport::Fact> run_facts(const TrainOptions& options, const std::string& model,
                                       const std::string& recipe, const TrainingData& data,
                                       const std::string& device) {
  return {{"Model", model},
          {"Start", options.pretrained == "no" ? "random weights" : options.pretrained},
          {"Data", options.data},
          {data.train.are_clips() ? "Clips" : "Images",
           fmt::format("{} training, {} {}, {} classes", data.train.size(), data.validation.size(),
                       data.validates_on_test ? "test" : "validation", data.classes.size())},
          {"Recipe", recipe},
          {"Device", fmt::format("{}, {}", device, options.compute.precision)}};
}

}  // namespace flatout::inline run
