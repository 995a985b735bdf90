#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include <numeric>

#include "image/augment/augmenter.h"
#include "image/augment/warp.h"
#include "image/resizer.h"
#include "image/support.h"
#include "support/errors.h"

namespace flatout::testing {
namespace {

using Values = std::vector<std::uint8_t>;

int any_below(int end) { return *rc::gen::resize(100, rc::gen::inRange(0, end)); }

// Resizes into the middle of a larger image, whose other pixels must survive.
Values resized(const ImageView& from, ImageSize size, int channels, bool mirror, bool exact) {
  const TestImage frame({size.height + 2, size.width + 2}, channels);
  const Canvas to = frame.canvas.part({1, 1, size.height, size.width});
  Framing framing = stretch_framing({0, 0, from.height, from.width}, size);
  framing.mirror = mirror;
  Decoder decoder;
  decoder.open(from);
  exact ? Resizer().exact(decoder, framing, Interpolation::bilinear, to)
        : Resizer().fast(decoder, framing, Interpolation::bilinear, to);
  Values result = bytes_of(to);
  const TestImage untouched(frame.canvas.size(), channels);
  copy_pixels(untouched.canvas.part({1, 1, size.height, size.width}), to);
  RC_ASSERT(largest_difference(frame.canvas, untouched.canvas) == 0);
  return result;
}

TEST(Resize, FastIsWithinOneLevelOfExactAndEveryInstructionSetAgrees) {
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  EXPECT_TRUE(rc::check([&] {
    const TestImage image({1 + any_below(90), 1 + any_below(90)}, 1 + 2 * any_below(2), 255);
    const ImageSize size{1 + any_below(50), 1 + any_below(50)};
    const int channels = 1 + 2 * any_below(2);
    const bool mirror = any_below(2) == 1;
    const Values exact = resized(image.canvas, size, channels, mirror, true);
    const Values fast = resized(image.canvas, size, channels, mirror, false);
    // The exact path rounds between its passes and the fast one does not.
    for (std::size_t at = 0; at < exact.size(); ++at)
      RC_ASSERT(std::abs(exact[at] - fast[at]) <= 1);
    for (const std::int64_t target : targets) {
      hwy::SetSupportedTargetsForTest(target);
      const bool same = resized(image.canvas, size, channels, mirror, true) == exact &&
                        resized(image.canvas, size, channels, mirror, false) == fast;
      hwy::SetSupportedTargetsForTest(0);
      RC_ASSERT(same);
    }
  }));
}

TEST(Framing, RandomCropsStayInsideAndKeepTheAskedArea) {
  Random random("crops", {});
  for (const ImageSize image : {ImageSize{1, 1}, {2, 100}, {375, 500}, {5000, 100}}) {
    for (int trial = 0; trial < 200; ++trial) {
      const Rect crop = random_crop_framing(image, {}, 0.35, random).region;
      EXPECT_TRUE(crop.top >= 0 && crop.height >= 1 && crop.top + crop.height <= image.height);
      EXPECT_TRUE(crop.left >= 0 && crop.width >= 1 && crop.left + crop.width <= image.width);
      if (image.height != 375) continue;
      EXPECT_GE(crop.size().area(), 0.345 * image.area());
      EXPECT_NEAR(std::log(1.0 * crop.width / crop.height), 0, std::log(4.0 / 3) + 0.01);
    }
  }
}

TEST(Framing, ParsesSizes) {
  EXPECT_EQ(parse_image_size("224x320"), (ImageSize{224, 320}));
  EXPECT_EQ(parse_image_size("32"), (ImageSize{32, 32}));
  for (const char* bad : {"", "0", "x3", "3x", "-4", "3x4x5", "99999999999", "big"}) {
    EXPECT_TRUE(error_of([&] { parse_image_size(bad); }).starts_with("--img-size")) << bad;
  }
}

TEST(Augment, MovesPixelsWhereItSays) {
  Values pixels;
  Buffer scratch;
  const auto fresh = [&] {
    pixels = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    return Canvas{pixels.data(), 3, 3, 1};
  };
  shift(fresh(), 1, -1, scratch);
  EXPECT_EQ(pixels, (Values{0, 0, 0, 2, 3, 0, 5, 6, 0}));
  rotate(fresh(), 90, scratch);
  EXPECT_EQ(pixels, (Values{3, 6, 9, 2, 5, 8, 1, 4, 7}));
  Random random("augment", {});
  augment_image({.vflip = 1}, fresh(), random, scratch);
  EXPECT_EQ(pixels, (Values{7, 8, 9, 4, 5, 6, 1, 2, 3}));
  augment_image({}, fresh(), random, scratch);
  EXPECT_EQ(pixels, (Values{1, 2, 3, 4, 5, 6, 7, 8, 9}));
}

TEST(Augment, EachOptionChangesMostImagesAndCopesWithOnePixel) {
  const TestImage original({20, 30}, 3, 20);
  Random random("options", {});
  Buffer scratch;
  for (const Augmentation& augmentation : {Augmentation{.pad = 4},
                                           {.rotate = 30},
                                           {.color_jitter = 0.4},
                                           {.trivial_augment = true},
                                           {.erase = 1}}) {
    int changed = 0;
    for (int trial = 0; trial < 100; ++trial) {
      const TestImage image({20, 30}, 3, 20);
      augment_image(augmentation, image.canvas, random, scratch);
      changed += largest_difference(image.canvas, original.canvas) > 0 ? 1 : 0;
      augment_image(augmentation, TestImage({1, 1}, 1).canvas, random, scratch);
    }
    EXPECT_GE(changed, 75);
  }
}

TEST(Augment, MixingReportsTheShareThatThePixelsShow) {
  Random random("mixing", {});
  // The means of min(x, 1 - x) for x from Beta(0.2, 0.2) and Beta(1, 1).
  for (const auto& [augmentation, mean] :
       {std::pair(Augmentation{.mixup = 0.2}, 0.101), {{.mixup = 1}, 0.25}, {{.cutmix = 1}, -1}}) {
    constexpr int kTrials = 2000;
    double total = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      Values dark(35, 0);
      Values light(35, 200);
      const double share =
          mix_images(augmentation, {dark.data(), 5, 7, 1}, {light.data(), 5, 7, 1}, random);
      ASSERT_NEAR(std::accumulate(dark.begin(), dark.end(), 0.0) / 35, 200 * share, 0.501);
      ASSERT_NEAR(std::accumulate(light.begin(), light.end(), 0.0) / 35, 200 * (1 - share), 0.501);
      total += share;
    }
    EXPECT_GT(total, 0);
    // Three standard errors.
    if (mean > 0) EXPECT_NEAR(total / kTrials, mean, 0.01);
  }
}

}  // namespace
}  // namespace flatout::testing
