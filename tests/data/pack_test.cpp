#include "base/files.h"
#include "data/checksum.h"
#include "data/class_table.h"
#include "data/sources/folder_groups.h"
#include "data/support.h"
#include "data/tools.h"
#include "image/byte_order.h"

namespace flatout::testing {
namespace {

class Pack : public DataTest {
 protected:
  std::string packed_bytes() {
    write_classes(3);
    pack_data({.data = path(), .out = path("whole.pack")}, context);
    return read_file(path("whole.pack"), 1'000'000);
  }
  std::string fault(const std::string& bytes) {
    folder.write("bad.pack", bytes);
    return error_of([&] { open("bad.pack"); });
  }
};

TEST_F(Pack, GivesTheBatchesOfItsFolder) {
  write_classes(20, {30, 41});
  const auto training_epoch = [&](const std::string& name, const char* cache_form) {
    return first_epoch(open_training_data({.data = path(name)}, context).train,
                       {{.height = 7, .width = 7},
                        4,
                        {.cache_form = cache_form},
                        AugmentOptions{"imagenet"},
                        1,
                        2});
  };
  EXPECT_EQ(pack_data({.data = path(), .out = path("files")}, context).samples, 20);
  EXPECT_TRUE(training_epoch("files", "encoded") == training_epoch("data", "encoded"));
  // 10 is the side to which the cache shrinks images for an input of 7.
  pack_data({.data = path(), .out = path("pixels"), .shrink = 10}, context);
  EXPECT_TRUE(training_epoch("pixels", "encoded") == training_epoch("data", "pixels"));
  EXPECT_FALSE(training_epoch("pixels", "encoded") == training_epoch("data", "encoded"));
}

TEST_F(Pack, KeepsPartsLeavesOutBadFilesAndStaysOutOfTheData) {
  write_images({"train/a/1.png", "train/b/2.png", "val/b/3.png"});
  folder.write("data/train/a/bad.png", "?");
  const PackResult result = pack_data({.data = path(), .out = path("out")}, context);
  EXPECT_TRUE(result.samples == 3 && result.val_samples == 1 && result.skipped.size() == 1);
  const TrainingData data = open_training_data({.data = path("out")}, context);
  EXPECT_EQ(data.validation.name(0), path("out/data/val/b/3.png"));
  EXPECT_EQ(data.validation.label(0), 1);
  EXPECT_TRUE(has(error_of([&] {
                    pack_data({path(), path("data/x.pack")}, context);
                  }),
                  "only read"));
  EXPECT_TRUE(has(error_of([&] { pack_data({path(), path("x"), 0, true}, context); }), "bad.png"));
  EXPECT_FALSE(std::filesystem::exists(path("x")));
}

TEST_F(Pack, DamageAndNewerVersionsAreNamed) {
  const std::string whole = packed_bytes();
  const auto changed = [&](std::size_t at) {
    std::string bytes = whole;
    ++bytes[at];
    return bytes;
  };
  std::string newer = whole;
  newer[8] = 9;
  EXPECT_TRUE(has(fault(newer), "pack of version 9"));
  EXPECT_TRUE(has(fault(changed(whole.size() - 30)), "index has the wrong checksum"));
  for (std::size_t size = 0; size < whole.size(); size += 23) {
    EXPECT_TRUE(has(fault(whole.substr(0, size)), "is damaged")) << size;
  }
  folder.write("bad.pack", changed(40));
  const CheckResult result = check_data({.data = path("bad.pack")}, context);
  EXPECT_EQ(result.samples, 2);
  EXPECT_TRUE(has(result.skipped.at(0).reason, "checksum is wrong"));
}

// The fixtures hold 2x3 images whose bytes count up from 10, 20 (training) and 30 (validation).
TEST_F(Pack, FilesOfVersionOneStayReadable) {
  for (const char* name : {"pack-v1-files.pack", "pack-v1-pixels.pack"}) {
    const TrainingData data =
        open_training_data({.data = source_path("tests/fixtures") / name}, context);
    EXPECT_EQ(data.classes, (std::vector<ClassLabel>{{"cat", "cat"}, {"dog", "dog"}}));
    const LoaderOptions options{{.height = 2, .width = 3}, 2};
    const Epoch train = first_epoch(data.train, options);
    const Epoch validation = first_epoch(data.validation, options);
    EXPECT_EQ(train.labels, (std::vector{0, 1}));
    EXPECT_EQ(validation.labels, std::vector{1});
    EXPECT_EQ(train.images.at(1).front(), 20);
    EXPECT_EQ(validation.images.at(0).back(), 47);
  }
}

// The fixtures hold 2x3 images of the shades 0 to 4 in clips of cat, 5 in dog, 6 (validation) and 7
// (test).
TEST_F(Pack, FilesOfVersionTwoKeepPartsGroupsAndContentKeys) {
  for (const char* name : {"pack-v2-files.pack", "pack-v2-pixels.pack"}) {
    Opening opening{.context = context};
    const Dataset dataset = open_dataset(source_path("tests/fixtures") / name, opening);
    ASSERT_TRUE(dataset.train->size() == 6 && dataset.validation && dataset.test);
    EXPECT_EQ(dataset.train->group_of(4), group_named("cat/clip4/"));
    EXPECT_EQ(dataset.train->group_of(5), 0);
    EXPECT_EQ(dataset.test->class_ids(), std::vector<std::string>{"dog"});
    const Samples test = label_dataset(dataset).test;
    EXPECT_EQ(first_epoch(test, {{.height = 2, .width = 3}, 2}).images.at(0).front(), 7);
  }
}

TEST_F(Pack, ShrunkenImagesKeepTheKeysOfTheirFiles) {
  write_classes(3, {30, 41});
  pack_data({.data = path(), .out = path("small"), .shrink = 10}, context);
  pack_data({.data = path("small"), .out = path("smaller"), .shrink = 5}, context);
  for (const char* name : {"data", "small", "smaller"}) {
    const Samples samples = open(name).train;
    Buffer buffer;
    EXPECT_EQ(samples.source().content_key(1, samples.source().read(1, buffer)),
              checksum(as_bytes(png_of(1, {30, 41}))));
  }
}

TEST_F(Pack, OneThatChangesWhileInUseIsNamed) {
  const std::string whole = packed_bytes();
  const Samples samples = open("whole.pack").train;
  const auto read = [&] { first_epoch(samples, {{.height = 2, .width = 3}, 2, {.cache = "off"}}); };
  read();
  std::filesystem::resize_file(path("whole.pack"), 0);
  EXPECT_TRUE(has(error_of<std::runtime_error>(read), "whole.pack was cut short or overwritten"));
  std::filesystem::resize_file(path("whole.pack"), whole.size() + 1);
  EXPECT_TRUE(has(error_of<std::runtime_error>(read), "whole.pack was cut short or overwritten"));
}

TEST_F(Pack, PixelsThatVanishWhileInUseEndTheProcessWithAMessage) {
  write_classes(3);
  pack_data({.data = path(), .out = path("small.pack"), .shrink = 4}, context);
  const Samples samples = open("small.pack").train;
  Buffer buffer;
  const Record record = samples.source().read(0, buffer);
  std::filesystem::resize_file(path("small.pack"), 0);
  EXPECT_EXIT(std::exit(record.pixels.data[0] + 2), ::testing::ExitedWithCode(1),
              "small.pack was cut short");
  EXPECT_TRUE(has(error_of([&] { samples.source().read(1, buffer); }), "small.pack was cut short"));
}

}  // namespace
}  // namespace flatout::testing
