#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/observer.h"

namespace flatout {

// Each member is the flag of the same name. `mode`, `model`, the precision and `comm` may list
// several values, as in "fp32,bf16"; every combination is then measured.
struct BenchOptions {
  std::string mode = "train";      // "train", "infer" or "load"
  std::string model = "resnet50";  // a built-in network, or a model
  std::string data;                // empty: synthetic input
  std::string img_size;
  std::optional<int> batch_size;
  std::optional<int> steps;  // timed, after warming up; unset: a few seconds' worth
  std::string optimizer = "sgd";
  bool per_op = false;
  bool print_graph = false;  // as a note to the observer

  DataOptions loading;
  AugmentOptions augmentation;
  ComputeOptions compute;
  RankOptions distribution;

  std::vector<int> batch_sizes;  // several, in place of `batch_size`
  std::string sweep;             // "fusion", "loader" or both: measure with and without
  bool classic = false;       // fp32 and mixed precision, each with the plain and the fast loader
  std::optional<int> rounds;  // unset: 3 for several combinations, else 1
  std::vector<std::string> compare;  // files of earlier results to show, in place of measuring
  std::string out;                   // a folder for bench.json, bench.csv and bench.html
  std::string trace;                 // a file for one step's ops, which Perfetto opens
  bool force = false;                // replace files that are not earlier results
  ReadOptions reading;
};

struct OpTime {
  std::string op;
  std::string layer;
  double seconds = 0;  // in one step
  double flops = 0;    // of the plain algorithm; 0 if memory traffic is the bound
  double bytes = 0;    // of its inputs and outputs
};

// Over the rounds.
struct Spread {
  double median = 0;
  double least = 0;
  double most = 0;
};

struct LinkResult {
  int ranks = 1;
  std::string comm;
  double bytes_per_second = 0;
  double latency_seconds = 0;
  double bytes_per_step = 0;      // that the busiest rank sends
  double exposed_seconds = 0;     // how much longer a step takes than that of a rank alone
  double scaling_efficiency = 0;  // the latter over the former
};

struct BenchResult {
  std::string model;
  std::string mode;
  int batch_size = 0;
  std::string precision;
  std::string device;
  double images_per_second = 0;
  std::int64_t peak_memory_bytes = 0;  // the most that this process had resident
  std::vector<OpTime> ops;             // with per_op

  std::string machine;  // the device, in words
  std::string img_size;
  bool fusion = true;
  std::string loader;                     // "synthetic", "plain" or "fast"
  Spread rate;                            // in images a second
  Spread compute_delay;                   // the seconds of a step whose input is on the device
  Spread data_delay;                      // what loading adds to that
  std::int64_t planned_memory_bytes = 0;  // on the device
  std::optional<double> utilization;      // as the GPU's driver tells it
  std::vector<std::string> fallbacks;
  std::optional<LinkResult> link;  // with several ranks
};

std::vector<BenchResult> bench(const BenchOptions& options, Observer& observer);

// Such as "resnet50 train, batch 32, fp32 on cpu".
std::string label_of(const BenchResult& result);

// The gain of mixed precision and of the fast loader, alone and together.
std::string classic_table(const std::vector<BenchResult>& results);

// What --json prints, and bench.json holds.
std::string bench_json(const std::vector<BenchResult>& results);

}  // namespace flatout
