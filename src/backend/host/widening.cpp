#include "backend/host/widening.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/half.h"

namespace flatout::inline backend {
namespace {

constexpr std::int64_t kCacheLine = 64;

template <class Half>
void convert_as(const void* from, void* to, bool widens, std::int64_t count) {
  if (widens) {
    const auto* narrow = static_cast<const Half*>(from);
    std::transform(narrow, narrow + count, static_cast<float*>(to),
                   [](Half value) { return static_cast<float>(value); });
  } else {
    const auto* wide = static_cast<const float*>(from);
    std::transform(wide, wide + count, static_cast<Half*>(to), Half::nearest);
  }
}

TensorType widened(TensorType type) {
  if (is_half(type.dtype)) type.dtype = DType::f32;
  return type;
}

// A 16-bit tensor's fp32 copy.
struct Copy {
  int position;
  DType dtype;
  std::int64_t elements;
  std::int64_t offset;

  void* in(void* memory) const { return static_cast<std::byte*>(memory) + offset; }
};

Copy place_copy(int position, const TensorType& type, std::int64_t& bytes) {
  const Copy copy{position, type.dtype, type.elements(), round_up(bytes, kCacheLine)};
  bytes = copy.offset + widened(type).bytes();
  return copy;
}

Packing widened_packing(Packing packing, const TensorType& type, const Convert& convert) {
  const Copy copy = place_copy(packing.input, type, packing.bytes);
  packing.enqueue = [=, pack = packing.enqueue,
                     wide = KernelArgs()](const KernelArgs& args) mutable {
    wide = args;
    wide.inputs[copy.position] = copy.in(args.packed);
    convert(args.inputs[copy.position], copy.dtype, copy.in(args.packed), DType::f32,
            copy.elements);
    pack(wide);
  };
  return packing;
}

}  // namespace

void convert_plainly(const void* from, DType from_type, void* to, DType to_type,
                     std::int64_t count) {
  const bool widens = to_type == DType::f32;
  const bool fp16 = (widens ? from_type : to_type) == DType::f16;
  (fp16 ? convert_as<Float16> : convert_as<BFloat16>)(from, to, widens, count);
}

bool has_half_floats(const Signature& node) {
  for (int position = 0; position < node.inputs.size(); ++position) {
    if (node.inputs.has(position) && is_half(node.inputs[position].dtype)) return true;
  }
  return !node.outputs.empty() && is_half(node.outputs[0].dtype);
}

Signature widened(const Signature& node) {
  std::vector<std::optional<TensorType>> inputs(node.inputs.size());
  for (int position = 0; position < node.inputs.size(); ++position) {
    if (node.inputs.has(position)) inputs[position] = widened(node.inputs[position]);
  }
  Signature wide{node.op, Operands(std::move(inputs)), {}};
  for (const TensorType& type : node.outputs) wide.outputs.push_back(widened(type));
  return wide;
}

Kernel with_rounding(const Signature& node, const Kernel& wide, const Convert& convert) {
  Kernel kernel = wide;
  std::vector<Copy> inputs;
  std::vector<Copy> outputs;
  for (int position = 0; position < node.inputs.size(); ++position) {
    if (!node.inputs.has(position) || !is_half(node.inputs[position].dtype)) continue;
    if (wide.packing && wide.packing->input == position) {
      kernel.packing = widened_packing(*wide.packing, node.inputs[position], convert);
    } else {
      inputs.push_back(place_copy(position, node.inputs[position], kernel.scratch_bytes));
    }
  }
  for (int position = 0; position < std::ssize(node.outputs); ++position) {
    if (!is_half(node.outputs[position].dtype)) continue;
    outputs.push_back(place_copy(position, node.outputs[position], kernel.scratch_bytes));
  }
  kernel.enqueue = [=, run = wide.enqueue, inner = KernelArgs()](const KernelArgs& args) mutable {
    inner = args;
    for (const Copy& copy : inputs) {
      inner.inputs[copy.position] = copy.in(args.scratch);
      convert(args.inputs[copy.position], copy.dtype, copy.in(args.scratch), DType::f32,
              copy.elements);
    }
    for (const Copy& copy : outputs) inner.outputs[copy.position] = copy.in(args.scratch);
    run(inner);
    for (const Copy& copy : outputs) {
      convert(copy.in(args.scratch), DType::f32, args.outputs[copy.position], copy.dtype,
              copy.elements);
    }
  };
  return kernel;
}

}  // namespace flatout::inline backend
