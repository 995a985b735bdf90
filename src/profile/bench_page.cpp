#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "flatout/text.h"
#include "profile/bench_files.h"
#include "report/plain_page.h"

namespace flatout::inline profile {

std::string bench_page(const std::vector<BenchResult>& results) {
  std::vector<std::string> machines;
  for (const BenchResult& result : results) {
    if (std::ranges::count(machines, result.machine) == 0) machines.push_back(result.machine);
  }
  const auto letter_of = [&](const std::string& machine) {
    return machines.size() == 1
               ? ""
               : fmt::format("[{}] ", std::ranges::find(machines, machine) - machines.begin() + 1);
  };
  PlainPage page("flatout bench");
  for (const std::string& machine : machines) page.paragraph(letter_of(machine) + machine);

  // Networks differ too much in speed to share a scale.
  std::set<std::pair<std::string, std::string>> shown;
  for (const BenchResult& first : results) {
    if (!shown.emplace(first.model, first.mode).second) continue;
    std::vector<PlainPage::Bar> rates;
    std::vector<PlainPage::Bar> delays;
    std::vector<std::vector<std::string>> rows;
    for (const BenchResult& result : results) {
      if (result.model != first.model || result.mode != first.mode) continue;
      const std::string label = letter_of(result.machine) +
                                label_of(result).substr(first.model.size() + first.mode.size() + 3);
      const auto range = [](const Spread& spread, double unit) {
        return fmt::format("{:.1f} ({:.1f} to {:.1f})", unit * spread.median, unit * spread.least,
                           unit * spread.most);
      };
      const double compute = 1e3 * result.compute_delay.median / result.batch_size;
      const double data = 1e3 * result.data_delay.median / result.batch_size;
      rates.push_back(
          {label, result.rate.median, 0, fmt::format("{:.1f} img/s", result.rate.median)});
      delays.push_back({label, compute, data, fmt::format("{:.3g} + {:.3g} ms", compute, data)});
      rows.push_back({label, result.img_size, range(result.rate, 1),
                      range(result.compute_delay, 1e3), range(result.data_delay, 1e3),
                      format_bytes(result.peak_memory_bytes)});
    }
    page.section(first.model + ", " + first.mode);
    page.bars(rates);
    if (std::ranges::any_of(delays, [](const PlainPage::Bar& bar) { return bar.second > 0; })) {
      page.paragraph("Time for an image: compute in blue, and what data adds in orange.");
      page.bars(delays);
    }
    page.table({"", "input", "img/s", "compute, ms a step", "data, ms a step", "peak memory"},
               rows);
  }
  return page.html();
}

}  // namespace flatout::inline profile
