#include "flatout/serve.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <sstream>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/modules.h"
#include "base/text_file.h"
#include "data/skip_log.h"
#include "options/checks.h"
#include "options/flag_values.h"
#include "serve/routes.h"

namespace flatout {
namespace {

std::string token_in(const std::string& file) {
  constexpr std::size_t kLargestFile = 4096;
  std::string token;
  std::istringstream words(read_text_file(file, kLargestFile));
  if (std::string more; !(words >> token) || words >> more)
    reject("{} must hold the token, as one word, and nothing else", file);
  return token;
}

HttpSettings checked_settings(const ServeOptions& options) {
  // So that a full queue leaves threads to say so, and to answer health checks.
  constexpr int kSpareConnections = 128;
  check_range("port", options.port, 0, 65'535);
  check_range("max-queue", options.max_queue, 1, 2000);
  if (options.token.empty() && !is_loopback(options.host))
    reject(
        "--host {} lets other machines in, so it needs a token; set FLATOUT_TOKEN or give "
        "--token-file",
        options.host);
  if (!std::ranges::all_of(options.token, [](unsigned char letter) {
        return letter > ' ' && letter <= '~' && letter != '%';
      }))
    reject("the token must be one word of printable ASCII, without %");
  if (options.name.empty() || !std::ranges::all_of(options.name, [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::strchr("._-", letter) != nullptr;
      }))
    reject("--name is \"{}\"; use letters, digits, dots, dashes and underscores", options.name);
  HttpSettings settings{options.host, options.port, options.max_queue + kSpareConnections,
                        parse_byte_size(options.max_size, "--max-size"),
                        parse_seconds(options.timeout, "timeout")};
  if (settings.most_body_bytes < 1)
    reject("--max-size is {}; give a size such as 20MB", options.max_size);
  if (!(settings.seconds_for_body > 0 && settings.seconds_for_body <= 3600))
    reject("--timeout is \"{}\"; give more than 0 seconds, and at most an hour", options.timeout);
  return settings;
}

// Passes messages on only while the model is opened. After that, a bad image is its sender's news.
class UntilServing final : public Observer {
 public:
  explicit UntilServing(Observer& observer) : observer_(&observer) {}
  void fall_silent() { observer_ = &nobody_; }

  void note(const std::string& message) override { observer_->note(message); }
  void warning(const std::string& message) override { observer_->warning(message); }
  void progress(const Progress& progress) override { observer_->progress(progress); }

 private:
  Observer nobody_;
  Observer* observer_;
};

// Compiles both programs, so that no request waits for that.
void warm_up(Predictor& predictor) {
  constexpr int kSide = 32;
  const std::vector<std::uint8_t> grey(kSide * kSide * 3, 128);
  for (const int images : {predictor.batch_size(), 1}) {
    try {
      predictor.predict(std::vector<ImageData>(images, {grey, kSide, kSide}), 1);
    } catch (const UnreadableImages&) {
      // The model's pixel rule wants other bands, but its programs are made by now.
    }
  }
}

}  // namespace

void serve(ServeOptions options, Observer& observer) {
  if (!options.token_file.empty()) options.token = token_in(options.token_file);
  HttpSettings settings = checked_settings(options);
  auto& open_server = load_module<OpenHttpServer>("http");
  InferenceOptions inference = options.inference;
  inference.loading.strict = false;
  inference.loading.max_skipped = 1;
  UntilServing listener(observer);
  Predictor predictor(inference, listener);
  if (predictor.takes_clips())
    reject("{} takes clips, and the server only images; use `flatout predict`", inference.model);
  listener.fall_silent();
  warm_up(predictor);

  Routes routes(options, predictor);
  settings.answer = [&](HttpRequest& request) { return routes.answer(request); };
  // The command line catches signals once it is asked, and an announced server must stop in order.
  if (observer.stop_requested()) return;
  std::unique_ptr<HttpServer> server;
  errno = EADDRNOTAVAIL;  // for a name that does not resolve
  open_server(settings, server);
  if (!server)
    reject("cannot listen on port {} of {}: {}; give another --port or --host", options.port,
           options.host, std::generic_category().message(errno));
  const bool has_colons = options.host.find(':') != std::string::npos;
  observer.note(fmt::format("Serving {} on http://{}:{}", inference.model,
                            has_colons ? '[' + options.host + ']' : options.host, server->port()));
  while (!observer.stop_requested()) {
    if (!server->is_listening()) fail("the server can no longer accept connections");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  observer.note("Finishing the requests that have begun");
}

}  // namespace flatout
