#include "features/findings.h"

#include <fmt/core.h>

#include <algorithm>

namespace flatout::inline features {
namespace {

// Its score is below a half if the label is the most probable.
Suspect doubt_of_one(std::span<const float> scores, int label) {
  const std::vector<int> top = ranked(scores, 2);
  const int rival = top[0] == label ? top[1] : top[0];
  return {.suggested = {rival}, .score = sigmoid(scores[rival] - scores[label])};
}

// It suggests changing the one label that is most in doubt.
Suspect doubt_of_several(std::span<const float> scores, std::span<const float> marks) {
  Suspect doubt;
  std::size_t worst = 0;
  for (std::size_t label = 0; label < scores.size(); ++label) {
    const double against = sigmoid(marks[label] > 0 ? -scores[label] : scores[label]);
    if (against > doubt.score) worst = label;
    doubt.score = std::max(doubt.score, against);
  }
  for (std::size_t label = 0; label < scores.size(); ++label) {
    if ((marks[label] > 0) != (label == worst)) doubt.suggested.push_back(static_cast<int>(label));
  }
  return doubt;
}

// Collects figures, and then loads their pictures.
class GalleryMaker {
 public:
  GalleryMaker(const ModelSpec& spec, std::size_t most, ThreadPool& pool)
      : spec_(spec), most_(most), pool_(pool) {}

  void add(const ImageRef& image, std::vector<std::pair<std::string, std::string>> lines) {
    if (++count_ > most_) return;
    lines.insert(lines.begin(),
                 {"Label", label_text(image.samples.labels(image.row.sample), spec_.classes)});
    figures_.push_back({{}, std::move(lines), image.name()});
    images_.push_back(image);
  }

  void close(const char* id, const char* title, std::string note) {
    if (count_ == 0) return;
    std::vector<Picture> pictures =
        pictures_of(std::exchange(images_, {}), thumbnail_view(spec_.preprocessing), pool_);
    for (std::size_t place = 0; place < pictures.size(); ++place)
      figures_[place].picture = std::move(pictures[place]);
    if (count_ > most_)
      note += fmt::format(
          " These are the first {} of {}; the CSV file of `flatout data audit` lists all.", most_,
          count_);
    galleries.push_back({id, title, std::move(note), std::exchange(figures_, {})});
    count_ = 0;
  }

  std::vector<Gallery> galleries;

 private:
  const ModelSpec& spec_;
  std::size_t most_;
  ThreadPool& pool_;
  std::size_t count_ = 0;
  std::vector<Figure> figures_;
  std::vector<ImageRef> images_;
};

}  // namespace

void Findings::add_suspects(const Trial& trial, const FeatureTable& table, const Rows& rows,
                            int part) {
  for (std::size_t place = 0; place < rows.size(); ++place) {
    const auto row_in = [&](const std::vector<float>& all) {
      return std::span(all).subspan(place * trial.classes, trial.classes);
    };
    Suspect doubt = trial.marks.empty()
                        ? doubt_of_one(row_in(trial.scores), trial.labels[place])
                        : doubt_of_several(row_in(trial.scores), row_in(trial.marks));
    if (!(doubt.score > 0.5)) continue;
    doubt.image = {table.samples, table.rows[rows[place]], part};
    suspects.push_back(std::move(doubt));
  }
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::score);
}

std::string label_text(std::span<const int> labels, const std::vector<ClassLabel>& classes) {
  std::string text;
  for (const int label : labels) text += (text.empty() ? "" : "|") + classes[label].name;
  return text;
}

std::vector<Gallery> galleries_of(const Findings& findings, const ModelSpec& spec,
                                  const std::vector<std::string>& parts, std::size_t most,
                                  ThreadPool& pool) {
  GalleryMaker maker(spec, most, pool);
  for (const Suspect& suspect : findings.suspects)
    maker.add(suspect.image, {{"Suggested", label_text(suspect.suggested, spec.classes)},
                              {"Score", fmt::format("{:.3f}", suspect.score)}});
  maker.close("suspects", "Likely wrong labels",
              "A head that was fitted without each image prefers another label. The surest come "
              "first, and the last may only be hard.");
  int number = 0;
  for (const std::vector<ImageRef>& group : findings.likeness.near_copies) {
    ++number;
    for (const ImageRef& image : group)
      maker.add(image, {{"Group", std::to_string(number)}, {"Part", parts[image.part]}});
  }
  maker.close("near-copies", "Near-copies", "The images of a group show the same picture.");
  for (const auto& [image, distance] : findings.likeness.outliers)
    maker.add(image, {{"Distance", fmt::format("{:.2f}", distance)}});
  maker.close("outliers", "Outliers",
              "These are far from all other images. Check that they belong in the data.");
  return std::move(maker.galleries);
}

}  // namespace flatout::inline features
