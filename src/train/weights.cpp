#include "train/weights.h"

namespace flatout {
namespace {

// Transposes each of the [rows][columns] matrices that `values` holds.
std::vector<float> transposed(const std::vector<float>& values, std::int64_t rows,
                              std::int64_t columns) {
  if (rows == 1 || columns == 1) return values;
  std::vector<float> result(values.size());
  for (std::size_t start = 0; start < values.size(); start += rows * columns) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        result[start + column * rows + row] = values[start + row * columns + column];
      }
    }
  }
  return result;
}

std::int64_t pixels_of(const Parameter& parameter) {
  return parameter.type.shape.size() == 4 ? parameter.type.sample_pixels() : 1;
}

}  // namespace

void upload_tensor(const HostTensor& tensor, const Parameter& parameter, State& state) {
  const std::vector<float> values =
      transposed(tensor.values, parameter.type.channels(), pixels_of(parameter));
  state.write(parameter.name, parameter.type, values.data());
}

void upload_weights(const Weights& weights, const std::vector<Parameter>& parameters,
                    State& state) {
  for (const Parameter& parameter : parameters) {
    upload_tensor(weights.at(parameter.name), parameter, state);
  }
}

Weights download_weights(const State& state, const std::vector<Parameter>& parameters) {
  Weights weights;
  for (const Parameter& parameter : parameters) {
    std::vector<float> values(parameter.type.elements());
    state.read(parameter.name, parameter.type, values.data());
    weights[parameter.name] = to_file_layout(parameter, values);
  }
  return weights;
}

HostTensor to_file_layout(const Parameter& parameter, const std::vector<float>& values) {
  return {parameter.file_shape,
          transposed(values, pixels_of(parameter), parameter.type.channels())};
}

}  // namespace flatout
