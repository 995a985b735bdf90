#include "data/rank_share.h"

#include <sstream>

#include "base/error.h"

namespace flatout::inline data {

RankShare::RankShare(std::int64_t samples, int batch_size, Group& group)
    : samples_(samples), batch_size_(batch_size), group_(group) {
  if (batch_size < group.size()) {
    reject("--batch-size {} is too small; give {} or more", batch_size, group.size());
  }
}

// The first ranks take what is left over, so no rank has more of a short batch than of a full one.
Range RankShare::rows_of(std::int64_t batch_size) const {
  const auto edge = [&](std::int64_t rank) {
    return batch_size / group_.size() * rank + std::min(rank, batch_size % group_.size());
  };
  return {edge(group_.rank()), edge(group_.rank() + 1)};
}

std::int64_t RankShare::count() const {
  return samples_ / batch_size_ * rows() + rows_of(samples_ % batch_size_).size();
}

std::int64_t RankShare::in_epoch(std::int64_t position) const {
  if (group_.size() == 1) return position;
  const std::int64_t start = position / rows() * batch_size_;
  return start + rows_of(std::min(batch_size_, samples_ - start)).begin + position % rows();
}

std::span<const int> RankShare::compare_notes(int size, std::vector<Fault>& faults) {
  if (group_.size() == 1) return {};
  struct Note {
    int size;
    bool has_faults;
  };
  sizes_.clear();
  bool any_fault = false;
  for (const Note& note : group_.gather(Note{size, !faults.empty()})) {
    sizes_.push_back(note.size);
    any_fault = any_fault || note.has_faults;
  }
  if (!any_fault) return sizes_;
  std::string own;
  for (const Fault& fault : faults) own += fmt::format("{} {}", fault.sample, fault.reason) + '\0';
  const std::vector<char> all = group_.join<char>(own);
  std::istringstream text(std::string(all.begin(), all.end()));
  faults.clear();
  for (Fault fault; std::getline(text >> fault.sample >> std::ws, fault.reason, '\0');)
    faults.push_back(fault);
  return sizes_;
}

}  // namespace flatout::inline data
