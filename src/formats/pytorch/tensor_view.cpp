// A pickled tensor is a call such as
//   torch._utils._rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks, flags)
// and a storage is the persistent id
//   ("storage", torch.FloatStorage, key, device, elements, part)
// where only the legacy format has `part`: None, or (key, offset, elements).

#include "formats/pytorch/tensor_view.h"

#include <algorithm>
#include <array>
#include <optional>

#include "formats/damage.h"
#include "formats/stored_shape.h"

namespace flatout::inline formats {
namespace {

using Kind = PickleValue::Kind;

constexpr std::size_t kMaxNameBytes = 1000;
constexpr int kMaxWrappers = 4;
// Far beyond any file, and small enough that sizes in bytes cannot overflow.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 48U;

struct TorchType {
  std::string_view name;
  std::uint64_t bytes;
  std::string_view element_type;  // empty if it can only be skipped
};

// Storage classes, and the dtypes that have none and come with untyped storage.
constexpr auto kTorchTypes = std::to_array<TorchType>({
    {"FloatStorage", 4, "F32"},     {"HalfStorage", 2, "F16"},
    {"BFloat16Storage", 2, "BF16"}, {"DoubleStorage", 8, "F64"},
    {"LongStorage", 8, "I64"},      {"IntStorage", 4, "I32"},
    {"ShortStorage", 2, "I16"},     {"CharStorage", 1, "I8"},
    {"ByteStorage", 1, "U8"},       {"BoolStorage", 1, "BOOL"},
    {"uint16", 2, "U16"},           {"uint32", 4, "U32"},
    {"ComplexFloatStorage", 8, ""}, {"ComplexDoubleStorage", 16, ""},
    {"QInt8Storage", 1, ""},        {"QUInt8Storage", 1, ""},
    {"QInt32Storage", 4, ""},       {"QUInt4x2Storage", 1, ""},
    {"QUInt2x4Storage", 1, ""},     {"UntypedStorage", 1, ""},
});

const TorchType* find_torch_type(std::string_view name) {
  const auto found = std::ranges::find(kTorchTypes, name, &TorchType::name);
  return found != kTorchTypes.end() ? &*found : nullptr;
}

// Empty for anything but a class or function of PyTorch's.
std::string_view torch_name(const PickleValue& value) {
  const bool ours = value.module == "torch" || value.module.starts_with("torch.");
  return value.kind == Kind::kGlobal && ours ? value.text : "";
}

struct Rebuild {
  std::string_view function;
  const PickleValue* arguments;

  bool is_dense() const {
    return function == "_rebuild_tensor" || function == "_rebuild_tensor_v2" ||
           function == "_rebuild_tensor_v3";
  }
};

// The call that makes the tensor itself, inside any Parameter, Variable or subclass.
std::optional<Rebuild> unwrap(const PickleValue& outermost) {
  const PickleValue* value = &outermost;
  for (int depth = 0; depth <= kMaxWrappers && value->kind == Kind::kObject; ++depth) {
    const std::string_view name = torch_name(*value->callee);
    const PickleValue& arguments = *value->arguments;
    if (name == "Parameter" || name == "Variable" || name.starts_with("_rebuild_parameter")) {
      // The earliest versions put the data in the state instead.
      const bool in_state = arguments.items.empty() && value->state != nullptr;
      value = &(in_state ? *value->state : arguments)[0];
    } else if (name.starts_with("_rebuild_from_type")) {
      return Rebuild{torch_name(arguments[0]), &arguments[2]};
    } else if (name.starts_with("_rebuild_")) {
      return Rebuild{name, &arguments};
    } else if (name.ends_with("Tensor") && value->state != nullptr) {
      return Rebuild{"_rebuild_tensor", value->state};
    } else {
      break;
    }
  }
  return std::nullopt;
}

[[noreturn]] void refuse_kind(std::string_view name, std::string_view function) {
  const auto refuse = [&](std::string_view fault, std::string_view remedy) {
    return Unusable(fmt::format("tensor {} {}", quote(name), fault), remedy);
  };
  if (function == "_rebuild_qtensor") {
    throw refuse("is quantized", "give the weights from before quantization");
  }
  if (function.starts_with("_rebuild_sparse")) {
    throw refuse("is sparse", "in PyTorch, apply .to_dense() to it and save again");
  }
  if (function.starts_with("_rebuild_meta")) {
    throw refuse("is on the meta device and has no values", "save a model that holds its weights");
  }
  throw refuse("is of a special kind, made by " + quote(function),
               "in PyTorch, save it as an ordinary tensor on the CPU");
}

std::uint64_t parse_size(const PickleValue& value) {
  if (value.kind != Kind::kInteger || value.integer < 0 || value.integer > kMaxSize) {
    damaged("it has a size, stride or offset that is no possible number");
  }
  return value.integer;
}

std::vector<std::uint64_t> parse_sizes(const PickleValue& value) {
  // torch.Size is a tuple that is pickled as a call.
  const bool wrapped = value.kind == Kind::kObject && torch_name(*value.callee) == "Size";
  const PickleValue& list = wrapped ? (*value.arguments)[0] : value;
  if (list.kind != Kind::kSequence) damaged("it has a shape or strides that are no tuple");
  std::vector<std::uint64_t> sizes;
  for (const PickleValue* item : list.items) sizes.push_back(parse_size(*item));
  return sizes;
}

const ElementType* parse_type(std::string_view name, std::string_view type_name) {
  const TorchType* type = find_torch_type(type_name);
  if (type == nullptr || type->element_type.empty()) {
    throw Unusable(
        fmt::format("tensor {} has the unsupported type {}", quote(name), quote(type_name)),
        "in PyTorch, convert it to float32 and save again");
  }
  return find_element_type(type->element_type);
}

void check_bounds(const TensorView& view) {
  if (view.elements == 0) return;
  const auto outside = [&] { damaged("tensor {} reaches beyond its storage", quote(view.name)); };
  const std::uint64_t available = view.storage.bytes() / view.type->bytes;
  if (view.offset >= available) outside();
  std::uint64_t room = available - 1 - view.offset;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    const std::uint64_t steps = view.shape[axis] - 1;
    if (steps > 0 && view.strides[axis] > room / steps) outside();
    room -= steps * view.strides[axis];
  }
}

// Converts the longest runs that are adjacent in storage, stepping through the axes before them.
void gather(const TensorView& view, const std::uint8_t* first, std::span<float> values) {
  std::size_t outer_axes = view.shape.size();
  std::uint64_t run = 1;
  while (outer_axes > 0 &&
         (view.shape[outer_axes - 1] == 1 || view.strides[outer_axes - 1] == run)) {
    run *= view.shape[--outer_axes];
  }
  std::vector<std::uint64_t> index(outer_axes);
  std::uint64_t position = 0;
  for (std::size_t done = 0; done < values.size(); done += run) {
    view.type->to_floats(first + position * view.type->bytes, values.subspan(done, run));
    for (std::size_t axis = outer_axes; axis-- > 0;) {
      position += view.strides[axis];
      if (++index[axis] < view.shape[axis]) break;
      position -= index[axis] * view.strides[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

bool is_storage(const PickleValue& value) {
  return value.kind == Kind::kPersistent && (*value.arguments)[0].is_text("storage");
}

bool is_tensor(const PickleValue& value) { return unwrap(value).has_value(); }

bool is_scalar_tensor(const PickleValue& value) {
  const auto rebuild = unwrap(value);
  return rebuild && rebuild->is_dense() && (*rebuild->arguments)[2].kind == Kind::kSequence &&
         (*rebuild->arguments)[2].items.empty();
}

Storage parse_storage(const PickleValue& value) {
  const PickleValue& id = *value.arguments;
  const TorchType* type = find_torch_type(torch_name(id[1]));
  if (type == nullptr) damaged("it has a storage of the unknown type {}", quote(id[1].text));
  if (id[2].kind != Kind::kText || id[2].text.size() > kMaxNameBytes) {
    damaged("it has a storage without a valid key");
  }
  return {id[2].text, type->name, type->bytes, parse_size(id[4])};
}

TensorView parse_tensor(std::string_view name, const PickleValue& value) {
  if (name.size() > kMaxNameBytes) {
    damaged("the name of tensor {} exceeds the limit of {} bytes", quote(name), kMaxNameBytes);
  }
  const Rebuild rebuild = unwrap(value).value();
  if (!rebuild.is_dense()) refuse_kind(name, rebuild.function);
  const PickleValue& arguments = *rebuild.arguments;
  if (!is_storage(arguments[0])) damaged("tensor {} has no storage", quote(name));
  const bool has_dtype = rebuild.function == "_rebuild_tensor_v3";
  if (!arguments[has_dtype ? 7 : 6].items.empty()) {
    throw Unusable(fmt::format("tensor {} is a lazily negated or conjugated view", quote(name)),
                   "in PyTorch, apply .clone() to it and save again");
  }

  TensorView view{.name = std::string(name),
                  .storage = parse_storage(arguments[0]),
                  .offset = parse_size(arguments[1]),
                  .shape = parse_sizes(arguments[2]),
                  .strides = parse_sizes(arguments[3])};
  view.type = parse_type(name, has_dtype ? arguments[6].text : view.storage.class_name);
  view.elements = count_elements(name, view.shape);
  if (view.strides.size() != view.shape.size()) {
    damaged("tensor {} has {} dimensions but {} strides", quote(name), view.shape.size(),
            view.strides.size());
  }
  const PickleValue& part = (*arguments[0].arguments)[5];
  if (part.kind == Kind::kSequence) view.offset += parse_size(part[1]);
  check_bounds(view);
  return view;
}

void copy_tensor(const TensorView& view, std::string_view storage, TensorFile& file) {
  if (storage.size() != view.storage.bytes()) {
    damaged("the storage of tensor {} has {} bytes instead of {}", quote(view.name), storage.size(),
            view.storage.bytes());
  }
  const auto* first = reinterpret_cast<const std::uint8_t*>(storage.data());
  if (view.elements > 0) first += view.offset * view.type->bytes;
  if (view.shape.empty() && view.type->to_integer != nullptr) {
    file.counters[view.name] = view.type->to_integer(first);
    return;
  }
  HostTensor& tensor = file.tensors[view.name];
  tensor.shape.assign(view.shape.begin(), view.shape.end());
  tensor.values.resize(view.elements);
  gather(view, first, tensor.values);
}

}  // namespace flatout::inline formats
