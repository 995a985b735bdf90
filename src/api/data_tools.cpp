#include "base/machine.h"
#include "data/tools.h"

namespace flatout {

CheckResult check_data(const CheckOptions& options, Observer& observer) {
  ThreadPool pool(resolve_threads(options.threads));
  return check_data(options, {pool, observer});
}

PreviewResult preview_data(const PreviewOptions& options, Observer& observer) {
  ThreadPool pool(resolve_threads(options.threads));
  return preview_data(options, {pool, observer});
}

PackResult pack_data(const PackOptions& options, Observer& observer) {
  ThreadPool pool(resolve_threads(options.threads));
  return pack_data(options, {pool, observer});
}

}  // namespace flatout
