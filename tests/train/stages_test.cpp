#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/random.h"
#include "image/codecs/png_writer.h"
#include "model_io/open_model.h"
#include "support/errors.h"
#include "support/files.h"
#include "train/trainer.h"

namespace flatout::testing {
namespace {

// Asks for a stop once it has heard of the end of some epoch.
struct StopAfter final : Observer {
  std::string epoch = "none";
  bool heard = false;

  void note(const std::string& message) override { heard = heard || message.starts_with(epoch); }
  bool stop_requested() override { return heard; }
};

struct Stages : ::testing::Test {
  TemporaryFolder folder;
  StopAfter observer;
  TrainOptions options{
      .data = folder.path() / "data", .img_size = "16", .epochs = 4, .batch_size = 8};

  Stages() {
    setenv("XDG_CACHE_HOME", (folder.path() / "cache").c_str(), 1);
    folder.write("net.toml", R"(
      layer = [{name = "conv", type = "conv", filters = 4, size = 3}, {type = "batch_norm"}, {type = "relu"},
               {type = "global_avg_pool"}, {name = "fc", type = "linear", outputs = "classes"}])");
    options.model = folder.path() / "net.toml";
    options.loading.cache_form = "pixels";
    Random random("pixels", {});
    std::vector<std::uint8_t> pixels(40 * 40 * 3);
    for (int index = 0; index < 20; ++index) {
      for (std::uint8_t& pixel : pixels) pixel = static_cast<std::uint8_t>(random.bits());
      folder.write(fmt::format("data/{}/{}.png", index % 2, index),
                   encode_png({pixels.data(), 40, 40, 3}));
    }
  }

  std::vector<float> trained(const std::string& run, const StagePlanner& planner) {
    options.out = folder.path() / run;
    Trainer(options, observer, {planner}).run();
    return open_model(model_of_run(options.out, false), observer).weights.at("conv.weight").values;
  }
};

std::vector<TrainingStage> small_and_frozen_first(const TrainingStage& whole, int epochs) {
  return {{0, {8, 8}, {"conv"}}, {epochs / 2, whole.size, whole.frozen}};
}

TEST_F(Stages, CarryOverWeightsAndTheOptimizersMemory) {
  // A layer without tensors makes another step, but the same arithmetic.
  const auto recompiling = [](const TrainingStage& whole, int /*epochs*/) {
    return std::vector<TrainingStage>{{0, whole.size, {"relu1"}}, {2, whole.size, {}}};
  };
  EXPECT_EQ(trained("one", one_stage), trained("two", recompiling));
}

TEST_F(Stages, FreezeLayersOnlyWhileTheyLast) {
  const std::vector<float> finished = trained("finished", small_and_frozen_first);
  observer.epoch = "epoch 2/4";
  const std::vector<float> halfway = trained("halfway", small_and_frozen_first);
  observer = {};
  options.freeze = "conv";
  EXPECT_EQ(halfway, trained("frozen", one_stage));
  EXPECT_NE(halfway, finished);
}

TEST_F(Stages, TrainOnTheirOwnImageSize) {
  const auto small = [](const TrainingStage& /*whole*/, int /*epochs*/) {
    return std::vector<TrainingStage>{{0, {8, 8}, {}}};
  };
  options.loading.cache_form = "encoded";
  options.augmentation.augment = "imagenet";  // which, unlike a shift, is the same at any size
  const std::vector<float> staged = trained("staged", small);
  EXPECT_NE(staged, trained("large", one_stage));
  options.img_size = "8";
  EXPECT_EQ(staged, trained("small", one_stage));
}

TEST_F(Stages, MayNotResizeANetworkWhoseTensorsDependOnTheSize) {
  options.model = "mlp";
  const auto small = [](const TrainingStage& /*whole*/, int /*epochs*/) {
    return std::vector<TrainingStage>{{0, {8, 8}, {}}};
  };
  EXPECT_THAT(error_of<std::runtime_error>([&] { trained("run", small); }),
              ::testing::HasSubstr("depend on its input size"));
}

TEST_F(Stages, ResumeInAnyStageWithoutChangingABit) {
  const std::vector<float> wanted = trained("unbroken", small_and_frozen_first);
  for (const std::string epoch : {"1", "2", "3"}) {
    observer.epoch = "epoch " + epoch + "/4";
    options.resume = false;
    EXPECT_NE(trained(epoch, small_and_frozen_first), wanted);
    observer = {};
    options.resume = true;
    EXPECT_EQ(trained(epoch, small_and_frozen_first), wanted) << "after epoch " << epoch;
  }
}

}  // namespace
}  // namespace flatout::testing
