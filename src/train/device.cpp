#include "train/device.h"

#include <filesystem>

#include "backend/cpu/cpu_backend.h"
#include "backend/reference/reference_backend.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/text.h"

namespace flatout {
namespace {

ComputeOptions resolved(ComputeOptions options) {
  if (options.device.starts_with("cuda")) {
    reject("--device {}: this version of flatout has no CUDA back end; use --device cpu",
           options.device);
  }
  if (options.device == "auto") options.device = "cpu";
  if (options.device != "cpu" && options.device != "reference") {
    reject("--device is \"{}\"; use auto, cpu or reference", options.device);
  }
  if (options.precision == "auto") options.precision = "fp32";
  if (options.precision != "fp32") {
    reject("--precision is \"{}\", but this version of flatout computes in fp32; use auto or fp32",
           options.precision);
  }
  options.threads = resolve_threads(options.threads);
  return options;
}

}  // namespace

Device::Device(const ComputeOptions& options, Observer& observer)
    : options_(resolved(options)),
      observer_(observer),
      pool_(options_.threads),
      backend_(options_.device == "cpu" ? make_cpu_backend(pool_) : make_reference_backend()) {
  std::error_code ignored;
  if (options.device == "auto" && std::filesystem::exists("/dev/nvidiactl", ignored)) {
    observer.warning(
        "this machine has an NVIDIA GPU, but this version of flatout uses only the CPU");
  }
}

void Device::require_memory(std::int64_t bytes, int batch_size) const {
  if (bytes <= backend_->memory_bytes()) return;
  reject("a batch of {} needs {} of memory, but there is {}; lower {}", batch_size,
         format_bytes(bytes), format_bytes(backend_->memory_bytes()),
         batch_size > 1 ? "--batch-size or --img-size, or train with --micro-batch" : "--img-size");
}

}  // namespace flatout
