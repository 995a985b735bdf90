#include "run/run_state.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

// CBOR keeps what JSON text cannot: NaN, and file names that are not UTF-8. The members' names are
// the stored keys, and so must not change. A key that is missing reads as its member's default, so
// a new member needs no new version.

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace flatout::inline run {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Totals, loss, correct, samples, applied_steps,
                                                skipped_steps, skipped_in_a_row)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunTotals, totals, images, seconds, seconds_waited)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ConfusionCell, actual, predicted, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mistake, sample, actual, predicted, probability,
                                                loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BestModel, step, top1, confusion, mistakes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TrainingPoint, step, loss, top1, learning_rate,
                                                images_per_second, data_wait)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ValidationPoint, step, loss, top1)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(History, training, validation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SkippedFile, path, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoredSplit, held_out, seen_in_training)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunState, identity, split, position, steps,
                                                reviewed_position, now, at_last_point,
                                                at_last_review, best, top1_to_beat,
                                                stale_validations, history, metrics, skipped)

TrainingPoint point_between(const RunTotals& earlier, const RunTotals& later, std::int64_t step,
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
    return nlohmann::json::from_cbor(bytes).get<RunState>();
  } catch (const nlohmann::json::exception& error) {
    reject("its record of the run is damaged ({})", error.what());
  }
}

}  // namespace flatout::inline run
