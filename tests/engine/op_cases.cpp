#include "engine/op_cases.h"

#include <fmt/core.h>

#include <cstring>

#include "base/random.h"
#include "engine/case_list.h"
#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm_pool.h"
#include "ops/pool.h"

namespace flatout::testing {
namespace {

constexpr float kEpsilon = 1e-5F;

// Every direction of one layer, plain and fused.
void add_conv(Cases& cases, const Shape& x, std::int64_t filters, Window window) {
  const std::string name = fmt::format("{} to {}, {}", to_string(x), filters, window.describe());
  const Shape y = window.slide_over(x, filters);
  const CaseInput weight = fixed({filters, window.size, window.size, x[3]});
  Conv conv(window);
  conv.moments = true;
  cases.add(conv, name + ", moments", {batch_of(x), weight});
  conv.moments = false;
  conv.relu = true;
  const bool small = TensorType{DType::f32, y}.elements() * x[3] < 30000;
  cases.add(conv, name + ", fused", {batch_of(x), weight, fixed({filters}), batch_of(y)},
            small ? std::vector{0, 1, 2, 3} : std::vector<int>());
  ConvDataGrad data_grad(window, x);
  cases.add(data_grad, name, {batch_of(y), weight});
  data_grad.epsilon = kEpsilon;
  cases.add(
      data_grad, name + ", fused",
      {batch_of(y), weight, batch_of(x), batch_of(x), batch_of(x), fixed({x[3]}), variances(x[3])});
  cases.add(ConvWeightGrad(window), name, {batch_of(x), batch_of(y)});
}

void add_convs(Cases& cases) {
  add_conv(cases, {3, 5, 7, 5}, 7, {3, 1, 1});
  add_conv(cases, {3, 9, 8, 1}, 32, {3, 1, 1});
  add_conv(cases, {2, 19, 17, 3}, 20, {7, 2, 3});
  add_conv(cases, {2, 23, 19, 3}, 9, {11, 4, 2});
  add_conv(cases, {3, 7, 6, 9}, 17, {3, 2, 1});
  add_conv(cases, {2, 7, 8, 16}, 33, {1, 2, 0});
  add_conv(cases, {2, 6, 6, 11}, 3, {5, 1, 0});
  add_conv(cases, {2, 4, 5, 8}, 5, {2, 3, 2});
  add_conv(cases, {3, 1, 1, 24}, 70, {3, 2, 1});
  add_conv(cases, {1, 1, 1, 1}, 1, {1, 1, 0});
  add_conv(cases, {3, 17, 15, 16}, 24, {1, 1, 0});  // several chunks and splits
  add_conv(cases, {2, 9, 11, 35}, 33, {3, 1, 1});   // these three go by Winograd on the CPU
  add_conv(cases, {3, 17, 14, 16}, 17, {3, 1, 0});
  add_conv(cases, {12, 4, 3, 131}, 130, {3, 1, 1});
  add_conv(cases, {2, 3, 2, 100}, 277, {3, 1, 1});  // several blocks and groups
}

void add_linears(Cases& cases) {
  const std::vector<std::pair<Shape, std::int64_t>> layers{
      {{1, 1}, 1}, {{10, 37}, 19}, {{7, 3, 2, 5}, 4}, {{2, 2100}, 35}, {{101, 70}, 130}};
  for (const auto& [x, outputs] : layers) {
    const std::string name = fmt::format("{} to {}", to_string(x), outputs);
    Shape weight = x;
    weight[0] = outputs;
    Linear linear;
    cases.add(linear, name, {batch_of(x), fixed(weight)});
    linear.relu = true;
    cases.add(linear, name + ", fused", {batch_of(x), fixed(weight), fixed({outputs})},
              outputs < 20 ? std::vector{0, 1, 2} : std::vector<int>());
    cases.add(LinearDataGrad(), name, {batch_of({x[0], outputs}), fixed(weight)});
    cases.add(LinearWeightGrad(), name, {batch_of(x), batch_of({x[0], outputs})});
  }
}

void add_rowwise(Cases& cases, const Shape& x) {
  const std::string name = to_string(x);
  const CaseInput any = batch_of(x);
  const CaseInput channel = fixed({x.back()});
  const CaseInput variance = variances(x.back());
  const bool small = any.type->elements() < 1000;
  const auto checked = [&](std::vector<int> inputs) { return small ? inputs : std::vector<int>(); };
  cases.add(Relu(), name, {any}, checked({0}));
  cases.add(ReluGrad(), name, {any, any});
  cases.add(Add(), name, {any, any}, checked({0, 1}));
  cases.add(ChannelSum(), name, {any});
  cases.add(Moments(), name, {any});
  cases.add(Moments(), name + ", far from 0", {batch_of(x, 999, 1001)});
  BatchNorm norm(kEpsilon);
  cases.add(norm, name, {any, channel, variance, channel, channel}, checked({0, 3, 4}));
  norm.relu = true;
  cases.add(norm, name + ", fused", {any, channel, variance, channel, channel, any},
            checked({0, 3, 4, 5}));
  cases.add(BatchNormParameterGrad(kEpsilon), name, {any, channel, variance, any});
  cases.add(BatchNormParameterGrad(kEpsilon), name + ", gated", {any, channel, variance, any, any});
  cases.add(BatchNormDataGrad(kEpsilon), name,
            {any, channel, variance, channel, any, channel, channel});
}

void add_pools(Cases& cases) {
  const std::vector<std::pair<Shape, Window>> pools{{{2, 7, 8, 19}, {3, 2, 1}},
                                                    {{3, 5, 7, 32}, {2, 2, 0}},
                                                    {{2, 4, 3, 3}, {3, 1, 1}},
                                                    {{2, 1, 1, 1}, {3, 2, 1}}};
  for (const auto& [x, window] : pools) {
    const std::string name = fmt::format("{}, {}", to_string(x), window.describe());
    const Shape y = window.slide_over(x, x[3]);
    MaxPool pool(window);
    cases.add(pool, name, {batch_of(x)}, {0});
    cases.add(pool, name + ", ties", {batch_of(x, -1, -1)});
    pool.relu = true;
    cases.add(pool, name + ", fused", {batch_of(x, -1, 0.5)}, {0});
    cases.add(MaxPoolGrad(window, x), name,
              {batch_of(y), batch_of(y, 0, window.size * window.size, DType::u8)});
    const CaseInput channel = fixed({x[3]});
    NormMaxPool norm_pool(window, kEpsilon);
    cases.add(norm_pool, name + ", scale 0",
              {batch_of(x), channel, variances(x[3]), fixed({x[3]}, 0, 0), channel});
    norm_pool.relu = true;
    cases.add(norm_pool, name, {batch_of(x), channel, variances(x[3]), channel, channel},
              x[1] > 1 ? std::vector{0, 3, 4} : std::vector<int>());
    cases.add(NormMaxPoolGrad(window, kEpsilon), name,
              {batch_of(x), channel, variances(x[3]), channel, batch_of(y), channel, channel,
               batch_of(y, 0, window.size * window.size, DType::u8)});
    cases.add(GlobalAveragePool(), name, {batch_of(x)}, {0});
    cases.add(GlobalAveragePoolGrad(x), name, {batch_of({x[0], x[3]})});
  }
}

template <class T>
void put(Bytes& bytes, double value) {
  const auto typed = static_cast<T>(value);
  bytes.resize(bytes.size() + sizeof typed);
  std::memcpy(&bytes[bytes.size() - sizeof typed], &typed, sizeof typed);
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const Cases kCases = [] {
    Cases cases;
    add_convs(cases);
    add_linears(cases);
    for (const Shape& x : {Shape{3, 3, 2, 5}, Shape{9, 16}, Shape{3, 13, 17, 37}}) {
      add_rowwise(cases, x);
    }
    add_pools(cases);
    add_loss_and_update_cases(cases);
    cases.add(Normalize({0.4F, 0.5F, 0.6F}, {0.2F, 0.3F, 0.4F}), "rgb",
              {batch_of({3, 50, 41, 3}, 0, 256, DType::u8)});
    cases.add(FoldBatchNorm(kEpsilon), "with a bias",
              {fixed({5, 3, 3, 2}), fixed({5}), variances(5), fixed({5}), fixed({5}), fixed({5})});
    return cases;
  }();
  return kCases.list();
}

Signature OpCase::signature() const {
  std::vector<std::optional<TensorType>> types;
  types.reserve(inputs.size());
  for (const CaseInput& input : inputs) types.push_back(input.type);
  const Operands operands(types);
  return {*op, operands, op->infer(operands)};
}

int OpCase::batch() const {
  return inputs[0].batched ? static_cast<int>(inputs[0].type->shape[0]) : 1;
}

Bytes OpCase::values(int position, int samples) const {
  const CaseInput& input = inputs[position];
  const TensorType& type = *input.type;
  Random random(name, {static_cast<std::uint64_t>(position)});
  Bytes bytes;
  const std::int64_t count = input.batched ? samples * type.sample_elements() : type.elements();
  for (std::int64_t i = 0; i < count; ++i) {
    const double value =
        input.low == input.high ? input.low : random.uniform(input.low, input.high);
    if (type.dtype == DType::f32) put<float>(bytes, value);
    if (type.dtype == DType::f64) put<double>(bytes, value);
    if (type.dtype == DType::i32) put<std::int32_t>(bytes, value);
    if (type.dtype == DType::u8) put<std::uint8_t>(bytes, value);
  }
  bytes.resize(type.bytes(), std::byte{0xff});
  return bytes;
}

}  // namespace flatout::testing
