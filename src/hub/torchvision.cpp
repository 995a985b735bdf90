#include "hub/torchvision.h"

#include "base/error.h"
#include "base/files.h"
#include "flatout/text.h"
#include "formats/other_formats.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/hub_cache.h"
#include "hub/published_hash.h"

namespace flatout::inline hub {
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

// Each process fills a file of its own and renames it once checked, so two at once need no lock.
void download_checked(const fs::path& path, const std::string& checksum, Observer& observer,
                      const TorchvisionSettings& settings) {
  const std::string name = path.filename();
  Download download(name, observer, settings.second);
  AtomicFile output(path);
  PublishedHash hash(checksum);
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
  if (!hash.matches())
    throw NetworkError("the SHA-256 of what came does not start with " + checksum, false);
  output.commit();
}

// People put their own weights into this cache, so such a file is never replaced. A zip's CRCs will
// show whether it is damaged. The legacy layout has none.
void judge_stranger(const fs::path& path, Observer& observer) {
  const MappedFile file(path);
  if (!starts_as_zip({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()})) {
    reject(
        "{} lacks the SHA-256 that its name gives, so it is damaged or another file; delete it to "
        "download it again, or if it is your own, give its path",
        path.string());
  }
  observer.warning(
      path.string() +
      " holds other weights than torchvision published; move it away to download those");
}

}  // namespace

TorchvisionSettings torchvision_settings_from_environment() {
  const std::string home =
      variable({"TORCH_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/torch");
  TorchvisionSettings settings{.url = variable({"FLATOUT_TORCHVISION_URL"}, kPublishedAt),
                               .cache = expand_home(home) / "hub" / "checkpoints",
                               .checked_hashes = checked_hashes_folder(),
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
  if (fs::is_regular_file(path, absent)) {
    if (!has_published_hash(path, checksum, settings.checked_hashes))
      judge_stranger(path, observer);
    return path;
  }
  create_cache_folder(settings.cache, "TORCH_HOME");
  try {
    download_checked(path, checksum, observer, settings);
  } catch (const NetworkError& error) {
    reject(
        "cannot download {} from {}: {}; check the network and any FLATOUT_TORCHVISION_URL, "
        "HTTPS_PROXY or SSL_CERT_FILE setting, or fetch {}/{} by hand and put it in {}",
        file, without_credentials(settings.url), printable(error.what()), kPublishedAt, file,
        settings.cache.string());
  }
  return path;
}

}  // namespace flatout::inline hub
