#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>

#include "data/source.h"
#include "data/sources/names.h"

namespace flatout::inline data {

// The sources of a data set's parts while they are being filled.
template <class Kind>
class PartSources {
 public:
  // Each source is made from the arguments when it is first used.
  template <class... Arguments>
  explicit PartSources(const Arguments&... arguments)
      : make_([=] { return std::make_shared<Kind>(arguments...); }) {}

  // What belongs to no part is for training.
  Kind& operator[](Part part) {
    std::shared_ptr<Kind>& source = parts_[std::min(part, Part::train)];
    if (!source) source = make_();
    return *source;
  }

  // Those that have samples.
  std::map<Part, std::shared_ptr<const Source>> sources() const {
    std::map<Part, std::shared_ptr<const Source>> filled(parts_.begin(), parts_.end());
    std::erase_if(filled, [](const auto& part) { return part.second->size() == 0; });
    return filled;
  }
  bool empty() const { return sources().empty(); }

 private:
  std::function<std::shared_ptr<Kind>()> make_;
  std::map<Part, std::shared_ptr<Kind>> parts_;
};

}  // namespace flatout::inline data
