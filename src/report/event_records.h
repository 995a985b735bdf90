#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace flatout::inline report {

// The bytes of an event file: TFRecords, each holding one protocol buffer of type Event.
// Times are in seconds since 1970.

struct Scalar {
  std::string_view tag;
  double value = 0;
};

// What a file starts with. It tells a reader to forget what it has from the run's earlier files.
std::string opening_records(double time);

std::string scalars_record(double time, std::int64_t step, std::initializer_list<Scalar> scalars);

}  // namespace flatout::inline report
