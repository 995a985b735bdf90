#include "store/torchvision.h"

#include <nettle/sha2.h>

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "store/download.h"
#include "store/environment.h"
#include "store/hub_cache.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPublishedAt = "https://download.pytorch.org/models";

// The start of the file's SHA-256, which its name carries between the last '-' and the extension.
std::string checksum_in_name(const std::string& file) {
  const std::string stem = fs::path(file).stem();
  const std::size_t dash = stem.rfind('-');
  std::string digits = dash == std::string::npos ? "" : stem.substr(dash + 1);
  if (!is_blob_name(file) || digits.size() < 8 ||
      digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    reject("\"{}\" is not the name of a torchvision file; write one like googlenet-1378be20.pth",
           printable(file));
  }
  return digits;
}

class Sha256 {
 public:
  Sha256() { sha256_init(&state_); }

  void add(std::string_view bytes) {
    sha256_update(&state_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  }

  std::string finish_as_hex() {
    std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
    sha256_digest(&state_, digest.size(), digest.data());
    std::string text;
    for (const std::uint8_t byte : digest) text += fmt::format("{:02x}", byte);
    return text;
  }

 private:
  sha256_ctx state_{};
};

// Each process fills a file of its own and renames it once checked, so two at once need no lock.
void download_checked(const fs::path& path, const std::string& checksum, Observer& observer,
                      const TorchvisionSettings& settings) {
  const std::string name = path.filename();
  Download download(name, observer, settings.first_retry_pause);
  AtomicFile output(path);
  Sha256 hash;
  download.receive(
      {.url = settings.url + "/" + name,
       .ca_file = settings.ca_file,
       .ca_folder = settings.ca_folder,
       .heartbeat = download.heartbeat()},
      std::nullopt,
      [&](std::string_view bytes) {
        output.write(bytes.data(), bytes.size());
        hash.add(bytes);
      },
      [](const HttpResponse& response) { throw status_error(response); });
  const std::string found = hash.finish_as_hex().substr(0, checksum.size());
  if (found != checksum) {
    throw NetworkError(
        fmt::format("the SHA-256 of what came starts with {} instead of {}", found, checksum),
        false);
  }
  output.commit();
}

}  // namespace

TorchvisionSettings torchvision_settings_from_environment() {
  const std::string home =
      variable({"TORCH_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/torch");
  TorchvisionSettings settings{.url = variable({"FLATOUT_TORCHVISION_URL"}, kPublishedAt),
                               .cache = expand_home(home) / "hub" / "checkpoints",
                               .ca_file = trusted_certificates_file(),
                               .ca_folder = trusted_certificates_folder()};
  settings.url.erase(settings.url.find_last_not_of('/') + 1);
  return settings;
}

fs::path fetch_from_torchvision(const std::string& file, Observer& observer) {
  return fetch_from_torchvision(file, observer, torchvision_settings_from_environment());
}

fs::path fetch_from_torchvision(const std::string& file, Observer& observer,
                                const TorchvisionSettings& settings) {
  const std::string checksum = checksum_in_name(file);
  fs::path path = settings.cache / file;
  std::error_code absent;
  if (fs::is_regular_file(path, absent)) return path;
  create_cache_folder(settings.cache, "TORCH_HOME");
  try {
    download_checked(path, checksum, observer, settings);
  } catch (const NetworkError& error) {
    reject(
        "cannot download {} from {}: {}; check the network and any FLATOUT_TORCHVISION_URL, "
        "HTTPS_PROXY or SSL_CERT_FILE setting, or fetch {}/{} by hand and put it in {}",
        file, settings.url, printable(error.what()), kPublishedAt, file, settings.cache.string());
  }
  return path;
}

}  // namespace flatout
