#include "formats/safetensors.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "base/files.h"
#include "base/random.h"
#include "support/errors.h"
#include "support/files.h"

namespace flatout {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class Element>
std::string raw_bytes(std::initializer_list<Element> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(Element)};
}

std::string safetensors_file(const std::string& header, const std::string& data = "") {
  return raw_bytes<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const char* dtype, const char* shape, const std::string& offsets) {
  return fmt::format(R"({{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", dtype, shape, offsets);
}

std::string one_tensor(const char* dtype, const char* shape, const std::string& data) {
  return safetensors_file(R"({"t":)" + entry(dtype, shape, fmt::format("0,{}", data.size())) + "}",
                          data);
}

class Safetensors : public ::testing::Test {
 protected:
  TensorFile read(const std::string& content) {
    return read_safetensors(folder.write("model", content));
  }
  std::vector<float> values(const char* dtype, const char* shape, const std::string& data) {
    return read(one_tensor(dtype, shape, data)).tensors.at("t").values;
  }
  void expect_refusal(const std::string& content, const char* cause) {
    EXPECT_THAT(testing::error_of([&] { read(content); }),
                AllOf(HasSubstr(path.string()), HasSubstr(cause)));
  }
  std::string written(const TensorFile& file) {
    write_safetensors(path, file);
    return read_file(path, 10'000);
  }

  testing::TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "model";
  TensorFile sample{{{"w", {{2, 2}, {1, -2, 3.5, 4}}}, {"empty", {{0, 3}, {}}}, {"s", {{}, {7}}}},
                    {{"steps", (std::int64_t{1} << 60) + 1}},
                    {{"classes", R"([[[["é\"]]]])"}}};
};

TEST_F(Safetensors, ReadsBackWhatItWrote) {
  const TensorFile copy = read(written(sample));
  EXPECT_EQ(copy.counters, sample.counters);
  EXPECT_EQ(copy.metadata, sample.metadata);
  ASSERT_EQ(copy.tensors.size(), sample.tensors.size());
  for (const auto& [name, tensor] : sample.tensors) {
    EXPECT_EQ(copy.tensors.at(name).shape, tensor.shape);
    EXPECT_EQ(copy.tensors.at(name).values, tensor.values);
  }
}

// The checksum was worked out apart, by the rule in docs/reference/formats.md.
TEST_F(Safetensors, WritesAPaddedHeaderAndThenTheData) {
  EXPECT_EQ(written({.tensors = {{"w", {{1}, {2}}}}}),
            safetensors_file(R"({"__metadata__":{"flatout_checksum":"3a6a19cb794a14b9"},)"
                             R"("w":{"data_offsets":[0,4],"dtype":"F32","shape":[1]}}   )",
                             raw_bytes<float>({2})));
}

// Only a flip in the checksum's own key goes unnoticed, and that leaves the content whole.
TEST_F(Safetensors, RefusesEveryFlippedBit) {
  sample.tensors["codes"] = {{2}, {-3, 4}};
  sample.stored_types["codes"] = "I8";
  sample.byte_strings[":state"] = "bytes";
  const std::string whole = written(sample);
  const std::string_view key = "flatout_checksum";
  const std::size_t key_at = whole.find(key);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    if (at >= key_at && at < key_at + key.size()) continue;
    std::string content = whole;
    content[at] = static_cast<char>(content[at] ^ (1 << at % 8));
    EXPECT_THROW(read(content), InputError) << at;
  }
  expect_refusal(whole.substr(0, whole.size() - 1) + "!", "fails its checksum");
}

TEST_F(Safetensors, WritesNothingThatItCouldNotRead) {
  EXPECT_THROW(written({.tensors = {{"w", {{2}, {1}}}}}), std::runtime_error);
  EXPECT_THROW(written({.tensors = {{"w", {{}, {1}}}}, .counters = {{"w", 1}}}),
               std::runtime_error);
  EXPECT_THROW(written({.metadata = {{"k", std::string(1 << 24, 'x')}}}), InputError);
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Safetensors, ConvertsEveryElementType) {
  EXPECT_THAT(
      values("F16", "6", raw_bytes<std::uint16_t>({0x3c00, 0xc100, 0x7bff, 1, 0xfc00, 0x7e00})),
      ElementsAre(1, -2.5, 65504, 0x1p-24, -INFINITY, ::testing::IsNan()));
  EXPECT_THAT(values("BF16", "2", raw_bytes<std::uint16_t>({0x3f80, 0xc020})),
              ElementsAre(1, -2.5));
  EXPECT_THAT(values("F64", "2", raw_bytes<double>({0.1, -3})), ElementsAre(0.1F, -3));
  EXPECT_THAT(values("I64", "1,2", raw_bytes<std::int64_t>({5, -6})), ElementsAre(5, -6));
  EXPECT_THAT(values("U8", "1", "\xff"), ElementsAre(255));
  EXPECT_EQ(read(one_tensor("I32", "", raw_bytes<std::int32_t>({-9}))).counters.at("t"), -9);
}

TEST_F(Safetensors, NamesTheFaultInAHeader) {
  expect_refusal("", "only 0 bytes");
  expect_refusal("just some text", "does not start with");
  expect_refusal(raw_bytes<std::int64_t>({-1}) + "{}", "the limit is 16000000");
  expect_refusal(raw_bytes<std::int64_t>({3}) + "{}", "cut off inside its header");
  expect_refusal(safetensors_file("{\"\xff\":1}"), "not valid JSON");
  expect_refusal(safetensors_file("{\"t\":" + std::string(100'000, '[')), "limit of 3 levels");
  expect_refusal(safetensors_file(R"({"__metadata__":{"k":1}})"), "metadata");
  expect_refusal(safetensors_file(R"({"t":5})"), "no valid dtype");
}

TEST_F(Safetensors, NamesTheFaultInATensor) {
  expect_refusal(one_tensor("F8_E4M3", "1", "x"), "unsupported type \"F8_E4M3\"");
  expect_refusal(one_tensor("U8", "-1", "x"), "no valid shape");
  expect_refusal(one_tensor("U8", "1.0", "x"), "no valid shape");
  expect_refusal(one_tensor("U8", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "x"), "17 dimensions");
  expect_refusal(one_tensor("U8", "0,4294967296,4294967296", ""), "impossibly large");
  expect_refusal(one_tensor("F32", "2", "1234"), "has 4 bytes, but its shape and type need 8");

  const auto pair = [](const char* second, const char* data) {
    return safetensors_file(
        R"({"a":)" + entry("U8", "2", "0,2") + R"(,"b":)" + entry("U8", "2", second) + "}", data);
  };
  expect_refusal(pair("4,2", "1234"), "no valid data_offsets");
  expect_refusal(pair("1,3", "123"), "overlaps");
  expect_refusal(pair("3,5", "12345"), "gap");
  expect_refusal(pair("2,4", "123"), "1 bytes short");
  expect_refusal(pair("2,4", "12345"), "stray bytes");
}

TEST_F(Safetensors, RecognisesOtherFormats) {
  expect_refusal("PK\x03\x04\0\0\0\0\0\0archive/data.pkl"s, "PyTorch checkpoint");
  expect_refusal("\x80\x02\x8a\x0al\xfc\x9c\x46\xf9 j", "PyTorch checkpoint");
  expect_refusal("PK\x03\x04\0\0\0\0\0\0photo.jpg"s, "zip archive");
  expect_refusal("\x08\x09\x12\x07pytorch", "ONNX");
  expect_refusal("\n<!DOCTYPE html>", "HTML page");
  expect_refusal("version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
  // A header of 640 bytes starts as a pickle does.
  expect_refusal(raw_bytes<std::int64_t>({640}) + "{", "cut off");
}

TEST_F(Safetensors, RefusesEveryCutAndSurvivesRandomDamage) {
  const std::string whole = written(sample);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(read(whole.substr(0, size)), InputError) << size;
  }
  Random random("damage", {});
  for (int round = 0; round < 2000; ++round) {
    std::string content = whole;
    const std::string_view syntax = "{}[]\",:-09e\\\xff";
    content[random.below(std::ssize(content))] = syntax[random.below(std::ssize(syntax))];
    EXPECT_NO_THROW(testing::error_of([&] { read(content); })) << round;
  }
}

}  // namespace
}  // namespace flatout
