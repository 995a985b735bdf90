// Decodes with our own decoder, when the stream gets there. Its "hardware" takes only even widths,
// and the knob "bad_width" makes images of that width fail their whole batch. With
// "swapped_colours" it writes BGR.

#include <nvjpeg.h>

#include "cuda/doubles/machine.h"
#include "image/decoder.h"

// NOLINTBEGIN(readability-identifier-naming)
struct nvjpegHandle {
  bool hardware;
};
struct nvjpegJpegState {
  int batch = 0;
  std::int64_t room = 0;  // in pixels
  std::weak_ptr<int> unfinished;
};
struct nvjpegJpegStream {
  int width = 0;
};
// NOLINTEND(readability-identifier-naming)

namespace flatout::doubles {
namespace {

constexpr nvjpegStatus_t kDone = NVJPEG_STATUS_SUCCESS;

ImageSize size_of_file(const unsigned char* file, std::size_t length) {
  Decoder decoder;
  decoder.open(Bytes(file, length));
  return decoder.size();
}

template <class T>
nvjpegStatus_t make(nvjpegHandle_t /*handle*/, T** object) {
  *object = new T;
  return kDone;
}

template <class T>
nvjpegStatus_t destroy(T* object) {
  delete object;
  return kDone;
}

nvjpegStatus_t decode(nvjpegHandle_t handle, nvjpegJpegState_t state,
                      const unsigned char* const* files, const std::size_t* lengths,
                      nvjpegImage_t* images, cudaStream_t stream) {
  model_only(!is_captured(stream), "decoding outside captures");
  require(state->batch > 0, "a batch is initialised, and again after a failure",
          "nvjpeg.h, nvjpegDecodeBatchedInitialize");
  require(state->unfinished.expired(), "a state serves one batch at a time",
          "DALI's nvJPEG decoder, which waits for this");
  std::vector<std::pair<Bytes, Canvas>> jobs;
  std::int64_t pixels = 0;
  for (int index = 0; index < state->batch; ++index) {
    const ImageSize size = size_of_file(files[index], lengths[index]);
    if (size.width == knob("bad_width") || (handle->hardware && size.width % 2 == 1)) {
      state->batch = 0;
      return NVJPEG_STATUS_BAD_JPEG;
    }
    const auto pitch = static_cast<std::ptrdiff_t>(images[index].pitch[0]);
    require(pitch >= 3 * size.width, "the pitch covers a row", "nvJPEG manual, nvjpegImage_t");
    require_device_memory(images[index].channel[0], pitch * size.height);
    jobs.emplace_back(Bytes(files[index], lengths[index]),
                      Canvas{images[index].channel[0], size.height, size.width, 3, pitch});
    count("decoded images");
    if (handle->hardware) count("images decoded in hardware");
    pixels += size.area();
  }
  if (handle->hardware && pixels > state->room) count("allocations while decoding");
  state->room = std::max(state->room, pixels);
  const auto token = std::make_shared<int>();
  state->unfinished = token;
  enqueue(stream, [jobs, token] {
    Decoder decoder;
    for (const auto& [file, canvas] : jobs) {
      decoder.open(file);
      require(decoder.size() == canvas.size(), "a file stays as it is until it is decoded",
              "DALI's nvJPEG decoder, which keeps it");
      copy_pixels(decoder.whole(), canvas);
      if (knob("swapped_colours") == 0) continue;
      for (std::ptrdiff_t at = 0; at < canvas.size().area() * 3; at += 3)
        std::swap(canvas.data[at], canvas.data[at + 2]);
    }
  });
  return kDone;
}

}  // namespace

Symbols nvjpeg_symbols() {
  return {FLATOUT_DOUBLE(nvjpegCreateEx,
                         [](nvjpegBackend_t backend, nvjpegDevAllocator_t*,
                            nvjpegPinnedAllocator_t*, unsigned, nvjpegHandle_t* handle) {
                           const bool hardware = backend == NVJPEG_BACKEND_HARDWARE;
                           if (hardware && knob("jpeg_hardware") == 0)
                             return NVJPEG_STATUS_ARCH_MISMATCH;
                           if (backend == NVJPEG_BACKEND_GPU_HYBRID && knob("no_gpu_huffman") != 0)
                             return NVJPEG_STATUS_IMPLEMENTATION_NOT_SUPPORTED;
                           *handle = new nvjpegHandle{hardware};
                           return kDone;
                         }),
          FLATOUT_DOUBLE(nvjpegDestroy, destroy),
          FLATOUT_DOUBLE(nvjpegSetDeviceMemoryPadding,
                         [](std::size_t, nvjpegHandle_t) { return kDone; }),
          FLATOUT_DOUBLE(nvjpegSetPinnedMemoryPadding,
                         [](std::size_t, nvjpegHandle_t) { return kDone; }),
          FLATOUT_DOUBLE(nvjpegDecodeBatchedPreAllocate,
                         [](nvjpegHandle_t, nvjpegJpegState_t state, int batch, int width,
                            int height, nvjpegChromaSubsampling_t, nvjpegOutputFormat_t) {
                           count("preallocations");
                           state->room = std::int64_t{batch} * width * height;
                           return kDone;
                         }),
          FLATOUT_DOUBLE(nvjpegJpegStateCreate, make),
          FLATOUT_DOUBLE(nvjpegJpegStateDestroy, destroy),
          FLATOUT_DOUBLE(nvjpegJpegStreamCreate, make),
          FLATOUT_DOUBLE(nvjpegJpegStreamDestroy, destroy),
          FLATOUT_DOUBLE(nvjpegJpegStreamParseHeader,
                         [](nvjpegHandle_t, const unsigned char* file, std::size_t length,
                            nvjpegJpegStream_t header) {
                           header->width = size_of_file(file, length).width;
                           return kDone;
                         }),
          FLATOUT_DOUBLE(
              nvjpegGetImageInfo,
              [](nvjpegHandle_t, const unsigned char* file, std::size_t length, int* components,
                 nvjpegChromaSubsampling_t* subsampling, int* widths, int* heights) {
                const ImageSize size = size_of_file(file, length);
                std::fill_n(widths, NVJPEG_MAX_COMPONENT, size.width);
                std::fill_n(heights, NVJPEG_MAX_COMPONENT, size.height);
                *components = 3;
                *subsampling = NVJPEG_CSS_420;
                return kDone;
              }),
          FLATOUT_DOUBLE(nvjpegDecodeBatchedSupported,
                         [](nvjpegHandle_t, nvjpegJpegStream_t header, int* why_unsupported) {
                           *why_unsupported = header->width % 2;
                           return kDone;
                         }),
          FLATOUT_DOUBLE(nvjpegDecodeBatchedInitialize,
                         [](nvjpegHandle_t, nvjpegJpegState_t state, int batch, int,
                            nvjpegOutputFormat_t format) {
                           model_only(format == NVJPEG_OUTPUT_RGBI, "interleaved RGB");
                           state->batch = batch;
                           return kDone;
                         }),
          FLATOUT_DOUBLE(nvjpegDecodeBatched, decode)};
}

}  // namespace flatout::doubles
