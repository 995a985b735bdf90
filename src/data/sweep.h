#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/interrupted.h"
#include "base/stopwatch.h"
#include "data/samples.h"
#include "data/source.h"
#include "image/decoder.h"
#include "image/resizer.h"

namespace flatout {

// One thread's tools, with the record's image opened in the decoder.
struct OpenImage {
  std::int64_t index = 0;  // in the source
  Record record;
  Decoder decoder;
  Resizer resizer;
  Buffer file;
  Buffer scratch;
};

// Goes through every sample once. examine(OpenImage&) runs on the pool and may throw BadImage;
// take(sample, its result) or on_fault(sample, reason) then run in order on the calling thread.
template <class Examine, class Take, class OnFault>
void sweep(const Samples& samples, const std::string& activity, Context context,
           const Examine& examine, const Take& take, const OnFault& on_fault) {
  constexpr std::int64_t kSamplesPerThread = 16;
  std::vector<OpenImage> tools(context.pool.size());
  const std::int64_t group = kSamplesPerThread * context.pool.size();
  std::vector<decltype(examine(tools[0]))> results(group);
  std::vector<std::string> faults(group);
  Stopwatch pace;
  for (std::int64_t first = 0; first < samples.size(); first += group) {
    if (context.observer.stop_requested()) throw Interrupted();
    const std::int64_t count = std::min(group, samples.size() - first);
    context.pool.parallel_for(count, [&](std::int64_t task, int worker) {
      OpenImage& image = tools[worker];
      faults[task].clear();
      try {
        image.index = samples.index_in_source(first + task);
        image.record = samples.source().read(image.index, image.file);
        image.record.open_in(image.decoder);
        results[task] = examine(image);
      } catch (const BadImage& fault) {
        faults[task] = fault.what();
      }
    });
    for (std::int64_t task = 0; task < count; ++task) {
      if (faults[task].empty()) {
        take(first + task, results[task]);
      } else {
        on_fault(first + task, faults[task]);
      }
    }
    if (pace.every(0.2)) {
      context.observer.progress(
          {.activity = activity, .done = first + count, .total = samples.size()});
    }
  }
}

}  // namespace flatout
