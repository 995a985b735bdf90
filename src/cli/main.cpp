#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <new>
#include <thread>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/json.h"
#include "flatout/error.h"
#include "flatout/launch.h"

namespace flatout::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

void add_commands(const Command& root) {
  add_train_command(root);
  add_inference_commands(root);
  add_explain_command(root);
  add_compare_command(root);
  add_serve_command(root);
  add_models_command(root);
  add_summary_command(root);
  add_data_commands(root);
  add_doctor_command(root);
  add_bench_command(root);
  add_deploy_commands(root);
  add_device_commands(root);
}

// Otherwise the next file to be opened would get that number, and with it our messages.
void occupy_closed_standard_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

// The message with the rank in front. Other ranks than the first wait a moment, because if all
// have failed alike, the first one's exit ends them.
std::string as_said_by_this_rank(const std::string& message) {
  if (!started_as_a_rank()) return message;
  if (own_rank() > 0) {
    std::signal(SIGTERM, SIG_DFL);
    std::this_thread::sleep_for(std::chrono::seconds(3));
  }
  return fmt::format("rank {}: {}", own_rank(), message);
}

int run(int argc, char** argv) {
  Console console;
  Invocation invocation;
  const auto failed = [&](const std::string& message, int status) {
    console.note("error: " + as_said_by_this_rank(message));
    if (invocation.json && !console.has_printed_result())
      console.print_result(dump({{"error", message}}));
    return status;
  };
  try {
    parse(argc, argv, add_commands, invocation);
    if (!invocation.action) return 0;
    if (const int ranks = invocation.ranks ? invocation.ranks() : 1;
        ranks > 1 && !started_as_a_rank()) {
      if (const std::optional<int> status = fork_ranks(ranks, stop_signal_arrived)) return *status;
    }
    const Report report = invocation.action(console);
    console.end_progress();
    leave_job();
    if (invocation.ranks && own_rank() > 0) return 0;
    if (console.print_result(invocation.json ? report.json : report.text))
      return report.failed ? kFailure : 0;
    return failed("cannot write the result to standard output", kFailure);
  } catch (const InputError& error) {
    return failed(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return failed("out of memory; lower --batch-size, --img-size or --cache", kFailure);
  } catch (const std::exception& error) {
    return failed(error.what(), kFailure);
  }
}

}  // namespace
}  // namespace flatout::cli

int main(int argc, char** argv) {
  // A file that passes `ulimit -f` is then an error like a full disk, and not sudden death.
  std::signal(SIGXFSZ, SIG_IGN);
  flatout::cli::occupy_closed_standard_streams();
  const int status = flatout::cli::run(argc, argv);
  flatout::cli::obey_stop_signal();
  return status;
}
