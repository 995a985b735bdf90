#include "data/samples.h"

#include "data/cache.h"
#include "data/source.h"

namespace flatout {

Samples::Samples(std::shared_ptr<const Source> source, std::vector<int> class_map)
    : source_(std::move(source)),
      class_map_(std::make_shared<std::vector<int>>(std::move(class_map))),
      cache_use_(std::make_shared<CacheUse>()) {}

std::int64_t Samples::size() const {
  if (chosen_) return static_cast<std::int64_t>(chosen_->size());
  return source_ ? source_->size() : 0;
}

int Samples::label(std::int64_t sample) const {
  return (*class_map_)[source_->class_of(index_in_source(sample))];
}

std::string Samples::name(std::int64_t sample) const {
  return source_->name(index_in_source(sample));
}

Samples Samples::subset(std::vector<std::uint32_t> samples) const {
  for (std::uint32_t& sample : samples)
    sample = static_cast<std::uint32_t>(index_in_source(sample));
  samples.shrink_to_fit();
  Samples part = *this;
  part.chosen_ = std::make_shared<std::vector<std::uint32_t>>(std::move(samples));
  return part;
}

}  // namespace flatout
