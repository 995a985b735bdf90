#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "flatout/observer.h"
#include "hub/hub_settings.h"

namespace flatout::inline hub {

// A model's repository on the Hugging Face hub, by way of the hub's usual cache. All files come
// from one commit: that of the first which is found or fetched.
class HubRepository {
 public:
  // `name` is "owner/name", optionally with "@revision".
  HubRepository(std::string name, Observer& observer,
                HubSettings settings = hub_settings_from_environment());

  // Without the network.
  bool is_cached(const std::string& file);

  // The local path of the file, which is downloaded unless the cache has it with the right hash.
  // Throws InputError, with what to do, if it cannot be had.
  std::filesystem::path fetch(const std::string& file);

  // Nothing if the repository has no such file, which the cache then remembers. Call it after
  // another file has settled the commit.
  std::optional<std::filesystem::path> fetch_if_present(const std::string& file);

 private:
  std::string name_;
  Observer& observer_;
  HubSettings settings_;
  std::string commit_;
};

}  // namespace flatout::inline hub
