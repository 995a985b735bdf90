#include "selftest/op_check.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>

#include "backend/host/widening.h"
#include "backend/reference/reference_backend.h"
#include "base/error.h"
#include "ops/int8.h"

namespace flatout::selftest {
namespace {

using Result = OpChecker::Result;

// Each is a share of the largest result.
double tolerance_of(Precision precision, DType result) {
  // A sum of n fp32 products is off by about 6e-8 x sqrt(n) of a typical result. The longest sums
  // here have 2,500 terms, the worst of many errors is some four times the usual one, and so is the
  // largest result. That gives 3e-6; allow three times as much.
  constexpr double kSummed = 1e-5;
  // Tensor cores may cut a factor off after 11 bits, which takes up to 2^-10 of it and never adds.
  // A product has two such factors, and a variance is made of its square.
  if (precision == Precision::tf32) return 4 * 0x1p-10;
  // One rounding is off by 2^-11 or 2^-8 of its value. A result may have three: of a product that
  // is stored before its epilogue, of a bias, and its own.
  if (precision == Precision::bf16 || result == DType::bf16) return 3 * 0x1p-8;
  return precision != Precision::fp32 || result == DType::f16 ? 3 * 0x1p-11 : kSummed;
}

constexpr std::byte kNan{0xff};
constexpr std::byte kUnwritten{0xfe};

// Device memory between guards that must stay untouched. ASan also sees them being read.
class Guarded {
 public:
  Guarded(Backend& backend, const Bytes& content)
      : backend_(backend),
        size_(std::ssize(content)),
        buffer_(backend.allocate(size_ + 2 * kGuard)) {
    Bytes all(size_ + 2 * kGuard, kNan);
    std::ranges::copy(content, all.begin() + kGuard);
    backend.upload(buffer_.get(), all.data(), std::ssize(all));
    backend.synchronize();
    ASAN_POISON_MEMORY_REGION(buffer_.get(), kGuard);
    ASAN_POISON_MEMORY_REGION(data() + size_, kGuard);
  }
  ~Guarded() { ASAN_UNPOISON_MEMORY_REGION(buffer_.get(), size_ + 2 * kGuard); }

  std::byte* data() const { return buffer_.get() + kGuard; }

  Bytes content() const {
    Bytes all(size_ + 2 * kGuard);
    ASAN_UNPOISON_MEMORY_REGION(buffer_.get(), all.size());
    backend_.download(all.data(), buffer_.get(), std::ssize(all));
    if (std::count(all.begin(), all.begin() + kGuard, kNan) != kGuard)
      fail("it wrote before a tensor");
    if (std::count(all.end() - kGuard, all.end(), kNan) != kGuard) fail("it wrote after a tensor");
    return {all.begin() + kGuard, all.end() - kGuard};
  }

 private:
  static constexpr std::int64_t kGuard = 256;
  Backend& backend_;
  std::int64_t size_;
  DeviceBuffer buffer_;
};

Result in_fp32(Result result) {
  if (!is_half(result.type.dtype)) return result;
  Result wide{{DType::f32, result.type.shape}, Bytes(2 * result.bytes.size())};
  convert_plainly(result.bytes.data(), result.type.dtype, wide.bytes.data(), DType::f32,
                  result.type.elements());
  return wide;
}

// `values` has each input's bytes. With `test`, the inputs must come back unchanged.
std::vector<Result> run(Backend& backend, const Signature& node, const std::map<int, Bytes>& values,
                        const OpCase& test, int samples, const InPlace* in_place = nullptr) {
  const Kernel kernel = backend.prepare(node);
  std::list<Guarded> memory;
  const auto place = [&](const Bytes& bytes) { return &memory.emplace_back(backend, bytes); };
  KernelArgs args{std::vector<void*>(node.inputs.size())};
  std::map<int, const Guarded*> inputs;
  for (const auto& [position, bytes] : values)
    args.inputs[position] = (inputs[position] = place(bytes))->data();
  std::vector<const Guarded*> outputs;
  for (const TensorType& type : node.outputs) {
    const bool shared = in_place != nullptr && in_place->output == std::ssize(outputs);
    outputs.push_back(shared ? inputs[in_place->input] : place(Bytes(type.bytes(), kUnwritten)));
    args.outputs.push_back(outputs.back()->data());
  }
  const StepValues step{samples,       0.1F, 77, samples % 2, 2, 0.4F, samples % 2 == 0 ? 0.75F : 1,
                        test.first_row};
  const auto step_bytes = std::as_bytes(std::span(&step, 1));
  args.step =
      reinterpret_cast<const StepValues*>(place({step_bytes.begin(), step_bytes.end()})->data());
  args.scratch = place(Bytes(kernel.scratch_bytes, kNan))->data();
  args.packed = place(Bytes(kernel.packing ? kernel.packing->bytes : 0, kNan))->data();

  std::vector<Launch> launches;
  if (kernel.packing) {
    launches.push_back({kernel.packing->enqueue, args});
    args.inputs[kernel.packing->input] = nullptr;
  }
  launches.push_back({kernel.enqueue, args});
  backend.link(launches)->enqueue(samples == test.batch());
  backend.synchronize();

  for (const Guarded& tensor : memory) tensor.content();
  std::vector<Result> results;
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    results.push_back({node.outputs[position], outputs[position]->content()});
  }
  for (const auto& [position, input] : inputs) {
    const TensorType& type = node.inputs[position];
    const std::int64_t filled =
        test.inputs[position].batched ? type.bytes() / type.shape[0] * samples : type.bytes();
    if (node.op.writes(position)) {
      results.push_back({type, input->content()});
    } else if ((in_place == nullptr || in_place->input != position) &&
               std::memcmp(input->content().data(), values.at(position).data(), filled) != 0) {
      fail("it changed input {}", position);
    }
  }
  return results;
}

std::map<int, Bytes> values_of(const OpCase& test, int samples) {
  std::map<int, Bytes> values;
  for (int position = 0; position < std::ssize(test.inputs); ++position) {
    if (test.inputs[position].type) values[position] = test.values(position, samples);
  }
  return values;
}

// fp32's error is about 1e-4 of a step, so that share of the values may fall on an edge's other
// side.
Finding compare_codes(const Bytes& found, const Bytes& wanted, std::int64_t size) {
  const double allowed = 1 + 1e-3 * static_cast<double>(size);
  double differing = 0;
  for (std::int64_t i = 0; i < size; ++i) {
    const int apart = std::abs(static_cast<int>(found[i]) - static_cast<int>(wanted[i]));
    if (apart > 1 || (differing += apart) > allowed) {
      return {HUGE_VAL, fmt::format("code {} is {}, not {}", i, static_cast<int>(found[i]),
                                    static_cast<int>(wanted[i]))};
    }
  }
  return {differing / allowed};
}

// Compares the rows that the reference wrote.
Finding compare(const Op& op, const Result& result, const Result& wanted, int samples,
                Precision precision) {
  const Result found = in_fp32(result);
  std::int64_t size = std::ssize(wanted.bytes);
  const std::int64_t filled = size / wanted.type.shape[0] * samples;
  if (filled < size &&
      std::count(wanted.bytes.begin() + filled, wanted.bytes.end(), kUnwritten) == size - filled) {
    size = filled;
  }
  const bool rounds = dynamic_cast<const Int8Conv*>(&op) != nullptr ||
                      dynamic_cast<const Quantize*>(&op) != nullptr;
  if (rounds && wanted.type.dtype == DType::u8)
    return compare_codes(found.bytes, wanted.bytes, size);
  if (wanted.type.dtype != DType::f32) {
    if (std::memcmp(found.bytes.data(), wanted.bytes.data(), size) == 0) return {};
    return {HUGE_VAL, "a result that must be exact differs"};
  }
  const std::span want(reinterpret_cast<const float*>(wanted.bytes.data()), size / sizeof(float));
  const auto* got = reinterpret_cast<const float*>(found.bytes.data());
  double largest = 0;
  for (const float value : want) largest = std::fmax(largest, std::abs(value));
  if (largest > 1e30) return {HUGE_VAL, "the reference left a value unwritten"};
  // fp16 has nothing finer than that, however small the results are.
  const double allowed = tolerance_of(precision, result.type.dtype) * largest +
                         (result.type.dtype == DType::f16 ? 0x1p-24 : 0);
  Finding finding;
  for (std::size_t i = 0; i < want.size(); ++i) {
    const double error = std::abs(got[i] - want[i]);
    if (!(error <= allowed)) {  // true for NaN
      return {error > 0 ? error / allowed : HUGE_VAL,
              fmt::format("element {} is {}, not {}", i, got[i], want[i])};
    }
    if (error > 0) finding.error = std::max(finding.error, error / allowed);
  }
  return finding;
}

}  // namespace

void Finding::include(const Finding& other) {
  error = std::max(error, other.error);
  if (failure.empty()) failure = other.failure;
}

OpChecker::OpChecker() : reference_(make_reference_backend()) {}

// The reference gets the same 16-bit values, but does not round its results.
const std::vector<Result>& OpChecker::expected(const OpCase& test, int samples, DType dtype) {
  std::vector<Result>& results = known_[{test.name, samples, dtype}];
  if (!results.empty()) return results;
  const Signature node = test.signature();
  std::map<int, Bytes> values = values_of(test, samples);
  if (test.always_fp32) {
    for (Result& result : run(*reference_, node, values, test, samples))
      results.push_back(in_fp32(result));
    return results;
  }
  for (auto& [position, bytes] : values) bytes = in_fp32({node.inputs[position], bytes}).bytes;
  return results = run(*reference_, widened(node), values, test, samples);
}

Finding OpChecker::check(Backend& backend, const OpCase& test, Precision precision) {
  const Signature node = test.signature();
  Finding finding;
  const auto check_run = [&](int samples, const InPlace* in_place) {
    const std::vector<Result>& wanted = expected(test, samples, dtype_of(precision));
    const std::vector<Result> found =
        run(backend, node, values_of(test, samples), test, samples, in_place);
    if (wanted.empty()) fail("it has no result");
    for (std::size_t index = 0; index < wanted.size(); ++index) {
      Finding one = compare(node.op, found[index], wanted[index], samples, precision);
      if (!one.failure.empty()) {
        one.failure = fmt::format("result {} of {} samples{}: {}", index, samples,
                                  in_place != nullptr ? ", in place" : "", one.failure);
      }
      finding.include(one);
    }
  };
  try {
    const int half = (test.batch() + 1) / 2;
    check_run(test.batch(), nullptr);
    if (half < test.batch()) check_run(half, nullptr);
    for (const InPlace& pair : backend.prepare(node).in_place) {
      if (node.inputs.has(pair.input) && pair.output < std::ssize(node.outputs))
        check_run(half, &pair);
    }
  } catch (const std::runtime_error& error) {
    finding.include({HUGE_VAL, error.what()});
  }
  if (!finding.failure.empty()) finding.failure = test.name + ": " + finding.failure;
  return finding;
}

std::vector<std::string> unchecked_ops(const Backend& backend,
                                       const std::set<std::type_index>& checked) {
  std::vector<std::string> names;
  for (const std::type_index& type : backend.op_types()) {
    if (!checked.contains(type)) names.emplace_back(type.name());
  }
  return names;
}

}  // namespace flatout::selftest
