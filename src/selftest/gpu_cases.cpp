// The ops that only a GPU's graphs have, and cases large enough to fill a card.

#include "ops/batch_norm.h"
#include "ops/cast_many.h"
#include "ops/conv.h"
#include "ops/gated_norm.h"
#include "ops/space_to_depth.h"
#include "selftest/case_list.h"

namespace flatout::selftest {
namespace {

CaseInput gates_of(Shape x) {
  x.back() /= kGatesInByte;
  return batch_of(x, 0, 256, DType::u8);
}

void add_gated_norms(Cases& cases, const Shape& x) {
  const std::string name = to_string(x);
  const CaseInput any = batch_of(x);
  const CaseInput gates = gates_of(x);
  const CaseInput channel = fixed({x.back()});
  const CaseInput variance = variances(x.back());
  const GatedNorm norm(kEpsilon, Clamp::relu);
  cases.add(norm, name + ", pair",
            {any, channel, variance, channel, channel, any, channel, variance, channel, channel});
  cases.add(norm, name, {any, channel, variance, channel, channel});
  cases.add(GatedNorm(kEpsilon, Clamp::relu6), name + ", residual",
            {any, channel, variance, channel, channel, batch_of(x, -3, 9)});
  GatedNormSums sums(kEpsilon);
  cases.add(sums, name + ", pair",
            {any, channel, variance, any, gates, any, any, channel, variance});
  cases.add(sums, name + ", of two", {any, channel, variance, any, gates, any});
  if (x.size() == 4) {
    GatedNormSums halved(kEpsilon);
    halved.halved = true;
    cases.add(halved, name + ", halved",
              {any, channel, variance, any, gates, batch_of(Window{1, 2}.slide_over(x, x[3]))});
  }
  sums.keeps_dy = false;
  cases.add(sums, name, {any, channel, variance, any, gates});
  const GatedNormDataGrad grad(kEpsilon);
  cases.add(grad, name, {any, channel, variance, channel, any, channel, channel, gates});
  cases.add(grad, name + ", pair",
            {any,
             channel,
             variance,
             channel,
             any,
             channel,
             channel,
             {},
             any,
             channel,
             variance,
             channel,
             channel,
             channel});
}

void add_blocks(Cases& cases, const Shape& x, int size, Blocking blocking) {
  const std::string name = fmt::format("{} by {}", to_string(x), blocking.side);
  Normalize normalize({0.4F, 0.5F, 0.6F}, {0.2F, 0.3F, 0.4F});
  normalize.mean.resize(x[3]);
  normalize.deviation.resize(x[3]);
  cases.add(NormalizeToBlocks(normalize, blocking), name, {batch_of(x, 0, 256, DType::u8)});
  const Shape filters{5, size, size, x[3]};
  blocking.margin = 0;
  blocking.rows = blocking.columns = static_cast<int>(divide_up(size, blocking.side));
  cases.add(FiltersToBlocks(blocking), name, {fixed(filters)});
  cases.add(FiltersFromBlocks(blocking, filters), name, {fixed(blocking.of(filters))});
}

// Only with channels in multiples of 8 does cuDNN choose the engines that real networks get, and
// only with many rows are the sums of many blocks merged.
void add_real_sizes(Cases& cases) {
  const Shape x{2, 14, 14, 64};
  const CaseInput weight = fixed({64, 3, 3, 64});
  Conv conv({3, 1, 1});
  conv.moments = true;
  cases.add(conv, "of a real layer", {batch_of(x), weight});
  cases.add(ConvDataGrad(conv.window, x), "of a real layer", {batch_of(x), weight});
  cases.add(ConvWeightGrad(conv.window), "of a real layer", {batch_of(x), batch_of(x)});
  const Shape map{2, 28, 28, 256};
  const CaseInput any = batch_of(map);
  const CaseInput channel = fixed({map[3]});
  const CaseInput variance = variances(map[3]);
  cases.add(Moments(), "of a real layer", {batch_of(map, 1, 3)});
  cases.add(BatchNormParameterGrad(kEpsilon), "of a real layer", {any, channel, variance, any});
  GatedNormSums sums(kEpsilon);
  sums.keeps_dy = false;
  cases.add(sums, "of a real layer", {any, channel, variance, any, gates_of(map)});
}

}  // namespace

void add_gpu_cases(Cases& cases) {
  cases.for_gpus = true;
  cases.always_fp32 = false;
  for (const Shape& x : {Shape{3, 13, 17, 24}, Shape{5, 8}, Shape{2, 5, 4, 264}})
    add_gated_norms(cases, x);
  add_blocks(cases, {3, 13, 10, 3}, 7, {2, 3, 10, 8, 16});
  add_blocks(cases, {2, 23, 21, 3}, 11, {4, 2, 7, 5, 48});
  add_blocks(cases, {2, 8, 7, 1}, 3, {2, 0, 4, 4, 8});
  add_real_sizes(cases);
  cases.always_fp32 = true;
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const std::string name = to_string(TensorType{dtype, {}});
    cases.add(CastMany(dtype), "to " + name, {fixed({3, 37}), fixed({5}), fixed({7, 1201})});
    cases.add(CastMany(DType::f32), "from " + name,
              {fixed({7, 1201}, -1, 1, dtype), fixed({2, 8}, -1, 1, dtype)});
  }
}

}  // namespace flatout::selftest
