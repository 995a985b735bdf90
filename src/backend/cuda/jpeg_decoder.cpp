#include "backend/cuda/jpeg_decoder.h"

#include <fmt/core.h>
#include <nvjpeg.h>

#include <array>

#include "backend/cuda/library.h"

namespace flatout::cuda {
namespace {

struct Api {
  Library library{"nvjpeg", NVJPEG_VER_MAJOR};
  FLATOUT_IMPORT(nvjpegCreateEx);
  FLATOUT_IMPORT(nvjpegDestroy);
  FLATOUT_IMPORT(nvjpegSetDeviceMemoryPadding);
  FLATOUT_IMPORT(nvjpegSetPinnedMemoryPadding);
  FLATOUT_IMPORT(nvjpegJpegStateCreate);
  FLATOUT_IMPORT(nvjpegJpegStateDestroy);
  FLATOUT_IMPORT(nvjpegJpegStreamCreate);
  FLATOUT_IMPORT(nvjpegJpegStreamDestroy);
  FLATOUT_IMPORT(nvjpegJpegStreamParseHeader);
  FLATOUT_IMPORT(nvjpegGetImageInfo);
  FLATOUT_IMPORT(nvjpegDecodeBatchedSupported);
  FLATOUT_IMPORT(nvjpegDecodeBatchedInitialize);
  FLATOUT_IMPORT(nvjpegDecodeBatchedPreAllocate);
  FLATOUT_IMPORT(nvjpegDecodeBatched);
};

bool worked(nvjpegStatus_t status) { return status == NVJPEG_STATUS_SUCCESS; }

void require(nvjpegStatus_t status) {
  if (!worked(status))
    throw CudaError(fmt::format("nvJPEG does not start ({})", static_cast<int>(status)));
}

using Job = JpegDecoder::Job;

// One of nvJPEG's ways to decode. It frees a buffer that has become too small, which waits for the
// whole device, so its buffers are made large at once.
class Mode {
 public:
  Mode(const Api& api, nvjpegBackend_t backend)
      : api_(api), in_hardware_(backend == NVJPEG_BACKEND_HARDWARE) {
    constexpr std::size_t kPadding = 1 << 20;
    nvjpegHandle_t handle = nullptr;
    require(api_.nvjpegCreateEx(backend, nullptr, nullptr, NVJPEG_FLAGS_DEFAULT, &handle));
    handle_ = {handle, api_.nvjpegDestroy};
    require(api_.nvjpegSetDeviceMemoryPadding(kPadding, handle));
    require(api_.nvjpegSetPinnedMemoryPadding(kPadding, handle));
    nvjpegJpegState_t state = nullptr;
    require(api_.nvjpegJpegStateCreate(handle, &state));
    state_ = {state, api_.nvjpegJpegStateDestroy};
    nvjpegJpegStream_t header = nullptr;
    require(api_.nvjpegJpegStreamCreate(handle, &header));
    header_ = {header, api_.nvjpegJpegStreamDestroy};
  }

  // Takes what it can of the jobs that are still refused.
  void decode(std::span<Job> jobs, cudaStream_t stream) {
    std::vector<Job*> accepted;
    for (Job& job : jobs) {
      if (!job.refused || !accepts(job)) continue;
      job.refused = false;
      accepted.push_back(&job);
    }
    if (in_hardware_) reserve_for(accepted);
    if (accepted.empty() || decode_together(accepted, stream)) return;
    // A batch has one status, which does not say whose fault it is.
    for (Job* job : accepted) {
      check(cudaStreamSynchronize(stream), "decoding");
      job->refused = !decode_together({job}, stream);
    }
  }

 private:
  // Only the hardware's buffers can be asked for. With room to spare, so that this is seldom.
  void reserve_for(const std::vector<Job*>& jobs) {
    constexpr int kSideStep = 256;
    const auto with_spare = [](std::int64_t needed, int step) {
      return static_cast<int>(round_up(needed + needed / 4, step));
    };
    std::array<int, 3> room = room_;
    auto& [count, width, height] = room;
    if (std::ssize(jobs) > count) count = with_spare(std::ssize(jobs), 16);
    for (const Job* job : jobs) {
      if (job->width > width) width = with_spare(job->width, kSideStep);
      if (job->height > height) height = with_spare(job->height, kSideStep);
    }
    // Past that, one large photo would make the room for all the others far too large.
    constexpr std::int64_t kMostPixels = 200'000'000;
    if (room == room_ || std::int64_t{count} * width * height > kMostPixels) return;
    room_ = room;
    // If this fails, decoding allocates what it needs.
    api_.nvjpegDecodeBatchedPreAllocate(handle_.get(), state_.get(), count, width, height,
                                        NVJPEG_CSS_444, NVJPEG_OUTPUT_RGBI);
    cudaGetLastError();
  }

  bool accepts(const Job& job) const {
    int components = 0;
    nvjpegChromaSubsampling_t subsampling = NVJPEG_CSS_UNKNOWN;
    std::array<int, NVJPEG_MAX_COMPONENT> widths{};
    std::array<int, NVJPEG_MAX_COMPONENT> heights{};
    // The size decides how much it writes, so it must be the one that there is room for.
    const bool known =
        worked(api_.nvjpegGetImageInfo(handle_.get(), job.file.data(), job.file.size(), &components,
                                       &subsampling, widths.data(), heights.data())) &&
        subsampling != NVJPEG_CSS_UNKNOWN && components <= 3 && widths[0] == job.width &&
        heights[0] == job.height;
    if (!known || !in_hardware_) return known;
    int why_unsupported = -1;  // 0 means that it is supported
    return worked(api_.nvjpegJpegStreamParseHeader(handle_.get(), job.file.data(), job.file.size(),
                                                   header_.get())) &&
           worked(
               api_.nvjpegDecodeBatchedSupported(handle_.get(), header_.get(), &why_unsupported)) &&
           why_unsupported == 0;
  }

  bool decode_together(const std::vector<Job*>& jobs, cudaStream_t stream) const {
    std::vector<const unsigned char*> files;
    std::vector<std::size_t> lengths;
    std::vector<nvjpegImage_t> images;
    for (const Job* job : jobs) {
      files.push_back(job->file.data());
      lengths.push_back(job->file.size());
      images.push_back({{reinterpret_cast<unsigned char*>(job->rgb)},
                        {3 * static_cast<std::size_t>(job->width)}});
    }
    const bool done =
        worked(api_.nvjpegDecodeBatchedInitialize(
            handle_.get(), state_.get(), static_cast<int>(jobs.size()), 1, NVJPEG_OUTPUT_RGBI)) &&
        worked(api_.nvjpegDecodeBatched(handle_.get(), state_.get(), files.data(), lengths.data(),
                                        images.data(), stream));
    cudaGetLastError();
    return done;
  }

  const Api& api_;
  bool in_hardware_;
  std::array<int, 3> room_{};  // in images, width and height
  Owned<nvjpegHandle_t> handle_;
  Owned<nvjpegJpegState_t> state_;
  Owned<nvjpegJpegStream_t> header_;
};

class Nvjpeg final : public JpegDecoder {
 public:
  Nvjpeg() {
    try {
      modes_.emplace_back(api_, NVJPEG_BACKEND_HARDWARE);
    } catch (const CudaError&) {
      cudaGetLastError();  // most cards have no such decoder
    }
    try {
      modes_.emplace_back(api_, NVJPEG_BACKEND_GPU_HYBRID);
    } catch (const CudaError&) {
      cudaGetLastError();
      if (modes_.empty()) modes_.emplace_back(api_, NVJPEG_BACKEND_DEFAULT);
    }
  }

  void decode(std::span<Job> jobs, cudaStream_t stream) override {
    for (Job& job : jobs) job.refused = true;
    for (Mode& mode : modes_) mode.decode(jobs, stream);
  }

 private:
  const Api api_;
  std::vector<Mode> modes_;  // the fastest first
};

}  // namespace

std::unique_ptr<JpegDecoder> open_nvjpeg() { return std::make_unique<Nvjpeg>(); }

}  // namespace flatout::cuda
