#include "hub/hub.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "flatout/text.h"
#include "hub/download.h"
#include "hub/hub_cache.h"
#include "hub/published_hash.h"

namespace flatout::inline hub {
namespace {

namespace fs = std::filesystem;

class NoSuchFile : public InputError {
 public:
  using InputError::InputError;
};

struct Listing {
  std::string commit;
  std::string blob;
  std::optional<std::int64_t> bytes;
};

// Most files redirect to where they are stored, and the X-Linked headers describe them.
Listing parse_listing(const HttpResponse& response) {
  Listing listing{response.header("x-repo-commit"), response.header("x-linked-etag")};
  std::string size = response.header("x-linked-size");
  if (response.status == 200) {
    if (listing.blob.empty()) listing.blob = response.header("etag");
    if (size.empty()) size = response.header("content-length");
  }
  if (listing.blob.starts_with("W/")) listing.blob.erase(0, 2);
  std::erase(listing.blob, '"');
  std::int64_t bytes = -1;
  std::from_chars(size.data(), size.data() + size.size(), bytes);
  if (bytes >= 0) listing.bytes = bytes;
  return listing;
}

class HubFetch {
 public:
  // With a `commit`, the file's revision is not looked up again.
  HubFetch(const HubFile& file, std::string commit, const HubSettings& settings, Observer& observer)
      : file_(file),
        entry_(settings.cache, file),
        commit_(std::move(commit)),
        settings_(settings),
        download_(file.name, observer, settings.second) {}

  const std::string& commit() const { return commit_; }

  fs::path run() try {
    if (!is_sent_in_clear(settings_.endpoint)) token_ = hub_token(settings_);
    Listing listing;
    download_.with_retries([&] { listing = look_up(); });
    commit_ = listing.commit;
    const fs::path blob = entry_.prepare_blob(listing.blob);
    if (!is_whole(blob, listing)) download(blob, listing);
    return entry_.publish(listing.blob, commit_);
  } catch (const NetworkError& error) {
    give_up(printable(error.what()),
            error.wait > 0 ? "try again later, or set HF_TOKEN for a higher limit"
                           : "check the network and any HF_ENDPOINT, HTTPS_PROXY or SSL_CERT_FILE "
                             "setting, or download the file elsewhere and give its path");
  }

 private:
  Listing look_up() {
    const auto ask = [&] { return http_head(request(settings_.lookup_patience), "x-linked-etag"); };
    HttpResponse response = ask();
    // Without encryption, only a server that needs it gets HF_TOKEN, and none gets the stored
    // login.
    if (is_denial(response) && token_.empty() && !settings_.token.empty()) {
      token_ = hub_token(settings_);
      response = ask();
    }
    if (response.status >= 400) explain(response);
    Listing listing = parse_listing(response);
    if (!is_commit_hash(listing.commit) || !is_blob_name(listing.blob) ||
        (!listing.bytes && !PublishedHash::is_one(listing.blob))) {
      give_up("the reply lacks a valid commit, hash or size, so it is not the hub's",
              "check HF_ENDPOINT and any proxy or network sign-in page");
    }
    if (is_commit_hash(revision()) && listing.commit != revision()) {
      give_up(fmt::format("commit {} was asked for, but {} came", revision(), listing.commit),
              fmt::format("check HF_ENDPOINT, or delete {} to get the newest version",
                          entry_.folder().string()));
    }
    return listing;
  }

  bool is_whole(const fs::path& blob, const Listing& listing) const {
    std::error_code absent;
    if (!fs::is_regular_file(blob, absent)) return false;
    return PublishedHash::is_one(listing.blob)
               ? has_published_hash(blob, listing.blob, settings_.checked_hashes)
               : listing.bytes == static_cast<std::int64_t>(fs::file_size(blob));
  }

  void download(const fs::path& blob, const Listing& listing) {
    AtomicFile output(blob);
    PublishedHash hash(listing.blob);
    download_.receive(
        request(settings_.download_patience), listing.bytes,
        [&](std::string_view bytes) {
          output.write(bytes.data(), bytes.size());
          hash.add(bytes);
        },
        [&](const HttpResponse& response) { explain(response); });
    if (PublishedHash::is_one(listing.blob) && !hash.matches()) {
      give_up("what came does not have the announced checksum " + listing.blob,
              "try again, and if it fails again, check HF_ENDPOINT and any proxy");
    }
    output.commit();
  }

  // A commit as soon as one is known, so that a push in the meantime cannot mix two versions.
  const std::string& revision() const { return commit_.empty() ? file_.revision : commit_; }

  static bool is_denial(const HttpResponse& response) {
    return response.status == 401 || response.status == 403;
  }

  HttpRequest request(std::chrono::seconds patience) {
    std::string segment;
    for (const char letter : revision()) segment += letter == '/' ? "%2F" : std::string(1, letter);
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
    if (code == "RevisionNotFound" && revision() != file_.revision) {
      give_up("it no longer has the commit " + commit_,
              fmt::format("delete {} to get the newest version", entry_.folder().string()));
    }
    if (code == "RevisionNotFound") {
      give_up("it has no revision \"" + file_.revision + "\"", "check the part after '@'");
    }
    if (code == "EntryNotFound") {
      throw NoSuchFile(failure("the repository has no such file", "choose a model that has one"));
    }
    // The hub answers 401 for a mistyped name too, so as not to reveal private ones.
    if (is_denial(response)) {
      give_up("the model does not exist or access is denied (" + status + ")",
              token_.empty() ? "check the name, and for a private model set HF_TOKEN"
                             : "check the name, and that your token (HF_TOKEN) is valid for it");
    }
    if (response.status == 404) give_up("it was not found (" + status + ")", "check the name");
    throw status_error(response);
  }

  std::string failure(const std::string& cause, std::string_view remedy) const {
    return fmt::format("cannot download {} of {} from {}: {}; {}", file_.name, file_.repository,
                       without_credentials(settings_.endpoint), cause, remedy);
  }

  [[noreturn]] void give_up(const std::string& cause, std::string_view remedy) const {
    throw InputError(failure(cause, remedy));
  }

  const HubFile& file_;
  HubCacheEntry entry_;
  std::string commit_;
  const HubSettings& settings_;
  std::string token_;
  Download download_;
};

// `cp -RL` turns a link into a copy of its blob. Such a file is not ours to replace.
void check_copy(const fs::path& file, const HubCacheEntry& entry, const HubSettings& settings) {
  std::vector<std::string> hashes = entry.blobs_like(file);
  std::erase_if(hashes, [](const std::string& name) { return !PublishedHash::is_one(name); });
  const auto fits = [&](const std::string& hash) {
    return has_published_hash(file, hash, settings.checked_hashes);
  };
  if (hashes.empty() || std::ranges::any_of(hashes, fits)) return;
  reject("{} is damaged, as it fails its checksum; copy it again, or delete it to download it",
         file.string());
}

}  // namespace

HubRepository::HubRepository(std::string name, Observer& observer, HubSettings settings)
    : name_(std::move(name)), observer_(observer), settings_(std::move(settings)) {}

bool HubRepository::is_cached(const std::string& file) {
  const auto cached = HubCacheEntry(settings_.cache, parse_hub_file(name_, file)).find(commit_);
  if (!cached || cached->dead) return false;
  commit_ = cached->commit;
  return true;
}

fs::path HubRepository::fetch(const std::string& file) {
  const HubFile wanted = parse_hub_file(name_, file);
  const HubCacheEntry entry(settings_.cache, wanted);
  const auto cached = entry.find(commit_);
  std::string problem =
      fmt::format("{} of {} is not in the cache at {}", file, name_, settings_.cache.string());
  if (cached && cached->dead) {
    problem =
        cached->path.string() + " is a dead link (a cache must be copied whole, or with cp -RL)";
  } else if (cached) {
    commit_ = cached->commit;
    if (cached->blob.empty()) check_copy(cached->path, entry, settings_);
    if (!PublishedHash::is_one(cached->blob) ||
        has_published_hash(cached->path, cached->blob, settings_.checked_hashes)) {
      return cached->path;
    }
    problem = cached->path.string() + " is damaged, as it fails its checksum";
  }
  if (settings_.offline) {
    reject(
        "{}, and HF_HUB_OFFLINE forbids downloading it; unset that, or give the path of a local "
        "copy",
        problem);
  }
  if (cached) observer_.warning(problem + "; downloading it again");
  HubFetch download(wanted, commit_, settings_, observer_);
  fs::path path = download.run();
  commit_ = download.commit();
  return path;
}

std::optional<fs::path> HubRepository::fetch_if_present(const std::string& file) {
  const HubCacheEntry entry(settings_.cache, parse_hub_file(name_, file));
  if (!is_cached(file) && entry.is_known_absent(commit_)) return std::nullopt;
  try {
    return fetch(file);
  } catch (const NoSuchFile&) {
    entry.note_absence(commit_);
    return std::nullopt;
  }
}

}  // namespace flatout::inline hub
