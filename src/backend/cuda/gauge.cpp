#include "backend/cuda/gauge.h"

#include <cstring>

namespace flatout::cuda {
namespace {

class LateGauge final : public Gauge {
 public:
  LateGauge(Gpu& gpu, const void* device, std::int64_t bytes)
      : gpu_(gpu), device_(device), bytes_(bytes), readings_(allocate_pinned(2 * bytes)) {}

  void enqueue_reading() override {
    const std::int64_t slot = enqueued_++ % 2;
    check(cudaMemcpyAsync(readings_.get() + slot * bytes_, device_, bytes_, cudaMemcpyDeviceToHost,
                          gpu_.stream()),
          "copying from the GPU");
    copied_[slot].record(gpu_.stream());
  }

  void read(void* host) override {
    const std::int64_t slot = std::max<std::int64_t>(enqueued_ - 2, 0) % 2;
    gpu_.wait_for(copied_[slot]);
    std::memcpy(host, readings_.get() + slot * bytes_, bytes_);
  }

 private:
  Gpu& gpu_;
  const void* device_;
  std::int64_t bytes_;
  DeviceBuffer readings_;
  std::array<Event, 2> copied_;
  std::int64_t enqueued_ = 0;
};

}  // namespace

std::unique_ptr<Gauge> make_late_gauge(Gpu& gpu, const void* device, std::int64_t bytes) {
  return std::make_unique<LateGauge>(gpu, device, bytes);
}

}  // namespace flatout::cuda
