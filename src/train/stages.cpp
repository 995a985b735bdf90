#include "train/stages.h"

#include <cmath>
#include "base/arithmetic.h"
#include "base/error.h"

namespace flatout::inline training {

namespace {

constexpr double kFirstScale = 0.5;
constexpr double kSecondScale = 0.75;

ImageSize scaled(const ModelSpec& spec, double scale) {
  const auto side = [&](int whole) {
    const std::int64_t step = std::max(spec.network->size_step, 8);
    const std::int64_t wanted =
        std::max<std::int64_t>(std::llround(whole * scale), spec.network->least_size);
    return static_cast<int>(std::min<std::int64_t>(whole, round_up(wanted, step)));
  };
  return {side(spec.preprocessing.height), side(spec.preprocessing.width)};
}

bool takes_size(const ModelSpec& spec, ImageSize size) {
  try {
    return std::ranges::equal(spec.with_input_size(size).parameters(), spec.parameters(), {},
                              &Parameter::type, &Parameter::type);
  } catch (const InputError&) {
    return false;
  }
}

bool can_grow(const ModelSpec& spec) {
  return takes_size(spec, scaled(spec, kFirstScale)) &&
         takes_size(spec, scaled(spec, kSecondScale));
}

}  // namespace

StagePlanner growing_images(const ModelSpec& spec) {
  return [spec](const TrainingStage& whole, int epochs) {
    if (!can_grow(spec))
      reject("the tensors of {} depend on its input size; leave out --progressive",
             spec.network->name);
    std::vector<TrainingStage> stages;
    for (const auto& [share, scale] :
         {std::pair(0.0, kFirstScale), {0.4, kSecondScale}, {0.75, 1.0}}) {
      const auto first = static_cast<int>(share * epochs);
      if (!stages.empty() && stages.back().first_epoch == first) stages.pop_back();
      stages.push_back({first, scaled(spec, scale), whole.frozen});
    }
    return stages;
  };
}

bool gains_by_growing(const ModelSpec& spec, std::optional<int> epochs) {
  constexpr int kLeastSide = 128;
  constexpr int kFewestEpochs = 5;
  return std::min(spec.preprocessing.height, spec.preprocessing.width) >= kLeastSide &&
         epochs.value_or(kFewestEpochs) >= kFewestEpochs && can_grow(spec);
}

void check_stages(const std::vector<TrainingStage>& stages, const TrainingStage& whole,
                  const ModelSpec& spec) {
  if (stages.empty() || stages[0].first_epoch != 0) fail("the first stage must start at epoch 0");
  const TrainingStage* before = nullptr;
  for (const TrainingStage& stage : stages) {
    if (before != nullptr && (stage.first_epoch <= before->first_epoch ||
                              !std::ranges::includes(before->frozen, stage.frozen)))
      fail("the stage at epoch {} must follow the one before it, and freeze no more",
           stage.first_epoch);
    if (stage.size.area() > whole.size.area() || !std::ranges::includes(stage.frozen, whole.frozen))
      fail("the stage at epoch {} needs more memory than the run was planned for",
           stage.first_epoch);
    before = &stage;
    if (stage.size != whole.size && !takes_size(spec, stage.size))
      fail("the tensors of {} depend on its input size, so a stage cannot change that",
           spec.network->name);
  }
}

}  // namespace flatout::inline training
