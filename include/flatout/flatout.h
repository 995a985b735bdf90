#pragma once

// All of the library. Its functions may run on several threads at once, as long as the calls share
// no observer and no run folder; each call has threads and memory of its own. The classes say what
// holds for them. A mistake in what the caller gave is an InputError.

#include "flatout/audit.h"
#include "flatout/bench.h"
#include "flatout/compare.h"
#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/deploy.h"
#include "flatout/doctor.h"
#include "flatout/error.h"
#include "flatout/explain.h"
#include "flatout/inference.h"
#include "flatout/launch.h"
#include "flatout/loader.h"
#include "flatout/prediction_json.h"
#include "flatout/predictions_csv.h"
#include "flatout/serve.h"
#include "flatout/sorted_folders.h"
#include "flatout/summary.h"
#include "flatout/text.h"
#include "flatout/train.h"
