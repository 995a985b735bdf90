#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "data/loader.h"
#include "image/codecs/png_writer.h"
#include "support/errors.h"
#include "support/files.h"

namespace flatout::testing {

// An RGB PNG whose first byte is `shade`, and whose others follow from it.
inline std::string png_of(int shade, ImageSize size = {6, 6}) {
  std::vector<std::uint8_t> pixels(size.area() * 3);
  for (std::size_t at = 0; at < pixels.size(); ++at) pixels[at] = shade + at * at / 7;
  return encode_png({pixels.data(), size.height, size.width, 3});
}

struct Listener : Observer {
  void note(const std::string& message) override { notes += message + '\n'; }
  void warning(const std::string& message) override { warnings.push_back(message); }
  void progress(const Progress& progress) override { activity = progress.activity; }

  std::string notes;
  std::vector<std::string> warnings;
  std::string activity;
};

inline ::testing::AssertionResult has(const std::string& text, const std::string& part) {
  return ::testing::AssertionResult(text.find(part) != std::string::npos) << text;
}

// Everything that an epoch delivers, row by row.
struct Epoch {
  Epoch(Loader& loader, int epoch, const Preprocessing& input) {
    const std::size_t image_bytes = std::size_t{1} * input.height * input.width * input.channels;
    loader.start_epoch(epoch);
    while (const Batch* batch = loader.next()) {
      sizes.push_back(batch->size);
      for (int row = 0; row < batch->size; ++row) {
        images.emplace_back(batch->pixels + row * image_bytes,
                            batch->pixels + (row + 1) * image_bytes);
        samples.push_back(batch->samples[row]);
        labels.push_back(batch->labels[row]);
        mixed.emplace_back(batch->other_labels[row], batch->other_shares[row]);
      }
    }
  }
  bool operator==(const Epoch&) const = default;

  std::vector<int> sizes;
  std::vector<std::vector<std::uint8_t>> images;
  std::vector<std::int64_t> samples;
  std::vector<int> labels;
  std::vector<std::pair<int, float>> mixed;
};

class DataTest : public ::testing::Test {
 protected:
  using Labels = std::map<std::string, std::string>;

  std::string path(const std::string& name = "data") const { return folder.path() / name; }
  void write_images(const std::vector<std::string>& names) const {
    // Copies of training images would be left out of a score.
    for (const std::string& name : names) folder.write("data/" + name, png_of(0) + name);
  }
  // Image i is in class "a", "b" or "c" by turns, and has shade i.
  void write_classes(int count, ImageSize size = {6, 6}) const {
    for (int index = 0; index < count; ++index) {
      folder.write(
          "data/" + std::string(1, "abc"[index % 3]) + '/' + std::to_string(index) + ".png",
          png_of(index, size));
    }
  }
  TrainingData open(const std::string& name = "data") {
    return open_training_data({.data = path(name), .val_split = 0}, context);
  }
  // Each sample's class id, by its name below the folder "data".
  Labels labels_of(const Samples& samples, const std::vector<ClassLabel>& classes) const {
    Labels labels;
    for (std::int64_t sample = 0; sample < samples.size(); ++sample) {
      labels[samples.name(sample).substr(path().size() + 1)] = classes.at(samples.label(sample)).id;
    }
    return labels;
  }
  Epoch first_epoch(const Samples& samples, const LoaderOptions& options) {
    Loader loader(samples, options, context);
    return {loader, 0, options.preprocessing};
  }

  TemporaryFolder folder;
  Listener listener;
  ThreadPool pool{3};
  Context context{pool, listener};
};

}  // namespace flatout::testing
