#pragma once

#include "base/context.h"
#include "flatout/data.h"

namespace flatout::inline data {

// The public functions of these names, on a given pool.
CheckResult check_data(const CheckOptions& options, Context context);
PreviewResult preview_data(const PreviewOptions& options, Context context);
PackResult pack_data(const PackOptions& options, Context context);

}  // namespace flatout::inline data
