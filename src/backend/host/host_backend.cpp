#include "backend/host/host_backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/host/plain_kernel.h"
#include "backend/host/widening.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/machine.h"
#include "flatout/stopwatch.h"
#include "flatout/text.h"
#include "ops/batch_norm.h"
#include "ops/cast_many.h"
#include "ops/elementwise.h"
#include "ops/tiling.h"

namespace flatout::inline backend {
namespace {

class LaunchLoop final : public Executable {
 public:
  explicit LaunchLoop(std::vector<Launch> launches) : launches_(std::move(launches)) {}

  void enqueue(bool /*whole_batch*/) override {
    for (const Launch& launch : launches_) launch.enqueue(launch.args);
  }

 private:
  std::vector<Launch> launches_;
};

// The host's work is done as it is enqueued, so the memory itself holds the last reading.
class DirectGauge final : public Gauge {
 public:
  DirectGauge(const void* memory, std::int64_t bytes) : memory_(memory), bytes_(bytes) {}

  void enqueue_reading() override {}
  void read(void* host) override { std::memcpy(host, memory_, bytes_); }

 private:
  const void* memory_;
  std::int64_t bytes_;
};

void norm_terms(const NormTerms& op, const Call& call) {
  const KernelArgs& args = call.args;
  const std::int64_t channels = call.inputs[NormTerms::kMean].elements();
  float* factors = std::copy_n(args.in(NormTerms::kMean), channels, args.out(0));
  for (std::int64_t c = 0; c < channels; ++c) {
    const double inverse = 1 / std::sqrt(double{args.in(NormTerms::kVariance)[c]} + op.epsilon);
    factors[c] = static_cast<float>(args.in(NormTerms::kScale)[c] * inverse);
  }
  std::copy_n(args.in(NormTerms::kShift), channels, factors + channels);
}

template <bool kTakes>
Kernel move_rows(const Signature& node) {
  return {[row = node.inputs[0].bytes() / node.inputs[0].shape[0]](const KernelArgs& args) {
    const std::int64_t start = args.step->first_row * row;
    std::memcpy(args.out<std::byte>(0) + (kTakes ? 0 : start),
                args.in<std::byte>(0) + (kTakes ? start : 0), args.step->samples * row);
  }};
}

}  // namespace

HostBackend::HostBackend() {
  add_plain_kernel(kernels_, norm_terms);
  kernels_.add<TakeRows>(
      [](const TakeRows&, const Signature& node) { return move_rows<true>(node); });
  kernels_.add<PutRows>(
      [](const PutRows&, const Signature& node) { return move_rows<false>(node); });
  add_loss_kernels(kernels_);
  add_bookkeeping_kernels(kernels_);
  add_exchange_kernels(kernels_);
  kernels_.add<Cast>([this](const Cast& op, const Signature& node) {
    return Kernel{[this, from = node.inputs[0], to = op.dtype](const KernelArgs& args) {
      convert(args.inputs[0], from.dtype, args.outputs[0], to, from.elements());
    }};
  });
}

std::int64_t HostBackend::memory_bytes() const { return machine_limits().memory_bytes; }

// One core's. More cores raise both rates, and hardly change what is chosen from them.
NominalRates HostBackend::nominal_rates() const { return {6e10, 6e9, 5e-6}; }

std::vector<Precision> HostBackend::precisions() const {
  return {Precision::fp32, Precision::bf16, Precision::fp16};
}

std::string HostBackend::use_precision(Precision precision) {
  if (precision == Precision::fp32) return "";
  return fmt::format("{} computes with true rounding here, but is not faster than fp32",
                     name_of(precision));
}

std::optional<std::string> HostBackend::why_unsupported(const Signature& node) const {
  if (!kernels_.has(node.op)) return "it has no kernel for this op";
  return std::nullopt;
}

Kernel HostBackend::prepare(const Signature& node) {
  if (!has_half_floats(node) || dynamic_cast<const Cast*>(&node.op) != nullptr ||
      dynamic_cast<const CastMany*>(&node.op) != nullptr ||
      dynamic_cast<const RowMove*>(&node.op) != nullptr) {
    return kernels_.prepare(node);
  }
  return with_rounding(node, kernels_.prepare(widened(node)),
                       [this](auto... arguments) { convert(arguments...); });
}

void HostBackend::convert(const void* from, DType from_type, void* to, DType to_type,
                          std::int64_t count) {
  convert_plainly(from, from_type, to, to_type, count);
}

std::unique_ptr<Executable> HostBackend::link(std::vector<Launch> launches) {
  return std::make_unique<LaunchLoop>(std::move(launches));
}

DeviceBuffer HostBackend::allocate(std::int64_t bytes) {
  // Huge pages need aligned addresses. They spare the kernels most TLB misses and page faults.
  constexpr std::int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage / 4;
  const std::size_t length =
      huge ? round_up(bytes, kHugePage) + kHugePage : std::max<std::int64_t>(bytes, 1);
  void* mapped = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    fail("cannot get {} of memory; lower --batch-size or --img-size", format_bytes(bytes));
  }
  void* start = mapped;
  if (huge) {
    std::size_t space = length;
    std::align(kHugePage, bytes, start, space);
    madvise(start, round_up(bytes, kHugePage), MADV_HUGEPAGE);
  }
  return {static_cast<std::byte*>(start), [=](std::byte* /*start*/) { munmap(mapped, length); }};
}

void HostBackend::lend(const DeviceBuffer& buffer, std::int64_t bytes) {
  madvise(buffer.get(), bytes, MADV_DONTNEED);
}

void HostBackend::upload(void* device, const void* host, std::int64_t bytes) {
  copy(device, host, bytes);
}

void HostBackend::download(void* host, const void* device, std::int64_t bytes) {
  copy(host, device, bytes);
}

void HostBackend::copy(void* device, const void* other, std::int64_t bytes) {
  if (bytes > 0) std::memcpy(device, other, bytes);
}

std::unique_ptr<Gauge> HostBackend::make_gauge(const void* device, std::int64_t bytes) {
  return std::make_unique<DirectGauge>(device, bytes);
}

double HostBackend::time(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  return watch.seconds();
}

std::unique_ptr<Communicator> HostBackend::connect(Group& group) {
  return make_direct_communicator(group);
}

}  // namespace flatout::inline backend
