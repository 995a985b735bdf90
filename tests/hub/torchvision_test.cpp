#include "hub/torchvision.h"

#include <gmock/gmock.h>

#include <future>
#include <map>

#include "bare_environment.h"
#include "base/files.h"
#include "loopback_server.h"
#include "support/errors.h"
#include "support/files.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::reply;
using ::testing::StartsWith;

const std::string kWeights = "0123456789";
// From `printf 0123456789 | sha256sum`.
const std::string kName = "net-84d89877.pth";

std::string response_with(const std::string& bytes) {
  return reply(200, "Content-Length: 10\r\n", bytes);
}

class Torchvision : public ::testing::Test, public Observer {
 protected:
  Torchvision() { script({response_with(kWeights)}); }

  void warning(const std::string& message) override { warnings.push_back(message); }
  void progress(const Progress& progress) override { last_progress = progress; }

  void script(const std::vector<std::string>& replies) {
    server.emplace(testing::in_turn(replies));
    setenv("FLATOUT_TORCHVISION_URL", (server->url() + "/models/").c_str(), 1);
  }

  fs::path fetch(const std::string& name = kName) {
    TorchvisionSettings settings = torchvision_settings_from_environment();
    settings.second = std::chrono::milliseconds(1);
    return fetch_from_torchvision(name, *this, settings);
  }

  testing::TemporaryFolder home;
  testing::BareEnvironment environment{home.path()};
  fs::path cache = home.path() / ".cache/torch/hub/checkpoints";
  std::optional<testing::LoopbackServer> server;
  Progress last_progress;
  std::vector<std::string> warnings;
};

TEST_F(Torchvision, DownloadsOnceAndWithoutTheHubsToken) {
  setenv("HF_TOKEN", "secret", 1);
  EXPECT_EQ(fetch_from_torchvision(kName, *this), cache / kName);
  EXPECT_EQ(last_progress.done, 10);
  EXPECT_EQ(last_progress.total, 10);
  EXPECT_EQ(read_file(fetch(), 100), kWeights);
  EXPECT_THAT(server->requests(), ElementsAre(AllOf(StartsWith("GET /models/" + kName + " "),
                                                    Not(HasSubstr("Authorization")))));
}

TEST_F(Torchvision, ChecksACachedFileAndNeverReplacesIt) {
  home.write(cache / kName, kWeights);
  EXPECT_EQ(fetch(), cache / kName);
  EXPECT_TRUE(warnings.empty());
  home.write(cache / kName, "0123456780");
  EXPECT_THAT(testing::error_of([&] { fetch(); }), HasSubstr("damaged or another file; delete it"));
  EXPECT_EQ(read_file(cache / kName, 100), "0123456780");
  home.write(cache / kName, "PK\x03\x04 the user's own");
  EXPECT_THAT(read_file(fetch(), 100), HasSubstr("the user's own"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("other weights")));
  EXPECT_TRUE(server->requests().empty());
}

TEST_F(Torchvision, KeepsTheMirrorsPasswordOutOfErrors) {
  script({reply(404)});
  setenv("FLATOUT_TORCHVISION_URL", ("http://me:hunter2@" + server->url().substr(7)).c_str(), 1);
  EXPECT_THAT(testing::error_of([&] { fetch(); }),
              AllOf(HasSubstr(server->url()), Not(HasSubstr("hunter2"))));
}

TEST_F(Torchvision, TheMostSpecificVariableChoosesTheCache) {
  setenv("XDG_CACHE_HOME", (home.path() / "x").c_str(), 1);
  EXPECT_EQ(fetch(), home.path() / "x/torch/hub/checkpoints" / kName);
  setenv("TORCH_HOME", "~/t", 1);
  EXPECT_EQ(fetch(), home.path() / "t/hub/checkpoints" / kName);
  setenv("TORCH_HOME", home.write("file", "").c_str(), 1);
  EXPECT_THAT(testing::error_of([&] { fetch(); }), HasSubstr("set TORCH_HOME"));
}

TEST_F(Torchvision, RetriesAndResumes) {
  script({reply(503), response_with("0123"), body("012345"),
          reply(206, "Content-Range: bytes 6-9/10\r\nContent-Length: 4\r\n", "6789")});
  EXPECT_EQ(read_file(fetch(), 100), kWeights);
  EXPECT_THAT(server->requests().back(), HasSubstr("Range: bytes=6-\r\n"));
}

TEST_F(Torchvision, FollowsARedirectToABodyOfUnstatedSize) {
  script(
      {reply(302, "Location: /moved\r\nContent-Length: 5\r\n", "moved"), reply(200, "", kWeights)});
  EXPECT_EQ(read_file(fetch(), 100), kWeights);
}

TEST_F(Torchvision, AFailureLeavesNothingAndSaysWhatToDo) {
  const std::map<std::string, std::string> replies{
      {"does not start with 84d89877", response_with("0123456780")},
      {"SHA-256", reply(200, "", "0123")},
      {"HTTP 404", reply(404)},
      {"HTTP 502", reply(502)},
      {"check the network", ""}};
  for (const auto& [cause, bad] : replies) {
    script({bad});
    EXPECT_THAT(testing::error_of([&] { fetch(); }),
                AllOf(HasSubstr(cause),
                      HasSubstr("/models/" + kName + " by hand and put it in " + cache.string())));
    EXPECT_TRUE(fs::is_empty(cache));
  }
}

TEST_F(Torchvision, TwoDownloadsAtOnceLeaveOneWholeFile) {
  // The server holds its first reply until the second download has opened its file too.
  server.emplace([&](const std::string&) {
    const auto count = [&] {
      return std::ranges::count_if(fs::directory_iterator("/proc/self/fd"), [&](const auto& open) {
        std::error_code closed;
        return fs::read_symlink(open, closed).parent_path() == cache;
      });
    };
    for (int wait = 0; wait < 5000 && count() < 2 && !fs::exists(cache / kName); ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return response_with(kWeights);
  });
  setenv("FLATOUT_TORCHVISION_URL", server->url().c_str(), 1);
  Observer quiet;
  auto other = std::async(std::launch::async, [&] { return fetch_from_torchvision(kName, quiet); });
  EXPECT_EQ(read_file(fetch(), 100), kWeights);
  EXPECT_EQ(read_file(other.get(), 100), kWeights);
  EXPECT_EQ(server->requests().size(), 2);
  EXPECT_EQ(std::distance(fs::directory_iterator(cache), {}), 1);
}

TEST_F(Torchvision, RefusesANameWithAPathOrWithoutAChecksum) {
  for (const char* name : {"", "net.pth", "net-v2.pth", "../net-84d89877.pth", "a?-84d89877.pth"}) {
    EXPECT_THAT(testing::error_of([&] { fetch(name); }), HasSubstr("not the name of")) << name;
  }
  EXPECT_TRUE(server->requests().empty());
}

}  // namespace
}  // namespace flatout
