#include "data/samples.h"

#include <algorithm>
#include <atomic>

#include "data/cache.h"
#include "data/file_buffer.h"
#include "data/source.h"

namespace flatout::inline data {

Samples::Samples(std::shared_ptr<const Source> source, std::vector<int> class_map)
    : source_(std::move(source)),
      class_map_(std::make_shared<std::vector<int>>(std::move(class_map))),
      cache_use_(std::make_shared<CacheUse>()) {}

Samples::Samples(std::shared_ptr<const Source> source, std::vector<std::vector<int>> label_sets,
                 int classes)
    : source_(std::move(source)), classes_(classes), cache_use_(std::make_shared<CacheUse>()) {
  std::vector<std::int64_t> counts(classes);
  for (std::int64_t index = 0; index < source_->size(); ++index) {
    for (const int label : label_sets[source_->class_of(index)]) ++counts[label];
  }
  const auto commonest = static_cast<int>(std::ranges::max_element(counts) - counts.begin());
  std::vector<int> rarest;
  for (std::vector<int>& labels : label_sets) {
    std::ranges::sort(labels);
    rarest.push_back(labels.empty() ? commonest : std::ranges::min(labels, {}, [&](int label) {
      return counts[label];
    }));
  }
  class_map_ = std::make_shared<std::vector<int>>(std::move(rarest));
  label_sets_ = std::make_shared<std::vector<std::vector<int>>>(std::move(label_sets));
}

std::int64_t Samples::size() const {
  if (chosen_) return static_cast<std::int64_t>(chosen_->size());
  return source_ ? source_->size() : 0;
}

int Samples::label(std::int64_t sample) const {
  return (*class_map_)[source_->class_of(index_in_source(sample))];
}

std::span<const int> Samples::labels(std::int64_t sample) const {
  const int own = source_->class_of(index_in_source(sample));
  return label_sets_ ? std::span((*label_sets_)[own]) : std::span(&(*class_map_)[own], 1);
}

void Samples::append_marks(std::int64_t sample, std::vector<float>& marks) const {
  if (!label_sets_) return;
  const std::size_t start = marks.size();
  marks.resize(start + classes_);
  for (const int label : labels(sample)) marks[start + label] = 1;
}

bool Samples::are_clips() const { return source_ && source_->clips() != nullptr; }

std::string Samples::name(std::int64_t sample) const {
  return source_->name(index_in_source(sample));
}

std::uint64_t Samples::group(std::int64_t sample) const {
  return source_->group_of(index_in_source(sample));
}

Record Samples::read(std::int64_t sample, Buffer& buffer) const {
  const std::int64_t index = index_in_source(sample);
  const Record record = source_->read(index, buffer);
  if (content_keys_) {
    // A file may have been replaced since it was last read, but not what is in memory.
    const std::atomic_ref kept((*content_keys_)[index]);
    if (!source_->is_in_memory() || kept.load(std::memory_order_relaxed) == 0) {
      kept.store(source_->content_key(index, record), std::memory_order_relaxed);
    }
  }
  return record;
}

void Samples::keep_content_keys() {
  if (source_ && !content_keys_)
    content_keys_ = std::make_shared<std::vector<std::uint64_t>>(source_->size());
}

std::uint64_t Samples::content_key(std::int64_t sample) const {
  const std::int64_t index = index_in_source(sample);
  const auto kept = [&] {
    return std::atomic_ref((*content_keys_)[index]).load(std::memory_order_relaxed);
  };
  if (content_keys_ && kept() != 0) return kept();
  try {
    FileBuffer file;
    const Record record = read(sample, file.get());
    return content_keys_ ? kept() : source_->content_key(index, record);
  } catch (const BadImage&) {
    return 0;
  }
}

Samples Samples::whole_source() const {
  Samples all = *this;
  all.chosen_.reset();
  return all;
}

Samples Samples::subset(std::vector<std::uint32_t> samples) const {
  for (std::uint32_t& sample : samples)
    sample = static_cast<std::uint32_t>(index_in_source(sample));
  samples.shrink_to_fit();
  Samples part = *this;
  part.chosen_ = std::make_shared<std::vector<std::uint32_t>>(std::move(samples));
  return part;
}

}  // namespace flatout::inline data
