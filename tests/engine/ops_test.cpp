// Runs every op case on every back end, against the reference.

#include <gtest/gtest.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "engine/op_cases.h"

namespace flatout::testing {
namespace {

// A sum of n fp32 products is off by about 6e-8 x sqrt(n) of a typical result. The longest sums
// here have 2,500 terms, the worst of many errors is some four times the usual one, and so is the
// largest result. That gives 3e-6 of the largest result; allow three times as much.
constexpr double kTolerance = 1e-5;

constexpr std::byte kNan{0xff};
constexpr std::byte kUnwritten{0xfe};

// Device memory between guards that must stay untouched. ASan also sees them being read.
class Guarded {
 public:
  Guarded(Backend& backend, const Bytes& content)
      : backend_(backend), size_(content.size()), buffer_(backend.allocate(size_ + 2 * kGuard)) {
    Bytes all(size_ + 2 * kGuard, kNan);
    std::copy(content.begin(), content.end(), all.begin() + kGuard);
    backend.upload(buffer_.get(), all.data(), all.size());
    ASAN_POISON_MEMORY_REGION(buffer_.get(), kGuard);
    ASAN_POISON_MEMORY_REGION(data() + size_, kGuard);
  }
  ~Guarded() { content(); }

  std::byte* data() const { return buffer_.get() + kGuard; }

  Bytes content() const {
    Bytes all(size_ + 2 * kGuard);
    ASAN_UNPOISON_MEMORY_REGION(buffer_.get(), all.size());
    backend_.download(all.data(), buffer_.get(), all.size());
    EXPECT_EQ(std::count(all.begin(), all.begin() + kGuard, kNan), kGuard) << "wrote before";
    EXPECT_EQ(std::count(all.end() - kGuard, all.end(), kNan), kGuard) << "wrote after";
    return {all.begin() + kGuard, all.end() - kGuard};
  }

 private:
  static constexpr std::int64_t kGuard = 256;
  Backend& backend_;
  std::size_t size_;
  Buffer buffer_;
};

struct Result {
  TensorType type;
  Bytes bytes;
};

// The outputs, then the inputs that the op writes.
std::vector<Result> run(Backend& backend, const OpCase& test, int samples,
                        const InPlace* in_place = nullptr) {
  const Signature node = test.signature();
  const Kernel kernel = backend.prepare(node);
  const auto place = [&](const Bytes& bytes) { return std::make_shared<Guarded>(backend, bytes); };
  KernelArgs args;
  std::map<int, std::shared_ptr<Guarded>> inputs;
  for (int position = 0; position < node.inputs.size(); ++position) {
    if (node.inputs.has(position)) inputs[position] = place(test.values(position, samples));
    args.inputs.push_back(node.inputs.has(position) ? inputs[position]->data() : nullptr);
  }
  std::vector<std::shared_ptr<Guarded>> outputs;
  for (const TensorType& type : node.outputs) {
    const bool shared = in_place != nullptr && in_place->output == std::ssize(outputs);
    outputs.push_back(shared ? inputs[in_place->input] : place(Bytes(type.bytes(), kUnwritten)));
    args.outputs.push_back(outputs.back()->data());
  }
  const StepValues values{samples, 0.1F, 77, samples % 2, 2, 0.4F};
  const auto step = place(Bytes(sizeof values));
  backend.upload(step->data(), &values, sizeof values);
  const auto scratch = place(Bytes(kernel.scratch_bytes, kNan));
  const auto packed = place(Bytes(kernel.packing ? kernel.packing->bytes : 0, kNan));
  args.step = reinterpret_cast<const StepValues*>(step->data());
  args.scratch = scratch->data();
  args.packed = packed->data();

  std::vector<Launch> launches;
  if (kernel.packing) {
    launches.push_back({kernel.packing->enqueue, args});
    args.inputs[kernel.packing->input] = nullptr;
  }
  launches.push_back({kernel.enqueue, args});
  backend.link(launches)->enqueue();

  std::vector<Result> results;
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    results.push_back({node.outputs[position], outputs[position]->content()});
  }
  for (const auto& [position, input] : inputs) {
    if (node.op.writes(position)) {
      results.push_back({node.inputs[position], input->content()});
    } else if (in_place == nullptr || in_place->input != position) {
      EXPECT_TRUE(input->content() == test.values(position, samples)) << "changed " << position;
    }
  }
  return results;
}

// Compares the rows that the reference wrote.
void expect_near(const Result& found, const Result& wanted, int samples) {
  std::size_t size = wanted.bytes.size();
  const std::size_t row = size / wanted.type.shape[0];
  if (samples * row < size && std::count(wanted.bytes.begin() + samples * row, wanted.bytes.end(),
                                         kUnwritten) == std::ssize(wanted.bytes) - samples * row) {
    size = samples * row;
  }
  if (wanted.type.dtype != DType::f32) {
    EXPECT_EQ(std::memcmp(found.bytes.data(), wanted.bytes.data(), size), 0);
    return;
  }
  const auto* got = reinterpret_cast<const float*>(found.bytes.data());
  const auto* want = reinterpret_cast<const float*>(wanted.bytes.data());
  double largest = 0;
  for (std::size_t i = 0; i < size / sizeof(float); ++i)
    largest = std::fmax(largest, std::abs(want[i]));
  ASSERT_LT(largest, 1e30) << "the reference left a value unwritten";
  for (std::size_t i = 0; i < size / sizeof(float); ++i) {
    const bool near = std::abs(got[i] - want[i]) <= kTolerance * largest;  // false for NaN
    if (!near) FAIL() << "element " << i << " is " << got[i] << ", not " << want[i];
  }
}

void expect_near(const std::vector<Result>& found, const std::vector<Result>& wanted, int samples) {
  ASSERT_EQ(found.size(), wanted.size());
  ASSERT_FALSE(wanted.empty());
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    SCOPED_TRACE("result " + std::to_string(index));
    expect_near(found[index], wanted[index], samples);
  }
}

const std::vector<Result>& expected(const OpCase& test, int samples) {
  static std::map<std::pair<std::string, int>, std::vector<Result>> known;
  static Subject reference(Subject::Choice{"reference"});
  std::vector<Result>& results = known[{test.name, samples}];
  if (results.empty()) results = run(reference.backend(), test, samples);
  return results;
}

class Ops : public ::testing::TestWithParam<Subject::Choice> {};

TEST_P(Ops, MatchTheReferenceOnFullAndShortBatches) {
  expected(op_cases().front(), 1);  // makes the reference first, as that resets the SIMD target
  Subject subject(GetParam());
  for (const OpCase& test : op_cases()) {
    SCOPED_TRACE(test.name);
    const Signature node = test.signature();
    ASSERT_EQ(subject.backend().objection(node), std::nullopt);
    expect_near(run(subject.backend(), test, test.batch()), expected(test, test.batch()),
                test.batch());

    const int samples = (test.batch() + 1) / 2;
    expect_near(run(subject.backend(), test, samples), expected(test, samples), samples);
    for (const InPlace& pair : subject.backend().prepare(node).in_place) {
      if (!node.inputs.has(pair.input) || pair.output >= std::ssize(node.outputs)) continue;
      SCOPED_TRACE("in place of input " + std::to_string(pair.input));
      expect_near(run(subject.backend(), test, samples, &pair), expected(test, samples), samples);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EveryBackend, Ops, ::testing::ValuesIn(Subject::all()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace flatout::testing
