#include "hub/hub_settings.h"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "hub/environment.h"
#include "hub/published_hash.h"

namespace flatout::inline hub {
namespace {

bool is_true(const std::string& value) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"1", "on", "yes", "true"},
      [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

std::chrono::seconds patience(const char* name, std::chrono::seconds otherwise) {
  const std::string text = variable({name}, "0");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds >= 0)) {
    reject("{} is \"{}\"; set it to a number of seconds, or unset it", name, text);
  }
  if (seconds == 0) return otherwise;
  // People write huge values to mean "never", and libcurl ignores those past 24 days.
  constexpr double kDay = 24 * 60 * 60;
  return std::chrono::seconds(static_cast<int>(std::clamp(seconds, 1.0, kDay)));
}

}  // namespace

HubSettings hub_settings_from_environment() {
  HubSettings settings;
  settings.endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  const std::string home =
      variable({"HF_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  settings.cache = expand_home(variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home + "/hub"));
  settings.checked_hashes = checked_hashes_folder();
  settings.offline = is_true(variable({"HF_HUB_OFFLINE"}));
  if (!is_true(variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}))) {
    settings.token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    settings.token_file = expand_home(variable({"HF_TOKEN_PATH"}, home + "/token"));
  }
  settings.ca_file = trusted_certificates_file();
  settings.ca_folder = trusted_certificates_folder();
  settings.lookup_patience = patience("HF_HUB_ETAG_TIMEOUT", settings.lookup_patience);
  settings.download_patience = patience("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_patience);
  return settings;
}

std::string hub_token(const HubSettings& settings) {
  std::string token = settings.token;
  // A shared HF_HOME may hold someone else's unreadable token, and public models need none.
  if (token.empty() && ::access(settings.token_file.c_str(), R_OK) == 0) {
    token = read_file(settings.token_file, 10'000);
  }
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (!std::ranges::all_of(token, [](unsigned char byte) { return byte > ' ' && byte <= '~'; })) {
    reject("the token in {} has spaces or unprintable characters; copy it again",
           settings.token.empty() ? settings.token_file.string() : "HF_TOKEN");
  }
  return token;
}

}  // namespace flatout::inline hub
