#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <map>
#include <span>
#include <string>

#include "graph/tensor_type.h"

// The pretended GPU that the doubles share. Stream work runs as late as is legal: only when the
// host waits for it, or for something that does.

namespace flatout::doubles {

// $FLATOUT_DOUBLE is a list such as "capability=75,descending". A bare name is 1.
int knob(const std::string& name, int otherwise = 0);

// Tests read these through flatout_double_count.
void count(const std::string& name);

// A broken rule ends the process, so that no fallback can hide it. `source` says who makes the
// rule.
void require(bool holds, const char* rule, const char* source);
// Likewise for a call that may be legal, but is beyond what the double can pretend.
void model_only(bool holds, const char* what);
void require_device_memory(const void* start, std::int64_t bytes);

// Or records it, while the stream is being captured.
void enqueue(cudaStream_t stream, std::function<void()> work);
bool is_captured(cudaStream_t stream);
bool is_idle(cudaStream_t stream);
// With the knob "eager", all other streams run as early as is legal.
void mark_as_compute_stream(cudaStream_t stream);

// While a kernel is stuck, as a collective is after an error, no stream gets any further.
void set_stuck(bool stuck);
// From here on, the device's clock is that much ahead.
void pass_time(double seconds);

// As tensor cores read fp32 operands: cut off, or with the knob "tf32_rounds" to the nearest.
void cut_to_tf32(std::span<float> values);
float load(const void* tensor, DType dtype, std::int64_t index);
void store(void* tensor, DType dtype, std::int64_t index, float value);

using Symbols = std::map<std::string, void*>;
Symbols cudnn_symbols();
Symbols cublas_symbols();
Symbols nvjpeg_symbols();
Symbols nccl_symbols();
Symbols nvml_symbols();

}  // namespace flatout::doubles

// An entry of Symbols, whose function must have the type that the real header gives NAME.
#define FLATOUT_DOUBLE_QUOTED(name) #name
#define FLATOUT_DOUBLE(name, ...)                                            \
  {                                                                          \
    FLATOUT_DOUBLE_QUOTED(name),                                             \
        reinterpret_cast<void*>(static_cast<decltype(&::name)>(__VA_ARGS__)) \
  }
