#include "data/batch_slot.h"

namespace flatout {

BatchSlot::BatchSlot(int rows, const Preprocessing& preprocessing)
    : first_{nullptr, preprocessing.height, preprocessing.width, preprocessing.channels},
      samples_(rows),
      labels_(rows),
      other_labels_(rows),
      other_shares_(rows),
      faults_(rows) {
  first_.data = pixels_.reset(rows * first_.byte_count());
}

Canvas BatchSlot::image(int row) const {
  Canvas image = first_;
  image.data += row * first_.byte_count();
  return image;
}

void BatchSlot::set_sample(int row, std::int64_t sample, int label) {
  samples_[row] = sample;
  labels_[row] = other_labels_[row] = label;
  other_shares_[row] = 0;
  faults_[row].clear();
}

void BatchSlot::set_mixed(int row, int other, float share) {
  other_labels_[row] = labels_[other];
  other_labels_[other] = labels_[row];
  other_shares_[row] = other_shares_[other] = share;
}

Batch BatchSlot::finish(int rows, SkipLog& skips) {
  int kept = 0;
  for (int row = 0; row < rows; ++row) {
    if (has_fault(row)) {
      skips.add(samples_[row], faults_[row]);
      continue;
    }
    if (kept != row) {
      copy_pixels(image(row), image(kept));
      samples_[kept] = samples_[row];
      labels_[kept] = labels_[row];
      other_labels_[kept] = other_labels_[row];
      other_shares_[kept] = other_shares_[row];
    }
    ++kept;
  }
  return {kept,           first_.data, labels_.data(), other_labels_.data(), other_shares_.data(),
          samples_.data()};
}

}  // namespace flatout
