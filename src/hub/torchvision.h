#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "flatout/observer.h"

namespace flatout::inline hub {

// The local path of a file that torchvision publishes, such as "googlenet-1378be20.pth",
// downloading it into PyTorch's usual cache if it is not there.
// Throws InputError, with what to do, if it cannot be had.
std::filesystem::path fetch_from_torchvision(const std::string& file, Observer& observer);

struct TorchvisionSettings {
  std::string url;  // of the folder on the server, without a closing slash
  std::filesystem::path cache;
  std::filesystem::path checked_hashes;  // see has_published_hash
  std::string ca_file;
  std::string ca_folder;
  std::chrono::microseconds second{1'000'000};  // as in HubSettings
};

// docs/reference/hub.md lists the variables.
TorchvisionSettings torchvision_settings_from_environment();

std::filesystem::path fetch_from_torchvision(const std::string& file, Observer& observer,
                                             const TorchvisionSettings& settings);

}  // namespace flatout::inline hub
