#include "ops/exchange.h"

#include "base/error.h"

namespace flatout::inline ops {
namespace {

double bytes_of(const TensorType& type, std::int64_t elements) {
  return static_cast<double>(TensorType{type.dtype, {elements}}.bytes());
}

}  // namespace

double AllReduce::bytes_sent(const Operands& inputs, const Group::Place& place) const {
  return 2.0 * static_cast<double>(inputs[0].bytes()) * (place.size - 1) / place.size;
}

std::vector<TensorType> AllGather::infer(const Operands& inputs) const {
  TensorType all = inputs[0];
  all.shape[0] *= ranks;
  return {all};
}

double AllGather::bytes_sent(const Operands& inputs, const Group::Place& place) const {
  return static_cast<double>(inputs[0].bytes()) * (place.size - 1);
}

std::vector<TensorType> ReduceParts::infer(const Operands& inputs) const {
  if (parts.back().end != inputs[0].elements()) {
    reject("the parts cover {} elements, but the input is {}", parts.back().end,
           to_string(inputs[0]));
  }
  return {{inputs[0].dtype, {parts[rank].size()}}};
}

double ReduceParts::bytes_sent(const Operands& inputs, const Group::Place& place) const {
  return bytes_of(inputs[0], inputs[0].elements() - parts[place.rank].size());
}

double ShareParts::bytes_sent(const Operands& inputs, const Group::Place& place) const {
  return bytes_of(inputs[0], parts[place.rank].size()) * (place.size - 1);
}

std::vector<TensorType> Bundle::infer(const Operands& inputs) const {
  std::int64_t elements = 0;
  for (int position = 0; position < inputs.size(); ++position) {
    inputs.expect(position, {DType::f32, inputs[position].shape}, "input");
    elements += inputs[position].elements();
  }
  return {{DType::f32, {elements}}};
}

std::vector<TensorType> Unbundle::infer(const Operands& inputs) const {
  std::int64_t elements = 0;
  for (const TensorType& type : types) elements += type.elements();
  inputs.expect(0, {DType::f32, {elements}}, "bundle");
  return types;
}

std::vector<TensorType> MergeMoments::infer(const Operands& inputs) const {
  const std::int64_t runs = 2 * inputs.of_rank(kShares, 1, "shares").elements();
  const TensorType moment{DType::f32, {inputs[kMoments].elements() / runs}};
  inputs.expect(kMoments, {DType::f32, {runs * moment.elements()}}, "moments");
  return {moment, moment};
}

}  // namespace flatout::inline ops
