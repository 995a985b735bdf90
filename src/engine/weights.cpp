#include "engine/weights.h"

namespace flatout::inline engine {
namespace {

// Transposes each of the [rows][columns] matrices that `values` holds.
std::vector<float> transposed(std::vector<float> values, std::int64_t rows, std::int64_t columns) {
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

}  // namespace

void upload_weights(const Weights& weights, const std::vector<Parameter>& parameters,
                    State& state) {
  for (const Parameter& parameter : parameters) {
    const HostTensor& tensor = weights.at(parameter.name);
    // The largest tensors need no copy.
    state.write(parameter.name, parameter.type,
                parameter.transposed_pixels() == 1 ? tensor.values.data()
                                                   : to_device_layout(parameter, tensor).data());
  }
}

std::vector<float> to_device_layout(const Parameter& parameter, const HostTensor& tensor) {
  return transposed(tensor.values, parameter.type.channels(), parameter.transposed_pixels());
}

HostTensor to_file_layout(const Parameter& parameter, std::vector<float> values) {
  return {parameter.file_shape,
          transposed(std::move(values), parameter.transposed_pixels(), parameter.type.channels())};
}

}  // namespace flatout::inline engine
