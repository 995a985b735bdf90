#include "store/hub.h"

#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "store/download.h"
#include "store/hub_cache.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

struct Listing {
  std::string commit;
  std::string blob;
  std::int64_t bytes = -1;
};

// Large files redirect to a storage server, and the X-Linked headers describe them.
Listing parse_listing(const HttpResponse& response) {
  Listing listing{response.header("x-repo-commit"), response.header("x-linked-etag")};
  std::string size = response.header("x-linked-size");
  if (response.status == 200) {
    if (listing.blob.empty()) listing.blob = response.header("etag");
    if (size.empty()) size = response.header("content-length");
  }
  if (listing.blob.starts_with("W/")) listing.blob.erase(0, 2);
  std::erase(listing.blob, '"');
  std::from_chars(size.data(), size.data() + size.size(), listing.bytes);
  return listing;
}

class HubFetch {
 public:
  HubFetch(const HubFile& file, const HubSettings& settings, Observer& observer)
      : file_(file),
        settings_(settings),
        token_(hub_token(settings)),
        download_(file.name, observer, settings.first_retry_pause) {}

  fs::path into(const HubCacheEntry& entry) try {
    Listing listing;
    download_.with_retries([&] { listing = look_up(); });
    const fs::path blob = entry.prepare_blob(listing.blob);
    std::error_code absent;
    if (fs::file_size(blob, absent) != static_cast<std::uintmax_t>(listing.bytes)) {
      AtomicFile output(blob);
      // Asks by commit, so that a push in the meantime cannot mix two versions.
      download_.receive(
          request(listing.commit, settings_.download_patience), listing.bytes,
          [&](std::string_view bytes) { output.write(bytes.data(), bytes.size()); },
          [&](const HttpResponse& response) { explain(response); });
      output.commit();
    }
    return entry.publish(listing.blob, listing.commit);
  } catch (const NetworkError& error) {
    give_up(printable(error.what()),
            "check the network and any HF_ENDPOINT, HTTPS_PROXY or SSL_CERT_FILE setting, or "
            "download the file elsewhere and give its path");
  }

 private:
  Listing look_up() {
    const HttpResponse response = http_head(request(file_.revision, settings_.lookup_patience));
    if (response.status >= 400) explain(response);
    Listing listing = parse_listing(response);
    if (!is_commit_hash(listing.commit) || !is_blob_name(listing.blob) || listing.bytes < 0) {
      give_up("the reply lacks a valid commit, hash or size, so it is not the hub's",
              "check HF_ENDPOINT and any proxy or network sign-in page");
    }
    return listing;
  }

  HttpRequest request(std::string_view revision, std::chrono::seconds patience) {
    std::string segment;
    for (const char letter : revision) segment += letter == '/' ? "%2F" : std::string(1, letter);
    return {.url = fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, file_.repository, segment,
                               file_.name),
            .token = token_,
            .ca_file = settings_.ca_file,
            .ca_folder = settings_.ca_folder,
            .patience = patience,
            .heartbeat = download_.heartbeat()};
  }

  [[noreturn]] void explain(const HttpResponse& response) const {
    const std::string status = fmt::format("HTTP {}", response.status);
    const std::string code = response.header("x-error-code");
    if (code == "GatedRepo") {
      give_up("the model is gated (" + status + ")",
              "accept its terms on its page, and set HF_TOKEN to a token of that account");
    }
    if (code == "RevisionNotFound") {
      give_up("it has no revision \"" + file_.revision + "\"", "check the part after '@'");
    }
    if (code == "EntryNotFound") {
      give_up("the repository has no such file", "choose a model that has one");
    }
    // The hub answers 401 for a mistyped name too, so as not to reveal private ones.
    if (response.status == 401 || response.status == 403) {
      give_up("the model does not exist or access is denied (" + status + ")",
              token_.empty() ? "check the name, and for a private model set HF_TOKEN"
                             : "check the name, and that your token (HF_TOKEN) is valid for it");
    }
    if (response.status == 404) give_up("it was not found (" + status + ")", "check the name");
    throw status_error(response);
  }

  [[noreturn]] void give_up(const std::string& cause, std::string_view remedy) const {
    reject("cannot download {} of {} from {}: {}; {}", file_.name, file_.repository,
           settings_.endpoint, cause, remedy);
  }

  const HubFile& file_;
  const HubSettings& settings_;
  std::string token_;
  Download download_;
};

}  // namespace

fs::path fetch_from_hub(const std::string& repository, const std::string& file,
                        Observer& observer) {
  return fetch_from_hub(repository, file, observer, hub_settings_from_environment());
}

fs::path fetch_from_hub(const std::string& repository, const std::string& file, Observer& observer,
                        const HubSettings& settings) {
  const HubFile wanted = parse_hub_file(repository, file);
  const HubCacheEntry entry(settings.cache, wanted);
  if (const auto cached = entry.find()) return *cached;
  if (settings.offline) {
    reject(
        "{} of {} is not in the cache at {}, and HF_HUB_OFFLINE forbids downloading it; unset "
        "that, or give the path of a local copy",
        file, repository, settings.cache.string());
  }
  return HubFetch(wanted, settings, observer).into(entry);
}

}  // namespace flatout
