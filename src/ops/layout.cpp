#include "ops/layout.h"

#include "base/error.h"
#include "graph/derivation.h"

namespace flatout::inline ops {
namespace {

TensorType flattened(const TensorType& x) { return {x.dtype, {x.shape[0], x.sample_elements()}}; }

}  // namespace

std::vector<TensorType> Concat::infer(const Operands& inputs) const {
  TensorType joined = inputs[0];
  for (int position = 1; position < inputs.size(); ++position) {
    const TensorType& part = inputs[position];
    if (part != inputs[0].with_channels(part.channels())) {
      reject("input {} is {}, but must match the first, {}, in all but its channels", position + 1,
             to_string(part), to_string(inputs[0]));
    }
    joined.shape.back() += part.channels();
  }
  return {joined};
}

void Concat::differentiate(Derivation& derivation) const {
  Range channels;
  for (int position = 0; position < derivation.input_count(); ++position) {
    channels = {channels.end, channels.end + derivation.input_shape(position).back()};
    derivation.give(position, ChannelSlice(channels), {derivation.output_gradient()});
  }
}

std::string ChannelSlice::attributes() const {
  return fmt::format("{} to {}", channels.begin, channels.end);
}

std::vector<TensorType> ChannelSlice::infer(const Operands& inputs) const {
  if (channels.begin < 0 || channels.size() < 1 || channels.end > inputs[0].channels()) {
    reject("input {} has no channels {}", to_string(inputs[0].shape), attributes());
  }
  return {inputs[0].with_channels(channels.size())};
}

std::vector<TensorType> Flatten::infer(const Operands& inputs) const {
  return {flattened(inputs[0])};
}

void Flatten::differentiate(Derivation& derivation) const {
  derivation.give(0, FlattenGrad(derivation.input_shape(0)), {derivation.output_gradient()});
}

std::vector<TensorType> FlattenGrad::infer(const Operands& inputs) const {
  const TensorType dx{inputs[0].dtype, x_shape};
  inputs.expect(0, flattened(dx), "gradient");
  return {dx};
}

std::vector<TensorType> Reshape::infer(const Operands& inputs) const {
  const TensorType y{inputs[0].dtype, shape};
  if (y.elements() != inputs[0].elements()) {
    reject("input {} has {} elements, but {} takes {}", to_string(inputs[0].shape),
           inputs[0].elements(), to_string(shape), y.elements());
  }
  return {y};
}

void Reshape::differentiate(Derivation& derivation) const {
  derivation.give(0, Reshape(derivation.input_shape(0)), {derivation.output_gradient()});
}

}  // namespace flatout::inline ops
