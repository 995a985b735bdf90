#include "backend/cpu/cpu_backend.h"

#include <fmt/core.h>

#include "backend/cpu/bf16_module.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/convert.h"
#include "backend/cpu/simd/rows.h"
#include "backend/host/host_backend.h"
#include "base/machine.h"
#include "base/modules.h"
#include "ops/conv.h"

namespace flatout::inline backend {
namespace {

cpu::MakeBf16Convolution bf16_convolutions() {
  static const cpu::MakeBf16Convolution kMake = []() -> cpu::MakeBf16Convolution {
    try {
      return load_module<cpu::Bf16Entry>("onednn")();
    } catch (const Unavailable&) {
      return nullptr;
    }
  }();
  return kMake;
}

enum class Bf16Fit { none, plain, fused };

Bf16Fit bf16_fit(const Signature& node) {
  const auto fit = [&](const auto& op, bool fused) {
    const bool suits = node.outputs[0].dtype == DType::bf16 && op.groups == 1 &&
                       op.window.padding < op.window.size && bf16_convolutions() != nullptr;
    if (!suits) return Bf16Fit::none;
    return fused ? Bf16Fit::fused : Bf16Fit::plain;
  };
  if (const auto* op = dynamic_cast<const Conv*>(&node.op)) {
    return fit(*op, op->moments || op->function || op->clamp != Clamp::none ||
                        node.inputs.has(Conv::kResidual));
  }
  if (const auto* op = dynamic_cast<const ConvDataGrad*>(&node.op)) {
    return fit(*op, node.inputs.size() > ConvDataGrad::kResidual);
  }
  const auto* op = dynamic_cast<const ConvWeightGrad*>(&node.op);
  if (op == nullptr) return Bf16Fit::none;
  // oneDNN 2 leaves unwritten the taps that meet only padding, which takes a tiny result.
  const Shape& dy = node.inputs[ConvWeightGrad::kDy].shape;
  return std::min(dy[1], dy[2]) > op->window.padding ? fit(*op, false) : Bf16Fit::none;
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(ThreadPool& pool, bool winograd) : pool_(pool), workers_(pool), winograd_(winograd) {
    cpu::add_conv_kernels(kernels(), workers_, winograd);
    cpu::add_linear_kernels(kernels(), workers_);
    cpu::add_batch_norm_kernels(kernels(), workers_);
    cpu::add_elementwise_kernels(kernels(), workers_);
    cpu::add_layer_norm_kernels(kernels(), workers_);
    cpu::add_attention_kernels(kernels(), workers_);
    cpu::add_broadcast_kernels(kernels(), workers_);
    cpu::add_pool_kernels(kernels(), workers_);
    cpu::add_layout_kernels(kernels(), workers_);
    cpu::add_local_response_norm_kernels(kernels(), workers_);
    cpu::add_lstm_kernels(kernels(), workers_);
    cpu::add_int8_kernels(kernels(), workers_);
    cpu::add_update_kernels(kernels(), workers_);
  }

  std::string description() const override {
    return fmt::format("cpu ({}, {}, {} thread{})", processor_name(), cpu::simd_target_name(),
                       workers_.count(), workers_.count() == 1 ? "" : "s");
  }

  std::string use_precision(Precision precision) override {
    if (precision != Precision::bf16 || bf16_convolutions() == nullptr) {
      return HostBackend::use_precision(precision);
    }
    return "bf16 convolutions run through oneDNN, but the other ops convert to fp32 and back; "
           "`flatout bench --precision fp32,bf16` shows which is faster here";
  }

  std::optional<std::string> why_unsupported(const Signature& node) const override {
    if (bf16_fit(node) == Bf16Fit::fused) return "its bf16 convolutions are not fused";
    if (cpu::has_unsuited_prologue(node, winograd_)) return "this convolution takes no prologue";
    return HostBackend::why_unsupported(node);
  }

  Kernel prepare(const Signature& node) override {
    return bf16_fit(node) == Bf16Fit::plain ? bf16_convolutions()(node, pool_)
                                            : HostBackend::prepare(node);
  }

  std::optional<ThreadLanes> lanes() override {
    if (pool_.size() == 1) return std::nullopt;
    if (!one_thread_) one_thread_ = std::make_unique<CpuBackend>(caller_, winograd_);
    return ThreadLanes{&pool_, one_thread_.get()};
  }

 private:
  void convert(const void* from, DType from_type, void* to, DType to_type,
               std::int64_t count) override {
    workers_.run_ranges(count, 1, [&](Range range) {
      if (to_type == DType::f32) {
        cpu::widen(static_cast<const std::uint16_t*>(from) + range.begin, from_type == DType::f16,
                   range.size(), static_cast<float*>(to) + range.begin);
      } else {
        cpu::narrow(static_cast<const float*>(from) + range.begin, to_type == DType::f16,
                    range.size(), static_cast<std::uint16_t*>(to) + range.begin);
      }
    });
  }

  ThreadPool& pool_;
  cpu::Workers workers_;
  bool winograd_;
  ThreadPool caller_{1};  // a loop on it changes nothing of it, so several may run at once
  std::unique_ptr<CpuBackend> one_thread_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, bool winograd) {
  return std::make_unique<CpuBackend>(pool, winograd);
}

}  // namespace flatout::inline backend
