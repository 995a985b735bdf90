#include "data/split.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "data/source.h"
#include "data/support.h"
#include "data/training_record.h"
#include "flatout/error.h"

namespace flatout::testing {
namespace {

using NameSet = std::set<std::string>;

// NameSet, labels and groups, without images.
class Listed : public Source {
 public:
  void add(const std::string& name, int label, std::uint64_t group = 0) {
    add_sample_of(std::to_string(label));
    names_.push_back("data/" + std::to_string(label) + '/' + name);
    groups_.push_back(group);
  }
  std::string name(std::int64_t index) const override { return names_[index]; }
  Record read(std::int64_t /*index*/, Buffer& /*buffer*/) const override { return {}; }
  std::uint64_t group_of(std::int64_t index) const override { return groups_[index]; }

 private:
  std::vector<std::string> names_;
  std::vector<std::uint64_t> groups_;
};

Samples samples_of(const std::shared_ptr<Listed>& source) {
  std::vector<int> labels;
  for (const std::string& id : source->class_ids()) labels.push_back(std::stoi(id));
  return {source, labels};
}

NameSet held_out_of(const std::shared_ptr<Listed>& source, const SplitRequest& request = {0.2}) {
  ThreadPool pool(2);
  const std::vector<bool> held_out = choose_held_out(samples_of(source), request, pool);
  NameSet names;
  for (std::int64_t index = 0; index < source->size(); ++index) {
    if (held_out[index]) names.insert(source->name(index));
  }
  return names;
}

std::shared_ptr<Listed> numbered(int count, int classes = 1) {
  auto source = std::make_shared<Listed>();
  for (int index = 0; index < count; ++index) source->add(std::to_string(index), index % classes);
  return source;
}

TEST(Split, MovesAtMostOneOtherFileWhenOneIsAdded) {
  NameSet before = held_out_of(numbered(40));
  for (int count = 41; count < 200; ++count) {
    const NameSet after = held_out_of(numbered(count));
    EXPECT_EQ(std::ssize(after), std::lround(0.2 * count));
    NameSet moved;
    std::ranges::set_symmetric_difference(before, after, std::inserter(moved, moved.end()));
    moved.erase("data/0/" + std::to_string(count - 1));
    EXPECT_LE(moved.size(), 1) << count;
    before = after;
  }
}

RC_GTEST_PROP(Split, KeepsCopiesAndGroupsTogetherAndEveryClassInTraining, ()) {
  const int count = *rc::gen::inRange(2, 120);
  const int classes = *rc::gen::inRange(1, 5);
  auto source = std::make_shared<Listed>();
  std::vector<CopyOf> copies;
  for (int index = 0; index < count; ++index) {
    const bool grouped = *rc::gen::arbitrary<bool>();
    source->add(std::to_string(index), index % classes, grouped ? *rc::gen::inRange(1, 30) : 0);
    if (index > 0 && *rc::gen::inRange(0, 8) == 1) {
      copies.push_back(
          {static_cast<std::uint32_t>(index), *rc::gen::inRange<std::uint32_t>(0, index)});
    }
  }
  const NameSet held_out =
      held_out_of(source, {*rc::gen::inRange(1, 10) / 10.0, 0, "data", copies});
  const auto side = [&](int index) { return held_out.contains(source->name(index)); };
  for (const auto [copy, original] : copies)
    RC_ASSERT(side(static_cast<int>(copy)) == side(static_cast<int>(original)));
  std::map<std::uint64_t, bool> side_of_group;
  std::set<int> trained;
  for (int index = 0; index < count; ++index) {
    if (!side(index)) trained.insert(index % classes);
    if (const std::uint64_t group = source->group_of(index); group != 0) {
      RC_ASSERT(side_of_group.emplace(group, side(index)).first->second == side(index));
    }
  }
  RC_ASSERT(std::ssize(trained) == std::min(classes, count));
}

TEST(Split, ComesNearTheShareWithGroupsThatSpanClasses) {
  auto source = std::make_shared<Listed>();
  for (int index = 0; index < 1000; ++index)
    source->add(std::to_string(index), index % 2, 1 + index / 10);
  EXPECT_EQ(held_out_of(source).size(), 200);
}

TEST(Split, HoldsOutOneOfTwoClips) {
  auto source = std::make_shared<Listed>();
  for (int index = 0; index < 20; ++index) source->add(std::to_string(index), 0, 1 + index / 10);
  EXPECT_EQ(held_out_of(source).size(), 10);
}

TEST(Split, FollowsThePastWhateverTheSeed) {
  const NameSet first = held_out_of(numbered(100));
  const auto grown = numbered(150);
  std::vector<Past> past(150, Past::none);
  for (int index = 0; index < 100; ++index) {
    past[index] = first.contains(grown->name(index)) ? Past::held_out : Past::trained_on;
  }
  const NameSet second = held_out_of(grown, {.share = 0.2, .seed = 7, .past = past});
  EXPECT_TRUE(std::ranges::includes(second, first));
  EXPECT_EQ(second.size(), 30);
  for (int index = 0; index < 100; ++index)
    EXPECT_EQ(second.contains(grown->name(index)), first.contains(grown->name(index)));

  // Of what was added to a set that was all trained on, most is still learned from.
  std::fill(past.begin(), past.begin() + 100, Past::trained_on);
  EXPECT_EQ(held_out_of(grown, {.share = 0.2, .past = past}).size(), 10);
}

TEST(Split, KeepsAHeldOutImageWhoseLabelWasMended) {
  auto source = std::make_shared<Listed>();
  std::vector<Past> past;
  // Each class had 25 images, of which 5 were held out. One of those has changed its class.
  for (int index = 0; index < 50; ++index) {
    source->add(std::to_string(index), index <= 25 ? 0 : 1, 0);
    past.push_back(index % 5 == 0 ? Past::held_out : Past::trained_on);
  }
  EXPECT_EQ(held_out_of(source, {.share = 0.2, .past = past}).size(), 10);
  EXPECT_EQ(held_out_of(source, {.share = 0.1, .past = past}).size(), 5);
}

using Copies = DataTest;

TEST_F(Copies, GoWhereTheirOriginalsWere) {
  write_classes(60);
  const auto held_out = [&] {
    const TrainingData data = open_training_data({.data = path()}, context);
    return labels_of(data.validation, data.classes);
  };
  Labels wanted;
  for (const auto& [name, id] : held_out()) {
    wanted[name] = wanted[name.substr(0, name.size() - 4) + " (1).png"] = id;
  }
  for (int index = 0; index < 60; ++index) {
    folder.write(std::string("data/") + "abc"[index % 3] + '/' + std::to_string(index) + " (1).png",
                 png_of(index));
  }
  EXPECT_EQ(wanted.size(), 24);
  EXPECT_EQ(held_out(), wanted);
}

TEST_F(Copies, AreNotFilesThatOnlyLookAlikeAtAGlance) {
  std::string bytes(100'000, 'x');
  folder.write("data/a/1.png", bytes);
  folder.write("data/b/2.png", bytes);
  bytes.back() = 'y';
  folder.write("data/b/3.png", bytes);
  const std::vector<CopyOf> copies = find_copies(open().train, context);
  ASSERT_EQ(copies.size(), 1);
  EXPECT_EQ(std::pair(copies[0].copy, copies[0].original), std::pair(1U, 0U));
}

TEST(TrainingRecordFile, KeepsItsKeysAndShowsAnyDamage) {
  const TemporaryFolder folder;
  TrainingRecord record;
  record.add_trained(TrainingRecord::Keys{9, 0, 3, 9});
  record.add_held_out(TrainingRecord::Keys{5});
  record.write(folder.path() / "record");
  const TrainingRecord back = TrainingRecord::read(folder.path() / "record");
  EXPECT_EQ(back.size(), 3);
  EXPECT_TRUE(back.has_trained_on(3) && back.has_trained_on(9) && back.has_held_out(5));
  EXPECT_FALSE(back.has_trained_on(5) || back.has_trained_on(0));

  const std::string whole = read_file(folder.path() / "record", 100);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(~flipped[at]);
    for (const std::string& content : {flipped, whole.substr(0, at)}) {
      EXPECT_THROW(TrainingRecord::read(folder.write("damaged", content)), InputError) << at;
    }
  }
}

}  // namespace
}  // namespace flatout::testing
