#pragma once

#include <span>
#include <string>

#include "formats/tensor_file.h"

namespace flatout::inline models {

// A weight of 8 or 4 bits, as a model file stores it. docs/reference/formats.md has the layout.
struct CodedWeight {
  int bits = 8;
  HostTensor codes;
  HostTensor scales;

  // `importance` weighs the error in each of a filter's columns. Only 4 bits need it.
  static CodedWeight of(const HostTensor& weight, int bits, std::span<const float> importance = {});
  HostTensor decoded(const std::vector<std::int64_t>& shape) const;

  void put_in(TensorFile& file, const std::string& name) const;
};

// Replaces a coded tensor of the file by its values. Leaves one that is not, or that does not fit.
void decode_in(TensorFile& file, const std::string& name, const std::vector<std::int64_t>& shape);

}  // namespace flatout::inline models
