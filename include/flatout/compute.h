#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace flatout {

// Where and how the arithmetic runs. Each member is the flag of the same name.
struct ComputeOptions {
  std::string device = "auto";     // "auto", "cpu", or "reference": slow, for checking
  std::string precision = "auto";  // "auto" or "fp32"
  int threads = 0;                 // for loading and compute together; 0: all that may be used
  bool fusion = true;
};

struct DeviceInfo {
  std::string name;  // a value for ComputeOptions::device
  std::string description;
  std::int64_t memory_bytes = 0;
};

std::vector<DeviceInfo> list_devices();

}  // namespace flatout
