#include "report/event_records.h"

#include <bit>

namespace flatout::inline report {
namespace {

// Field numbers and values from TensorBoard's event.proto and summary.proto.
constexpr int kEventTime = 1;
constexpr int kEventStep = 2;
constexpr int kEventFileVersion = 3;
constexpr int kEventSummary = 5;
constexpr int kEventSessionLog = 7;
constexpr int kSessionLogStatus = 1;
constexpr int kSessionStart = 1;
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1;
constexpr int kValueNumber = 2;

enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

template <class Unsigned>
std::string little_endian(Unsigned value) {
  std::string bytes;
  for (std::size_t i = 0; i < sizeof value; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string key(int field, Wire wire) { return varint(field * 8 + static_cast<int>(wire)); }

std::string integer_field(int field, std::int64_t value) {
  return key(field, Wire::varint) + varint(value);
}

std::string float_field(int field, float value) {
  return key(field, Wire::fixed32) + little_endian(std::bit_cast<std::uint32_t>(value));
}

std::string double_field(int field, double value) {
  return key(field, Wire::fixed64) + little_endian(std::bit_cast<std::uint64_t>(value));
}

std::string bytes_field(int field, std::string_view value) {
  return (key(field, Wire::bytes) + varint(value.size())).append(value);
}

// CRC-32C, masked as TFRecord wants it. Bit by bit, since a whole run is about 150 kB.
std::string masked_crc(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0x82f63b78U : 0U);
  }
  return little_endian<std::uint32_t>(std::rotr(~crc, 15) + 0xa282ead8U);
}

std::string record(double time, const std::string& fields) {
  const std::string event = double_field(kEventTime, time) + fields;
  const std::string length = little_endian<std::uint64_t>(event.size());
  return length + masked_crc(length) + event + masked_crc(event);
}

}  // namespace

std::string opening_records(double time) {
  const std::string start = integer_field(kSessionLogStatus, kSessionStart);
  return record(time, bytes_field(kEventFileVersion, "brain.Event:2")) +
         record(time, bytes_field(kEventSessionLog, start));
}

std::string scalars_record(double time, std::int64_t step, std::initializer_list<Scalar> scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    const std::string number = float_field(kValueNumber, static_cast<float>(value));
    summary += bytes_field(kSummaryValue, bytes_field(kValueTag, tag) + number);
  }
  return record(time, integer_field(kEventStep, step) + bytes_field(kEventSummary, summary));
}

}  // namespace flatout::inline report
