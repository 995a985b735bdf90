#include "ops/int8.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

void quantize(const Quantize& op, const Call& call) {
  for (std::int64_t i = 0; i < Rows(call.inputs[0], call).elements(); ++i)
    call.args.out<std::uint8_t>(0)[i] = op.grid.code(call.args.in(0)[i]);
}

void dequantize(const Dequantize& op, const Call& call) {
  for (std::int64_t i = 0; i < Rows(call.inputs[0], call).elements(); ++i)
    call.args.out(0)[i] = op.grid.value(call.args.in<std::uint8_t>(0)[i]);
}

void byte_max_pool(const ByteMaxPool& op, const Call& call) {
  const Rows rows(call.outputs[0], call);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    std::uint8_t most = 0;
    for_each_tap(op.window, call.inputs[0].shape, call.outputs[0].shape, i / rows.channels,
                 [&](std::int64_t source, int /*tap*/) {
                   most = std::max(most, call.args.in<std::uint8_t>(
                                             0)[source * rows.channels + i % rows.channels]);
                 });
    call.args.out<std::uint8_t>(0)[i] = most;
  }
}

void int8_conv(const Int8Conv& op, const Call& call) {
  const KernelArgs& args = call.args;
  const Rows rows(call.outputs[0], call);
  const Shape x = op.as_image(call.inputs[Int8Conv::kX]);
  const Shape y = op.as_image(call.outputs[0]);
  const std::int64_t length = call.inputs[Int8Conv::kWeight].sample_elements();
  const bool byte_residual =
      call.inputs.has(Int8Conv::kResidual) && call.inputs[Int8Conv::kResidual].dtype == DType::u8;
  for (std::int64_t k = 0; k < rows.channels; ++k) {
    const float* filter = args.in(Int8Conv::kWeight) + k * length;
    float largest = 0;
    for (std::int64_t i = 0; i < length; ++i) largest = std::max(largest, std::abs(filter[i]));
    const float step = weight_step(largest);
    for (std::int64_t pixel = 0; pixel < rows.count; ++pixel) {
      std::int64_t sum = 0;
      for_each_tap(op.window.value_or(Window()), x, y, pixel, [&](std::int64_t source, int tap) {
        for (std::int64_t c = 0; c < x[3]; ++c) {
          sum += (args.in<std::uint8_t>(Int8Conv::kX)[source * x[3] + c] - op.x.zero) *
                 weight_code(filter[tap * x[3] + c], 1 / step);
        }
      });
      const std::int64_t at = pixel * rows.channels + k;
      const double residual =
          byte_residual ? op.residual.value(args.in<std::uint8_t>(Int8Conv::kResidual)[at])
                        : value_or_zero(args.in(Int8Conv::kResidual), at);
      const float value = apply_clamp(static_cast<double>(sum) * step * op.x.scale +
                                          value_or_zero(args.in(Int8Conv::kBias), k) + residual,
                                      op.clamp);
      if (op.y) {
        args.out<std::uint8_t>(0)[at] = op.y->code(value);
      } else {
        args.out(0)[at] = value;
      }
    }
  }
}

}  // namespace

void add_int8_kernels(KernelTable& table) {
  add_plain_kernel(table, quantize);
  add_plain_kernel(table, dequantize);
  add_plain_kernel(table, byte_max_pool);
  add_plain_kernel(table, int8_conv);
}

}  // namespace flatout::reference
