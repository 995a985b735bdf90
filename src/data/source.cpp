#include "data/source.h"

#include "base/error.h"
#include "data/checksum.h"
#include "image/decoder.h"

namespace flatout::inline data {

void Record::open_in(Decoder& decoder) const {
  if (is_decoded()) {
    decoder.open(pixels, ruled);
  } else {
    decoder.open(encoded);
  }
}

std::uint64_t Source::content_key(std::int64_t /*index*/, const Record& record) const {
  return checksum(record.bytes());
}

std::uint64_t Source::sketch(std::int64_t index, Buffer& buffer) const {
  return content_key(index, read(index, buffer));
}

void Source::add_sample_of(std::string_view class_id, std::uint64_t group) {
  constexpr std::int64_t kMostSamples = 2'000'000'000;
  if (size() == kMostSamples) reject("the data has more than {} images; use a part", kMostSamples);
  auto known = class_of_id_.find(class_id);
  if (known == class_of_id_.end()) {
    known = class_of_id_.emplace(class_id, class_ids_.size()).first;
    class_ids_.emplace_back(class_id);
  }
  classes_.push_back(known->second);
  set_group(size() - 1, group);
}

void Source::set_group(std::int64_t index, std::uint64_t group) {
  if (group == 0 && groups_.empty()) return;
  groups_.resize(classes_.size());
  groups_[index] = group;
}

}  // namespace flatout::inline data
