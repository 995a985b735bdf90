#include "hub/hub.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "bare_environment.h"
#include "base/files.h"
#include "hub/environment.h"
#include "loopback_server.h"
#include "support/errors.h"
#include "support/files.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using testing::in_turn;
using ::testing::Not;
using testing::reply;
using ::testing::StartsWith;

const std::string kCommit(40, 'c');
const std::string kContent = "0123456789";
// From sha256sum, git hash-object and sha1sum.
const std::string kHash = "84d89877f0d4041efb6bf91a16f0248f2fd573e6af05c19f96bedb9f882f7882";
const std::string kGitHash = "ad471007bd7f5983d273b9584e5629230150fd54";
const std::string kSha1 = "87acec17cd9dcd20a716cc2cf67417b71c8a7016";

std::string listing(const std::string& commit = kCommit, const std::string& hash = kHash) {
  return reply(200, fmt::format("X-Repo-Commit: {}\r\nETag: W/\"{}\"\r\nContent-Length: 10\r\n",
                                commit, hash));
}

std::string body(const std::string& bytes) { return reply(200, "Content-Length: 10\r\n", bytes); }

std::string redirect(const std::string& location, const std::string& headers = "") {
  return reply(302, "Location: " + location + "\r\nContent-Length: 5\r\n" + headers, "moved");
}

class Hub : public ::testing::Test, public Observer {
 protected:
  void warning(const std::string& message) override { warnings.push_back(message); }
  void progress(const Progress& progress) override { last_progress = progress; }

  void script(const std::vector<std::string>& replies) {
    server.emplace(in_turn(replies));
    settings.endpoint = server->url();
  }

  fs::path fetch(const std::string& repository = "owner/net", const std::string& file = "w.bin") {
    return HubRepository(repository, *this, settings).fetch(file);
  }
  std::string fetch_content() { return read_file(fetch(), 100); }
  std::string fetch_error() {
    return testing::error_of([&] { fetch(); });
  }

  int stored_files() const {
    int count = 0;
    for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
      count += entry.is_directory() ? 0 : 1;
    }
    return count;
  }

  testing::TemporaryFolder folder;
  fs::path model_folder = folder.path() / "models--owner--net";
  HubSettings settings{.cache = folder.path(), .second = 1ms};
  std::optional<testing::LoopbackServer> server;
  std::vector<std::string> warnings;
  Progress last_progress;
};

TEST_F(Hub, StoresADownloadInTheUsualLayoutAndAsksOnlyOnce) {
  script({listing(), body(kContent)});
  const fs::path path = fetch();
  EXPECT_EQ(path, model_folder / "snapshots" / kCommit / "w.bin");
  EXPECT_EQ(fs::read_symlink(path), "../../blobs/" + kHash);
  EXPECT_EQ(read_file(model_folder / "refs/main", 100), kCommit);
  EXPECT_EQ(last_progress.unit, "B");
  EXPECT_EQ(last_progress.done, 10);
  EXPECT_EQ(last_progress.total, 10);

  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_EQ(fetch("owner/net@" + kCommit), path);
  EXPECT_THAT(server->requests(),
              ::testing::ElementsAre(StartsWith("HEAD /owner/net/resolve/main/w.bin "),
                                     StartsWith("GET /owner/net/resolve/" + kCommit + "/w.bin ")));
}

TEST_F(Hub, ReusesContentThatAnotherRevisionBrought) {
  folder.write(model_folder / "blobs" / kHash, kContent);
  script({listing()});
  EXPECT_EQ(read_file(fetch("owner/net@refs/pr/1", "sub/w.bin"), 100), kContent);
  EXPECT_THAT(server->requests(), ::testing::ElementsAre(HasSubstr("/refs%2Fpr%2F1/sub/w.bin")));
  EXPECT_EQ(read_file(model_folder / "refs/refs/pr/1", 100), kCommit);
}

TEST_F(Hub, MendsALinkWhoseContentWasDeleted) {
  script({listing(), body(kContent), listing(kCommit, "other"), body(kContent)});
  fs::remove(fs::canonical(fetch()));
  EXPECT_EQ(fetch_content(), kContent);
}

TEST_F(Hub, OfflineUsesTheCacheOrSaysWhatToDo) {
  script({reply(500)});
  settings.offline = true;
  EXPECT_THAT(fetch_error(), HasSubstr("HF_HUB_OFFLINE"));
  folder.write(model_folder / "refs/main", kCommit);
  folder.write(model_folder / "snapshots" / kCommit / "w.bin", kContent);
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_TRUE(server->requests().empty());
}

TEST_F(Hub, FollowsRedirectsAndKeepsTheTokenFromOtherServers) {
  const testing::LoopbackServer storage([](const std::string&) { return body(kContent); });
  const std::string away =
      redirect(storage.url() + "/blob", "X-Repo-Commit: " + kCommit + "\r\nX-Linked-Etag: \"" +
                                            kHash + "\"\r\nX-Linked-Size: 10\r\n");
  script({redirect("/renamed"), away});
  settings.token = "secret";
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_THAT(server->requests(), Each(HasSubstr("Authorization: Bearer secret\r\n")));
  EXPECT_THAT(storage.requests(), ::testing::ElementsAre(Not(HasSubstr("secret"))));
}

TEST_F(Hub, RefusesEndlessRedirectsAndOtherProtocols) {
  script({redirect("/again")});
  EXPECT_THAT(fetch_error(), HasSubstr("redirects"));
  script({listing(), redirect("file://" + folder.write("local", kContent).string())});
  EXPECT_THAT(fetch_error(), HasSubstr("not a valid HTTP"));
}

TEST_F(Hub, RetriesWhenTheServerIsBusy) {
  script({reply(503), reply(429), listing(), reply(500, "", "error page"), body(kContent)});
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_EQ(warnings.size(), 3);
}

TEST_F(Hub, ResumesACutOffBodyWhetherOrNotTheServerSkipsAhead) {
  script({listing(), body("0123"), body("012345"),
          reply(206, "Content-Range: bytes 6-9/10\r\n", "6789")});
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_THAT(server->requests().back(), HasSubstr("Range: bytes=6-\r\n"));
}

TEST_F(Hub, LeavesNothingBehindAfterABadBody) {
  const std::map<std::string, std::string> replies{
      {"only 4 of 10 bytes", reply(200, "", "0123")},
      {"more than the 10 bytes", reply(200, "", kContent + "!")},
      {"wrong part", reply(206, "Content-Range: bytes 5-14/15\r\n", kContent)},
      {"announced checksum " + kHash, body("0123456780")},
      {"HTTP 502", reply(502)}};
  for (const auto& [cause, bad] : replies) {
    script({listing(), bad});
    EXPECT_THAT(fetch_error(), HasSubstr(cause));
    EXPECT_EQ(stored_files(), 0);
  }
}

TEST_F(Hub, ExplainsARefusalWithoutRetrying) {
  const std::map<std::string, std::string> replies{
      {"for a private model set HF_TOKEN", reply(401)},
      {"access is denied (HTTP 403)", reply(403)},
      {"accept its terms", reply(403, "X-Error-Code: GatedRepo\r\n")},
      {"not found (HTTP 404)", reply(404)},
      {"no such file", reply(404, "X-Error-Code: EntryNotFound\r\n")},
      {"no revision \"main\"", reply(404, "X-Error-Code: RevisionNotFound\r\n")}};
  for (const auto& [advice, refusal] : replies) {
    script({refusal});
    EXPECT_THAT(fetch_error(), AllOf(HasSubstr("w.bin of owner/net"), HasSubstr(advice)));
    EXPECT_EQ(server->requests().size(), 1);
  }
}

TEST_F(Hub, GivesUpOnAServerThatHangsUp) {
  script({""});
  EXPECT_THAT(fetch_error(), HasSubstr("check the network"));
  EXPECT_EQ(server->requests().size(), 4);
}

TEST_F(Hub, AnObserverCanEndASilentDownload) {
  struct Impatient : Observer {
    void progress(const Progress& /*progress*/) override { throw std::logic_error("stop"); }
  } observer;
  const testing::LoopbackServer slow([](const std::string& request) {
    if (request.starts_with("HEAD")) return listing();
    std::this_thread::sleep_for(200ms);
    return body(kContent);
  });
  settings.endpoint = slow.url();
  EXPECT_THROW(HubRepository("owner/net", observer, settings).fetch("w.bin"), std::logic_error);
  EXPECT_EQ(stored_files(), 0);
}

TEST_F(Hub, KeepsNamesFromBecomingStrayPaths) {
  for (const auto& bad : {listing("../c"), listing(kCommit, "../b"), reply(200)}) {
    script({bad});
    EXPECT_THAT(fetch_error(), HasSubstr("lacks a valid commit, hash or size"));
  }
  for (const char* name : {"", "net", "../net", "a/b/c", "a--b/c", "a/b?", "a/b@", "a/b@../x"}) {
    EXPECT_THAT(testing::error_of([&] { fetch(name); }), HasSubstr("not a hub name")) << name;
  }
  EXPECT_THAT(testing::error_of([&] { fetch("a/b", "../w"); }), HasSubstr("not a file name"));
  EXPECT_EQ(stored_files(), 0);
}

TEST_F(Hub, ChecksSmallFilesByTheirSha1) {
  for (const std::string& hash : {kGitHash, kSha1}) {
    fs::remove_all(model_folder);
    script({listing(kCommit, hash), body("0123456780")});
    EXPECT_THAT(fetch_error(), HasSubstr("checksum " + hash));
    script({listing(kCommit, hash), body(kContent)});
    EXPECT_EQ(fetch_content(), kContent);
  }
}

TEST_F(Hub, MendsADamagedCachedFileThoughItHasPassedBefore) {
  settings.checked_hashes = folder.path() / "checked";
  script({listing(), body(kContent), listing(), body(kContent)});
  const fs::path path = fetch();
  fetch();
  EXPECT_TRUE(fs::exists(settings.checked_hashes / kHash));
  const auto written = fs::last_write_time(path);
  std::ofstream(path) << "0123456780";
  fs::last_write_time(path, written);

  settings.offline = true;
  EXPECT_THAT(fetch_error(), HasSubstr("w.bin is damaged"));
  settings.offline = false;
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_THAT(warnings, ::testing::ElementsAre(HasSubstr("downloading it again")));
  EXPECT_EQ(read_file(model_folder / "blobs" / kHash, 100), kContent);
}

TEST_F(Hub, ChecksACacheThatWasCopiedWithoutLinks) {
  settings.offline = true;
  folder.write(model_folder / "refs/main", kCommit);
  folder.write(model_folder / "blobs" / kHash, kContent);
  folder.write(model_folder / "snapshots" / kCommit / "w.bin", kContent);
  EXPECT_EQ(fetch_content(), kContent);
  folder.write(model_folder / "snapshots" / kCommit / "w.bin", "0123456780");
  EXPECT_THAT(fetch_error(), HasSubstr("w.bin is damaged"));
}

TEST_F(Hub, NamesADeadLinkWhenOffline) {
  script({listing(), body(kContent)});
  fs::remove(fs::canonical(fetch()));
  settings.offline = true;
  EXPECT_THAT(fetch_error(), AllOf(HasSubstr("dead link"), HasSubstr("cp -RL")));
}

TEST_F(Hub, TakesAllFilesFromOneCommitThoughTheBranchMoves) {
  const std::string newer(40, 'd');
  server.emplace([&, first = true](const std::string& request) mutable {
    if (request.starts_with("GET")) return body(kContent);
    const bool by_branch = request.find("/main/") != std::string::npos;
    return listing(by_branch && !std::exchange(first, false) ? newer : kCommit);
  });
  settings.endpoint = server->url();
  const fs::path snapshot = model_folder / "snapshots" / kCommit;
  HubRepository at_once("owner/net", *this, settings);
  EXPECT_EQ(at_once.fetch("config.json"), snapshot / "config.json");
  EXPECT_EQ(at_once.fetch("w.bin"), snapshot / "w.bin");

  HubRepository later("owner/net", *this, settings);
  EXPECT_TRUE(later.is_cached("w.bin"));
  EXPECT_EQ(later.fetch("more.bin"), snapshot / "more.bin");
  script({listing(newer)});
  EXPECT_THAT(testing::error_of([&] { fetch("owner/net@" + kCommit, "other.bin"); }),
              HasSubstr("but " + newer + " came"));
}

TEST_F(Hub, WaitsAsLongAsTheServerAsks) {
  const std::string limit = "RateLimit: \"resolvers\";r=0;t=";
  const auto start = std::chrono::steady_clock::now();
  script({reply(429, limit + "300\r\n"), reply(503, limit + "99\r\n"), listing(),
          reply(503, "Retry-After: 20\r\n"), body(kContent)});
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 323 * settings.second);
  EXPECT_THAT(warnings, ::testing::ElementsAre(HasSubstr("in 301 s"), HasSubstr("in 1 s"),
                                               HasSubstr("in 21 s")));
  script({reply(429, limit + "3600\r\n")});
  EXPECT_THAT(testing::error_of([&] { fetch("owner/other"); }),
              HasSubstr("a wait of 3600 s; try again later"));
  EXPECT_EQ(server->requests().size(), 1);
}

TEST_F(Hub, ReadsTheListingFromARedirectWithinTheServer) {
  const std::string known = "X-Repo-Commit: " + kCommit + "\r\nX-Linked-Etag: \"";
  // The hub gives no size for the small files that git holds.
  for (const std::string& rest : {kHash + "\"\r\nX-Linked-Size: 10\r\n", kGitHash + "\"\r\n"}) {
    fs::remove_all(model_folder);
    const std::string moved = redirect("/storage", known + rest);
    script({moved, moved, body(kContent)});
    EXPECT_EQ(fetch_content(), kContent);
    EXPECT_THAT(server->requests().back(), StartsWith("GET /storage "));
  }
}

TEST_F(Hub, KeepsPasswordsOutOfErrors) {
  script({reply(404)});
  const std::string host = server->url().substr(7);
  for (const char* secret : {"me:hunter2", "hunter2", "me:x/hunter2"}) {
    settings.endpoint = fmt::format("http://{}@{}", secret, host);
    EXPECT_THAT(fetch_error(), AllOf(HasSubstr(server->url()), Not(HasSubstr("hunter2"))));
  }
  const testing::BareEnvironment environment(folder.path());
  setenv("http_proxy", ("http://me:x/hunter2@" + host).c_str(), 1);
  settings.endpoint = server->url();
  EXPECT_THAT(fetch_error(), Not(HasSubstr("hunter2")));
}

// The server is the proxy, so the name of the mirror is never looked up.
TEST_F(Hub, SendsATokenInClearOnlyIfItWasGivenAndIsDemanded) {
  const testing::BareEnvironment environment(folder.path());
  const auto mirror = [&](const std::vector<std::string>& replies) {
    fs::remove_all(model_folder);
    script(replies);
    setenv("http_proxy", server->url().c_str(), 1);
    settings.endpoint = "http://mirror.invalid";
  };
  settings.token_file = folder.write("token", "secret");
  mirror({reply(401)});
  EXPECT_THAT(fetch_error(), HasSubstr("set HF_TOKEN"));
  EXPECT_THAT(server->requests(), ::testing::ElementsAre(Not(HasSubstr("secret"))));
  settings.token = "secret";
  mirror({listing(), body(kContent)});
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_THAT(server->requests(), Each(Not(HasSubstr("secret"))));
  mirror({reply(401), listing(), body(kContent)});
  EXPECT_EQ(fetch_content(), kContent);
  EXPECT_THAT(server->requests().back(), HasSubstr("Bearer secret"));
}

TEST(Certificates, AreSoughtWhereOtherDistributionsKeepThem) {
  const testing::TemporaryFolder root;
  const Certificates absent{root.path() / "built/ca.crt", root.path() / "built"};
  const fs::path bundle = root.write("etc/pki/tls/certs/ca-bundle.crt", "");
  const Certificates found = complete_certificates({}, absent, root.path());
  EXPECT_EQ(found.file, bundle);
  EXPECT_EQ(found.folder, "");
  EXPECT_EQ(complete_certificates({"/given.pem", ""}, absent, root.path()).file, "/given.pem");
  root.write("built/ca.crt", "");
  EXPECT_EQ(complete_certificates({}, absent, root.path()).file, absent.file);
}

class HubVariables : public ::testing::Test {
 protected:
  static HubSettings with(const char* name, const char* value) {
    setenv(name, value, 1);
    return hub_settings_from_environment();
  }

  testing::TemporaryFolder home;
  testing::BareEnvironment environment{home.path()};
};

TEST_F(HubVariables, TheMostSpecificOneChoosesTheCache) {
  EXPECT_EQ(with("HF_HOME", "").cache, home.path() / ".cache/huggingface/hub");
  EXPECT_EQ(with("XDG_CACHE_HOME", "/x").cache, "/x/huggingface/hub");
  EXPECT_EQ(with("HF_HOME", "~/hf").cache, home.path() / "hf/hub");
  EXPECT_EQ(with("HF_HUB_CACHE", "/c").cache, "/c");
}

TEST_F(HubVariables, TheTokenComesFromTheVariableOrElseTheFile) {
  EXPECT_EQ(hub_token(with("HF_TOKEN", "")), "");
  home.write(".cache/huggingface/token", "stored\n");
  EXPECT_EQ(hub_token(with("HF_TOKEN", "")), "stored");
  EXPECT_EQ(hub_token(with("HF_TOKEN", "given")), "given");
  EXPECT_THAT(testing::error_of([] { hub_token(with("HF_TOKEN", "two\r\nlines")); }),
              AllOf(HasSubstr("HF_TOKEN"), Not(HasSubstr("lines"))));
  EXPECT_EQ(hub_token(with("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")), "");
}

TEST_F(HubVariables, SwitchesAndTimeoutsAreRead) {
  EXPECT_FALSE(with("HF_HUB_OFFLINE", "0").offline);
  EXPECT_TRUE(with("HF_HUB_OFFLINE", "True").offline);
  EXPECT_EQ(with("HF_ENDPOINT", "http://127.0.0.1/").endpoint, "http://127.0.0.1");
  EXPECT_EQ(with("SSL_CERT_FILE", "/ca.pem").ca_file, "/ca.pem");
  EXPECT_EQ(with("HF_HUB_DOWNLOAD_TIMEOUT", "30").download_patience, 30s);
  EXPECT_EQ(with("HF_HUB_ETAG_TIMEOUT", "99999999999999999999").lookup_patience, 24h);
  EXPECT_THAT(testing::error_of([] { with("HF_HUB_ETAG_TIMEOUT", "soon"); }), HasSubstr("seconds"));
}

}  // namespace
}  // namespace flatout
