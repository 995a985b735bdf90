#include "data/support.h"

namespace flatout::testing {
namespace {

class Manifest : public DataTest {
 protected:
  Manifest() {
    write_images({"img/a 1.png", "img/b,\"2\".png", "img/c.png", "img/d.png", "007.png"});
  }

  Labels read(const std::string& text) {
    folder.write("data/list.csv", text);
    const TrainingData data = open("data/list.csv");
    return labels_of(data.train, data.classes);
  }
  std::string fault(const std::string& text) {
    return error_of([&] { read(text); });
  }
};

TEST_F(Manifest, EverySpellingGivesTheCleanFilesResult) {
  const std::string clean = "path,label\nimg/a 1.png,007\nimg/c.png,7\n";
  std::string wide = "\xff\xfe";
  for (const char letter : clean) wide += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           clean, wide, "\xef\xbb\xbf" + clean, "My photos, 2024\n\n" + clean + ",\n\n",
           "sep=;\r\nDatei;Art\r\nimg/a 1.png;007\r\nimg/c.png;7",
           "007\timg\\a 1.png\r7\timg\\c.png\r", "img/a 1.png 007\nimg/c.png 7\n",
           " \"img/a 1.png\" , \"007\" ,,\n# a comment\nimg/c.png,  7\n",
           ",file,kind\n0,img/a 1.png,007\n1,img/c.png,7\n",
           "Width,Class,File Name\n3,007,img/a 1.png\nWidth,Class,File Name\n4,7,img/c.png\n",
           "id,breed\nimg/a 1,007\n" + path("data/img/c.png") + ",7\n"}) {
    EXPECT_EQ(read(text), (Labels{{"img/a 1.png", "007"}, {"img/c.png", "7"}})) << text;
  }
}

TEST_F(Manifest, TextStaysText) {
  EXPECT_EQ(read("\"img/b,\"\"2\"\".png\",=1+1\n007,caf\xe9\n"),
            (Labels{{"img/b,\"2\".png", "=1+1"}, {"007.png", "caf\xc3\xa9"}}));
}

TEST_F(Manifest, ClassesThatLookAlikeAreKeptApartWithAWarning) {
  for (const char* other : {"Caf\u00e9", "cafe\u0301", "caf\u00e9.", "\uff43af\u00e9"}) {
    listener.warnings.clear();
    EXPECT_EQ(read(std::string("img/c.png,caf\u00e9\nimg/d.png,") + other).at("img/d.png"), other);
    EXPECT_EQ(listener.warnings.size(), 1) << other;
  }
}

TEST_F(Manifest, ASplitColumnGivesTheParts) {
  const auto list = folder.write("data/list.tsv",
                                 "image\tlabel\tsplit\nimg/c.png\tx\ttrain\nimg/d.png\ty\tTrain\n"
                                 "007.png\ty\tval\nimg/a 1.png\t\ttest\n");
  const TrainingData data = open_training_data({.data = list}, context);
  EXPECT_EQ(data.train.size(), 2);
  EXPECT_EQ(labels_of(data.validation, data.classes), (Labels{{"007.png", "y"}}));
}

TEST_F(Manifest, WhatIsAmbiguousIsRefusedWithItsLine) {
  EXPECT_TRUE(
      has(fault("img/c.png,x,1\nimg/d.png,y,2\n"), "line 1: 2 columns could hold the class"));
  EXPECT_TRUE(has(fault("img/c.png,x\n\nimg/d.png,\n"), "line 3: img/d.png has no class"));
  EXPECT_TRUE(has(fault("img/c.png,x\nimg/d.png,y,z\n"), "line 2: 3 columns instead of 2"));
  EXPECT_TRUE(
      has(fault("img/c.png,x\nimg/d.png,\"y\n007.png,z\n"), "line 2: a quote is not closed"));
  EXPECT_TRUE(
      has(fault("img/c.png,x\nimg/d.png,y\nTotal,2\n"), "line 3: \"Total\" is not an image"));
  EXPECT_TRUE(has(fault("img/c.png,x\n007,y\n./img//c.png,y\n"),
                  "lines 1 and 3: img/c.png is listed as both"));
  EXPECT_TRUE(has(fault("img/c.png,img/d.png,x\n"), "several columns name images"));
  EXPECT_TRUE(has(fault("name,age\nAda,36\n"), "no image with a class"));
  EXPECT_TRUE(has(fault(""), "no image with a class"));
}

}  // namespace
}  // namespace flatout::testing
