#pragma once

#include <optional>

#include "flatout/train.h"
#include "ops/update.h"
#include "options/rate_schedule.h"
#include "passes/distribute.h"

// The checks that need no data and no model. All throw InputError, naming the flag.
namespace flatout::inline options {

void check_options(const TrainOptions& options);
void check_options(const RankOptions& options);
void check_batch_size(const std::optional<int>& batch_size);
void check_range(const char* flag, const std::optional<double>& value, double least, double most);

Optimize::Method optimizer_named(const std::string& name);
RateSchedule::Shape schedule_named(const std::string& name);
enum class Effort : std::uint8_t { quick, normal, best };
Effort effort_named(const std::string& name);
// "auto" counts as allreduce.
Comm comm_named(const std::string& name);

}  // namespace flatout::inline options
