#include <zlib.h>

#include <cstdlib>
#include <thread>

#include "data/sources/scan_index.h"
#include "data/support.h"

namespace flatout::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Folders = DataTest;
using Idx = DataTest;

std::string ids_of(const std::vector<ClassLabel>& classes) {
  std::string ids;
  for (const ClassLabel& label : classes) ids += label.id + ' ';
  return ids;
}

TEST_F(Folders, ClassesHoldImagesAtAnyDepthAndClutterIsIgnored) {
  write_images({"cat/1.JPG", "cat/old/deep/2.png", "dog/no-extension", "dog/really-png.heic",
                "dog/._3.png", ".git/4.png", "__MACOSX/cat/5.png", "stray.png"});
  for (const char* name : {"LICENSE", "labels.tsv", "dog/Thumbs.db", "cat/1.nef", "notes/a.txt"}) {
    folder.write("data/"s + name, "text");
  }
  const TrainingData data = open();
  EXPECT_EQ(ids_of(data.classes), "cat dog ");
  EXPECT_EQ(labels_of(data.train, data.classes), (Labels{{"cat/1.JPG", "cat"},
                                                         {"cat/old/deep/2.png", "cat"},
                                                         {"dog/no-extension", "dog"},
                                                         {"dog/really-png.heic", "dog"}}));
  ASSERT_EQ(listener.warnings.size(), 2);
  EXPECT_TRUE(has(listener.warnings[0], "data/notes"));
  EXPECT_TRUE(has(listener.warnings[1], "stray.png"));
}

TEST_F(Folders, PartsAreRecognisedAndLabelsNeverShift) {
  write_images({"set/Train/a/1.png", "set/Train/b/2.png", "set/Train/c/3.png", "set/VALID/c/4.png",
                "set/test/a/5.png"});
  fs::create_directory(path("data/set/VALID/unknown but empty"));
  const TrainingData data = open_training_data({.data = path()}, context);
  EXPECT_EQ(data.train.size(), 3);
  const Labels validation{{"set/VALID/c/4.png", "c"}};
  EXPECT_EQ(labels_of(data.validation, data.classes), validation);
  EXPECT_EQ(labels_of(open_evaluation_data(path(), data.classes, context), data.classes),
            validation);
  EXPECT_TRUE(has(listener.notes, "3 classes, 3 training and 1 validation images"));
  write_images({"set/VALID/zebra/6.png"});
  EXPECT_TRUE(has(error_of([&] { open_training_data({.data = path()}, context); }), "\"zebra\""));
}

TEST_F(Folders, TrainMayBeAClassAndTestMayLackLabels) {
  write_images({"vehicles/train/1.png", "vehicles/car/2.png", "contest/train/a/1.png",
                "contest/train/b/2.png", "contest/test/3.png"});
  EXPECT_EQ(ids_of(open("data/vehicles").classes), "car train ");
  EXPECT_EQ(ids_of(open("data/contest").classes), "a b ");
  EXPECT_TRUE(has(error_of([&] { open("data/contest/test"); }), "images but no class folders"));
  write_images({"flat/train/1.png", "flat/test/2.png"});
  folder.write("data/flat/labels.csv", "");
  EXPECT_TRUE(
      has(error_of([&] { open("data/flat"); }), "No column of " + path("data/flat/labels.csv")));
  EXPECT_TRUE(has(error_of([&] { open("absent"); }), "absent: No such file"));
}

TEST_F(Folders, EvaluationMatchesByIdAndThenByUniqueName) {
  write_images({"n2/1.png", "goldfish/2.png"});
  const std::vector<ClassLabel> table{{"n1", "goldfish"}, {"n2", "crane"}, {"n3", "crane"}};
  EXPECT_EQ(labels_of(open_evaluation_data(path(), table, context), table),
            (Labels{{"goldfish/2.png", "n1"}, {"n2/1.png", "n2"}}));
  write_images({"crane/3.png"});
  EXPECT_TRUE(has(error_of([&] { open_evaluation_data(path(), table, context); }), "n2 or n3"));
}

TEST_F(Folders, NumbersSortByValueAndAClassFileOrdersOrNamesThem) {
  write_images({"10/1.png", "2/1.png", "007/1.png"});
  EXPECT_EQ(ids_of(open().classes), "2 007 10 ");
  const auto with = [&](const std::string& lines) {
    return open_training_data({.data = path(), .classes = folder.write("names", lines)}, context);
  };
  const TrainingData ordered = with(
      "\xef\xbb\xbf"
      "10\r\n 2 \r\n\r\nspare\r\n007");
  EXPECT_EQ(ids_of(ordered.classes), "10 2 spare 007 ");
  EXPECT_EQ(labels_of(ordered.train, ordered.classes).at("007/1.png"), "007");
  EXPECT_EQ(with("two\nseven\nten\n").classes[1], (ClassLabel{"007", "seven"}));
  EXPECT_TRUE(has(error_of([&] { with("2\n10\n"); }), "\"007\""));
  EXPECT_TRUE(has(error_of([&] { with("2\n10\n2\n"); }), "lines 1 and 3"));
}

TEST_F(Folders, LinksCountWhereTheySitAndLoopsEnd) {
  write_images({"a/1.png", "../elsewhere/2.png"});
  fs::create_directory_symlink(path("elsewhere"), path("data/b"));
  fs::create_symlink("../b/2.png", path("data/a/link.png"));
  fs::create_directory_symlink(".", path("data/a/self"));
  fs::create_directory_symlink("../..", path("data/a/above"));
  fs::create_directory_symlink("gone", path("data/c"));
  const TrainingData data = open();
  EXPECT_EQ(labels_of(data.train, data.classes),
            (Labels{{"a/1.png", "a"}, {"a/link.png", "a"}, {"b/2.png", "b"}}));
  EXPECT_TRUE(has(listener.warnings.at(0), "(dead link): " + path("data/c")));
}

TEST_F(Folders, TheSplitIsPerClassDisjointAndFromTheSeed) {
  write_classes(60);
  write_images({"lone/1.png"});
  const auto held_out = [&](std::uint64_t seed) {
    const TrainingData data = open_training_data({.data = path(), .seed = seed}, context);
    Labels validation = labels_of(data.validation, data.classes);
    Labels all = labels_of(data.train, data.classes);
    EXPECT_EQ(all.size(), 49);
    all.insert(validation.begin(), validation.end());
    EXPECT_EQ(all.size(), 61);
    std::map<std::string, int> counts;
    for (const auto& [name, id] : validation) ++counts[id];
    EXPECT_EQ(counts, (std::map<std::string, int>{{"a", 4}, {"b", 4}, {"c", 4}}));
    return validation;
  };
  EXPECT_EQ(held_out(1), held_out(1));
  EXPECT_NE(held_out(1), held_out(2));
}

TEST_F(Folders, ALargeScanIsReusedUntilAFolderChanges) {
  ASSERT_EQ(setenv("XDG_CACHE_HOME", path("cache").c_str(), 1), 0);
  write_images({"a/first.png", "b/first.png"});
  for (int index = 0; index < 10'000; ++index) {
    fs::create_hard_link(path("data/a/first.png"),
                         path("data/a/" + std::to_string(index) + ".png"));
  }
  // Folders that have only just changed are never remembered.
  std::this_thread::sleep_for(std::chrono::milliseconds(2050));
  EXPECT_EQ(open().train.size(), 10'002);

  // Only a scan that trusts the index can see a file that exists nowhere else.
  std::vector<ScannedFolder> index = load_scan_index(path());
  ASSERT_EQ(index.size(), 3);
  index[2].listing.packed += "\0\0planted.png\0"s;
  save_scan_index(path(), index, listener);
  EXPECT_EQ(open().train.size(), 10'003);
  fs::remove(path("data/a/7.png"));
  EXPECT_EQ(open().train.size(), 10'002);
  const fs::path stored = *fs::directory_iterator(path("cache/flatout/scans"));
  fs::resize_file(stored, fs::file_size(stored) - 5);
  EXPECT_EQ(open().train.size(), 10'001);
}

const std::string kImages = "\0\0\x08\3\0\0\0\3\0\0\0\1\0\0\0\2"s + "abcdef";
const std::string kLabels = "\0\0\x08\1\0\0\0\3\2\1\x0b"s;

TEST_F(Idx, ClassesComeFromTheLabelsAndTheTestFilesValidate) {
  folder.write("data/train-images.idx3-ubyte", kImages);
  folder.write("data/train-labels.idx1-ubyte", kLabels);
  folder.write("data/t10k-labels-idx1-ubyte", kLabels);
  gzFile zipped = gzopen(path("data/t10k-images-idx3-ubyte.gz").c_str(), "wb");
  const std::string others = kImages.substr(0, 16) + "uvwxyz";
  gzwrite(zipped, others.data(), others.size());
  gzclose(zipped);
  const TrainingData data = open_training_data({.data = path()}, context);
  EXPECT_EQ(ids_of(data.classes), "1 2 11 ");
  const Epoch epoch = first_epoch(data.validation, {{.height = 1, .width = 2, .channels = 1}, 8});
  EXPECT_EQ(epoch.labels, (std::vector{1, 0, 2}));
  EXPECT_EQ(epoch.images[2], (std::vector<std::uint8_t>{'y', 'z'}));
  EXPECT_TRUE(has(open_evaluation_data(path(), data.classes, context).name(1), "ubyte.gz#1"));
  EXPECT_EQ(open("data/train-images.idx3-ubyte").train.size(), 3);
  const ImageSurvey survey = survey_images(data.train, context);
  EXPECT_TRUE(survey.grey);
  EXPECT_FLOAT_EQ(survey.mean.at(0), 99.5F / 255);
  EXPECT_NEAR(survey.deviation.at(0), 1.7078 / 255, 1e-6);
}

TEST_F(Idx, HeadersAreCheckedAgainstTheContent) {
  const auto fault = [&](const std::string& images, const std::string& labels) {
    folder.write("data/images-idx3-ubyte", images);
    if (!labels.empty()) folder.write("data/labels-idx1-ubyte", labels);
    return error_of([&] { open(); });
  };
  EXPECT_TRUE(has(fault(kImages, ""), "has no labels beside it"));
  EXPECT_TRUE(has(fault(kImages.substr(0, 21), kLabels), "shorter than its header says"));
  EXPECT_TRUE(has(fault(kImages + 'g', kLabels), "longer than its header says"));
  EXPECT_TRUE(has(fault("\0\0\x08\3"s + std::string(12, '\xff'), kLabels), "shorter than"));
  EXPECT_TRUE(has(fault(kImages, "\0\0\x08\1\0\0\0\2\0\1"s), "has 3 images, but"));
  EXPECT_TRUE(has(fault("<html>", kLabels), "not an IDX file"));
}

}  // namespace
}  // namespace flatout::testing
