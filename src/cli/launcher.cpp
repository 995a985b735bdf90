#include "cli/launcher.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <thread>

#include "base/error.h"
#include "cli/signals.h"
#include "store/environment.h"
#include "train/device_name.h"
#include "train/run_folder.h"
#include "train/settings.h"
#include "train/team.h"

namespace flatout::cli {
namespace {

constexpr int kNoLauncher = 127;

// From version 5 on, mpirun refuses to listen on loopback if the host has another interface.
bool mpirun_can_keep_to_loopback() {
  std::FILE* answer = popen("mpirun --version 2>/dev/null", "r");  // NOLINT(*-env33-c)
  if (answer == nullptr) return true;
  std::array<char, 256> text{};
  const std::string_view version(text.data(), std::fread(text.data(), 1, text.size() - 1, answer));
  pclose(answer);
  const std::size_t digit = version.find_first_of("0123456789");
  return digit == std::string_view::npos || std::atoi(&text[digit]) < 5;
}

[[noreturn]] void become_mpirun(const std::vector<std::string>& words) {
  // Out of the terminal's reach: mpirun answers Ctrl-C by killing its ranks within a second.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  std::signal(SIGTTOU, SIG_IGN);
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  _exit(kNoLauncher);
}

}  // namespace

int ranks_for(const ComputeOptions& compute, const RankOptions& ranks) {
  check_options(ranks);
  const auto cards = static_cast<int>(DeviceName(compute.device).cards.size());
  return ranks.ranks > 0 ? ranks.ranks : cards;
}

int ranks_for_training(const TrainOptions& options) {
  check_options(options);
  if (!started_as_a_rank()) check_run_destination(options);
  return ranks_for(options.compute, options.distribution);
}

int launch_ranks(int ranks, char** argv) {
  // The ranks divide the cores themselves, and need no network.
  std::vector<std::string> words{"mpirun",
                                 "-np",
                                 std::to_string(ranks),
                                 "--host",
                                 fmt::format("localhost:{}", ranks),
                                 "--oversubscribe",
                                 "--bind-to",
                                 "none",
                                 "--stdin",
                                 "none",
                                 "--mca",
                                 "pml",
                                 "ob1",
                                 "--mca",
                                 "btl",
                                 "self,vader",
                                 "--mca",
                                 "plm_rsh_agent",
                                 "false"};
  if (mpirun_can_keep_to_loopback())
    words.insert(words.end(), {"--mca", "oob_tcp_if_include", "lo"});
  if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
  words.push_back(std::filesystem::read_symlink("/proc/self/exe").string());
  for (char** word = argv + 1; *word != nullptr; ++word) {
    if (std::strcmp(*word, ":") == 0)
      reject("mpirun takes a lone \":\" for its own; write it as ./:");
    words.emplace_back(*word);
  }
  stop_signal_arrived();
  const pid_t child = fork();
  if (child < 0) fail("cannot start mpirun: {}", std::strerror(errno));
  if (child == 0) become_mpirun(words);
  int status = 0;
  for (bool passed_on = false; waitpid(child, &status, WNOHANG) == 0;) {
    if (!passed_on && stop_signal_arrived()) passed_on = kill(child, SIGUSR1) == 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNoLauncher) {
    reject("several ranks need Open MPI's mpirun; install it (openmpi-bin), or use --ranks 1");
  }
  // Above that, it tells of the signal that killed a rank.
  return WIFEXITED(status) && WEXITSTATUS(status) <= 2 ? WEXITSTATUS(status) : 1;
}

int own_rank() {
  if (!started_as_a_rank()) return 0;
  return std::atoi(variable({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}).c_str());
}

std::string as_said_by_this_rank(const std::string& message) {
  if (!started_as_a_rank()) return message;
  if (own_rank() > 0) {
    std::signal(SIGTERM, SIG_DFL);
    std::this_thread::sleep_for(std::chrono::seconds(3));
  }
  return fmt::format("rank {}: {}", own_rank(), message);
}

}  // namespace flatout::cli
