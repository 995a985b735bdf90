#include "data/sources/memory.h"

#include <algorithm>

#include "base/error.h"
#include "data/source.h"

namespace flatout::inline data {
namespace {

class MemorySource final : public Source {
 public:
  void add(const ImageData& image) {
    const bool decoded = image.height != 0 || image.width != 0;
    const bool fits =
        image.height > 0 && image.width > 0 && (image.channels == 1 || image.channels == 3) &&
        std::int64_t{image.height} * image.width * image.channels == std::ssize(image.bytes);
    if (decoded && !fits) {
      reject("image {} is {}x{}x{} in {} bytes; give rows of grey or RGB bytes without gaps",
             size(), image.height, image.width, image.channels, image.bytes.size());
    }
    // The decoders need slack after them.
    Buffer& copy = copies_.emplace_back();
    std::ranges::copy(image.bytes, copy.reset(image.bytes.size()));
    records_.push_back(
        decoded ? Record{.pixels = {copy.data(), image.height, image.width, image.channels}}
                : Record{.encoded = copy.bytes()});
    add_sample_of("");
  }

  std::string name(std::int64_t index) const override { return std::to_string(index); }
  Record read(std::int64_t index, Buffer& /*buffer*/) const override { return records_[index]; }
  bool is_in_memory() const override { return true; }

 private:
  std::vector<Buffer> copies_;
  std::vector<Record> records_;
};

}  // namespace

Samples samples_in_memory(std::span<const ImageData> images) {
  const auto source = std::make_shared<MemorySource>();
  for (const ImageData& image : images) source->add(image);
  return {source, {0}};
}

}  // namespace flatout::inline data
