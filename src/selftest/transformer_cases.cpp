#include "ops/attention.h"
#include "ops/dropout.h"
#include "ops/layer_norm.h"
#include "ops/mix_rows.h"
#include "ops/mix_steps.h"
#include "ops/shift.h"
#include "selftest/case_list.h"

namespace flatout::selftest {
namespace {

void add_layer_norms(Cases& cases) {
  for (const Shape& x :
       {Shape{3, 2, 2, 5}, Shape{4, 16}, Shape{3, 47, 1, 37}, Shape{2, 3, 1, 264}}) {
    const std::string name = to_string(x);
    const CaseInput any = batch_of(x);
    const CaseInput channel = fixed({x.back()});
    cases.add(LayerNorm(kEpsilon), name, {any, channel, channel},
              x.back() < 20 ? std::vector{0, 1, 2} : std::vector<int>());
    cases.add(LayerNormGrad(kEpsilon), name, {any, channel, any, any});
  }
  cases.add(LayerNorm(kEpsilon), "far from 0",
            {batch_of({2, 40}, 19, 21), fixed({40}), fixed({40})});
  cases.add(LayerNormGrad(kEpsilon), "alone", {batch_of({2, 40}), fixed({40}), batch_of({2, 40})});
}

void add_attention(Cases& cases, const Shape& y, int heads) {
  const std::string name = fmt::format("{}, {} heads", to_string(y), heads);
  const CaseInput qkv = batch_of({y[0], y[1], y[2], 3 * y[3]}, -1.5, 1.5);
  cases.add(Attention(heads), name, {qkv},
            qkv.type->elements() < 1000 ? std::vector{0} : std::vector<int>());
  cases.add(AttentionGrad(heads), name, {qkv, batch_of(y)});
}

void add_tokens(Cases& cases) {
  for (const std::int64_t channels : {5, 24}) {
    const std::string name = fmt::format("{} channels", channels);
    const Shape map{3, 2, 3, channels};
    cases.add(Shift({.down = 1}, 7, 1), name + " to tokens", {batch_of(map), fixed({7, channels})},
              {0, 1});
    cases.add(Shift::picking({1, 4}), name + ", some tokens", {batch_of({2, 6, 1, channels})}, {0});
    cases.add(Shift({3, 6, 1, 2}, 5, 6), name + ", padded", {batch_of(map)}, {0});
    cases.add(SampleSum(), name, {batch_of(map)});
  }
  Dropout drop_path(0.4F, 3);
  drop_path.whole_samples = true;
  cases.add(drop_path, "of samples", {batch_of({9, 2, 1, 5})}, {0});
  cases.always_fp32 = true;
  cases.add(MixSteps::reversing(4), "reversing", {batch_of({3, 4, 1, 19})}, {0});
  cases.add(MixSteps(3, {-1, 1, 0, 0.5F, 0, 2}), "to fewer steps", {batch_of({5, 3, 1, 40})}, {0});
  cases.add(MixRows(resampled_positions({5, 4}, {2, 3}, true)), "shrinking",
            {fixed({21, 19}), fixed({1, 19})}, {0, 1});
  cases.add(MixRows(resampled_positions({2, 2}, {3, 5}, false).transposed()), "transposed",
            {fixed({16, 3})});
  cases.always_fp32 = false;
}

}  // namespace

void add_transformer_cases(Cases& cases) {
  add_layer_norms(cases);
  add_attention(cases, {3, 3, 2, 6}, 2);
  add_attention(cases, {2, 1, 1, 3}, 1);
  add_attention(cases, {2, 17, 1, 48}, 3);
  add_attention(cases, {1, 101, 1, 5}, 1);  // several blocks, and several tasks for a head
  add_attention(cases, {1, 7, 1, 70}, 1);
  cases.always_fp32 = true;
  cases.add(Attention(1), "saturated", {batch_of({2, 5, 1, 3}, -30, 30)});
  cases.always_fp32 = false;
  add_tokens(cases);
}

}  // namespace flatout::selftest
