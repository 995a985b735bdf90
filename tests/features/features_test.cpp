#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/random.h"
#include "features/folds.h"
#include "features/head_choice.h"
#include "support/files.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using testing::TemporaryFolder;

TEST(FeatureStore, KeepsWholeGroupsOfAFileThatIsCutOrDamaged) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "store.bin";
  {
    FeatureStore store(path, 2);
    store.add(std::vector<std::uint64_t>{7, 8}, std::vector<float>{1, 2, 3, 4});
    store.add(std::vector<std::uint64_t>{9, 10}, std::vector<float>{5, 6, 7, 8});
  }
  const std::string whole = read_file(path, 1000);
  EXPECT_EQ(FeatureStore(path, 2).size(), 4);
  for (std::size_t place = whole.size() / 2; place < whole.size(); ++place) {
    std::string damaged = whole;
    damaged[place] = static_cast<char>(damaged[place] ^ 0x10);
    for (const std::string& content : {whole.substr(0, place), damaged}) {
      write_file(path, content);
      FeatureStore store(path, 2);
      ASSERT_EQ(store.size(), 2) << place;
      store.add(std::vector<std::uint64_t>{11}, std::vector<float>{9, 10});
      std::array<float, 4> rows{};
      store.read(8, rows.data());
      store.read(11, &rows[2]);
      EXPECT_THAT(rows, ElementsAre(3, 4, 9, 10));
    }
  }
}

TEST(Folds, KeepUnitsWholeAndSpreadClassesEvenly) {
  FeatureTable table;
  for (std::uint32_t row = 0; row < 120; ++row)
    table.rows.push_back({row, row < 24 ? 0 : 1, row, row / 3});
  std::set<std::uint32_t> held_out;
  for (const Fold& fold : make_folds(table.rows, table.all(), 4, 1)) {
    EXPECT_EQ(fold.held_out.size(), 30);
    EXPECT_EQ(std::ranges::count_if(fold.held_out, [](std::uint32_t row) { return row < 24; }), 6);
    EXPECT_EQ(fold.training.size(), 90);
    held_out.insert(fold.held_out.begin(), fold.held_out.end());
    for (const std::uint32_t row : fold.training)
      EXPECT_EQ(std::ranges::count(fold.held_out, row / 3 * 3), 0);
  }
  EXPECT_EQ(held_out.size(), 120);
}

class Solving : public ::testing::Test {
 protected:
  static constexpr int kWidth = 9;
  static constexpr int kClasses = 3;

  // Each of the first `distinct` classes is larger in a feature of its own.
  void make_table(std::uint32_t rows, int distinct, double scale = 1) {
    const auto store =
        std::make_shared<FeatureStore>(FeatureStore::scratch(folder_.path(), kWidth));
    table_ = {store};
    Random random("features", {});
    for (std::uint32_t row = 0; row < rows; ++row) {
      const auto label = static_cast<int>(row % kClasses);
      std::vector<float> features(kWidth);
      for (int index = 0; index < kWidth; ++index)
        features[index] = static_cast<float>(
            scale * (5 + random.normal() + (index == label && label < distinct ? 2 : 0)));
      store->add(std::vector<std::uint64_t>{row}, features);
      table_.rows.push_back({row, label, row, row});
    }
  }

  HeadSolver solver(std::int64_t memory_bytes = 1 << 20, std::vector<float> class_weights = {}) {
    return {table_,
            {single_label(), kClasses, std::move(class_weights), {}, memory_bytes},
            {pool_, observer_}};
  }

  std::vector<float> solved_scores(std::int64_t memory_bytes) {
    HeadSolver own = solver(memory_bytes);
    return solve_head(own, table_.all(), choose_penalty(own, table_.all()))
        .head.scores(table_, {0, 1, 2});
  }

  TemporaryFolder folder_;
  ThreadPool pool_{2};
  Observer observer_;
  FeatureTable table_;
};

TEST_F(Solving, EndsWhereTheWeightedGradientVanishes) {
  make_table(600, kClasses);
  const std::vector<float> weights{1, 3, 0.5};
  HeadSolver own = solver(1 << 20, weights);
  const Head head =
      own.head_at(own.solve(table_.all(), 1e9, own.origin(), HeadSolver::Exactness::full).point);
  std::vector<double> gradient(head.weights.size());
  std::vector<float> features(kWidth);
  for (const std::uint32_t row : table_.all()) {
    table_.read(row, features.data());
    const int label = table_.rows[row].label;
    std::vector<double> errors = softmax(head.scores(table_, {row}));
    errors[label] -= 1;
    for (std::size_t index = 0; index < gradient.size(); ++index)
      gradient[index] +=
          weights[label] * errors[index / kWidth] * (features[index % kWidth] - 5) / 600;
  }
  EXPECT_THAT(gradient, ::testing::Each(::testing::DoubleNear(0, 1e-3)));
}

TEST_F(Solving, DoesNotDependOnMemoryOrOnTheFeaturesScale) {
  make_table(1100, kClasses);
  const std::vector<float> wanted = solved_scores(1 << 20);
  EXPECT_EQ(solved_scores(0), wanted);
  EXPECT_EQ(solved_scores(600 * kWidth * sizeof(float)), wanted);
  make_table(1100, kClasses, 1024);
  EXPECT_THAT(solved_scores(1 << 20), ::testing::Pointwise(::testing::FloatNear(1e-2F), wanted));
}

TEST_F(Solving, NamesOnlyClassesThatAreAtChance) {
  for (const int distinct : {0, kClasses}) {
    make_table(300, distinct);
    HeadSolver own = solver();
    EXPECT_EQ(classes_at_chance(choose_penalty(own, table_.all()).trial).size(),
              kClasses - distinct);
  }
}

TEST(Calibration, UndoesAFactorOnTheScores) {
  Random random("scores", {});
  Trial trial{2};
  for (int row = 0; row < 4000; ++row) {
    const double odds = 2 * random.normal();
    trial.labels.push_back(random.chance(1 / (1 + std::exp(-odds))) ? 1 : 0);
    trial.scores.insert(trial.scores.end(), {0, static_cast<float>(odds / 3)});
  }
  EXPECT_NEAR(calibrate(trial, {}).sharpness, 3, 0.4);
}

}  // namespace
}  // namespace flatout
