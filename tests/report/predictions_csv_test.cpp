#include "flatout/predictions_csv.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "support/files.h"

namespace flatout::testing {
namespace {

std::string csv_of(const std::vector<Prediction>& predictions) {
  const TemporaryFolder folder;
  PredictionsCsv table(folder.path() / "out.csv", {}, {});
  for (const Prediction& prediction : predictions) {
    table.add(prediction);
    table.flush();
  }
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

}  // namespace
}  // namespace flatout::testing
