#pragma once

#include <span>

#include "backend/cuda/runtime.h"

namespace flatout::cuda {

// Whole JPEGs to interleaved RGB on the device, through nvJPEG's batched decoding.
class JpegDecoder {
 public:
  struct Job {
    std::span<const std::uint8_t> file;  // in use until the stream has done the work
    int height;
    int width;
    std::byte* rgb;
    bool refused = false;
  };

  virtual ~JpegDecoder() = default;
  // The stream must have done the work of the call before.
  virtual void decode(std::span<Job> jobs, cudaStream_t stream) = 0;
};

// Each image goes to the card's hardware decoder if that takes it, and else to the mode that does
// even the Huffman decoding on the GPU. Throws Unavailable or CudaError.
std::unique_ptr<JpegDecoder> open_nvjpeg();

}  // namespace flatout::cuda
