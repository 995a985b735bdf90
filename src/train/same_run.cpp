#include "train/same_run.h"

#include <xxhash.h>

#include <set>
#include <sstream>

#include "base/error.h"
#include "data/source.h"
#include "options/config_file.h"

namespace flatout::inline training {
namespace {

// A line for each that the hosts must share. Paths count by what is found there.
std::string settings_of(const TrainOptions& options) {
  static const std::set<std::string> kOwn{"data",   "val",     "test",         "images",
                                          "model",  "classes", "pretrained",   "out",
                                          "device", "threads", "memory-limit", "cache"};
  std::istringstream config(config_text(options));
  std::string lines;
  for (std::string line; std::getline(config, line);) {
    if (!line.starts_with('#') && !kOwn.contains(line.substr(0, line.find(' '))))
      lines += line + '\n';
  }
  return lines;
}

std::uint64_t digest_of(const Weights& weights) {
  std::uint64_t digest = 0;
  for (const auto& [name, tensor] : weights)
    digest =
        XXH3_64bits_withSeed(tensor.values.data(), tensor.values.size() * sizeof(float), digest);
  return digest;
}

// Of an even spread, as reading all on every rank would take longer than an epoch.
std::uint64_t digest_of(const Samples& samples) {
  const std::int64_t count = std::min<std::int64_t>(samples.size(), 64);
  std::uint64_t digest = 0;
  Buffer buffer;
  for (std::int64_t turn = 0; turn < count; ++turn) {
    try {
      const std::int64_t index = samples.index_in_source(turn * samples.size() / count);
      const Bytes bytes = samples.source().read(index, buffer).bytes();
      digest = XXH3_64bits_withSeed(bytes.data(), bytes.size(), digest);
    } catch (const BadImage&) {
      ++digest;
    }
  }
  return digest;
}

}  // namespace

void require_same_run(const RunPlan& plan, Group& group) {
  if (group.size() == 1) return;
  std::string own = fmt::format("steps done: {}\n", plan.start.totals.applied_steps);
  for (const auto& [flag, value] : plan.state.identity) own += fmt::format("{}: {}\n", flag, value);
  own += fmt::format("images with the checksum {:016x}\n",
                     digest_of(plan.data.train) + 3 * digest_of(plan.data.validation));
  own += fmt::format("starting weights with the checksum {:016x}\n", digest_of(plan.start.tensors));
  own += settings_of(plan.options);
  std::istringstream ours(own);
  std::istringstream leaders(group.broadcast(own));
  while (ours || leaders) {
    std::string line;
    std::string wanted;
    std::getline(ours, line);
    std::getline(leaders, wanted);
    if (line == wanted) continue;
    reject("rank {} has {}, but rank 0 has {}; give every host the same files and flags",
           group.rank(), line, wanted);
  }
}

}  // namespace flatout::inline training
