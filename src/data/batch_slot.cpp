#include "data/batch_slot.h"

#include <algorithm>
#include <utility>

namespace flatout::inline data {

BatchSlot::BatchSlot(int rows, const Preprocessing& preprocessing)
    : first_{nullptr, preprocessing.frames * preprocessing.height, preprocessing.width,
             preprocessing.channels},
      samples_(rows),
      other_samples_(rows),
      labels_(rows),
      other_labels_(rows),
      other_shares_(rows),
      faults_(rows),
      deferred_(rows),
      copies_(rows) {
  first_.data = pixels_.reset(rows * first_.byte_count());
}

std::shared_ptr<std::uint8_t> BatchSlot::give_pixels() {
  const auto given = std::make_shared<Buffer>(std::exchange(pixels_, {}));
  {
    const std::lock_guard lock(spare_->mutex);
    std::swap(pixels_, spare_->pixels);
  }
  first_.data = pixels_.reset(samples_.size() * first_.byte_count());
  return {given->data(), [given, spare = spare_](std::uint8_t* /*pixels*/) {
            const std::lock_guard lock(spare->mutex);
            spare->pixels = std::move(*given);
          }};
}

Canvas BatchSlot::image(int row) const {
  Canvas image = first_;
  image.data += row * first_.byte_count();
  return image;
}

void BatchSlot::set_sample(int row, std::int64_t sample, int label) {
  samples_[row] = other_samples_[row] = sample;
  labels_[row] = other_labels_[row] = label;
  other_shares_[row] = 0;
  faults_[row].clear();
  take_back(row);
}

void BatchSlot::set_mixed(int row, int other, float share) {
  other_samples_[row] = samples_[other];
  other_samples_[other] = samples_[row];
  other_labels_[row] = labels_[other];
  other_labels_[other] = labels_[row];
  other_shares_[row] = other_shares_[other] = share;
}

void BatchSlot::defer(int row, DeviceImage image, bool last) {
  if (!last) {
    std::uint8_t* copy = copies_[row].reset(image.bytes.size());
    image.bytes = {copy, std::ranges::copy(image.bytes, copy).out};
  }
  deferred_[row] = image;
}

std::span<const DeviceImage> BatchSlot::deferred(int rows) {
  listed_.clear();
  for (int row = 0; row < rows; ++row) {
    if (!deferred_[row].bytes.empty()) listed_.emplace_back(deferred_[row]).row = row;
  }
  return listed_;
}

Batch BatchSlot::finish(int rows, std::vector<Fault>& faults) {
  int kept = 0;
  for (int row = 0; row < rows; ++row) {
    if (has_fault(row)) {
      faults.push_back({samples_[row], faults_[row]});
      continue;
    }
    if (kept != row) {
      copy_pixels(image(row), image(kept));
      samples_[kept] = samples_[row];
      other_samples_[kept] = other_samples_[row];
      deferred_[kept] = deferred_[row];
      labels_[kept] = labels_[row];
      other_labels_[kept] = other_labels_[row];
      other_shares_[kept] = other_shares_[row];
    }
    ++kept;
  }
  return {kept,
          first_.data,
          labels_.data(),
          other_labels_.data(),
          other_shares_.data(),
          samples_.data(),
          {},
          deferred(kept)};
}

const float* BatchSlot::marks(int rows, const Samples& samples) {
  marks_.clear();
  for (int row = 0; row < rows; ++row) {
    const std::size_t start = marks_.size();
    samples.append_marks(samples_[row], marks_);
    for (const int label : samples.labels(samples_[row]))
      marks_[start + label] -= other_shares_[row];
    for (const int label : samples.labels(other_samples_[row]))
      marks_[start + label] += other_shares_[row];
  }
  return marks_.data();
}

}  // namespace flatout::inline data
