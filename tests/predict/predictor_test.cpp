#include <gmock/gmock.h>

#include "flatout/inference.h"
#include "models/model_file.h"
#include "support/files.h"

namespace flatout::testing {
namespace {

TEST(Predictor, GivesTheSoftmaxOfAKnownHead) {
  Model model{{find_built_in("mlp"), imagenet_preprocessing(), numbered_classes(2)}};
  model.spec.preprocessing.height = model.spec.preprocessing.width = 4;
  initialize_missing(model, 1);
  std::ranges::fill(model.weights.at("fc.weight").values, 0);
  model.weights.at("fc.bias").values = {0, std::log(3.0F)};
  const TemporaryFolder folder;
  write_model_file(folder.path() / "model.safetensors", model);

  Observer silent;
  Predictor predictor({.model = folder.path() / "model.safetensors"}, silent);
  const std::vector<std::uint8_t> pixels(4 * 4 * 3, 100);
  const std::vector<Guess> top =
      predictor.predict(std::vector<ImageData>{{pixels, 4, 4}}, 2).predictions.at(0).top;
  ASSERT_EQ(top.size(), 2);
  EXPECT_EQ(top[0].index, 1);
  EXPECT_NEAR(top[0].probability, 0.75, 1e-6);
}

}  // namespace
}  // namespace flatout::testing
