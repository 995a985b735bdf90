#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace flatout::testing {

// Answers each request on 127.0.0.1 with the raw bytes that `reply` returns and hangs up, which
// lets a test send what no proper server would.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::function<std::string(const std::string& request)> reply);
  ~LoopbackServer();

  const std::string& url() const { return url_; }
  std::vector<std::string> requests() const;

 private:
  void serve();

  std::function<std::string(const std::string&)> reply_;
  int listener_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

std::string reply(int status, const std::string& headers = "", const std::string& body = "");

// Gives these replies in turn, and then the last one for ever.
std::function<std::string(const std::string&)> in_turn(const std::vector<std::string>& replies);

}  // namespace flatout::testing
