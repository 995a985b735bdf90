#pragma once

#include "flatout/train.h"
#include "options/rate_schedule.h"

// Fills in the options of the training recipe that the user left open.
namespace flatout::inline options {

// The weight decay and the head's rate factor. Call it once options.pretrained is resolved.
void resolve_update_defaults(TrainOptions& options);

// The epochs and the learning rate's course. Call it after the above, once the batch size is set.
RateSchedule resolve_schedule(TrainOptions& options, std::int64_t samples);

}  // namespace flatout::inline options
