#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "flatout/observer.h"

namespace flatout {

// Where and how the arithmetic runs. Each member is the flag of the same name.
struct ComputeOptions {
  // "auto", "cpu", "cuda", "cuda:1", "cuda:0,1" for ranks, or "reference": slow, for checking
  std::string device = "auto";
  std::string precision = "auto";  // "auto", "fp32", "tf32", "fp16" or "bf16"
  int threads = 0;                 // for loading and compute together; 0: all that may be used
  bool fusion = true;
  std::string memory_limit;  // such as "4GB"; empty: what the device has
  bool winograd = true;
};

// How several processes train together. Each member is the flag of the same name. The command line
// starts them; a program that calls the library is started by mpirun or srun.
struct RankOptions {
  int ranks = 0;              // 0: as many as were started
  std::string comm = "auto";  // or "allreduce", "server", "sharded", "host" or "factors"
  bool compress_gradients = false;
  bool sync_batch_norm = false;
  std::string rank_timeout = "10m";
};

struct DeviceInfo {
  std::string name;  // a value for ComputeOptions::device
  std::string description;
  std::int64_t memory_bytes = 0;
  std::vector<std::string> links;  // a GPU's to each of the others, in words
};

// Tells the observer why there is no GPU, if there is none.
std::vector<DeviceInfo> list_devices(Observer& observer);
std::vector<DeviceInfo> list_devices();

// All the cases of one op, or some whole training steps, in one precision.
struct SelfTestRow {
  std::string name;
  std::string precision;
  int cases = 0;
  double worst_error = 0;  // as a share of what is allowed
  std::string failure;     // the first; empty if all passed
};

struct SelfTestResult {
  std::string device;  // in words
  std::vector<SelfTestRow> rows;
  std::vector<std::string> fallbacks;
  bool passed = false;
};

// Compares a device with the reference, in each of its precisions or the one asked for. `quick`
// takes a few cases of each op.
SelfTestResult self_test(const ComputeOptions& options, bool quick, Observer& observer);

}  // namespace flatout
