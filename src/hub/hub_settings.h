#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace flatout::inline hub {

struct HubSettings {
  std::string endpoint;  // without a closing slash
  std::filesystem::path cache;
  std::filesystem::path checked_hashes;  // see has_published_hash
  bool offline = false;
  std::string token;
  std::filesystem::path token_file;  // read only when a download needs it and `token` is empty
  std::string ca_file;
  std::string ca_folder;
  std::chrono::seconds lookup_patience{10};
  std::chrono::seconds download_patience{10};
  std::chrono::microseconds second{1'000'000};  // of the pauses between attempts; tests shorten it
};

// From the variables that huggingface_hub reads, with its defaults; docs/reference/hub.md lists
// them.
HubSettings hub_settings_from_environment();

// Empty if there is none.
std::string hub_token(const HubSettings& settings);

}  // namespace flatout::inline hub
