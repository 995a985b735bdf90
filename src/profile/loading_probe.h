#pragma once

#include <filesystem>

#include "data/loader.h"
#include "profile/forecast.h"

namespace flatout::inline profile {

// Measures how one set loads, on a few of its images. Figures are this rank's.
class LoadingProbe {
 public:
  // Reads some images twice, the first time as cold as they happen to be, and keeps up to `room`.
  LoadingProbe(const Samples& samples, std::int64_t room, Context context);

  // With the cache that the options ask for, of which others have `taken` some already.
  Loading with(const LoaderOptions& options, std::int64_t taken = 0) const;
  // From a pack of shrunken pixels that lies in `folder`.
  Loading from_pack(const LoaderOptions& options, const std::filesystem::path& folder) const;
  // What the whole set would take in that cache.
  std::int64_t cached_bytes(const LoaderOptions& options) const;
  bool is_decoded() const;

 private:
  struct Passes {
    double first;
    double later;
  };
  Passes time_passes(const Samples& samples, LoaderOptions options) const;
  void look_at_clips();
  double mean_shrunken_bytes(const Preprocessing& input) const;

  Samples samples_;
  Context context_;
  Samples held_;
  std::vector<std::pair<int, int>> sizes_;  // of those
  int channels_ = 1;
  double mean_bytes_ = 0;
  Loading fetching_;
};

}  // namespace flatout::inline profile
