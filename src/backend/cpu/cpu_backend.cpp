#include "backend/cpu/cpu_backend.h"

#include <fmt/core.h>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/rows.h"
#include "backend/host/host_backend.h"
#include "base/machine.h"

namespace flatout {
namespace {

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(ThreadPool& pool) : workers_(pool) {
    cpu::add_conv_kernels(kernels(), workers_);
    cpu::add_linear_kernels(kernels(), workers_);
    cpu::add_batch_norm_kernels(kernels(), workers_);
    cpu::add_elementwise_kernels(kernels(), workers_);
    cpu::add_pool_kernels(kernels(), workers_);
    cpu::add_layout_kernels(kernels(), workers_);
    cpu::add_local_response_norm_kernels(kernels(), workers_);
    cpu::add_lstm_kernels(kernels(), workers_);
    cpu::add_update_kernels(kernels(), workers_);
  }

  std::string description() const override {
    return fmt::format("cpu ({}, {}, {} thread{})", processor_name(), cpu::simd_target_name(),
                       workers_.count(), workers_.count() == 1 ? "" : "s");
  }

 private:
  cpu::Workers workers_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool) {
  return std::make_unique<CpuBackend>(pool);
}

}  // namespace flatout
