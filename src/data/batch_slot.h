#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "data/loader.h"
#include "image/image.h"

namespace flatout::inline data {

struct Fault {
  std::int64_t sample;
  std::string reason;
};

// The memory of one batch. Threads fill different rows at the same time.
class BatchSlot {
 public:
  BatchSlot(int rows, const Preprocessing& preprocessing);

  Canvas image(int row) const;
  void set_sample(int row, std::int64_t sample, int label);
  void set_fault(int row, std::string reason) { faults_[row] = std::move(reason); }
  bool has_fault(int row) const { return !faults_[row].empty(); }
  // Records that `share` of each row's image comes from the other's.
  void set_mixed(int row, int other, float share);

  // Leaves a row to the device. Its bytes are copied, unless they `last` as long as the slot.
  void defer(int row, DeviceImage image, bool last);
  void take_back(int row) { deferred_[row] = {}; }
  const DeviceImage& deferred_at(int row) const { return deferred_[row]; }
  // Those among the first `rows` rows; valid until the next call.
  std::span<const DeviceImage> deferred(int rows);

  // Lists the faults among the first `rows` rows and closes their gaps. May leave the batch empty.
  Batch finish(int rows, std::vector<Fault>& faults);
  // Batch::marks for the finished batch, of samples that have several labels.
  const float* marks(int rows, const Samples& samples);
  // The slot goes on with other memory, and gets this back when its last holder lets go.
  std::shared_ptr<std::uint8_t> give_pixels();

 private:
  struct Spare {
    std::mutex mutex;
    Buffer pixels;
  };

  Buffer pixels_;
  std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
  Canvas first_;
  std::vector<std::int64_t> samples_;
  std::vector<std::int64_t> other_samples_;
  std::vector<std::int32_t> labels_;
  std::vector<std::int32_t> other_labels_;
  std::vector<float> other_shares_;
  std::vector<float> marks_;
  std::vector<std::string> faults_;
  std::vector<DeviceImage> deferred_;  // by row; without bytes for the others
  std::vector<Buffer> copies_;
  std::vector<DeviceImage> listed_;
};

}  // namespace flatout::inline data
