#include "run/run_display.h"

#include <algorithm>

#include "base/error.h"
#include "flatout/score.h"

namespace flatout::inline run {
namespace {

constexpr double kLeastSecondsApart = 5;
constexpr double kLargestTimeShare = 0.01;

// The view that the network had, in colour and no larger than a thumbnail.
Preprocessing thumbnail_of(Preprocessing input) {
  constexpr int kLargestSide = 112;
  const int longer = std::max({input.height, input.width, kLargestSide});
  input.height = std::max(1, input.height * kLargestSide / longer);
  input.width = std::max(1, input.width * kLargestSide / longer);
  input.channels = 3;
  input.frames = 1;
  return input;
}

RunReport::Fact fact_of(const char* part, const Score& score) {
  std::string text = score_in_words(score) + '.';
  for (const std::string& remark : remarks_on(score)) text += ' ' + remark;
  return {fmt::format("{} {}", part, headline_name(score)), text};
}

}  // namespace

RunDisplay::RunDisplay(RunReport report, const RunFolder& folder, const Samples& validation,
                       const ModelSpec& spec, Context context)
    : report_(std::move(report)),
      folder_(folder),
      validation_(validation),

      thumbnail_(thumbnail_of(spec.preprocessing)),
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
  report_.label_scores = best.score ? best.score->multi_label : std::nullopt;
  report_.best_step = best.step;
  report_.confusion = best.confusion;
  report_.mistakes.clear();
  std::vector<std::uint32_t> samples;
  for (const Mistake& mistake : best.mistakes) {
    samples.push_back(static_cast<std::uint32_t>(mistake.sample));
    report_.mistakes.push_back({validation_.name(mistake.sample), mistake.actual, mistake.predicted,
                                mistake.probability, thumbnail_.height, thumbnail_.width});
  }
  if (samples.empty()) return;

  Observer quiet;
  Loader loader(validation_.subset(samples),
                {thumbnail_, 1, {.cache = "off", .decode = "fast", .max_skipped = 1}},
                {context_.pool, quiet});
  loader.start_epoch(0);
  while (const Batch* batch = loader.next()) {
    report_.mistakes[batch->samples[0]].rgb.assign(
        batch->pixels, batch->pixels + thumbnail_.height * thumbnail_.width * thumbnail_.channels);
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
