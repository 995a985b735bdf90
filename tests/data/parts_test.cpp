#include <fmt/core.h>

#include <numeric>
#include <set>

#include "data/dataset.h"
#include "data/support.h"
#include "data/tools.h"

namespace flatout::testing {
namespace {

using Names = std::vector<std::string>;

std::string tar_member(const std::string& name, const std::string& content, char type = '0') {
  std::string header(512, '\0');
  header.replace(0, name.size(), name);
  header.replace(124, 11, fmt::format("{:011o}", content.size()));
  header.replace(148, 8, 8, ' ');
  header[156] = type;
  header.replace(148, 6, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0)));
  return header + content + std::string(-content.size() % 512, '\0');
}

class Parts : public DataTest {
 protected:
  Dataset read(const std::string& name, const ReadOptions& reading = {}, bool one_part = false) {
    Opening opening{.context = context, .one_part = one_part, .reading = reading};
    return open_dataset(path(name), opening);
  }
  // As a folder, a tar file and a pack.
  Names write_every_way(const Names& images) {
    std::filesystem::remove_all(path());
    write_images(images);
    std::string tar;
    for (const std::string& name : images) tar += tar_member(name, png_of(0));
    folder.write("data.tar", tar);
    pack_data({.data = path(), .out = path("data.pack")}, context);
    return {"data", "data.tar", "data.pack"};
  }
  // A letter for each sample's group, in order of appearance, and "-" for none.
  static std::string groups_of(const Source& source) {
    std::map<std::uint64_t, char> letters{{0, '-'}};
    std::string groups;
    for (std::int64_t index = 0; index < source.size(); ++index) {
      groups += letters.emplace(source.group_of(index), 'a' + letters.size() - 1).first->second;
    }
    return groups;
  }
  static std::string classes_of(const std::shared_ptr<const Source>& source) {
    std::string classes;
    for (std::int64_t index = 0; source && index < source->size(); ++index) {
      classes += source->class_ids()[source->class_of(index)];
    }
    return classes;
  }
  static Names classes_of(const Dataset& dataset) {
    return {classes_of(dataset.train), classes_of(dataset.validation), classes_of(dataset.test)};
  }
};

TEST_F(Parts, ATestPartIsNeverTheValidationPart) {
  for (const std::string& name :
       write_every_way({"train/a/1.png", "train/b/2.png", "test/a/3.png"})) {
    EXPECT_EQ(classes_of(read(name)), (Names{"ab", "", "a"})) << name;
    EXPECT_EQ(classes_of(read(name, {}, true).evaluation_part()), "a") << name;
  }
  for (const std::string& name :
       write_every_way({"train/a/1.png", "train/b/2.png", "test/a/3.png", "val/b/4.png"})) {
    EXPECT_EQ(classes_of(read(name)), (Names{"ab", "b", "a"})) << name;
    EXPECT_EQ(classes_of(read(name, {}, true).evaluation_part()), "b") << name;
  }
  folder.write("data/list.csv", "path,label,split\ntrain/a/1.png,a,train\ntest/a/3.png,b,test\n");
  EXPECT_EQ(classes_of(read("data/list.csv")), (Names{"a", "", "b"}));
  for (const std::string& name : write_every_way({"test/a/1.png", "test/b/2.png"})) {
    EXPECT_EQ(classes_of(read(name)), (Names{"ab", "", ""})) << name;
  }
}

TEST_F(Parts, FoldersOfFramesAreGroupsAndFoldersOfKindsAreNot) {
  const std::map<std::string, Names> cases{
      {"aabcde-fg",
       {"x/0/a.png", "x/0/b.png", "x/1/c.png", "x/2/d.png", "x/3/e.png", "x/4/f.png", "y/g.png",
        "y/h/h.png", "y/i/i.png"}},
      {"aabb-", {"x/all/p/1.png", "x/all/p/2.png", "x/all/q/1.png", "x/all/q/2.png", "y/1.png"}},
      {"----", {"x/2019/a.png", "x/2020/b.png", "y/images/a.png", "y/images/b.png"}}};
  for (const auto& [groups, images] : cases) {
    std::set<std::uint64_t> first_groups;
    for (const std::string& name : write_every_way(images)) {
      const Dataset dataset = read(name);
      std::string found = groups_of(*dataset.train);
      EXPECT_EQ(found, groups) << name;
      first_groups.insert(dataset.train->group_of(0));
      EXPECT_EQ(groups_of(*read(name, {.group_column = "none"}).train),
                std::string(groups.size(), '-'));
    }
    write_images({"x/0/added.png"});
    std::filesystem::rename(path(), path(groups));
    if (groups.size() > 5) first_groups.insert(read(groups).train->group_of(0));
    EXPECT_EQ(first_groups.size(), 1);
  }
}

TEST_F(Parts, AColumnGivesGroups) {
  write_images({"1.png", "2.png", "3.png", "4.png"});
  folder.write("data/list.csv", "file,patient,dx\n1.png,p,x\n2.png,q,y\n3.png,p,y\n4.png,,x\n");
  const Dataset dataset = read("data/list.csv", {.group_column = "patient"});
  EXPECT_EQ(groups_of(*dataset.train), "aba-");
  EXPECT_EQ(classes_of(dataset.train), "xyyx");
  EXPECT_TRUE(
      has(error_of([&] { read("data/list.csv", {.group_column = "ward"}); }), "file, patient, dx"));
}

TEST_F(Parts, SketchesTellCopiesFromOtherFiles) {
  std::string tar;
  for (const auto& [name, shade] : {std::pair("a/1.png", 1), {"a/2.png", 2}, {"b/3.png", 1}}) {
    folder.write(std::string("data/") + name, png_of(shade, {200, 200}));
    tar += tar_member(name, png_of(shade, {200, 200}));
  }
  folder.write("data.tar", tar);
  pack_data({.data = path(), .out = path("data.pack"), .shrink = 4}, context);
  for (const char* name : {"data", "data.tar", "data.pack"}) {
    const Dataset dataset = read(name);
    Buffer buffer;
    EXPECT_EQ(dataset.train->sketch(0, buffer), dataset.train->sketch(2, buffer)) << name;
    EXPECT_NE(dataset.train->sketch(0, buffer), dataset.train->sketch(1, buffer)) << name;
    EXPECT_LE(buffer.bytes().size(), 4096);
  }
}

class Shard : public Parts {
 protected:
  // "0.cls=x" holds the class x.
  Dataset read_members(const Names& members) {
    std::string tar;
    for (const std::string& member : members) {
      const std::size_t sign = member.find('=');
      tar += tar_member(member.substr(0, sign),
                        sign == std::string::npos ? png_of(0) : member.substr(sign + 1));
    }
    folder.write("shard.tar", tar);
    listener.warnings.clear();
    return read("shard.tar");
  }
};

TEST_F(Shard, KeysThatRestartPairWithTheirNeighbours) {
  EXPECT_EQ(classes_of(read_members({"0.png", "0.cls=a", "1.png", "1.cls=b", "0.png", "0.cls=c",
                                     "1.cls=d", "1.png"})
                           .train),
            "abcd");
  EXPECT_EQ(classes_of(read_members({"0.png", "0.cls=a", "0.png", "0.cls=b"}).train), "ab");
  EXPECT_EQ(classes_of(read_members({"0.png", "1.png", "0.cls=a", "1.cls=b", "0.png", "1.png",
                                     "0.cls=c", "1.cls=d"})
                           .train),
            "abcd");
  EXPECT_EQ(classes_of(read_members({"0.png", "1.png", "1.cls=b", "0.png", "0.cls=c"}).train),
            "bc");
  EXPECT_TRUE(has(listener.warnings.at(0), "1 (image without a label)"));
}

TEST_F(Shard, AMaskIsNoSampleAndViewsStayTogether) {
  const Dataset dataset = read_members({"a.mask.png", "a.png", "a.depth.png", "a.cls=x",
                                        "b.left.png", "b.right.png", "b.seg.png", "b.cls=y"});
  EXPECT_EQ(classes_of(dataset.train), "xyy");
  EXPECT_EQ(dataset.train->name(0), path("shard.tar/a.png"));
  EXPECT_EQ(groups_of(*dataset.train), "-aa");
  EXPECT_TRUE(has(listener.warnings.at(0), "left out 3 (further image"));
}

}  // namespace
}  // namespace flatout::testing
