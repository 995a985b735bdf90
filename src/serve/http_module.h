#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

// What the module "http" gives: an HTTP server without routes.
namespace flatout::inline serving {

// Ends a request with that status.
struct Refusal {
  int status = 400;
  std::string message;
};

class HttpRequest {
 public:
  virtual ~HttpRequest() = default;

  virtual const std::string& method() const = 0;
  virtual const std::string& path() const = 0;
  // These two are empty if it is absent.
  virtual std::string header(const char* name) const = 0;
  virtual std::string parameter(const char* name) const = 0;
  // Of a form, its first file. Call it once at most. Throws Refusal past a limit.
  virtual std::string read_body() = 0;
};

struct HttpResponse {
  int status = 200;
  std::string type;
  std::string body;
  std::map<std::string, std::string> headers;
};

struct HttpSettings {
  std::string host;
  int port = 0;
  int connections = 0;  // each has a thread; further ones wait
  std::int64_t most_body_bytes = 0;
  double seconds_for_body = 0;
  // Runs on the connections' threads, and does not throw.
  std::function<HttpResponse(HttpRequest&)> answer;
};

// It answers from when it is made. Destroying it finishes the requests that have begun.
class HttpServer {
 public:
  virtual ~HttpServer() = default;
  virtual int port() const = 0;
  virtual bool is_listening() const = 0;
};

// Leaves the server null, and errno set, if it cannot listen there.
using OpenHttpServer = void(const HttpSettings& settings, std::unique_ptr<HttpServer>& server);

}  // namespace flatout::inline serving
