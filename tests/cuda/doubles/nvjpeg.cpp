// Decodes with our own decoder, when the stream gets there. Its "hardware" takes only even widths,
// and the knob "bad_width" makes images of that width fail their whole batch.

#include <nvjpeg.h>

#include "cuda/doubles/machine.h"
#include "image/decoder.h"

// NOLINTBEGIN(readability-identifier-naming)
struct nvjpegHandle {
  bool hardware;
};
struct nvjpegJpegState {
  int batch = 0;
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
  require(!is_captured(stream), "decoding stays outside graphs");
  require(state->batch > 0, "a batch is initialised, and again after a failure");
  require(state->unfinished.expired(), "a state serves one batch at a time");
  std::vector<std::pair<Bytes, Canvas>> jobs;
  for (int index = 0; index < state->batch; ++index) {
    const ImageSize size = size_of_file(files[index], lengths[index]);
    if (size.width == knob("bad_width") || (handle->hardware && size.width % 2 == 1)) {
      state->batch = 0;
      return NVJPEG_STATUS_BAD_JPEG;
    }
    const auto pitch = static_cast<std::ptrdiff_t>(images[index].pitch[0]);
    require(pitch >= 3 * size.width, "the pitch covers a row");
    require_device_memory(images[index].channel[0], pitch * size.height);
    jobs.emplace_back(Bytes(files[index], lengths[index]),
                      Canvas{images[index].channel[0], size.height, size.width, 3, pitch});
    count("decoded images");
  }
  const auto token = std::make_shared<int>();
  state->unfinished = token;
  enqueue(stream, [jobs, token] {
    Decoder decoder;
    for (const auto& [file, canvas] : jobs) {
      decoder.open(file);
      require(decoder.size() == canvas.size(), "a file stays as it is until it is decoded");
      copy_pixels(decoder.whole(), canvas);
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
                           *handle = new nvjpegHandle{hardware};
                           return kDone;
                         }),
          FLATOUT_DOUBLE(nvjpegDestroy, destroy),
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
                         [](nvjpegHandle_t, nvjpegJpegStream_t header, int* objection) {
                           *objection = header->width % 2;
                           return kDone;
                         }),
          FLATOUT_DOUBLE(nvjpegDecodeBatchedInitialize,
                         [](nvjpegHandle_t, nvjpegJpegState_t state, int batch, int,
                            nvjpegOutputFormat_t format) {
                           require(format == NVJPEG_OUTPUT_RGBI, "the output is interleaved");
                           state->batch = batch;
                           return kDone;
                         }),
          FLATOUT_DOUBLE(nvjpegDecodeBatched, decode)};
}

}  // namespace flatout::doubles
