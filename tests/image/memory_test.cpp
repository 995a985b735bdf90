#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "image/byte_order.h"
#include "image/codecs/png_writer.h"
#include "image/image_memory.h"
#include "image/resizer.h"
#include "image/support.h"
#include "support/errors.h"

namespace flatout::testing {
namespace {

TEST(ImageMemory, AnImageThatDoesNotFitIsReducedAndFramedAlike) {
  const TestImage photo({601, 803}, 3, 20);
  const std::string file = encode_png(photo.canvas);
  const TestImage exact({24, 32}, 3);
  const TestImage reduced({24, 32}, 3);
  const Framing framing = stretch_framing({37, 91, 500, 600}, exact.canvas.size());
  Decoder decoder;
  Resizer resizer;
  decoder.open(as_bytes(file));
  EXPECT_FALSE(decoder.is_reduced());
  resizer.exact(decoder, framing, Interpolation::bicubic, exact.canvas);

  const ImageMemoryLimit limit(4'000'000, 1);
  decoder.open(as_bytes(file));
  EXPECT_EQ(decoder.size(), photo.canvas.size());
  EXPECT_EQ(decoder.whole().size(), (ImageSize{201, 268}));
  resizer.exact(decoder, framing, Interpolation::bicubic, reduced.canvas);
  // The waves rise by up to 4 levels a pixel, and the crop's edges move by up to one.
  EXPECT_LE(largest_difference(reduced.canvas, exact.canvas), 6);
}

TEST(ImageMemory, LargeClaimsTakeTurns) {
  const ImageMemoryLimit limit(8'000'000, 1);
  std::atomic<int> holders = 0;
  std::atomic<int> overlaps = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&] {
        MemoryClaim claim(MemoryClaim::For::pixels);
        for (int turn = 0; turn < 20; ++turn) {
          claim.take(3'000'000);
          overlaps += holders++;
          std::this_thread::yield();
          --holders;
        }
      });
    }
  }
  EXPECT_EQ(overlaps, 0);
  MemoryClaim claim(MemoryClaim::For::pixels);
  EXPECT_TRUE(error_of<BadImage>([&] { claim.take(5'000'000); }).starts_with("it needs about 5"));
}

}  // namespace
}  // namespace flatout::testing
