#pragma once

#include <filesystem>
#include <string>

#include "flatout/observer.h"
#include "store/hub_settings.h"

namespace flatout {

// The local path of `file` in the Hugging Face repository `repository` ("owner/name", optionally
// with "@revision"), downloading it into the hub's usual cache if it is not there.
// Throws InputError, with what to do, if it cannot be had.
std::filesystem::path fetch_from_hub(const std::string& repository, const std::string& file,
                                     Observer& observer);

// The same, with settings that do not come from the environment.
std::filesystem::path fetch_from_hub(const std::string& repository, const std::string& file,
                                     Observer& observer, const HubSettings& settings);

}  // namespace flatout
