#include <fmt/core.h>

#include <limits>

#include "backend/cuda/cards.h"
#include "backend/cuda/gauge.h"
#include "backend/cuda/images.h"
#include "backend/cuda/kernels.h"
#include "backend/cuda/nccl_communicator.h"
#include "backend/cuda/replay.h"
#include "base/modules.h"
#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/unary.h"

namespace flatout::cuda {
namespace {

constexpr int kOldestCapability = CUDART_VERSION >= 13000 ? 75 : 60;

std::string checked_description(const Gpu& gpu) {
  const cudaDeviceProp& card = gpu.properties();
  if (gpu.capability() < kOldestCapability) {
    throw Unavailable(fmt::format(
        "the card is too old: {} has compute capability {}.{}, and this build needs {}.{}{}",
        card.name, card.major, card.minor, kOldestCapability / 10, kOldestCapability % 10,
        gpu.capability() >= 60 ? "; run FLATOUT_CUDA=12 scripts/setup" : ""));
  }
  return fmt::format("cuda ({}, sm_{}, driver for CUDA {}, cuDNN {})", card.name, gpu.capability(),
                     driver_version(), cudnn_version());
}

bool has_computed_gate(const Signature& node) {
  if (const auto* op = dynamic_cast<const ConvDataGrad*>(&node.op))
    return op->gate_function.has_value();
  const auto* op = dynamic_cast<const BatchNormParameterGrad*>(&node.op);
  return op != nullptr && (op->gate_function || node.inputs.has(BatchNormParameterGrad::kTerms));
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int card, const AnnounceFallback& announce)
      : gpu_(card, announce),
        description_(checked_description(gpu_)),
        blas_(gpu_),
        convolutions_(open_cudnn(gpu_, description_)) {
    add_conv_kernels(kernels_, gpu_, *convolutions_);
    add_linear_kernels(kernels_, gpu_, blas_);
    add_lstm_kernels(kernels_, gpu_, blas_);
    add_int8_kernels(kernels_, gpu_, blas_);
    add_row_kernels(kernels_, gpu_);
    add_batch_norm_kernels(kernels_, gpu_);
    add_gated_norm_kernels(kernels_, gpu_);
    add_space_to_depth_kernels(kernels_, gpu_);
    add_cast_kernels(kernels_, gpu_);
    add_unary_kernels(kernels_, gpu_);
    add_layer_norm_kernels(kernels_, gpu_);
    add_attention_kernels(kernels_, gpu_, blas_);
    add_broadcast_kernels(kernels_, gpu_);
    add_pool_kernels(kernels_, gpu_);
    add_elementwise_kernels(kernels_, gpu_);
    add_layout_kernels(kernels_, gpu_);
    add_loss_kernels(kernels_, gpu_);
    add_update_kernels(kernels_, gpu_);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for free memory");
    // The libraries load their kernels as they go, and copies need their stages.
    memory_bytes_ = static_cast<std::int64_t>(free - std::min<std::size_t>(free / 4, 700'000'000));
  }

  std::string description() const override { return description_; }
  std::int64_t memory_bytes() const override { return memory_bytes_; }
  bool is_host() const override { return false; }

  NominalRates nominal_rates() const override {
    const double processors = gpu_.properties().multiProcessorCount;
    return {processors * (tensor_cores_ ? 1.5e12 : 1.5e11), processors * 1.2e10, 4e-6};
  }

  std::vector<Precision> precisions() const override {
    using enum Precision;
    // bf16 is as fast as fp16, and cannot overflow. Before Volta, fp16 only saves memory.
    if (gpu_.capability() >= 80) return {bf16, fp16, tf32, fp32};
    return gpu_.capability() >= 70 ? std::vector{fp16, fp32} : std::vector{fp32, fp16};
  }

  std::string use_precision(Precision precision) override {
    gpu_.tf32 = precision == Precision::tf32;
    tensor_cores_ = precision != Precision::fp32 && gpu_.capability() >= 70;
    const bool slow = precision == Precision::fp16 && !tensor_cores_;
    return slow ? "this card has no tensor cores, so fp16 is not faster than fp32" : "";
  }

  std::optional<std::string> why_unsupported(const Signature& node) const override {
    if (!kernels_.has(node.op)) return "it has no kernel for this op";
    if (has_prologue(node)) return "cuDNN's convolutions take no prologue";
    if (has_computed_gate(node)) return "its gates are only those of ReLU, as they were stored";
    if (dynamic_cast<const Unary*>(&node.op) != nullptr && node.inputs.has(Unary::kTerms))
      return "its activations take no batch norm";
    std::vector<TensorType> types = node.outputs;
    for (int position = 0; position < node.inputs.size(); ++position) {
      if (node.inputs.has(position)) types.push_back(node.inputs[position]);
    }
    for (const TensorType& type : types) {
      if (type.elements() <= std::numeric_limits<int>::max()) continue;
      return to_string(type) + " has 2^31 elements or more; lower --batch-size or --micro-batch";
    }
    return std::nullopt;
  }

  std::vector<std::type_index> op_types() const override { return kernels_.op_types(); }
  Kernel prepare(const Signature& node) override { return kernels_.prepare(node); }

  std::unique_ptr<Executable> link(std::vector<Launch> launches) override {
    return make_replay(gpu_, std::move(launches));
  }

  DeviceBuffer allocate(std::int64_t bytes) override {
    DeviceBuffer buffer = allocate_on_device(bytes);
    check(cudaMemsetAsync(buffer.get(), 0, bytes, gpu_.stream()), "clearing memory");
    return buffer;
  }
  void upload(void* device, const void* host, std::int64_t bytes) override {
    gpu_.upload(device, host, bytes);
  }
  void download(void* host, const void* device, std::int64_t bytes) override {
    gpu_.download(host, device, bytes);
  }
  void copy(void* device, const void* other, std::int64_t bytes) override {
    gpu_.copy(device, other, bytes);
  }
  std::unique_ptr<Gauge> make_gauge(const void* device, std::int64_t bytes) override {
    return make_late_gauge(gpu_, device, bytes);
  }
  void synchronize() override { gpu_.synchronize(); }

  double time(const std::function<void()>& work) override { return gpu_.time(work); }
  std::optional<double> utilization() override { return utilization_of(gpu_.card()); }

  std::unique_ptr<ImageDevice> open_images(const DeviceImageOptions& options) override {
    return cuda::open_images(gpu_, options);
  }
  std::unique_ptr<Communicator> connect(Group& group) override {
    return connect_by_nccl(gpu_, group);
  }

 private:
  Gpu gpu_;
  std::string description_;
  Blas blas_;
  std::unique_ptr<Convolutions> convolutions_;
  KernelTable kernels_;
  std::int64_t memory_bytes_ = 0;
  bool tensor_cores_ = false;
};

std::unique_ptr<Backend> open(int card, const AnnounceFallback& announce) {
  if (const int count = count_cards(); card >= count) {
    throw Unavailable(fmt::format(
        "there is no card {}, only {} from 0 on; `flatout devices` lists them", card, count));
  }
  try {
    return std::make_unique<CudaBackend>(card, announce);
  } catch (const CudaError& error) {
    throw Unavailable(error.what());
  }
}

}  // namespace

extern "C" const CudaEntry* flatout_cuda() {
  static const CudaEntry kEntry{list_cards, open};
  return &kEntry;
}

}  // namespace flatout::cuda
