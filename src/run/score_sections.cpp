#include "run/score_sections.h"

#include <fmt/core.h>

#include "engine/heat_mapper.h"

namespace flatout::inline run {
namespace {

Samples mistaken(const BestModel& best, const Samples& samples) {
  std::vector<std::uint32_t> places;
  for (const Mistake& mistake : best.mistakes)
    places.push_back(static_cast<std::uint32_t>(mistake.sample));
  return samples.subset(std::move(places));
}

}  // namespace

RunReport::Fact fact_of(const std::string& title, const Score& score) {
  std::string text = score_in_words(score) + '.';
  for (const std::string& remark : remarks_on(score)) text += ' ' + remark;
  return {fmt::format("{} {}", title, headline_name(score)), text};
}

void show_scores(RunReport& report, const BestModel& best, const Samples& samples,
                 const Preprocessing& input, ThreadPool& pool) {
  report.label_scores = best.score ? best.score->multi_label : std::nullopt;
  report.confusion = best.confusion;
  report.mistakes.clear();
  std::vector<Picture> pictures =
      load_pictures(mistaken(best, samples), thumbnail_view(input), pool);
  for (const Mistake& mistake : best.mistakes) {
    report.mistakes.push_back({samples.name(mistake.sample), mistake.actual, mistake.predicted,
                               mistake.probability, std::move(pictures[report.mistakes.size()])});
  }
}

void show_heat_maps(RunReport& report, const BestModel& best, const Samples& samples,
                    const Model& model, Device& device) {
  if (best.mistakes.empty() || model.spec.takes_clips()) return;
  HeatMapper mapper(model, device);
  Observer quiet;
  Loader loader(mistaken(best, samples),
                {model.spec.preprocessing, 1, {.cache = "off", .max_skipped = 1}},
                {device.context().pool, quiet});
  loader.start_epoch(0);
  while (const Batch* batch = loader.next()) {
    MistakePicture& mistake = report.mistakes.at(batch->samples[0]);
    const bool was_missed = model.spec.is_multi_label() && mistake.predicted < 0;
    const int label = was_missed ? mistake.actual : mistake.predicted;
    if (label < 0) continue;
    const auto [logits, heat] = mapper.map(batch->pixels, label);
    mistake.heat = with_heat(mistake.picture, heat);
    if (!model.spec.is_multi_label()) mistake.probability = softmax(logits)[label];
  }
}

}  // namespace flatout::inline run
