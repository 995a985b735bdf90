#include "train/stages.h"

#include "base/error.h"

namespace flatout::inline training {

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
    if (stage.size == whole.size) continue;
    if (!std::ranges::equal(spec.with_input_size(stage.size).parameters(), spec.parameters(), {},
                            &Parameter::type, &Parameter::type))
      fail("the tensors of {} depend on its input size, so a stage cannot change that",
           spec.network->name);
  }
}

}  // namespace flatout::inline training
