#include "report/trace.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "report/json_text.h"

namespace flatout {

void Trace::add(const std::string& name, const std::string& detail, double start, double seconds) {
  constexpr std::size_t kMostEvents = 200'000;
  if (!enabled_ || events_.size() == kMostEvents) return;
  events_.push_back(fmt::format(
      R"({{"name":{},"ph":"X","pid":1,"tid":1,"ts":{:.3f},"dur":{:.3f},"args":{{"detail":{}}}}})",
      json_text(name), 1e6 * start, 1e6 * seconds, json_text(detail)));
}

void Trace::write(const std::string& path) const {
  if (enabled_)
    write_file(link_target(path),
               fmt::format("{}\n{}\n]}}\n", kTraceOpening, fmt::join(events_, ",\n")));
}

}  // namespace flatout
