#include "backend/cuda/images.h"

#include <cstring>
#include <unordered_map>

#include "backend/cuda/drawing.h"
#include "backend/cuda/jpeg_decoder.h"

namespace flatout::cuda {
namespace {

constexpr const char* kOnTheCpu = "JPEGs are decoded on the CPU";

std::int64_t decoded_bytes(const DeviceImage& image) {
  return round_up(
      std::int64_t{image.height} * image.width * (image.channels > 0 ? image.channels : 3), 16);
}

// Batches of files differ in size, and should seldom have to allocate.
std::byte* with_room_to_vary(Growing& memory, std::int64_t bytes) {
  return memory.at_least(memory.get() == nullptr ? bytes + bytes / 2 : bytes);
}

class GpuImages final : public ImageDevice {
 public:
  GpuImages(Gpu& gpu, const DeviceImageOptions& options) : gpu_(gpu), options_(options) {
    if (options.resident_bytes > 0) {
      store_ = allocate_on_device(options.resident_bytes);
      resident_.resize(options.samples);
      return;
    }
    try {
      decoder_ = open_nvjpeg();
    } catch (const std::runtime_error& error) {
      gpu_.fall_back(kOnTheCpu, error.what());
    }
  }

  // The decoder may still be reading our copies of the files.
  ~GpuImages() override { cudaStreamSynchronize(stream_.get()); }

  bool decodes_jpeg() const override { return decoder_ != nullptr; }

  std::vector<int> load(std::span<const DeviceImage> images) override {
    const NvtxRange range("load images");
    gpu_.wait_for(slots_[turn_].loaded);
    Slot& slot = slots_[turn_ = (turn_ + 1) % slots_.size()];
    gpu_.wait_for(slot.drawn);
    passing_.clear();
    std::vector<int> refused = store_ ? upload(images, slot) : decode(images, slot);
    slot.loaded.record(stream_.get());
    return refused;
  }

  void draw(std::span<const DeviceImage> images, Range rows, void* pixels) override {
    std::vector<Drawing> drawings;
    for (const DeviceImage& image : images) {
      if (image.row < rows.begin || image.row >= rows.end) continue;
      const std::byte* source =
          is_resident(image) ? resident_[image.sample] : passing_.at(image.sample);
      drawings.push_back({reinterpret_cast<const std::uint8_t*>(source), image.height, image.width,
                          image.channels > 0 ? image.channels : 3,
                          static_cast<int>(image.row - rows.begin), image.placement});
    }
    if (drawings.empty()) return;
    Slot& slot = slots_[turn_];
    std::byte* list =
        with_room_to_vary(slot.drawings, std::ssize(images) * std::int64_t{sizeof(Drawing)});
    gpu_.upload(list, drawings.data(), std::ssize(drawings) * std::int64_t{sizeof(Drawing)});
    slot.loaded.hold_back(gpu_.stream());
    draw_images(gpu_, options_, reinterpret_cast<const Drawing*>(list),
                static_cast<int>(drawings.size()), pixels);
    slot.drawn.record(gpu_.stream());
  }

 private:
  struct Slot {
    Growing host{allocate_pinned};
    Growing pixels{allocate_on_device};
    Growing drawings{allocate_on_device};
    Event loaded;
    Event drawn;
  };

  bool is_resident(const DeviceImage& image) const {
    return store_ && resident_[image.sample] != nullptr;
  }

  std::vector<int> upload(std::span<const DeviceImage> images, Slot& slot) {
    std::int64_t bytes = 0;
    for (const DeviceImage& image : images) bytes += is_resident(image) ? 0 : decoded_bytes(image);
    if (bytes == 0) return {};
    const bool stays = stored_ + bytes <= options_.resident_bytes;
    if (!stays)
      gpu_.fall_back("some images are copied to the GPU in every epoch",
                     "its share of memory is full");
    std::byte* host = slot.host.at_least(bytes);
    std::byte* device = stays ? store_.get() + stored_ : slot.pixels.at_least(bytes);
    bytes = 0;
    for (const DeviceImage& image : images) {
      if (is_resident(image)) continue;
      std::memcpy(host + bytes, image.bytes.data(), image.bytes.size());
      (stays ? resident_[image.sample] : passing_[image.sample]) = device + bytes;
      bytes += decoded_bytes(image);
    }
    if (stays) stored_ += bytes;
    check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream_.get()),
          "copying images");
    return {};
  }

  std::vector<int> decode(std::span<const DeviceImage> images, Slot& slot) {
    std::int64_t file_bytes = 0;
    std::int64_t pixel_bytes = 0;
    for (const DeviceImage& image : images) {
      file_bytes += std::ssize(image.bytes);
      pixel_bytes += decoded_bytes(image);
    }
    std::vector<JpegDecoder::Job> jobs;
    std::string cause = "nvJPEG refuses them";
    try {
      auto* file = reinterpret_cast<std::uint8_t*>(with_room_to_vary(slot.host, file_bytes));
      std::byte* rgb = with_room_to_vary(slot.pixels, pixel_bytes);
      for (const DeviceImage& image : images) {
        jobs.push_back(
            {{file, image.bytes.size()}, image.height, image.width, passing_[image.sample] = rgb});
        file = std::copy(image.bytes.begin(), image.bytes.end(), file);
        rgb += decoded_bytes(image);
      }
    } catch (const CudaError& error) {
      cause = error.what();
    }
    decoder_->decode(jobs, stream_.get());
    std::vector<int> refused;
    for (std::size_t index = 0; index < images.size(); ++index) {
      if (jobs.empty() || jobs[index].refused) refused.push_back(images[index].row);
    }
    if (!refused.empty()) gpu_.fall_back(std::string("some ") + kOnTheCpu, cause);
    return refused;
  }

  Gpu& gpu_;
  DeviceImageOptions options_;
  Owned<cudaStream_t> stream_ = make_stream();
  std::array<Slot, 2> slots_;
  std::size_t turn_ = 0;
  std::unordered_map<std::int64_t, std::byte*> passing_;  // of this batch, by sample
  std::unique_ptr<JpegDecoder> decoder_;
  DeviceBuffer store_;
  std::int64_t stored_ = 0;
  std::vector<std::byte*> resident_;  // by sample
};

}  // namespace

std::unique_ptr<ImageDevice> open_images(Gpu& gpu, const DeviceImageOptions& options) {
  return std::make_unique<GpuImages>(gpu, options);
}

}  // namespace flatout::cuda
