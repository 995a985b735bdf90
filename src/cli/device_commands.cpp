#include <fmt/core.h>

#include <cmath>
#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/fields.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

Report report(const std::vector<DeviceInfo>& devices) {
  Json list = Json::array();
  std::string text;
  for (const DeviceInfo& device : devices) {
    list.push_back({{"name", device.name},
                    {"description", device.description},
                    {"memory_bytes", device.memory_bytes},
                    {"links", device.links}});
    text += fmt::format("{:<10} {}, {}\n", device.name, device.description,
                        format_bytes(device.memory_bytes));
    for (const std::string& link : device.links) text += fmt::format("{:<10} to {}\n", "", link);
  }
  return {dump({{"devices", list}}), text};
}

Report report(const SelfTestResult& result) {
  Json rows = Json::array();
  std::string text = fmt::format("flatout {} on {}\n{:<28}{:<11}{:>5}  {:>18}\n", FLATOUT_VERSION,
                                 result.device, "check", "precision", "cases", "of allowed error");
  for (const SelfTestRow& row : result.rows) {
    rows.push_back({{"name", row.name},
                    {"precision", row.precision},
                    {"cases", row.cases},
                    {"worst_error", row.worst_error},
                    {"failure", row.failure}});
    text += fmt::format("{:<28}{:<11}{:>5}  {:>17.0f}%  {}\n", row.name, row.precision, row.cases,
                        100 * row.worst_error,
                        row.failure.empty() ? "ok" : "FAILED " + printable(row.failure));
  }
  for (const std::string& fallback : result.fallbacks)
    text += "Fell back: " + printable(fallback) + '\n';
  text += result.passed ? "All passed\n" : "Some checks FAILED; please report this table\n";
  return {dump({{"device", result.device},
                {"passed", result.passed},
                {"rows", rows},
                {"fallbacks", result.fallbacks}}),
          text, !result.passed};
}

}  // namespace

void add_device_commands(const Command& root) {
  root.subcommand("devices", "List the devices that flatout can use here, and their links")
      .on_run([](Observer& observer) { return report(list_devices(observer)); });

  const Command command = root.subcommand("selftest", "Check that a device computes correctly",
                                          "  flatout selftest --device cuda");
  const auto options = std::make_shared<ComputeOptions>();
  const auto quick = std::make_shared<bool>(false);
  for_each_field(*options, command);
  command("quick", *quick, "Take only a few cases of each op");
  command.on_run([options, quick](Observer& observer) {
    return report(self_test(*options, *quick, observer));
  });
}

}  // namespace flatout::cli
