#include "selftest/op_cases.h"

#include <fmt/core.h>

#include <cstring>

#include "base/half.h"
#include "base/random.h"
#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/dropout.h"
#include "ops/elementwise.h"
#include "ops/exchange.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/local_response_norm.h"
#include "ops/lstm.h"
#include "ops/norm_pool.h"
#include "ops/pool.h"
#include "ops/space_to_depth.h"
#include "ops/tiling.h"
#include "selftest/case_list.h"

namespace flatout::selftest {
namespace {

// Every direction of one layer, plain and fused.
void add_conv(Cases& cases, const Shape& x, std::int64_t filters, Window window, int groups = 1) {
  const std::string name =
      fmt::format("{} to {}, {}, {} groups", to_string(x), filters, window.describe(), groups);
  const Shape y = window.slide_over(x, filters);
  const CaseInput weight = fixed({filters, window.size, window.size, x[3] / groups});
  Conv conv(window, groups);
  conv.moments = true;
  cases.add(conv, name + ", moments", {batch_of(x), weight});
  conv.moments = false;
  conv.clamp = Clamp::relu;
  const bool small = TensorType{DType::f32, y}.elements() * x[3] < 30000;
  cases.add(conv, name + ", fused", {batch_of(x), weight, fixed({filters}), batch_of(y)},
            small ? std::vector{0, 1, 2, 3} : std::vector<int>());
  ConvDataGrad data_grad(window, x, groups);
  cases.add(data_grad, name, {batch_of(y), weight});
  data_grad.epsilon = kEpsilon;
  cases.add(
      data_grad, name + ", fused",
      {batch_of(y), weight, batch_of(x), batch_of(x), batch_of(x), fixed({x[3]}), variances(x[3])});
  cases.add(ConvWeightGrad(window, groups), name, {batch_of(x), batch_of(y)});
  if (!small) return;
  conv.clamp = Clamp::relu6;
  conv.moments = true;
  cases.add(conv, name + ", relu6",
            {batch_of(x), weight, fixed({filters}, 2, 4), batch_of(y, -8, 8)});
  data_grad.gated_by = Clamp::relu6;
  cases.add(data_grad, name + ", relu6", {batch_of(y), weight, {}, batch_of(x, -3, 9)});
}

void add_prologue(Cases& cases, const Shape& x, std::int64_t filters, Window window, Clamp before) {
  const std::string name = with_clamp(
      fmt::format("{} to {}, {}, after a norm", to_string(x), filters, window.describe()), before);
  const Shape y = window.slide_over(x, filters);
  const CaseInput weight = fixed({filters, window.size, window.size, x[3]});
  const CaseInput terms = fixed({3 * x[3]}, -2, 4);
  const CaseInput channel = fixed({x[3]});
  cases.optional = cases.always_fp32 = true;
  cases.add(NormTerms(kEpsilon), name, {channel, variances(x[3]), channel, channel});
  Conv conv(window);
  ConvWeightGrad weight_grad(window);
  ConvDataGrad data_grad(window, x);
  conv.before = weight_grad.before = data_grad.gated_by = before;
  cases.add(conv, name, {batch_of(x), weight, {}, {}, terms});
  cases.add(weight_grad, name, {batch_of(x), batch_of(y), terms});
  cases.add(data_grad, name,
            {batch_of(y), weight, {}, {}, batch_of(x), channel, variances(x[3]), terms});
  cases.optional = cases.always_fp32 = false;
}

// The CPU takes these by Strassen's method, with an odd row, a narrow pair of panels and two
// slices.
void add_large_pointwise(Cases& cases) {
  const Shape x{2, 7, 9, 416};
  const CaseInput weight = fixed({160, 1, 1, x[3]});
  const CaseInput y = batch_of({x[0], x[1], x[2], 160});
  cases.always_fp32 = true;
  Conv conv{Window()};
  conv.moments = true;
  cases.add(conv, "large and pointwise", {batch_of(x), weight, fixed({160}), y});
  cases.add(ConvDataGrad(Window(), x), "large and pointwise", {y, weight, {}, batch_of(x)});
  cases.always_fp32 = false;
}

void add_convs(Cases& cases) {
  add_prologue(cases, {3, 7, 5, 101}, 19, {1, 1, 0}, Clamp::relu);
  add_prologue(cases, {2, 9, 11, 35}, 33, {3, 1, 1}, Clamp::relu6);
  add_prologue(cases, {5, 6, 6, 32}, 40, {3, 1, 1}, Clamp::relu);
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
  add_conv(cases, {2, 9, 11, 35}, 33, {3, 1, 1});   // these six go by Winograd on the CPU
  add_conv(cases, {3, 17, 14, 16}, 17, {3, 1, 0});
  add_conv(cases, {2, 9, 10, 17}, 19, {5, 1, 2});
  add_conv(cases, {3, 10, 9, 16}, 16, {5, 1, 1});
  add_conv(cases, {7, 6, 5, 33}, 40, {3, 1, 1});
  add_conv(cases, {12, 4, 3, 131}, 130, {3, 1, 1});
  add_conv(cases, {2, 3, 2, 100}, 277, {3, 1, 1});  // several blocks and parts
}

void add_grouped_convs(Cases& cases) {
  add_conv(cases, {2, 5, 6, 6}, 9, {3, 1, 1}, 3);
  add_conv(cases, {2, 7, 5, 38}, 70, {3, 2, 1}, 2);
  add_conv(cases, {3, 13, 9, 8}, 12, {1, 1, 0}, 4);
  add_conv(cases, {2, 5, 4, 5}, 15, {3, 2, 1}, 5);     // three filters for each channel
  add_conv(cases, {1, 2, 2, 260}, 140, {5, 1, 2}, 2);  // several blocks and sets of groups
  const std::vector<std::pair<Shape, Window>> depthwise{
      {{2, 5, 11, 19}, {3, 1, 1}}, {{2, 6, 19, 5}, {3, 2, 1}},  {{3, 7, 8, 83}, {3, 2, 0}},
      {{2, 6, 9, 3}, {5, 1, 2}},   {{2, 9, 20, 17}, {5, 2, 2}}, {{2, 8, 9, 2}, {7, 1, 3}},
      {{2, 7, 8, 4}, {2, 3, 2}},   {{3, 1, 1, 16}, {3, 2, 1}},  {{2, 3, 4, 6}, {1, 2, 0}},
      {{1, 3, 14, 3}, {7, 1, 3}},  {{1, 3, 15, 3}, {5, 2, 2}},  {{1, 4, 9, 3}, {4, 1, 1}}};
  for (const auto& [x, window] : depthwise)
    add_conv(cases, x, x[3], window, static_cast<int>(x[3]));
}

void add_linears(Cases& cases) {
  const std::vector<std::pair<Shape, std::int64_t>> layers{
      {{1, 1}, 1},      {{10, 37}, 19},   {{7, 3, 2, 5}, 4}, {{2, 2100}, 35},
      {{101, 70}, 130}, {{14, 1030}, 21}, {{20, 15}, 1},     {{31, 3, 1, 2}, 16}};
  for (const auto& [x, outputs] : layers) {
    const std::string name = fmt::format("{} to {}", to_string(x), outputs);
    Shape weight = x;
    weight[0] = outputs;
    Linear linear;
    cases.add(linear, name, {batch_of(x), fixed(weight)});
    linear.clamp = Clamp::relu;
    cases.add(linear, name + ", fused", {batch_of(x), fixed(weight), fixed({outputs})},
              outputs < 20 ? std::vector{0, 1, 2} : std::vector<int>());
    linear.has_lasting_weight = true;
    cases.add(linear, name + ", for inference", {batch_of(x), fixed(weight), fixed({outputs})});
    cases.add(LinearDataGrad(), name, {batch_of({x[0], outputs}), fixed(weight)});
    cases.add(LinearWeightGrad(), name, {batch_of(x), batch_of({x[0], outputs})});
  }
  LinearWeightGrad gathered;
  gathered.every_row = true;
  cases.add(gathered, "of every row", {fixed({6, 9}), fixed({6, 5})});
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
  const CaseInput wide = batch_of(x, -3, 9);
  cases.add(Relu(Clamp::relu6), name, {wide}, checked({0}));
  cases.add(ReluGrad(Clamp::relu6), name, {any, wide});
  cases.add(Dropout(0.3F, 5), name, {any}, checked({0}));
  for (const int size : {1, 4, 5, 99}) {
    const LocalResponseNorm response(size, 0.9F, 0.75F, 1.5F);
    const std::string sized = fmt::format("{}, size {}", name, size);
    if (!small && size != 5) continue;
    cases.add(response, sized, {batch_of(x, -2, 2)}, checked({0}));
    cases.add(LocalResponseNormGrad(response.response), sized, {batch_of(x, -2, 2), any});
  }
  cases.add(Add(), name, {any, any}, checked({0, 1}));
  cases.add(ChannelSum(), name, {any});
  cases.add(Moments(), name, {any});
  cases.add(Moments(), name + ", far from 0", {batch_of(x, 999, 1001)});
  BatchNorm norm(kEpsilon);
  cases.add(norm, name, {any, channel, variance, channel, channel}, checked({0, 3, 4}));
  norm.clamp = Clamp::relu;
  cases.add(norm, name + ", fused", {any, channel, variance, channel, channel, any},
            checked({0, 3, 4, 5}));
  norm.clamp = Clamp::relu6;
  norm.fixed_moments = true;
  cases.add(norm, name + ", fixed", {any, channel, variance, channel, channel, wide},
            checked({0, 3, 4, 5}));
  cases.add(BatchNormDataGrad(kEpsilon), name + ", fixed", {{}, {}, variance, channel, any});
  BatchNormParameterGrad sums(kEpsilon);
  sums.gated_by = Clamp::relu6;
  cases.add(sums, name + ", relu6", {any, channel, variance, any, wide});
  cases.add(BatchNormParameterGrad(kEpsilon), name, {any, channel, variance, any});
  cases.add(BatchNormParameterGrad(kEpsilon), name + ", gated", {any, channel, variance, any, any});
  cases.add(BatchNormDataGrad(kEpsilon), name,
            {any, channel, variance, channel, any, channel, channel});
}

void add_pools(Cases& cases) {
  const std::vector<std::pair<Shape, Window>> pools{
      {{2, 7, 8, 19}, {3, 2, 1}}, {{3, 5, 7, 32}, {2, 2, 0}},      {{2, 4, 3, 3}, {3, 1, 1}},
      {{2, 1, 1, 1}, {3, 2, 1}},  {{2, 6, 2, 9}, {3, 2, 0, true}}, {{2, 5, 6, 4}, {3, 3, 1, true}}};
  for (const auto& [x, window] : pools) {
    const std::string name = fmt::format("{}, {}", to_string(x), window.describe());
    const Shape y = window.slide_over(x, x[3]);
    MaxPool pool(window);
    cases.add(pool, name, {batch_of(x)}, {0});
    cases.add(pool, name + ", ties", {batch_of(x, -1, -1)});
    pool.clamp = Clamp::relu;
    cases.add(pool, name + ", fused", {batch_of(x, -1, 0.5)}, {0});
    pool.clamp = Clamp::relu6;
    cases.add(pool, name + ", relu6", {batch_of(x, -9, 8)});
    cases.add(AveragePool(window), name, {batch_of(x)}, {0});
    cases.add(AveragePoolGrad(window, x), name, {batch_of(y)});
    cases.add(AdaptiveAveragePool(3, 5), name, {batch_of(x)}, {0});
    cases.add(AveragePoolGrad(std::nullopt, x), name + ", adaptive",
              {batch_of({x[0], 3, 5, x[3]})});
    cases.add(MaxPoolGrad(window, x), name,
              {batch_of(y), batch_of(y, 0, window.size * window.size, DType::u8)});
    const CaseInput channel = fixed({x[3]});
    NormMaxPool norm_pool(window, kEpsilon);
    cases.add(norm_pool, name + ", scale 0",
              {batch_of(x), channel, variances(x[3]), fixed({x[3]}, 0, 0), channel});
    norm_pool.clamp = Clamp::relu;
    cases.add(norm_pool, name, {batch_of(x), channel, variances(x[3]), channel, channel},
              x[1] > 1 ? std::vector{0, 3, 4} : std::vector<int>());
    cases.add(NormMaxPoolGrad(window, kEpsilon), name,
              {batch_of(x), channel, variances(x[3]), channel, batch_of(y), channel, channel,
               batch_of(y, 0, window.size * window.size, DType::u8)});
    cases.add(GlobalAveragePool(), name, {batch_of(x)}, {0});
    cases.add(GlobalAveragePoolGrad(x), name, {batch_of({x[0], x[3]})});
  }
}

void add_layouts(Cases& cases) {
  for (const Shape& x : {Shape{3, 5, 7, 9}, Shape{4, 21}, Shape{2, 3, 2, 24}}) {
    const std::string name = to_string(x);
    const TensorType type{DType::f32, x};
    const auto part = [&](std::int64_t channels) {
      return batch_of(type.with_channels(channels).shape);
    };
    cases.add(Concat(), name, {batch_of(x), part(1), part(35)}, {0, 1, 2});
    cases.add(Concat(), name + ", twice", {batch_of(x), batch_of(x)});
    cases.add(PadRows(), name, {batch_of(x)});
    cases.add(Concat(), name + ", alone", {batch_of(x)}, {0});
    cases.add(ChannelSlice({2, x.back() - 1}), name, {batch_of(x)});
    cases.add(Flatten(), name, {batch_of(x)}, {0});
    cases.add(FlattenGrad(x), name, {batch_of({x[0], type.sample_elements()})});
    cases.optional = true;
    cases.add(TakeRows(1), name, {fixed({5, type.sample_elements()})});
    cases.add(PutRows(x[0]), name, {batch_of(x)});
    cases.last().first_row = 0;  // so that it writes all of its output
    cases.optional = false;
    cases.add(Reshape({x[0], 1, 1, type.sample_elements()}), name, {fixed(x)});
  }
}

void add_lstms(Cases& cases) {
  for (const Shape& cells :
       {Shape{3, 2, 3, 5}, Shape{2, 1, 1, 16}, Shape{2, 4, 1, 70}, Shape{51, 2, 1, 3}}) {
    const std::int64_t units = cells[3];
    const Shape gates{cells[0], cells[1], cells[2], kLstmGates * units};
    const CaseInput weight = fixed({gates[3], units}, -0.4, 0.4);
    const CaseInput bias = fixed({gates[3]});
    for (const bool whole : {false, true}) {
      const std::string name = to_string(cells) + (whole ? ", every step" : "");
      const Shape y =
          whole ? Shape{cells[0], cells[1] * cells[2], 1, units} : Shape{cells[0], units};
      cases.add(Lstm(whole), name, {batch_of(gates, -2, 2), weight, bias},
                units < 20 ? std::vector{0, 1, 2} : std::vector<int>());
      cases.add(LstmGrad(whole), name,
                {batch_of(y), weight, batch_of(gates, 0, 1), batch_of(cells)});
    }
  }
  cases.add(Lstm(false), "saturated",
            {batch_of({2, 3, 1, 36}, -1e4, 1e4), fixed({36, 9}), fixed({36})});
}

template <class T>
void put(std::byte* bytes, std::int64_t index, T typed) {
  std::memcpy(bytes + index * sizeof typed, &typed, sizeof typed);
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const Cases kCases = [] {
    Cases cases;
    add_convs(cases);
    add_grouped_convs(cases);
    add_large_pointwise(cases);
    add_linears(cases);
    for (const Shape& x :
         {Shape{3, 3, 2, 5}, Shape{9, 16}, Shape{3, 13, 17, 37}, Shape{2, 5, 3, 264}}) {
      add_rowwise(cases, x);
    }
    add_pools(cases);
    add_layouts(cases);
    add_lstms(cases);
    add_function_cases(cases);
    add_transformer_cases(cases);
    cases.add(Normalize({0.4F, 0.5F, 0.6F}, {0.2F, 0.3F, 0.4F}), "rgb",
              {batch_of({3, 50, 41, 3}, 0, 256, DType::u8)});
    cases.add(Normalize({0.4F, 0.5F, 0.6F}, {0.2F, 0.3F, 0.4F}), "whole vectors",
              {batch_of({2, 4, 6, 3}, 0, 256, DType::u8)});
    cases.always_fp32 = true;
    for (const DType dtype : {DType::f16, DType::bf16}) {
      for (const Shape& shape : {Shape{3, 37}, Shape{3, 40}}) {
        const std::string name = to_string(TensorType{dtype, shape});
        cases.add(Cast(dtype), "to " + name, {fixed(shape)});
        cases.add(Cast(DType::f32), "from " + name, {fixed(shape, -1, 1, dtype)});
      }
    }
    add_int8_cases(cases);
    add_loss_and_update_cases(cases);
    cases.add(FoldBatchNorm(kEpsilon), "with a bias",
              {fixed({5, 3, 3, 2}), fixed({5}), variances(5), fixed({5}), fixed({5}), fixed({5})});
    cases.add(FoldBatchNorm(0), "of a layer scale",
              {fixed({5, 1, 1, 3}), {}, {}, fixed({5}), {}, fixed({5})});
    add_gpu_cases(cases);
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

std::optional<OpCase> OpCase::narrowed(DType dtype) const {
  if (always_fp32) return std::nullopt;
  OpCase test = *this;
  for (CaseInput& input : test.inputs) {
    if (input.type && follows_precision(*input.type)) input.type->dtype = dtype;
  }
  if (const auto* normalize = dynamic_cast<const Normalize*>(op.get())) {
    const auto changed = std::make_shared<Normalize>(*normalize);
    changed->dtype = dtype;
    test.op = changed;
  }
  if (const auto* blocked = dynamic_cast<const NormalizeToBlocks*>(op.get())) {
    const auto changed = std::make_shared<NormalizeToBlocks>(*blocked);
    changed->normalize.dtype = dtype;
    test.op = changed;
  }
  return test;
}

int OpCase::batch() const {
  for (const CaseInput& input : inputs) {
    if (input.batched) return static_cast<int>(input.type->shape[0]);
  }
  return 1;
}

Bytes OpCase::values(int position, int samples) const {
  const CaseInput& input = inputs[position];
  const TensorType& type = *input.type;
  Random random(name, {static_cast<std::uint64_t>(position)});
  Bytes bytes(type.bytes(), std::byte{0xff});
  std::byte* data = bytes.data();
  const std::int64_t count = input.batched ? samples * type.sample_elements() : type.elements();
  for (std::int64_t i = 0; i < count; ++i) {
    const double value =
        input.low == input.high ? input.low : random.uniform(input.low, input.high);
    const auto single = static_cast<float>(value);
    if (type.dtype == DType::f32) put(data, i, single);
    if (type.dtype == DType::f16) put(data, i, Float16::nearest(single));
    if (type.dtype == DType::bf16) put(data, i, BFloat16::nearest(single));
    if (type.dtype == DType::f64) put(data, i, value);
    if (type.dtype == DType::i32) put(data, i, static_cast<std::int32_t>(value));
    if (type.dtype == DType::u8) put(data, i, static_cast<std::uint8_t>(value));
  }
  return bytes;
}

}  // namespace flatout::selftest
