#pragma once

#include <map>

#include "engine/device.h"

namespace flatout::inline quantizing {

// A few preprocessed images, held in memory.
class CalibrationImages {
 public:
  CalibrationImages(const Samples& samples, const Preprocessing& input, Context context);

  int size() const { return static_cast<int>(std::ssize(pixels_) / image_bytes_); }
  Batch batch(int first, int most) const;
  const std::vector<SkippedFile>& skipped() const { return skipped_; }

 private:
  std::int64_t image_bytes_;
  std::vector<std::uint8_t> pixels_;
  std::vector<SkippedFile> skipped_;
};

// A histogram and per-channel moments of one layer's output on the calibration images.
class ActivationStats {
 public:
  explicit ActivationStats(std::int64_t channels);
  void add(std::span<const float> values);

  std::int64_t channels() const { return std::ssize(sums_); }
  double mean(std::int64_t channel) const { return sums_[channel] / rows_; }
  double variance(std::int64_t channel) const;
  // The quantization grid with the least squared error, from rounding and from clipping.
  ByteGrid best_grid() const;

 private:
  std::vector<std::int64_t> counts_;  // by the leading bits of a float
  std::vector<double> sums_;
  std::vector<double> squares_;
  double rows_ = 0;
};

// A layer that can be rounded, and the layers whose outputs it reads and, after fusion, writes.
struct Product {
  std::string layer;
  bool can_be_int8 = false;
  std::string input;
  std::string residual;  // these two are empty if no layer has that value
  std::string output;
  double flops = 0;
  bool shares_residual = false;  // other layers read it too
};

struct Calibration {
  std::vector<Product> products;
  std::map<std::string, std::string> pooled;  // from a max pool to what only it reads
  std::map<std::string, ActivationStats> activations;
};

Calibration calibrate(const Model& model, const CalibrationImages& images, Device& device);

}  // namespace flatout::inline quantizing
