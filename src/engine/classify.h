#pragma once

#include <functional>
#include <map>
#include <span>

#include "base/interrupted.h"
#include "engine/classifier.h"
#include "tasks/task.h"

namespace flatout::inline engine {

// Gives what a classifier takes in place of a loaded batch.
using BatchFilter = std::function<const Batch&(const Batch&)>;

// Calls visit(sample, label, logits) for every readable sample of one pass, reporting progress.
void classify_all(Classifier& classifier, Loader& loader, const Progress& progress,
                  Observer& observer,
                  const std::function<void(std::int64_t, int, std::span<const float>)>& visit,
                  const BatchFilter& filter = {});

// Of the readable samples of all the ranks that share the loader, which loads `samples`. Those
// should keep their content keys. Throws InputError if no sample could be read.
Outcomes judge_all(const ModelSpec& spec, Classifier& classifier, Loader& loader,
                   const Samples& samples, const char* activity, Observer& observer,
                   Group& group = alone(), const BatchFilter& filter = {});

}  // namespace flatout::inline engine
