#include "train/run_state.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

// CBOR keeps what JSON text cannot: NaN, and file names that are not UTF-8. The members' names are
// the stored keys.

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace flatout {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Totals, loss, correct, samples, applied_steps, skipped_steps,
                                   skipped_in_a_row)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Odometer, totals, images, seconds, seconds_waited)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConfusionCell, actual, predicted, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mistake, sample, actual, predicted, probability, loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestModel, step, top1, confusion, mistakes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingPoint, step, loss, top1, learning_rate,
                                   images_per_second, data_wait)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ValidationPoint, step, loss, top1)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(History, training, validation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SkippedFile, path, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredSplit, held_out, seen_in_training)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, identity, split, position, steps, reviewed_position,
                                   now, at_last_point, at_last_review, best, top1_to_beat,
                                   stale_validations, history, metrics, skipped)

TrainingPoint point_between(const Odometer& earlier, const Odometer& later, std::int64_t step,
                            double learning_rate) {
  const double samples = later.totals.samples - earlier.totals.samples;
  const double seconds = later.seconds - earlier.seconds;
  return {step,
          (later.totals.loss - earlier.totals.loss) / samples,
          (later.totals.correct - earlier.totals.correct) / samples,
          learning_rate,
          (later.images - earlier.images) / seconds,
          (later.seconds_waited - earlier.seconds_waited) / seconds};
}

std::string encode(const RunState& state) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(state), bytes);
  return bytes;
}

RunState decode_run_state(const std::string& bytes) {
  try {
    nlohmann::json state = nlohmann::json::from_cbor(bytes);
    state.emplace("split", nullptr);  // which version 1 lacks
    return state.get<RunState>();
  } catch (const nlohmann::json::exception& error) {
    reject("its record of the run is damaged ({})", error.what());
  }
}

}  // namespace flatout
