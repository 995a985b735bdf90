#include <cmath>

#include "ops/int8.h"
#include "selftest/case_list.h"

namespace flatout::selftest {
namespace {

CaseInput bytes(const Shape& shape, double least = 0) {
  return batch_of(shape, least, 256, DType::u8);
}

void add_product(Cases& cases, const Shape& x, std::int64_t filters, std::optional<Window> window) {
  Int8Conv op(window, {0.013F, 37});
  const std::string name = fmt::format("{} to {}, {}", to_string(x), filters, op.attributes());
  Shape shape = window ? Shape{0, window->size, window->size, x[3]} : x;
  shape[0] = filters;
  const Shape y = window ? window->slide_over(x, filters) : Shape{x[0], filters};
  const CaseInput weight = fixed(shape);
  // The largest products, which a 16-bit sum of two would saturate.
  cases.add(op, name + ", extreme", {bytes(x, 250), fixed(shape, 0.98, 1)});
  op.clamp = Clamp::relu6;
  cases.add(op, name + ", to fp32", {bytes(x), weight, fixed({filters}), batch_of(y)});
  op.y = {0.02F * std::sqrt(static_cast<float>(weight.type->sample_elements())), 101};
  op.clamp = Clamp::none;
  cases.add(op, name + ", to bytes", {bytes(x), weight, fixed({filters})});
  op.clamp = Clamp::relu;
  op.residual = {0.031F, 9};
  cases.add(op, name + ", fused", {bytes(x), weight, fixed({filters}), bytes(y)});
}

}  // namespace

void add_int8_cases(Cases& cases) {
  cases.always_fp32 = true;
  add_product(cases, {2, 13, 11, 3}, 20, Window{7, 2, 3});
  add_product(cases, {3, 5, 6, 16}, 70, Window{3, 1, 1});
  add_product(cases, {2, 7, 8, 32}, 17, Window{1, 2, 0});
  add_product(cases, {3, 4, 3, 5}, 3, Window{});
  add_product(cases, {2, 3, 2, 250}, 131, Window{3, 2, 1});  // several blocks
  add_product(cases, {7, 3, 2, 5}, 9, std::nullopt);
  add_product(cases, {1, 130}, 66, std::nullopt);
  cases.add(Quantize({0.007F, 120}), "clipping", {batch_of({3, 5, 7, 9})});
  cases.add(Dequantize({0.007F, 120}), "of every code", {bytes({3, 5, 7, 9})});
  cases.add(ByteMaxPool({3, 2, 1}), "padded", {bytes({3, 7, 6, 70})});
  cases.add(ByteMaxPool({3, 2, 0, true}), "rounding up", {bytes({2, 6, 8, 5})});
}

}  // namespace flatout::selftest
