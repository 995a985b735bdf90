#include "data/sample_maker.h"

#include "image/format.h"

namespace flatout::inline data {

void SampleMaker::make_and_cache(std::int64_t sample, Record record, Random& random,
                                 const Canvas& out) {
  if (plan_.cache_form == CacheForm::shrunken) record = shrunken(record);
  make(record, random, out);
  if (plan_.cache_form == CacheForm::finished) record = {.pixels = out};
  if (cache_ != nullptr) cache_->offer(sample, record);
}

void SampleMaker::make_from_cache(const Record& record, Random& random, const Canvas& out) {
  if (plan_.cache_form == CacheForm::finished) {
    copy_pixels(record.pixels, out);
  } else {
    make(record, random, out);
  }
}

std::optional<DeviceImage> SampleMaker::defer(std::int64_t sample, Record record, bool cached,
                                              Random& random) {
  // The CPU decodes larger photos at a fraction of their size, and the device would not.
  constexpr std::int64_t kMostPixels = 2'100'000;
  if (plan_.resident) {
    if (!cached && plan_.cache_form == CacheForm::shrunken) record = shrunken(record);
    open(record);
  } else {
    const Bytes file = record.encoded;
    // Only our own decoder is known to notice a file that is cut off.
    const bool whole_jpeg = format_of_content(file) == Format::jpeg &&
                            file[file.size() - 2] == 0xff && file.back() == 0xd9;
    if (!whole_jpeg ||
        !Random("decoder", {static_cast<std::uint64_t>(sample)}).chance(plan_.device_share))
      return {};
    open(record);
    if (!decoder_.is_plain_baseline_jpeg() || decoder_.size().area() > kMostPixels) return {};
  }
  if (!cached && cache_ != nullptr) cache_->offer(sample, record);
  const Framing framing = draw_framing(random);
  const Box box = framing.box({plan_.preprocessing.height, plan_.preprocessing.width});
  const Displacement moved = draw_displacement(plan_.augmentation, random);
  return DeviceImage{
      0,
      sample,
      record.bytes(),
      decoder_.size().height,
      decoder_.size().width,
      record.pixels.channels,
      {static_cast<float>(box.top), static_cast<float>(box.left), static_cast<float>(box.height),
       static_cast<float>(box.width), framing.mirror, moved.flip, moved.down, moved.right}};
}

void SampleMaker::close() {
  resizer_.trim();
  decoder_.close();
  frames_.close();
}

void SampleMaker::open(const Record& record) {
  record.open_in(decoder_);
  const SampleFindings& found = decoder_.findings();
  if (found.spare_bands && !has_dropped_bands_) has_dropped_bands_ = true;
}

FrameReader::Request SampleMaker::frames_at(std::function<ImageSize(ImageSize)> size_for) const {
  return {plan_.preprocessing.frames,
          {std::move(size_for), plan_.preprocessing.interpolation == Interpolation::bicubic}};
}

Record SampleMaker::shrunken_clip(const Record& record) {
  const Preprocessing& input = plan_.preprocessing;
  const auto shrunk = [&](ImageSize size) { return shrunken_size(size, plan_.shrunken_side); };
  Canvas all;
  frames_.read(*record.clips, record.clip, frames_at(shrunk), decoder_, [&](int place) {
    if (place == 0) {
      const ImageSize size = shrunk(decoder_.size());
      all = make_canvas(shrunken_, {input.frames * size.height, size.width}, input.channels);
    }
    const Canvas frame = frame_of(all, input.frames, place);
    const Rect whole{0, 0, decoder_.size().height, decoder_.size().width};
    resizer_.fast(decoder_, stretch_framing(whole, frame.size()), input.interpolation, frame);
  });
  return {.pixels = all, .ruled = true};
}

Record SampleMaker::shrunken(const Record& record) {
  if (record.clips != nullptr) return shrunken_clip(record);
  open(record);
  return {.pixels = resizer_.shrink(decoder_, plan_.shrunken_side, plan_.preprocessing.channels,
                                    shrunken_),
          .ruled = true};
}

Framing SampleMaker::draw_framing(Random& random) {
  const Augmentation& augmentation = plan_.augmentation;
  Framing framing = augmentation.crop_scale < 1
                        ? random_crop_framing(decoder_.size(), plan_.preprocessing,
                                              augmentation.crop_scale, random)
                        : evaluation_framing(decoder_.size(), plan_.preprocessing);
  framing.mirror = random.chance(augmentation.hflip);
  return framing;
}

void SampleMaker::make(const Record& record, Random& random, const Canvas& out) {
  if (record.clips != nullptr || plan_.preprocessing.frames > 1)
    return make_clip(record, random, out);
  open(record);
  make_image(random, out);
}

// Each frame draws the same random numbers, and so gets the same crop, flip and colours.
void SampleMaker::make_clip(const Record& record, Random& random, const Canvas& out) {
  const Preprocessing& input = plan_.preprocessing;
  const Random first = random;
  const auto make_frame = [&](int place) {
    random = first;
    make_image(random, frame_of(out, input.frames, place));
  };
  if (record.clips == nullptr) {
    for (int place = 0; place < input.frames; ++place) {
      decoder_.open(frame_of(record.pixels, input.frames, place), record.ruled);
      make_frame(place);
    }
    return;
  }
  // Scaling a frame as it is turned into RGB costs less than turning all of it.
  const auto needed = [&](ImageSize size) {
    if (plan_.augmentation.crop_scale < 1) return shrunken_size(size, plan_.shrunken_side);
    const Framing framing = evaluation_framing(size, input);
    return ImageSize{static_cast<int>(std::min<std::int64_t>(framing.height, size.height)),
                     static_cast<int>(std::min<std::int64_t>(framing.width, size.width))};
  };
  frames_.read(*record.clips, record.clip, plan_.exact ? frames_at({}) : frames_at(needed),
               decoder_, make_frame);
}

void SampleMaker::make_image(Random& random, const Canvas& out) {
  const Framing framing = draw_framing(random);
  if (plan_.exact) {
    resizer_.exact(decoder_, framing, plan_.preprocessing.interpolation, out);
  } else {
    resizer_.fast(decoder_, framing, plan_.preprocessing.interpolation, out);
  }
  augment_image(plan_.augmentation, out, random, scratch_);
}

}  // namespace flatout::inline data
