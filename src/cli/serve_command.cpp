#include <cstdlib>
#include <memory>

#include "cli/commands.h"
#include "flatout/serve.h"

namespace flatout::cli {

void add_serve_command(const Command& root) {
  Command command = root.subcommand("serve", "Answer requests for predictions over HTTP",
                                    "  flatout serve runs/photos-dinov2 --port 8000\n"
                                    "  curl --data-binary @rose.jpg localhost:8000/predict");
  const auto options = std::make_shared<ServeOptions>();
  // Not a flag, since every user of the machine can read those.
  if (const char* token = std::getenv("FLATOUT_TOKEN")) options->token = token;
  add_model_flags(command, options->inference);
  command("port", options->port, "The port to listen on; 0 takes any that is free");
  command("host", options->host, "The address to listen on; any but loopback needs a token");
  command("token-file", options->token_file,
          "A file with the token that clients must send (default: $FLATOUT_TOKEN)");
  command("name", options->name, "The model's name in the Open Inference Protocol");
  command("max-size", options->max_size, "A larger request gets 413");
  command("max-queue", options->max_queue, "With so many requests in progress, another gets 503");
  command("timeout", options->timeout, "A request that takes longer to arrive gets 408");
  command.unlist({"images", "frames", "strict", "max-skipped"});
  command.main_flags({"device", "port", "host", "token-file", "max-size", "max-queue", "timeout"});
  command.on_run([options](Observer& observer) {
    serve(*options, observer);
    forget_stop_signal();
    return Report{"{}\n"};
  });
}

}  // namespace flatout::cli
