#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/element_types.h"
#include "formats/pytorch/pickle.h"
#include "formats/tensor_file.h"

namespace flatout::inline formats {

// A block of elements that is stored outside the pickle, and that tensors may share.
struct Storage {
  std::string_view key;
  std::string_view class_name;  // such as "FloatStorage"
  std::uint64_t element_bytes = 0;
  std::uint64_t elements = 0;

  std::uint64_t bytes() const { return elements * element_bytes; }
};

// Where a tensor's elements lie in its storage. All are within it.
struct TensorView {
  std::string name;
  Storage storage;
  const ElementType* type = nullptr;
  std::uint64_t elements = 0;
  std::uint64_t offset = 0;  // in elements, as the strides are
  std::vector<std::uint64_t> shape;
  std::vector<std::uint64_t> strides;
};

bool is_storage(const PickleValue& value);
// These include tensors of the kinds that parse_tensor refuses.
bool is_tensor(const PickleValue& value);
bool is_scalar_tensor(const PickleValue& value);

// For values that pass the tests above. They throw Unusable.
Storage parse_storage(const PickleValue& value);
TensorView parse_tensor(std::string_view name, const PickleValue& value);

// Adds the tensor to `file` in row-major order. Throws Unusable if `storage` is of the wrong size.
void copy_tensor(const TensorView& view, std::string_view storage, TensorFile& file);

}  // namespace flatout::inline formats
