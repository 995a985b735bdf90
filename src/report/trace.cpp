#include "report/trace.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "flatout/text.h"

namespace flatout::inline report {

void Trace::add(const std::string& name, const std::string& detail, double start, double seconds) {
  constexpr std::size_t kMostEvents = 200'000;
  if (!enabled_ || events_.size() == kMostEvents) return;
  const nlohmann::ordered_json event{{"name", printable(name)},
                                     {"ph", "X"},
                                     {"pid", 1},
                                     {"tid", 1},
                                     {"ts", 1e6 * start},
                                     {"dur", 1e6 * seconds},
                                     {"args", {{"detail", printable(detail)}}}};
  events_.push_back(event.dump());
}

void Trace::write(const std::string& path) const {
  if (enabled_)
    write_file(link_target(path),
               fmt::format("{}\n{}\n]}}\n", kTraceOpening, fmt::join(events_, ",\n")));
}

}  // namespace flatout::inline report
