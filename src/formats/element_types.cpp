#include "formats/element_types.h"

#include <array>
#include <bit>
#include <cstring>
#include <type_traits>

#include "base/half.h"

namespace flatout::inline formats {
namespace {

static_assert(std::endian::native == std::endian::little, "stored tensors are little-endian");

template <class Stored, class Result>
Result load(const std::uint8_t* from) {
  Stored stored;
  std::memcpy(&stored, from, sizeof(Stored));
  return static_cast<Result>(stored);
}

template <class Stored>
void to_floats(const std::uint8_t* from, std::span<float> to) {
  for (float& value : to) {
    value = load<Stored, float>(from);
    from += sizeof(Stored);
  }
}

template <class Stored>
void from_floats(std::span<const float> from, std::uint8_t* to) {
  for (const float value : from) {
    Stored stored;
    if constexpr (std::is_class_v<Stored>) {
      stored = Stored::nearest(value);
    } else {
      stored = static_cast<Stored>(value);
    }
    std::memcpy(to, &stored, sizeof(Stored));
    to += sizeof(Stored);
  }
}

template <class Stored>
constexpr ElementType describe(std::string_view name) {
  ElementType type{name, sizeof(Stored), to_floats<Stored>, from_floats<Stored>, nullptr};
  if constexpr (std::is_integral_v<Stored>) type.to_integer = load<Stored, std::int64_t>;
  return type;
}

constexpr std::array kTypes{
    describe<float>("F32"),         describe<Float16>("F16"),      describe<BFloat16>("BF16"),
    describe<double>("F64"),        describe<std::int64_t>("I64"), describe<std::int32_t>("I32"),
    describe<std::int16_t>("I16"),  describe<std::int8_t>("I8"),   describe<std::uint32_t>("U32"),
    describe<std::uint16_t>("U16"), describe<std::uint8_t>("U8"),  describe<std::uint8_t>("BOOL")};

}  // namespace

const ElementType* find_element_type(std::string_view name) {
  for (const ElementType& type : kTypes) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

}  // namespace flatout::inline formats
