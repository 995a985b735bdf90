#include "report/predictions_csv.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "support/errors.h"
#include "support/files.h"

namespace flatout::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::string csv_of(const std::vector<Prediction>& predictions) {
  const TemporaryFolder folder;
  write_predictions_csv(folder.path() / "out.csv", predictions);
  return read_file(folder.path() / "out.csv", 1 << 20);
}

std::string cell_of(const std::string& path) {
  const std::string table = csv_of({{path, {}}});
  const std::size_t start = table.find('\n') + 1;
  return table.substr(start, table.size() - start - 2);
}

TEST(PredictionsCsv, HasAHeaderAndARowForEachImage) {
  EXPECT_EQ(csv_of({{"a.png", {{1, {"n1", "猫"}, 0.75}, {0, {"n0", "=dog"}, 0.25}}},
                    {"b.png", {{0, {"n0", "=dog"}, 1}, {1, {"n1", "猫"}, 1.25e-9}}}}),
            "\xef\xbb\xbfpath,class_1,probability_1,class_2,probability_2\r\n"
            "a.png,猫,0.75,'=dog,0.25\r\n"
            "b.png,'=dog,1,猫,1.25e-09\r\n");
}

TEST(PredictionsCsv, KeepsAnyBytesInOneCell) {
  EXPECT_EQ(cell_of("a, b"), R"("a, b")");
  EXPECT_EQ(cell_of(R"(5" nail)"), R"("5"" nail")");
  EXPECT_EQ(cell_of("a\r\n=1\xff"), R"(a\x0d\x0a=1\xff)");
}

TEST(PredictionsCsv, HasNoFormulas) {
  for (const std::string formula : {"=1+1", "+A1", "-1+1", "@SUM(A1)", "  =1", "＝1+1"}) {
    EXPECT_EQ(cell_of(formula), "'" + formula);
  }
  EXPECT_EQ(cell_of("a;=1+1;b"), R"("a;'=1+1;b")");
  EXPECT_EQ(cell_of("\t=1"), R"(\x09=1)");
  EXPECT_EQ(cell_of("-1"), "-1");
  EXPECT_EQ(cell_of("a=b-c"), "a=b-c");
}

TEST(CsvDestination, IsNeverAnInputOrAnotherKindOfFile) {
  const TemporaryFolder folder;
  const fs::path& root = folder.path();
  const fs::path model = folder.write("model.csv", "weights");
  const fs::path image = folder.write("images/a.png", "");
  const fs::path manifest = folder.write("list.csv", "a.png,cat");
  fs::create_symlink(image, root / "link.csv");
  const auto refusal = [&](const fs::path& file) {
    return error_of([&] { check_csv_destination(file, model, {root / "images", manifest}); });
  };
  EXPECT_THAT(refusal(root / "images/../model.csv"), HasSubstr("is the model"));
  for (const fs::path& file : {image, manifest, root / "link.csv", root / "images/new.csv"}) {
    EXPECT_THAT(refusal(file), HasSubstr("would write to the input"));
  }
  EXPECT_THAT(refusal(folder.write("run/best.safetensors", "weights")), HasSubstr("not CSV"));
  EXPECT_THAT(refusal(folder.write("photo.csv", "\x89PNG\r\n\x1a\n")), HasSubstr("not CSV"));
  EXPECT_THAT(refusal(root), HasSubstr("regular file"));
  EXPECT_THAT(refusal(""), HasSubstr("regular file"));
  EXPECT_THAT(refusal(root / "absent/out.csv"), HasSubstr("cannot write"));
  EXPECT_THAT(refusal(root / std::string(300, 'x')), HasSubstr("cannot write"));
}

TEST(CsvDestination, MayBeNewOrAnEarlierTable) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "out.txt";
  check_csv_destination(file, "model", {"images"});
  EXPECT_TRUE(fs::is_empty(folder.path()));
  write_predictions_csv(file, {{"a.png", {}}});
  EXPECT_NO_THROW(check_csv_destination(file, "model", {"images"}));

  const fs::path link = folder.path() / "link";
  const fs::path table = folder.write("old.csv", "a,b\n");
  fs::create_symlink(table, link);
  check_csv_destination(link, "model", {"images"});
  write_predictions_csv(link, {{"b.png", {}}});
  EXPECT_THAT(read_file(table, 100), HasSubstr("b.png"));
}

}  // namespace
}  // namespace flatout::testing
