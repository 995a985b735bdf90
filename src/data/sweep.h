#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/interrupted.h"
#include "data/open_image.h"
#include "data/samples.h"
#include "flatout/stopwatch.h"

namespace flatout::inline data {

// Goes through every sample once. examine(OpenImage&) runs on the pool and may throw BadImage;
// take(sample, its result) or on_fault(sample, reason) then run in order on the calling thread.
template <class Examine, class Take, class OnFault>
void sweep(const Samples& samples, const std::string& activity, Context context,
           const Examine& examine, const Take& take, const OnFault& on_fault,
           const PixelRule& rule = {}, Scrutiny scrutiny = Scrutiny::usual) {
  constexpr std::int64_t kSamplesPerThread = 16;
  std::deque<OpenImage> tools;
  while (std::ssize(tools) < context.pool.size()) tools.emplace_back(rule, scrutiny);
  const std::int64_t group = kSamplesPerThread * context.pool.size();
  std::vector<decltype(examine(tools[0]))> results(group);
  std::vector<std::string> faults(group);
  Stopwatch pace;
  for (std::int64_t first = 0; first < samples.size();) {
    if (context.observer.stop_requested()) throw Interrupted();
    const std::int64_t most = std::min(group, samples.size() - first);
    std::atomic<std::int64_t> next = 0;
    // A result may be a copy of its file, so large files end a group early.
    std::atomic<std::int64_t> file_bytes = 0;
    context.pool.parallel_for(context.pool.size(), [&](std::int64_t /*turn*/, int worker) {
      OpenImage& image = tools[worker];
      for (std::int64_t task = 0; file_bytes < large_images_bytes() && (task = next++) < most;) {
        faults[task].clear();
        try {
          image.open(samples.source(), samples.index_in_source(first + task));
          results[task] = examine(image);
          file_bytes += std::ssize(image.record.bytes());
        } catch (const BadImage& fault) {
          faults[task] = fault.what();
        } catch (...) {
          image.close();
          throw;
        }
        image.close();
      }
    });
    const std::int64_t count = std::min(next.load(), most);
    for (std::int64_t task = 0; task < count; ++task) {
      if (faults[task].empty()) {
        auto result = std::move(results[task]);
        take(first + task, result);
      } else {
        on_fault(first + task, faults[task]);
      }
    }
    first += count;
    if (pace.every(0.2)) {
      context.observer.progress({.activity = activity, .done = first, .total = samples.size()});
    }
  }
}

}  // namespace flatout::inline data
