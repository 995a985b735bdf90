#include "backend/cpu/channel_sums.h"

#include <array>
#include <cmath>

namespace flatout::cpu {
namespace {

struct Pair {
  double first = 0;
  double second = 0;
};

Pair plain_term(const PartialSums& sums, std::int64_t channel, double /*rows*/) {
  return {sums.first[channel], sums.second[channel]};
}

}  // namespace

ChannelSums::ChannelSums(ScratchLayout& scratch, Workers workers, std::int64_t channels,
                         std::int64_t most_chunks)
    : workers_(workers),
      channels_(channels),
      partials_(scratch.add(3 * channels, most_chunks)),
      rows_(scratch.add<std::int64_t>(most_chunks)) {}

PartialSums ChannelSums::open(const KernelArgs& args, std::int64_t chunk) const {
  float* start = partials_.in(args, chunk);
  return {start, start + channels_, start + 2 * channels_};
}

void ChannelSums::set_rows(const KernelArgs& args, std::int64_t chunk, std::int64_t rows) const {
  rows_.in(args)[chunk] = rows;
}

// Adds term(partial sums, channel, rows) over chunks, then calls finish(channel, total, all rows).
template <class Term, class Finish>
void ChannelSums::combine(const KernelArgs& args, std::int64_t chunks, const Term& term,
                          const Finish& finish) const {
  constexpr std::int64_t kGroup = 32;
  workers_.run_ranges(divide_up(channels_, kGroup), 4 * kGroup * chunks, [&](Range groups) {
    for (std::int64_t first = groups.begin * kGroup; first < groups.end * kGroup; first += kGroup) {
      const std::int64_t count = std::min(kGroup, channels_ - first);
      std::array<Pair, kGroup> totals{};
      double all_rows = 0;
      for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
        const PartialSums sums = open(args, chunk);
        const auto rows = static_cast<double>(rows_.in(args)[chunk]);
        all_rows += rows;
        for (std::int64_t i = 0; i < count; ++i) {
          const Pair share = term(sums, first + i, rows);
          totals[i].first += share.first;
          totals[i].second += share.second;
        }
      }
      for (std::int64_t i = 0; i < count; ++i) finish(first + i, totals[i], all_rows);
    }
  });
}

void ChannelSums::total(const KernelArgs& args, std::int64_t chunks, float* sums,
                        float* second_sums) const {
  combine(args, chunks, plain_term, [&](std::int64_t channel, Pair total, double /*rows*/) {
    sums[channel] = static_cast<float>(total.first);
    if (second_sums != nullptr) second_sums[channel] = static_cast<float>(total.second);
  });
}

void ChannelSums::moments(const KernelArgs& args, std::int64_t chunks, float* mean,
                          float* variance) const {
  // Each chunk's sums move from its own centre to the first chunk's.
  const float* common = open(args, 0).centre;
  const auto recentred = [&](const PartialSums& sums, std::int64_t channel, double rows) {
    const double shift = double{sums.centre[channel]} - common[channel];
    const double first = sums.first[channel];
    return Pair{first + rows * shift, sums.second[channel] + shift * (2 * first + rows * shift)};
  };
  combine(args, chunks, recentred, [&](std::int64_t channel, Pair total, double rows) {
    const double offset = total.first / rows;
    const double spread = total.second / rows - offset * offset;
    mean[channel] = static_cast<float>(common[channel] + offset);
    variance[channel] = static_cast<float>(spread < 0 ? 0 : spread);
  });
}

void ChannelSums::norm_gradients(const KernelArgs& args, std::int64_t chunks, const float* variance,
                                 float epsilon, float* dscale, float* dshift) const {
  combine(args, chunks, plain_term, [&](std::int64_t channel, Pair total, double /*rows*/) {
    dshift[channel] = static_cast<float>(total.first);
    dscale[channel] =
        static_cast<float>(total.second / std::sqrt(double{variance[channel]} + epsilon));
  });
}

}  // namespace flatout::cpu
