#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/observer.h"

namespace flatout {

// Each member is the flag of the same name.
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
};

struct OpTime {
  std::string op;
  std::string layer;
  double seconds = 0;  // in one step
  double flops = 0;    // of the plain algorithm; 0 if memory traffic is the bound
};

struct BenchResult {
  std::string model;
  std::string mode;
  int batch_size = 0;
  std::string precision;
  std::string device;
  double images_per_second = 0;
  std::int64_t peak_memory_bytes = 0;  // the most that this process has had resident
  std::vector<OpTime> ops;             // with per_op
};

std::vector<BenchResult> bench(const BenchOptions& options, Observer& observer);

}  // namespace flatout
