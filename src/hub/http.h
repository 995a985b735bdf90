#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace flatout::inline hub {

struct HttpRequest {
  std::string url;
  std::string token;  // sent only to the scheme, host and port of `url`
  std::string ca_file;
  std::string ca_folder;
  std::chrono::seconds patience{10};  // for connecting, and for any later silence
  std::function<void()> heartbeat;    // runs at least about once a second, and may throw
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  // names in lower case

  // Empty if absent.
  std::string header(const std::string& name) const;
};

// No whole response arrived.
class NetworkError : public std::runtime_error {
 public:
  NetworkError(const std::string& cause, bool worth_retrying, int seconds_to_wait = 0)
      : std::runtime_error(cause), transient(worth_retrying), wait(seconds_to_wait) {}

  bool transient;
  int wait;  // in seconds, if the server has said how long
};

// For messages: an address, or a sentence that quotes one, without its user name and password.
std::string without_credentials(const std::string& text);

// Whether others on the network can read what is sent to `url`.
bool is_sent_in_clear(const std::string& url);

// Follows redirects within the server. Returns one that leads elsewhere or has `final_header`.
HttpResponse http_head(const HttpRequest& request, const std::string& final_header);

// Takes the next bytes of a body, with the status and headers that came before it. It may throw.
using BodyReceiver = std::function<void(const HttpResponse&, std::string_view)>;

// Follows redirects. If the status is 200 or 206, `receive` gets the body from byte `offset` on,
// whether or not the server can skip ahead.
HttpResponse http_get(const HttpRequest& request, std::int64_t offset, const BodyReceiver& receive);

}  // namespace flatout::inline hub
