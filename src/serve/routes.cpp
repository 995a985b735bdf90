#include "serve/routes.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <nettle/memops.h>
#include <strings.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "flatout/prediction_json.h"
#include "flatout/stopwatch.h"
#include "flatout/text.h"
#include "serve/drop_page.h"
#include "serve/inference_protocol.h"

namespace flatout::inline serving {
namespace {

constexpr std::string_view kModels = "/v2/models/";

HttpResponse response_of(const Refusal& refusal) {
  HttpResponse response{refusal.status, kJsonType,
                        nlohmann::json{{"error", valid_utf8(refusal.message)}}.dump()};
  if (refusal.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (refusal.status == 503) response.headers["Retry-After"] = "1";
  return response;
}

// "[::1]:80" is "::1".
std::string without_port(const std::string& authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

HttpResponse fixed(const HttpRequest& request, const char* type, std::string_view body) {
  if (request.method() != "GET" && request.method() != "HEAD")
    throw Refusal{405, "this path takes GET"};
  return {200, type, std::string(body)};
}

}  // namespace

bool is_loopback(const std::string& host) {
  in_addr four{};
  in6_addr six{};
  if (::inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24U == 127;
  if (::inet_pton(AF_INET6, host.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
  return ::strcasecmp(host.c_str(), "localhost") == 0;
}

HttpResponse Routes::answer(HttpRequest& request) {
  const Stopwatch watch;
  HttpResponse response;
  try {
    check_sender(request);
    response = route(request);
  } catch (const Refusal& refusal) {
    response = response_of(refusal);
  } catch (const std::exception& error) {
    response = response_of({500, error.what()});
  }
  if (request.method() == "POST") metrics_.count_request(response.status, watch.seconds());
  response.headers.insert({{"X-Content-Type-Options", "nosniff"},
                           {"Content-Security-Policy",
                            "default-src 'none'; script-src 'self'; connect-src 'self'; style-src "
                            "'unsafe-inline'; img-src blob: data:; frame-ancestors 'none'"}});
  return response;
}

// Any web page can make a browser send requests to loopback, even under a name of its own.
void Routes::check_sender(const HttpRequest& request) const {
  if (!options_.token.empty()) return;
  const std::string host = request.header("Host");
  const std::string origin = request.header("Origin");
  if ((!host.empty() && !is_loopback(without_port(host))) ||
      (!origin.empty() && origin != "http://" + host))
    throw Refusal{403, "without a token, the server answers only to localhost and to its own page"};
}

void Routes::check_token(const HttpRequest& request) const {
  if (options_.token.empty()) return;
  const std::string wanted = "Bearer " + options_.token;
  const std::string given = request.header("Authorization");
  if (given.size() != wanted.size() || memeql_sec(given.data(), wanted.data(), wanted.size()) == 0)
    throw Refusal{401, "send the server's token, in the header \"Authorization: Bearer TOKEN\""};
}

HttpResponse Routes::route(HttpRequest& request) {
  std::string_view path = request.path();
  if (path == "/") return fixed(request, "text/html; charset=utf-8", kDropPage);
  if (path == "/page.js") return fixed(request, "text/javascript; charset=utf-8", kDropScript);
  if (path == "/v2/health/live") return fixed(request, kJsonType, R"({"live":true})");
  if (path == "/v2/health/ready") return fixed(request, kJsonType, R"({"ready":true})");
  check_token(request);
  if (path == "/predict") return in_turn(request, [&] { return predict(request); });
  if (path == "/metrics")
    return fixed(request, "text/plain; version=0.0.4",
                 metrics_.text(std::min(in_progress_.load(), options_.max_queue)));
  if (path == "/v2" || path == "/v2/") return fixed(request, kJsonType, server_metadata());
  if (take_prefix(path, kModels)) return route_model(request, path);
  throw Refusal{404, "there is no such path; POST an image's bytes to /predict"};
}

HttpResponse Routes::route_model(HttpRequest& request, std::string_view rest) {
  const std::string& name = options_.name;
  if (take_prefix(rest, name)) {
    take_prefix(rest, "/versions/1");
    if (rest.empty()) return fixed(request, kJsonType, model_metadata(name, batcher_.classes()));
    if (rest == "/ready")
      return fixed(request, kJsonType, nlohmann::json{{"name", name}, {"ready", true}}.dump());
    if (rest == "/infer") return in_turn(request, [&] { return infer(request, name, batcher_); });
  }
  throw Refusal{404, fmt::format("there is no such path; the model is {}{}", kModels, name)};
}

// A request takes its place before its body is read, so the queue bounds the memory too.
HttpResponse Routes::in_turn(const HttpRequest& request,
                             const std::function<HttpResponse()>& work) {
  if (request.method() != "POST") throw Refusal{405, "this path takes POST"};
  const auto leave = [](std::atomic<int>* count) { --*count; };
  const int place = ++in_progress_;
  const std::unique_ptr<std::atomic<int>, decltype(leave)> turn(&in_progress_, leave);
  if (place > options_.max_queue)
    throw Refusal{503,
                  fmt::format("{} requests are waiting already; try again, or raise --max-queue",
                              options_.max_queue)};
  return work();
}

HttpResponse Routes::predict(HttpRequest& request) {
  int top = 5;
  if (const std::string asked = request.parameter("top"); !asked.empty()) {
    const auto [end, error] = std::from_chars(asked.data(), asked.data() + asked.size(), top);
    if (error != std::errc() || *end != '\0' || top < 1)
      throw Refusal{400, "top must be a whole number, 1 or more"};
  }
  const std::string body = request.read_body();
  const Prediction prediction = batcher_.predict(
      {{{reinterpret_cast<const std::uint8_t*>(body.data()), body.size()}}}, top)[0];
  return {200, kJsonType,
          fmt::format("{{\"predictions\":[{}],\"skipped\":[]}}\n", prediction_json(prediction))};
}

}  // namespace flatout::inline serving
