#include "data/sources/guarded_map.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "flatout/text.h"

namespace flatout::inline data {
namespace {

// A signal handler can take no lock.
std::array<std::atomic<const GuardedMap*>, 64> maps;
struct sigaction earlier_action;

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  static std::atomic_flag is_ending;
  const auto* address = static_cast<const std::uint8_t*>(info->si_addr);
  for (const GuardedMap* map : maps) {
    if (map == nullptr || address < map->bytes().data() ||
        address >= map->bytes().data() + map->bytes().size())
      continue;
    while (is_ending.test_and_set()) ::pause();
    [[maybe_unused]] const ssize_t written =
        ::write(STDERR_FILENO, map->last_words().data(), map->last_words().size());
    ::_exit(1);
  }
  ::sigaction(signal, &earlier_action, nullptr);
  ::raise(signal);
}

void catch_bus_errors() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, &earlier_action);
}

}  // namespace

GuardedMap::GuardedMap(const InputFile& file, const std::string& message)
    : last_words_("\nerror: " + printable(message) + '\n') {
  static std::once_flag once;
  std::call_once(once, catch_bus_errors);
  void* start = ::mmap(nullptr, file.size(), PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (start == MAP_FAILED) return;
  bytes_ = {static_cast<const std::uint8_t*>(start), static_cast<std::size_t>(file.size())};
  for (std::atomic<const GuardedMap*>& slot : maps) {
    if (const GuardedMap* none = nullptr; slot.compare_exchange_strong(none, this)) return;
  }
  ::munmap(start, bytes_.size());
  bytes_ = {};
}

GuardedMap::~GuardedMap() {
  for (std::atomic<const GuardedMap*>& slot : maps) {
    if (slot == this) slot = nullptr;
  }
  if (!bytes_.empty()) ::munmap(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size());
}

}  // namespace flatout::inline data
