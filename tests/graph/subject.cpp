#include "base/simd_targets.h"
// Highway reads the list of targets above.
#include <hwy/targets.h>

#include "backend/cpu/cpu_backend.h"
#include "backend/reference/reference_backend.h"
#include "graph/subject.h"

namespace flatout::testing {

std::vector<Subject::Choice> Subject::all() {
  std::vector<Choice> choices{{"reference"}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    choices.push_back({hwy::TargetName(target), target, 3});
  }
  // Work is divided differently on one thread and on very many.
  choices.push_back({"OneThread", choices[1].simd_target, 1});
  choices.push_back({"ManyThreads", choices[1].simd_target, 24});
  return choices;
}

Subject::Subject(const Choice& choice) : pool_(choice.threads) {
  hwy::SetSupportedTargetsForTest(choice.simd_target);
  backend_ = choice.simd_target == 0 ? make_reference_backend() : make_cpu_backend(pool_);
}

Subject::~Subject() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace flatout::testing
