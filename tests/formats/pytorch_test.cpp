// Pickles that today's PyTorch does not write: those of Python 2, and damaged ones. The files that
// it does write are tested in tests/python/test_pth.py.

#include <gmock/gmock.h>

#include "base/random.h"
#include "formats/damage.h"
#include "formats/pytorch/checkpoint.h"
#include "formats/safetensors.h"
#include "formats/tensor_file.h"
#include "support/errors.h"
#include "support/files.h"

namespace flatout {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class Element>
std::string bytes_of(std::initializer_list<Element> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(Element)};
}

std::string repeat(const std::string& part, int times) {
  std::string whole;
  while (times-- > 0) whole += part;
  return whole;
}

std::string text(const std::string& word) { return "T" + bytes_of({int(word.size())}) + word; }
std::string number(std::int64_t value) { return "\x8a\x08" + bytes_of({value}); }
std::string tuple(const std::string& items) { return "(" + items + "t"; }
std::string dict(const std::string& items) { return "}(" + items + "u"; }

std::string call(const std::string& module, const std::string& name, const std::string& arguments) {
  return "c" + module + "\n" + name + "\n" + tuple(arguments) + "R";
}

std::string sizes(std::initializer_list<std::int64_t> values) {
  std::string items;
  for (const std::int64_t value : values) items += number(value);
  return tuple(items);
}

std::string storage(const std::string& part = "N", const std::string& count = "I6\n") {
  return tuple(text("storage") + "ctorch.cuda\nFloatStorage\n" + text("k") + text("cuda:0") +
               count + part) +
         "Q";
}

std::string tensor(const std::string& layout, const std::string& in = storage()) {
  return call("torch._utils", "_rebuild_tensor", in + layout);
}

const std::string kTransposed = number(0) + sizes({3, 2}) + sizes({1, 3});

// A legacy file whose one storage holds the numbers 0 to 5.
std::string file_of(const std::string& object, const std::string& keys = text("k")) {
  const auto pickle = [](const std::string& program) { return "\x80\x02" + program + "."; };
  return pickle("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") + pickle("M\xe9\x03") +
         pickle("}") + pickle(object) + pickle("](" + keys + "e") + bytes_of<std::int64_t>({6}) +
         bytes_of<float>({0, 1, 2, 3, 4, 5});
}

std::string named_w(const std::string& value) { return dict(text("w") + value); }

class PyTorchFile : public ::testing::Test {
 protected:
  TensorFile read(const std::string& content) {
    return read_tensor_file(folder.write("model.pth", content));
  }
  std::vector<float> values(const std::string& object) {
    return read(file_of(object)).tensors.at("w").values;
  }
  void expect_refusal(const std::string& content, const char* cause) {
    EXPECT_THAT(testing::error_of([&] { read(content); }),
                AllOf(HasSubstr("model.pth"), HasSubstr(cause)));
  }

  testing::TemporaryFolder folder;
};

TEST_F(PyTorchFile, TheContentChoosesTheReader) {
  // Among these header lengths is 640, which starts as a pickle does.
  for (std::size_t padding = 500; padding < 640; padding += 8) {
    write_safetensors(folder.path() / "a.pth",
                      {{{"w", {{1}, {2}}}}, {}, {{"k", std::string(padding, 'x')}}});
    EXPECT_THAT(read_tensor_file(folder.path() / "a.pth").tensors.at("w").values, ElementsAre(2));
  }
  expect_refusal("", "it is empty");
  expect_refusal("<!DOCTYPE html>", "HTML page");
  expect_refusal("\x1f\x8b\x08", "gzip");
  expect_refusal("just some text", "neither a safetensors file nor");
}

TEST_F(PyTorchFile, ReadsPython2sOrderedDict) {
  const std::string pairs = "]](" + text("w") + tensor(kTransposed) + "ea";
  const HostTensor found = read(file_of(call("collections", "OrderedDict", pairs))).tensors.at("w");
  EXPECT_THAT(found.shape, ElementsAre(3, 2));
  EXPECT_THAT(found.values, ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST_F(PyTorchFile, ReadsTheOldFormsOfATensor) {
  const std::string plain = tensor(kTransposed);
  for (const std::string& form :
       {call("torch.nn.parameter", "Parameter", plain) + tuple("\x88\x89N") + "b",
        call("torch.autograd.variable", "Variable", plain),
        "ctorch.nn.parameter\nParameter\n)\x81" + tuple(plain + "NN\x88\x89") + "b",
        call("torch", "FloatTensor", "") + tuple(storage() + kTransposed) + "b",
        tensor("L0L\n" + call("torch", "Size", sizes({3, 2})) + sizes({1, 3}))}) {
    EXPECT_THAT(values(named_w(form)), ElementsAre(0, 3, 1, 4, 2, 5));
  }
}

TEST_F(PyTorchFile, APartOfAStorageHasItsOwnOffset) {
  const std::string part = storage(tuple(text("view") + number(2) + number(4)));
  EXPECT_THAT(values(named_w(tensor(number(1) + sizes({2}) + sizes({2}), part))),
              ElementsAre(3, 5));
}

TEST_F(PyTorchFile, PassesOverOldObjectsCyclesAndDeepNesting) {
  const std::string ignored = text("old") + "(cconfig\nOptions\nK\1o}b" + text("cycle") +
                              "]q\1h\1a" + text("deep") + "N" + std::string(200'000, '\x85');
  EXPECT_EQ(values(dict(ignored + text("model") + named_w(tensor(kTransposed)))).size(), 6);
}

TEST_F(PyTorchFile, NamesTheFaultInATensor) {
  const auto expect = [&](const std::string& layout, const char* cause) {
    expect_refusal(file_of(named_w(tensor(layout))), cause);
  };
  const std::int64_t huge = std::int64_t{1} << 40;
  expect(number(1) + sizes({3, 2}) + sizes({1, 3}), "beyond its storage");
  expect(number(6) + sizes({}) + sizes({}), "beyond its storage");
  expect(number(0) + sizes({(1 << 24) + 1}) + sizes({huge}), "beyond its storage");
  expect(number(5) + sizes({2}) + sizes({-1}), "no possible number");
  expect(number(0) + sizes({2}) + sizes({}), "1 dimensions but 0 strides");
  expect(number(0) + sizes({huge, huge}) + sizes({0, 0}), "impossibly large");
  expect(number(0) + "NN", "no tuple");
  expect_refusal(file_of(named_w(tensor(kTransposed, "N"))), "has no storage");
}

TEST_F(PyTorchFile, NamesTheFaultInAStorage) {
  const std::string first = text("a") + tensor(kTransposed);
  expect_refusal(file_of(dict(first), ""), "storage \"k\" is missing");
  expect_refusal(file_of(dict(first), text("x")), "nothing describes");
  expect_refusal(file_of(dict(first + first)), "two tensors named");
  expect_refusal(file_of(dict(first + text("b") + tensor(kTransposed, storage("N", number(9))))),
                 "24 bytes instead of 36");
  expect_refusal(file_of(named_w(tensor(number(0) + "))", storage("N", number(5))))),
                 "6 elements instead of 5");
}

TEST_F(PyTorchFile, NamesTheFaultInAPickle) {
  for (const char* program : {"", "h\5", "t", "N(\x85", "NNa", "}(Nu", "(o", "NNb"}) {
    expect_refusal(file_of(program), "malformed");
  }
  expect_refusal(file_of("\xff"), "unknown opcode 0xff");
  expect_refusal(file_of("\x8e" + bytes_of<std::int64_t>({-1})), "cut off");
}

TEST_F(PyTorchFile, StatesItsLimits) {
  const std::string plain = tensor(kTransposed);
  expect_refusal(file_of("Nr\xff\xff\xff\x7f"), "2000000 memo entries");
  expect_refusal(file_of(std::string(2'000'000, 'N')), "2000000 values");
  expect_refusal(file_of(repeat(std::string(1000, '('), 10'000)), "10000000 steps");
  expect_refusal(file_of(named_w(plain) + std::string(9, '\x85')), "within 8 levels");
  expect_refusal(file_of(dict(text(std::string(1001, 'w')) + plain)), "1000 bytes");
  const std::string shared_pairs = "](N" + std::string(5000, '2') + "eq\1";
  expect_refusal(
      file_of(tuple(shared_pairs + repeat(call("collections", "OrderedDict", "h\1"), 5000))),
      "20000000 entries");
}

TEST_F(PyTorchFile, RefusesEveryCutAndSurvivesRandomDamage) {
  const std::string whole = file_of(dict(text("model") + named_w(tensor(kTransposed))));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(parse_pytorch_checkpoint(whole.substr(0, size)), Unusable) << size;
  }
  Random random("damage", {});
  for (int round = 0; round < 2000; ++round) {
    std::string content = whole;
    content[random.below(std::ssize(content))] = static_cast<char>(random.below(256));
    EXPECT_NO_THROW(testing::error_of<Unusable>([&] { parse_pytorch_checkpoint(content); }))
        << round;
  }
}

}  // namespace
}  // namespace flatout
