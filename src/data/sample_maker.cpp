#include "data/sample_maker.h"

namespace flatout {

void SampleMaker::make_and_cache(std::int64_t sample, Record record, Random& random,
                                 const Canvas& out) {
  if (recipe_.cache_form == CacheForm::shrunken) {
    record.open_in(decoder_);
    record = {.pixels = resizer_.shrink(decoder_, shrunken_side(recipe_.preprocessing),
                                        out.channels, shrunken_)};
  }
  make(record, random, out);
  if (recipe_.cache_form == CacheForm::finished) record = {.pixels = out};
  if (cache_ != nullptr) cache_->offer(sample, record);
}

void SampleMaker::make_from_cache(const Record& record, Random& random, const Canvas& out) {
  if (recipe_.cache_form == CacheForm::finished) {
    copy_pixels(record.pixels, out);
  } else {
    make(record, random, out);
  }
}

void SampleMaker::make(const Record& record, Random& random, const Canvas& out) {
  const Augmentation& augmentation = recipe_.augmentation;
  record.open_in(decoder_);
  Framing framing = augmentation.crop_scale < 1
                        ? random_crop_framing(decoder_.size(), recipe_.preprocessing,
                                              augmentation.crop_scale, random)
                        : evaluation_framing(decoder_.size(), recipe_.preprocessing);
  framing.mirror = random.chance(augmentation.hflip);
  if (recipe_.exact) {
    resizer_.exact(decoder_, framing, recipe_.preprocessing.interpolation, out);
  } else {
    resizer_.fast(decoder_, framing, recipe_.preprocessing.interpolation, out);
  }
  augment_image(augmentation, out, random, scratch_);
}

}  // namespace flatout
