#pragma once

#include <atomic>

#include "flatout/serve.h"
#include "serve/batcher.h"
#include "serve/http_module.h"

namespace flatout::inline serving {

// Whether a host's name or address stands for this machine alone.
bool is_loopback(const std::string& host);

// What the server answers. Nothing in a request is ever taken for a file or an address.
class Routes {
 public:
  Routes(const ServeOptions& options, Predictor& predictor)
      : options_(options), batcher_(predictor, metrics_) {}

  // Any thread may call it.
  HttpResponse answer(HttpRequest& request);

 private:
  HttpResponse route(HttpRequest& request);
  HttpResponse route_model(HttpRequest& request, std::string_view rest);
  void check_sender(const HttpRequest& request) const;
  void check_token(const HttpRequest& request) const;
  // Runs `work` if the queue has room.
  HttpResponse in_turn(const HttpRequest& request, const std::function<HttpResponse()>& work);
  HttpResponse predict(HttpRequest& request);

  const ServeOptions& options_;
  Metrics metrics_;
  Batcher batcher_;
  std::atomic<int> in_progress_ = 0;
};

}  // namespace flatout::inline serving
