#include <csignal>
#include <cstdio>
#include <new>

#include "base/group.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/launcher.h"
#include "flatout/error.h"

namespace flatout::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

void add_commands(const Command& root) {
  add_train_command(root);
  add_inference_commands(root);
  add_summary_command(root);
  add_data_commands(root);
  add_doctor_command(root);
  add_bench_command(root);
  add_deploy_commands(root);
  add_device_commands(root);
}

bool print(const std::string& text) {
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0;
}

int run(int argc, char** argv) {
  Console console;
  Invocation invocation;
  const auto failed = [&](const std::string& message, int status) {
    console.note("error: " + as_said_by_this_rank(message));
    if (invocation.json) print(dump({{"error", message}}));
    return status;
  };
  try {
    parse(argc, argv, add_commands, invocation);
    if (!invocation.action) return 0;
    if (const int ranks = invocation.ranks ? invocation.ranks() : 1;
        ranks > 1 && !started_as_a_rank()) {
      return launch_ranks(ranks, argv);
    }
    const Report report = invocation.action(console);
    console.end_progress();
    leave_job();
    if (invocation.ranks && own_rank() > 0) return 0;
    if (print(invocation.json ? report.json : report.text)) return report.failed ? kFailure : 0;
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
  const int status = flatout::cli::run(argc, argv);
  flatout::cli::obey_stop_signal();
  return status;
}
