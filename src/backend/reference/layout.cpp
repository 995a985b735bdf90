#include "ops/layout.h"

#include <cstring>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

void concat(const Concat& /*op*/, const Call& call) {
  float* y = call.args.out(0);
  for (std::int64_t row = 0; row < Rows(call.outputs[0], call).count; ++row) {
    for (int position = 0; position < call.inputs.size(); ++position) {
      const std::int64_t channels = call.inputs[position].channels();
      for (std::int64_t c = 0; c < channels; ++c) *y++ = call.args.in(position)[row * channels + c];
    }
  }
}

void channel_slice(const ChannelSlice& op, const Call& call) {
  const Rows rows(call.inputs[0], call);
  float* y = call.args.out(0);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    for (std::int64_t c = op.channels.begin; c < op.channels.end; ++c) {
      *y++ = call.args.in(0)[row * rows.channels + c];
    }
  }
}

// Where element `index` of a feature map lands when it is flattened.
std::int64_t flat_index(const TensorType& map, std::int64_t index) {
  const std::int64_t within = index % map.sample_elements();
  return index - within + within % map.channels() * map.sample_pixels() + within / map.channels();
}

void flatten(const Flatten& /*op*/, const Call& call) {
  for (std::int64_t i = 0; i < Rows(call.inputs[0], call).elements(); ++i) {
    call.args.out(0)[flat_index(call.inputs[0], i)] = call.args.in(0)[i];
  }
}

void flatten_grad(const FlattenGrad& /*op*/, const Call& call) {
  for (std::int64_t i = 0; i < Rows(call.outputs[0], call).elements(); ++i) {
    call.args.out(0)[i] = call.args.in(0)[flat_index(call.outputs[0], i)];
  }
}

void reshape(const Reshape& /*op*/, const Call& call) {
  std::memcpy(call.args.out(0), call.args.in(0), call.outputs[0].bytes());
}

}  // namespace

void add_layout_kernels(KernelTable& table) {
  add_plain_kernel(table, concat);
  add_plain_kernel(table, channel_slice);
  add_plain_kernel(table, flatten);
  add_plain_kernel(table, flatten_grad);
  add_plain_kernel(table, reshape);
}

}  // namespace flatout::reference
