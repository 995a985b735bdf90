#include "backend/host/host_backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "backend/host/plain_kernel.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/text.h"

namespace flatout {
namespace {

class LaunchLoop final : public Executable {
 public:
  explicit LaunchLoop(std::vector<Launch> launches) : launches_(std::move(launches)) {}

  void enqueue() override {
    for (const Launch& launch : launches_) launch.enqueue(launch.args);
  }

 private:
  std::vector<Launch> launches_;
};

bool is_reduced_precision(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::i8;
}

}  // namespace

HostBackend::HostBackend() {
  add_loss_kernels(kernels_);
  add_bookkeeping_kernels(kernels_);
}

std::int64_t HostBackend::memory_bytes() const { return machine_limits().memory_bytes; }

std::optional<std::string> HostBackend::objection(const Signature& node) const {
  if (!kernels_.has(node.op)) return "it has no kernel for this op";
  for (int position = 0; position < node.inputs.size(); ++position) {
    if (node.inputs.has(position) && is_reduced_precision(node.inputs[position].dtype)) {
      return "it computes in fp32 only, but an input is " + to_string(node.inputs[position]);
    }
  }
  return std::nullopt;
}

Kernel HostBackend::prepare(const Signature& node) { return kernels_.prepare(node); }

std::unique_ptr<Executable> HostBackend::link(std::vector<Launch> launches) {
  return std::make_unique<LaunchLoop>(std::move(launches));
}

Buffer HostBackend::allocate(std::int64_t bytes) {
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

void HostBackend::upload(void* device, const void* host, std::int64_t bytes) {
  std::memcpy(device, host, bytes);
}

void HostBackend::download(void* host, const void* device, std::int64_t bytes) {
  std::memcpy(host, device, bytes);
}

}  // namespace flatout
