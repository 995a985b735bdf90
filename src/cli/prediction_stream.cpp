#include "cli/prediction_stream.h"

#include <csignal>
#include <utility>

#include <fmt/core.h>

#include "cli/json.h"
#include "flatout/error.h"
#include "flatout/prediction_json.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

std::string text_of(const Prediction& prediction) {
  std::string text = printable(prediction.path);
  if (const auto& stretch = prediction.stretch)
    text += fmt::format(", {:.2f} to {:.2f} s", stretch->start, stretch->end);
  const std::vector<Guess>& shown = prediction.labels ? *prediction.labels : prediction.top;
  text += prediction.unknown == true ? ": unknown;" : ":";
  if (shown.empty()) text += " no label";
  for (const Guess& guess : shown) {
    text += fmt::format("{} {} {:.1f}%", &guess == shown.data() ? "" : ",",
                        printable(guess.label.name), 100 * guess.probability);
  }
  return text + '\n';
}

// Closes the list of predictions, and the document with `members`.
std::string json_ending(const Json& members) { return "\n  ]," + dump(members).substr(1); }

}  // namespace

PredictionStream::PredictionStream(Console& console, bool json, std::optional<PredictionsCsv> csv)
    : console_(console), json_(json), csv_(std::move(csv)) {
  // The file is to be whole even if the reader of the printed rows, such as `head`, leaves early.
  if (csv_) std::signal(SIGPIPE, SIG_IGN);
}

void PredictionStream::add(const Prediction& prediction) {
  constexpr std::size_t kMostPendingBytes = 100'000;
  if (json_) pending_ += begun_ ? ",\n    " : "{\n  \"predictions\": [\n    ";
  pending_ += json_ ? prediction_json(prediction) : text_of(prediction);
  begun_ = true;
  if (csv_) csv_->add(prediction);
  if (pending_.size() > kMostPendingBytes || since_flush_.every(0.2)) flush();
}

void PredictionStream::finish(const std::vector<SkippedFile>& skipped) {
  flush();
  console_.print_result(json_ ? json_ending({{"skipped", skipped_json(skipped)}})
                              : skipped_text(skipped));
}

void PredictionStream::abandon(const std::string& error) {
  if (!begun_) return;
  if (json_) pending_ += json_ending({{"error", error}});
  console_.print_result(pending_);
  if (csv_) csv_->flush();
}

void PredictionStream::flush() {
  if (csv_) csv_->flush();
  if (!console_.print_result(std::exchange(pending_, {})) && !csv_) {
    throw std::runtime_error("cannot write the result to standard output");
  }
}

}  // namespace flatout::cli
