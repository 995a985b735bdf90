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
  FLATOUT_IMPORT(nvjpegJpegStateCreate);
  FLATOUT_IMPORT(nvjpegJpegStateDestroy);
  FLATOUT_IMPORT(nvjpegJpegStreamCreate);
  FLATOUT_IMPORT(nvjpegJpegStreamDestroy);
  FLATOUT_IMPORT(nvjpegJpegStreamParseHeader);
  FLATOUT_IMPORT(nvjpegGetImageInfo);
  FLATOUT_IMPORT(nvjpegDecodeBatchedSupported);
  FLATOUT_IMPORT(nvjpegDecodeBatchedInitialize);
  FLATOUT_IMPORT(nvjpegDecodeBatched);
};

bool worked(nvjpegStatus_t status) { return status == NVJPEG_STATUS_SUCCESS; }

void require(nvjpegStatus_t status) {
  if (!worked(status))
    throw CudaError(fmt::format("nvJPEG does not start ({})", static_cast<int>(status)));
}

class Nvjpeg final : public JpegDecoder {
 public:
  Nvjpeg() {
    nvjpegHandle_t handle = nullptr;
    const auto create = [&](nvjpegBackend_t backend) {
      return api_.nvjpegCreateEx(backend, nullptr, nullptr, NVJPEG_FLAGS_DEFAULT, &handle);
    };
    in_hardware_ = worked(create(NVJPEG_BACKEND_HARDWARE));
    if (!in_hardware_) require(create(NVJPEG_BACKEND_GPU_HYBRID));
    handle_ = {handle, api_.nvjpegDestroy};
    nvjpegJpegState_t state = nullptr;
    require(api_.nvjpegJpegStateCreate(handle, &state));
    state_ = {state, api_.nvjpegJpegStateDestroy};
    nvjpegJpegStream_t header = nullptr;
    require(api_.nvjpegJpegStreamCreate(handle, &header));
    header_ = {header, api_.nvjpegJpegStreamDestroy};
  }

  void decode(std::span<Job> jobs, cudaStream_t stream) override {
    std::vector<Job*> accepted;
    for (Job& job : jobs) {
      job.refused = !accepts(job);
      if (!job.refused) accepted.push_back(&job);
    }
    if (accepted.empty() || decode_together(accepted, stream)) return;
    // A batch has one status, which does not say whose fault it is.
    for (Job* job : accepted) {
      check(cudaStreamSynchronize(stream), "decoding");
      job->refused = !decode_together({job}, stream);
    }
  }

 private:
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
    int objection = -1;  // 0 means that it is supported
    return worked(api_.nvjpegJpegStreamParseHeader(handle_.get(), job.file.data(), job.file.size(),
                                                   header_.get())) &&
           worked(api_.nvjpegDecodeBatchedSupported(handle_.get(), header_.get(), &objection)) &&
           objection == 0;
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

  const Api api_;
  bool in_hardware_ = false;
  Owned<nvjpegHandle_t> handle_;
  Owned<nvjpegJpegState_t> state_;
  Owned<nvjpegJpegStream_t> header_;
};

}  // namespace

std::unique_ptr<JpegDecoder> open_nvjpeg() { return std::make_unique<Nvjpeg>(); }

}  // namespace flatout::cuda
