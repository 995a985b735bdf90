#include "backend/cuda/gpu.h"

#include <algorithm>
#include <cstring>
#include <thread>

#include "flatout/stopwatch.h"

namespace flatout::cuda {
namespace {

constexpr std::int64_t kSmallBytes = 32 << 10;
constexpr std::int64_t kLargestCopy = 64 << 20;

cudaDeviceProp select_card(int card) {
  check(cudaSetDevice(card), "selecting the card");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, card), "reading the card's properties");
  return properties;
}

}  // namespace

Gpu::Gpu(int card, AnnounceFallback announce)
    : card_(card), properties_(select_card(card)), announce_(std::move(announce)) {}

template <std::size_t kStages>
Gpu::Stage& Gpu::fill_next(Ring<kStages>& ring, const void* host, std::int64_t bytes,
                           std::int64_t room) {
  Stage& stage = ring.stages[ring.turn++ % kStages];
  wait_for(stage.used);
  std::memcpy(stage.pinned.at_least(room), host, bytes);
  return stage;
}

void Gpu::upload(void* device, const void* host, std::int64_t bytes) {
  const NvtxRange range("upload");
  // All work starts with an upload, and this thread may be new to the card.
  check(cudaSetDevice(card_), "selecting the card");
  for (std::int64_t done = 0; done < bytes; done += kLargestCopy) {
    const std::int64_t size = std::min(kLargestCopy, bytes - done);
    const std::byte* from = static_cast<const std::byte*>(host) + done;
    std::byte* to = static_cast<std::byte*>(device) + done;
    const bool small = size <= kSmallBytes;
    Stage& stage =
        small ? fill_next(small_, from, size, kSmallBytes) : fill_next(large_, from, size, size);
    // The destination may still be in use, so the copy stream fills a stage on the device.
    check(cudaMemcpyAsync(small ? to : stage.device.at_least(size), stage.pinned.get(), size,
                          cudaMemcpyHostToDevice, small ? stream() : copy_stream_.get()),
          "copying to the GPU");
    if (!small) {
      stage.copied.record(copy_stream_.get());
      stage.copied.hold_back(stream());
      copy(to, stage.device.get(), size);
    }
    stage.used.record(stream());
  }
}

void Gpu::download(void* host, const void* device, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes; done += kLargestCopy) {
    const std::int64_t size = std::min(kLargestCopy, bytes - done);
    check(cudaMemcpyAsync(downloaded_.at_least(size), static_cast<const std::byte*>(device) + done,
                          size, cudaMemcpyDeviceToHost, stream()),
          "copying from the GPU");
    synchronize();
    std::memcpy(static_cast<std::byte*>(host) + done, downloaded_.get(), size);
  }
}

void Gpu::copy(void* device, const void* other, std::int64_t bytes) const {
  check(cudaMemcpyAsync(device, other, bytes, cudaMemcpyDeviceToDevice, stream()),
        "copying on the GPU");
}

void Gpu::wait_for(const Event& event) const {
  constexpr double kEagerSeconds = 1e-3;
  for (const Stopwatch watch; !event.has_passed();) {
    if (watch.seconds() < kEagerSeconds) continue;
    if (while_waiting) while_waiting(watch.seconds());
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void Gpu::synchronize() const {
  reached_.record(stream());
  wait_for(reached_);
}

double Gpu::time(const std::function<void()>& work) const {
  // `work` may time things too.
  const Event start(true);
  const Event end(true);
  start.record(stream());
  work();
  end.record(stream());
  wait_for(end);
  return end.seconds_since(start);
}

void Gpu::fall_back(const std::string& kind, const std::string& cause) {
  if (announced_.insert(kind).second) announce_(kind + ": " + cause);
}

const void* DeviceList::holding(Gpu& gpu, std::span<const std::byte> bytes) {
  if (!std::ranges::equal(bytes, content_)) {
    content_.assign(bytes.begin(), bytes.end());
    buffer_ = allocate_on_device(std::ssize(content_));
    gpu.upload(buffer_.get(), content_.data(), std::ssize(content_));
  }
  return buffer_.get();
}

}  // namespace flatout::cuda
