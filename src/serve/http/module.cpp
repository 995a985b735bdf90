#include <fmt/core.h>
#include <httplib.h>

#include <atomic>
#include <cmath>
#include <thread>
#include <utility>

#include "flatout/stopwatch.h"
#include "flatout/text.h"
#include "serve/http_module.h"

namespace flatout::http {
namespace {

class Request final : public HttpRequest {
 public:
  // `reader` is null for a method without a body.
  Request(const httplib::Request& request, const httplib::ContentReader* reader,
          const HttpSettings& settings)
      : request_(request),
        reader_(reader),
        settings_(settings),
        declared_bytes_(std::strtoull(header("Content-Length").c_str(), nullptr, 10)),
        has_unread_body_(declared_bytes_ > 0 || request.has_header("Transfer-Encoding")) {}

  const std::string& method() const override { return request_.method; }
  const std::string& path() const override { return request_.path; }
  std::string header(const char* name) const override { return request_.get_header_value(name); }
  std::string parameter(const char* name) const override { return request_.get_param_value(name); }

  std::string read_body() override {
    const auto limit = static_cast<std::uint64_t>(settings_.most_body_bytes);
    std::string body;
    if (declared_bytes_ <= limit) read(&body);
    if (std::max(declared_bytes_, received_bytes_) > limit)
      throw Refusal{
          413, fmt::format(
                   "the request is over the limit of {}; send a smaller image, or raise --max-size",
                   format_bytes(settings_.most_body_bytes))};
    if (has_unread_body_ && is_late())
      throw Refusal{
          408, fmt::format(
                   "the request did not arrive within {:g} s; send it faster, or raise --timeout",
                   settings_.seconds_for_body)};
    if (has_unread_body_) throw Refusal{400, "the request's body is cut off or malformed"};
    return body;
  }

  // A client that is still sending would see a broken connection, and not the answer. Returns
  // whether the connection can take another request.
  bool discard_unread_body() {
    if (declared_bytes_ <= most_to_take()) read(nullptr);
    return !has_unread_body_;
  }

 private:
  bool is_late() const { return since_headers_.seconds() >= settings_.seconds_for_body; }
  std::uint64_t most_to_take() const { return settings_.most_body_bytes + 64'000'000; }

  void read(std::string* body) {
    if (!has_unread_body_ || std::exchange(has_tried_, true) || reader_ == nullptr) return;
    bool keeps = body != nullptr;
    const auto take = [&](const char* data, std::size_t size) {
      received_bytes_ += size;
      if (keeps && std::cmp_less_equal(received_bytes_, settings_.most_body_bytes))
        body->append(data, size);
      return received_bytes_ <= most_to_take() && !is_late();
    };
    const auto begin_part = [&](const auto& part) {
      keeps = body != nullptr && body->empty() && !part.filename.empty();
      return !is_late();
    };
    has_unread_body_ =
        !(request_.is_multipart_form_data() ? (*reader_)(begin_part, take) : (*reader_)(take));
  }

  const httplib::Request& request_;
  const httplib::ContentReader* reader_;
  const HttpSettings& settings_;
  Stopwatch since_headers_;
  std::uint64_t declared_bytes_;
  std::uint64_t received_bytes_ = 0;
  bool has_unread_body_;
  bool has_tried_ = false;
};

class Server final : public HttpServer {
 public:
  explicit Server(HttpSettings settings) : settings_(std::move(settings)) {
    constexpr std::size_t kRequestsOfAConnection = 1000;
    constexpr int kIdleSeconds = 3;  // a stop waits for idle connections
    server_.new_task_queue = [this] { return new httplib::ThreadPool(settings_.connections); };
    server_.set_tcp_nodelay(true);
    server_.set_keep_alive_max_count(kRequestsOfAConnection);
    server_.set_keep_alive_timeout(kIdleSeconds);
    server_.set_read_timeout(
        std::chrono::milliseconds(std::llround(settings_.seconds_for_body * 1000) + 1));
    // The library's own options would let two servers share a port without a word.
    server_.set_socket_options([this](int socket) {
      const int yes = 1;
      ::setsockopt(socket_ = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    // Whatever the library routes, it matches with a recursive regular expression, and may read
    // whole.
    server_.set_pre_routing_handler(
        [this](const httplib::Request& request, httplib::Response& response) {
          constexpr std::size_t kLongestPath = 256;
          if (request.method == "POST" && request.path.size() <= kLongestPath)
            return httplib::Server::HandlerResponse::Unhandled;
          answer(request, nullptr, response);
          return httplib::Server::HandlerResponse::Handled;
        });
    server_.Post(R"([\s\S]*)", [this](const httplib::Request& request, httplib::Response& response,
                                      const httplib::ContentReader& reader) {
      answer(request, &reader, response);
    });
  }

  ~Server() override {
    server_.stop();
    if (listener_.joinable()) listener_.join();
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  bool start() {
    if (settings_.port == 0) {
      settings_.port = server_.bind_to_any_port(settings_.host);
    } else if (!server_.bind_to_port(settings_.host, settings_.port)) {
      return false;
    }
    // The library's backlog of 5 would make a burst of clients wait for a second.
    if (settings_.port < 0 || ::listen(socket_, SOMAXCONN) != 0) return false;
    listener_ = std::thread([this] {
      server_.listen_after_bind();
      has_ended_ = true;
    });
    // Until then, it would ignore a stop.
    while (!server_.is_running() && !has_ended_) std::this_thread::yield();
    return true;
  }

  int port() const override { return settings_.port; }
  bool is_listening() const override { return !has_ended_; }

 private:
  void answer(const httplib::Request& given, const httplib::ContentReader* reader,
              httplib::Response& out) const {
    Request request(given, reader, settings_);
    const HttpResponse response = settings_.answer(request);
    const bool can_go_on = request.discard_unread_body();
    out.status = response.status;
    for (const auto& [name, value] : response.headers) out.set_header(name, value);
    if (can_go_on) return out.set_content(response.body, response.type);
    // The rest of the body must not be taken for a request. A provider that fails ends the
    // connection.
    out.set_header("Connection", "close");
    out.set_content_provider(response.body.size(), response.type,
                             [body = response.body](std::size_t /*offset*/, std::size_t /*length*/,
                                                    httplib::DataSink& sink) {
                               sink.write(body.data(), body.size());
                               return false;
                             });
  }

  HttpSettings settings_;
  httplib::Server server_;
  int socket_ = -1;
  std::atomic<bool> has_ended_ = false;
  std::thread listener_;
};

}  // namespace

extern "C" OpenHttpServer flatout_http;
void flatout_http(const HttpSettings& settings, std::unique_ptr<HttpServer>& server) {
  auto made = std::make_unique<Server>(settings);
  if (made->start()) server = std::move(made);
}

}  // namespace flatout::http
