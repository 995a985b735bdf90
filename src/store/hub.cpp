#include "store/hub.h"

#include <charconv>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "store/http.h"
#include "store/hub_cache.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

constexpr int kAttempts = 4;
constexpr double kSecondsBetweenReports = 0.1;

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

class Download {
 public:
  Download(const HubFile& file, const HubSettings& settings, Observer& observer)
      : file_(file),
        settings_(settings),
        observer_(observer),
        token_(hub_token(settings)),
        progress_{.activity = "downloading " + file.name, .unit = "B"} {}

  fs::path into(const HubCacheEntry& entry) {
    Listing listing;
    with_retries([&] { listing = look_up(); });
    const fs::path blob = entry.prepare_blob(listing.blob);
    std::error_code absent;
    if (fs::file_size(blob, absent) != static_cast<std::uintmax_t>(listing.bytes)) {
      progress_.total = listing.bytes;
      AtomicFile output(blob);
      with_retries([&] { receive_rest(listing, output); });
      output.commit();
      observer_.progress(progress_);
    }
    return entry.publish(listing.blob, listing.commit);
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

  // Asks by commit, so that a push in the meantime cannot mix two versions.
  void receive_rest(const Listing& listing, AtomicFile& output) {
    const auto receive = [&](std::string_view bytes) {
      if (std::ssize(bytes) > listing.bytes - progress_.done) {
        throw NetworkError(fmt::format("more than the {} bytes announced came", listing.bytes),
                           false);
      }
      output.write(bytes.data(), bytes.size());
      progress_.done += std::ssize(bytes);
    };
    const HttpResponse response =
        http_get(request(listing.commit, settings_.download_patience), progress_.done, receive);
    if (response.status != 200 && response.status != 206) explain(response);
    if (progress_.done != listing.bytes) {
      throw NetworkError(fmt::format("only {} of {} bytes came", progress_.done, listing.bytes),
                         true);
    }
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
            .heartbeat = [this] {
              if (since_report_.every(kSecondsBetweenReports)) observer_.progress(progress_);
            }};
  }

  void with_retries(const std::function<void()>& action) {
    for (int failures = 0;;) {
      const std::int64_t done_before = progress_.done;
      try {
        return action();
      } catch (const NetworkError& error) {
        // A link that keeps dropping still gets there, as long as each attempt gains ground.
        failures = progress_.done - done_before > progress_.total / 100 ? 1 : failures + 1;
        if (!error.transient || failures == kAttempts) {
          give_up(printable(error.what()),
                  "check the network and any HF_ENDPOINT, HTTPS_PROXY or SSL_CERT_FILE setting, or "
                  "download the file elsewhere and give its path");
        }
        observer_.warning(
            fmt::format("{}: {}; trying again", progress_.activity, printable(error.what())));
        std::this_thread::sleep_for(settings_.first_retry_pause * (1 << (failures - 1)));
      }
    }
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
    throw NetworkError("the server answered " + status,
                       response.status >= 500 || response.status == 429 || response.status == 408);
  }

  [[noreturn]] void give_up(const std::string& cause, std::string_view remedy) const {
    reject("cannot download {} of {} from {}: {}; {}", file_.name, file_.repository,
           settings_.endpoint, cause, remedy);
  }

  const HubFile& file_;
  const HubSettings& settings_;
  Observer& observer_;
  std::string token_;
  Progress progress_;
  Stopwatch since_report_;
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
  return Download(wanted, settings, observer).into(entry);
}

}  // namespace flatout
