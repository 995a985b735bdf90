#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "data/content.h"

namespace flatout::inline data {

// What earlier runs did with an image. Those that come first are the first to be held out.
enum class Past : std::uint8_t { held_out, none, trained_on };

struct SplitRequest {
  double share = 0;
  std::uint64_t seed = 0;
  std::filesystem::path data;  // names count without it, so that the data may move
  std::span<const CopyOf> copies;
  std::span<const Past> past;  // for each sample, or empty
};

// Which samples to hold out. Copies stay on one side, and so do groups. Each such unit draws a lot
// from its name, and each class gives its lowest lots, so added files move almost no others. Every
// class keeps a training sample.
std::vector<bool> choose_held_out(const Samples& samples, const SplitRequest& request,
                                  ThreadPool& pool);

// The split that checkpoints of version 1 stand for, by each sample's place in its class.
std::vector<bool> held_out_by_place(const Samples& samples, const std::vector<ClassLabel>& classes,
                                    double share, std::uint64_t seed);

}  // namespace flatout::inline data
