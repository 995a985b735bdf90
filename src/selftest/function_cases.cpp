// The activation functions and squeeze-and-excite, alone and as their neighbours take them on.

#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/unary.h"
#include "selftest/case_list.h"

namespace flatout::selftest {
namespace {

void add_function(Cases& cases, UnaryFunction function) {
  const std::string name(unary_name(function));
  const Shape x{3, 3, 2, 21};
  cases.add(Unary(function), name, {batch_of(x, -5, 5)}, {0});
  cases.add(UnaryGrad(function), name, {batch_of(x, -5, 5), batch_of(x)});
  cases.add(Unary(function), name + ", saturated", {batch_of({9, 16}, -200, 200)});
  cases.add(UnaryGrad(function), name + ", saturated",
            {batch_of({9, 16}, -200, 200), batch_of({9, 16})});

  const CaseInput weight = fixed({21, 1, 1, 21});
  Conv conv{Window()};
  conv.function = function;
  cases.add(conv, name, {batch_of(x), weight, fixed({21})});
  cases.optional = true;
  ConvDataGrad data_grad(Window(), x);
  data_grad.gate_function = function;
  cases.add(data_grad, name, {batch_of(x), weight, batch_of(x), batch_of(x, -5, 5)});
  BatchNormParameterGrad sums(kEpsilon);
  sums.gate_function = function;
  cases.add(sums, name, {batch_of(x), fixed({21}), variances(21), batch_of(x), batch_of(x, -5, 5)});
  cases.always_fp32 = true;
  const CaseInput terms = fixed({3 * x[3]}, -2, 2);
  cases.add(Unary(function), name + ", after a norm", {batch_of(x), terms});
  cases.add(sums, name + ", after a norm",
            {batch_of(x), fixed({21}), variances(21), batch_of(x), {}, terms});
  cases.optional = cases.always_fp32 = false;
}

void add_depthwise_prologue(Cases& cases, const Shape& x, Window window, FusedFunction function) {
  const std::string name = with_function(
      fmt::format("{}, {}, depthwise after a norm", to_string(x), window.describe()), function);
  const auto groups = static_cast<int>(x[3]);
  const Shape y = window.slide_over(x, groups);
  const CaseInput weight = fixed({groups, window.size, window.size, 1});
  const CaseInput terms = fixed({3 * x[3]}, -2, 4);
  Conv conv(window, groups);
  ConvWeightGrad weight_grad(window, groups);
  ConvDataGrad data_grad(window, x, groups);
  conv.moments = true;
  conv.function_before = weight_grad.function_before = data_grad.gate_function = function;
  if (!function) conv.before = weight_grad.before = data_grad.gated_by = Clamp::relu6;
  cases.add(conv, name, {batch_of(x), weight, {}, {}, terms});
  cases.add(weight_grad, name, {batch_of(x), batch_of(y), terms});
  cases.add(data_grad, name,
            {batch_of(y), weight, {}, {}, batch_of(x), fixed({groups}), variances(groups), terms});
}

void add_scales(Cases& cases, const Shape& x) {
  const std::string name = to_string(x);
  const CaseInput any = batch_of(x);
  const CaseInput factors = batch_of({x[0], 1, 1, x[3]});
  const auto checked = any.type->elements() < 1000 ? std::vector{0, 1, 2} : std::vector<int>();
  cases.add(Scale(), name + ", by channel", {any, fixed({x[3]}), any}, checked);
  cases.add(Scale(), name + ", by sample", {any, factors, any}, checked);
  cases.add(Scale(), name + ", spread", {any, batch_of({x[0], x[3]}), {}, factors});
  cases.add(ProductSums(4), name, {any, any});
  cases.add(GlobalAveragePool(true), name + ", to a map", {any});
  cases.optional = cases.always_fp32 = true;
  cases.add(Conv(Window()), name + ", scaled", {any, fixed({7, 1, 1, x[3]}), {}, {}, {}, factors});
  cases.add(ConvWeightGrad(Window()), name + ", scaled",
            {any, batch_of({x[0], x[1], x[2], 7}), {}, factors});
  cases.optional = cases.always_fp32 = false;
}

}  // namespace

void add_function_cases(Cases& cases) {
  for (const UnaryFunction function : kUnaryFunctions) add_function(cases, function);
  cases.add(Unary(UnaryFunction::gelu), "of several tasks", {batch_of({3, 13, 17, 37}, -5, 5)});
  cases.optional = cases.always_fp32 = true;
  add_depthwise_prologue(cases, {3, 9, 7, 19}, {3, 1, 1}, UnaryFunction::silu);
  add_depthwise_prologue(cases, {2, 11, 8, 5}, {5, 2, 2}, UnaryFunction::hard_swish);
  add_depthwise_prologue(cases, {2, 8, 5, 3}, {2, 3, 1}, std::nullopt);
  cases.optional = cases.always_fp32 = false;
  add_scales(cases, {3, 3, 2, 5});
  add_scales(cases, {2, 13, 11, 136});
}

}  // namespace flatout::selftest
