#include "ops/layout.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/layout.h"

namespace flatout::cpu {
namespace {

Kernel concat(const Concat& /*op*/, const Signature& node, Workers workers) {
  std::vector<std::int64_t> widths(node.inputs.size());
  for (int position = 0; position < node.inputs.size(); ++position) {
    widths[position] = node.inputs[position].channels();
  }
  const std::int64_t channels = node.outputs[0].channels();
  const std::int64_t pixels = node.outputs[0].sample_pixels();
  return {[=](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * pixels, channels, [&](Range rows) {
      float* to = args.out(0) + rows.begin * channels;
      for (std::size_t position = 0; position < widths.size(); ++position) {
        const std::int64_t width = widths[position];
        copy_rows(args.in(position) + rows.begin * width, width, rows.size(), width, to, channels);
        to += width;
      }
    });
  }};
}

Kernel channel_slice(const ChannelSlice& op, const Signature& node, Workers workers) {
  const std::int64_t channels = node.inputs[0].channels();
  const std::int64_t pixels = node.inputs[0].sample_pixels();
  return {[=, kept = op.channels](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * pixels, kept.size(), [&](Range rows) {
      copy_rows(args.in(0) + rows.begin * channels + kept.begin, channels, rows.size(), kept.size(),
                args.out(0) + rows.begin * kept.size(), kept.size());
    });
  }};
}

// Each sample is a matrix of `rows` by `columns`.
Kernel transpose_samples(std::int64_t rows, std::int64_t columns, Workers workers) {
  return {[=](const KernelArgs& args) {
    const std::int64_t length = rows * columns;
    workers.run_ranges(args.step->samples, length, [&](Range samples) {
      for (std::int64_t at = samples.begin * length; at < samples.end * length; at += length) {
        transpose(args.in(0) + at, columns, rows, columns, args.out(0) + at, rows);
      }
    });
  }};
}

Kernel flatten(const Flatten& /*op*/, const Signature& node, Workers workers) {
  return transpose_samples(node.inputs[0].sample_pixels(), node.inputs[0].channels(), workers);
}

Kernel flatten_grad(const FlattenGrad& /*op*/, const Signature& node, Workers workers) {
  return transpose_samples(node.outputs[0].channels(), node.outputs[0].sample_pixels(), workers);
}

Kernel reshape(const Reshape& /*op*/, const Signature& node, Workers workers) {
  const auto enqueue = [=, elements = node.outputs[0].elements()](const KernelArgs& args) {
    if (args.in(0) == args.out(0)) return;
    workers.run_ranges(elements, 1, [&](Range range) {
      std::copy_n(args.in(0) + range.begin, range.size(), args.out(0) + range.begin);
    });
  };
  return {enqueue, 0, {{0, 0}}};
}

}  // namespace

void add_layout_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, concat);
  add_kernel(table, workers, channel_slice);
  add_kernel(table, workers, flatten);
  add_kernel(table, workers, flatten_grad);
  add_kernel(table, workers, reshape);
}

}  // namespace flatout::cpu
