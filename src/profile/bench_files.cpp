#include "profile/bench_files.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "base/text_file.h"
#include "data/output_path.h"
#include "flatout/text.h"
#include "report/csv_cell.h"

namespace flatout::inline profile {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr const char* kJsonName = "bench.json";
constexpr const char* kCsvName = "bench.csv";
constexpr const char* kPageName = "bench.html";

// Calls visit(key, member) for the members that are always there.
template <class Result, class Visit>
void for_each_key(Result& result, const Visit& visit) {
  visit("model", result.model);
  visit("mode", result.mode);
  visit("batch_size", result.batch_size);
  visit("precision", result.precision);
  visit("device", result.device);
  visit("images_per_second", result.images_per_second);
  visit("peak_memory_bytes", result.peak_memory_bytes);
  visit("planned_memory_bytes", result.planned_memory_bytes);
  visit("machine", result.machine);
  visit("img_size", result.img_size);
  visit("fusion", result.fusion);
  visit("loader", result.loader);
  visit("images_per_second_min", result.rate.least);
  visit("images_per_second_max", result.rate.most);
  visit("compute_seconds", result.compute_delay.median);
  visit("compute_seconds_min", result.compute_delay.least);
  visit("compute_seconds_max", result.compute_delay.most);
  visit("data_seconds", result.data_delay.median);
  visit("data_seconds_min", result.data_delay.least);
  visit("data_seconds_max", result.data_delay.most);
}

template <class Link, class Visit>
void for_each_link_key(Link& link, const Visit& visit) {
  visit("ranks", link.ranks);
  visit("comm", link.comm);
  visit("link_bytes_per_second", link.bytes_per_second);
  visit("link_latency_seconds", link.latency_seconds);
  visit("bytes_per_step", link.bytes_per_step);
  visit("exposed_communication_seconds", link.exposed_seconds);
  visit("scaling_efficiency", link.scaling_efficiency);
}

template <class T>
Json value_of(const T& value) {
  return value;
}
Json value_of(const std::string& text) { return valid_utf8(text); }

template <class T>
std::string cell_of(const T& value) {
  return fmt::format("{}", value);
}
std::string cell_of(double value) { return fmt::format("{:.6g}", value); }
std::string cell_of(const std::string& text) { return text_cell(text); }

std::string bench_csv(const std::vector<BenchResult>& results) {
  std::string header;
  std::string rows;
  for (const BenchResult& result : results) {
    header.clear();
    std::string row;
    const auto add = [&](const char* key, const auto& value) {
      header += fmt::format(",{}", key);
      row += ',' + cell_of(value);
    };
    for_each_key(result, add);
    const LinkResult link = result.link.value_or(LinkResult{.scaling_efficiency = 1});
    for_each_link_key(link, add);
    rows += row.substr(1) + '\n';
  }
  return header.substr(1) + '\n' + rows;
}

}  // namespace

void check_bench_folder(const BenchOptions& options) {
  const fs::path folder = options.out;
  std::vector<std::string> inputs{options.data, options.reading.images};
  for (const std::string& input : inputs) {
    if (!input.empty() && is_inside(folder, input)) {
      reject("--out {} lies in the data set {}, which is never written to; give a path elsewhere",
             options.out, input);
    }
  }
  std::error_code error;
  for (const fs::path earlier : options.compare) {
    inputs.push_back(fs::is_directory(earlier, error) ? earlier / kJsonName : earlier);
  }
  fs::create_directories(folder, error);
  if (error) reject("cannot make {}: {}; choose another --out", options.out, error.message());
  for (const auto& [name, kind] : {std::pair(kJsonName, OutputKind::bench_json),
                                   {kCsvName, OutputKind::bench_csv},
                                   {kPageName, OutputKind::bench_page}}) {
    check_output({folder / name, kind, "--out", options.force, inputs});
  }
}

void write_bench_files(const fs::path& folder, const std::vector<BenchResult>& results) {
  write_file(link_target(folder / kJsonName), bench_json(results));
  write_file(link_target(folder / kCsvName), bench_csv(results));
  write_file(link_target(folder / kPageName), bench_page(results));
}

std::vector<BenchResult> read_bench_file(fs::path path) {
  constexpr std::size_t kMostBytes = 64 << 20;
  constexpr int kMostDepth = 8;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) path /= kJsonName;
  std::vector<BenchResult> results;
  try {
    const Json file =
        Json::parse(read_text_file(path, kMostBytes), [&](int depth, Json::parse_event_t, Json&) {
          if (depth > kMostDepth)
            reject("{} is nested too deeply to be bench's results", path.string());
          return true;
        });
    if (const int version = file.at("version").get<int>(); version > kVersion) {
      reject("{} has version {}, but this flatout reads version {}; upgrade flatout", path.string(),
             version, kVersion);
    }
    for (const Json& entry : file.at("results")) {
      BenchResult& result = results.emplace_back();
      const auto take = [&](const char* key, auto& value) { entry.at(key).get_to(value); };
      for_each_key(result, take);
      result.rate.median = result.images_per_second;
      if (entry.contains("ranks")) for_each_link_key(result.link.emplace(), take);
      if (entry.contains("utilization")) take("utilization", result.utilization.emplace());
      take("fallbacks", result.fallbacks);
    }
  } catch (const Json::exception& error) {
    reject("{} is not a file of bench's results ({}); give the bench.json of `flatout bench --out`",
           path.string(), error.what());
  }
  if (results.empty())
    reject("{} has no results; give the bench.json of `flatout bench --out`", path.string());
  return results;
}

}  // namespace flatout::inline profile

namespace flatout {

std::string label_of(const BenchResult& result) {
  return fmt::format(
      "{} {}, batch {}, {} on {}{}{}{}", result.model, result.mode, result.batch_size,
      result.precision, result.device, result.fusion ? "" : ", unfused",
      result.loader == "synthetic" ? "" : ", " + result.loader + " loader",
      result.link ? fmt::format(", {} ranks by {}", result.link->ranks, result.link->comm) : "");
}

std::string classic_table(const std::vector<BenchResult>& results) {
  std::string text;
  double baseline = 0;
  for (const BenchResult& result : results) {
    const bool mixed = result.precision != "fp32";
    const bool fast = result.loader == "fast";
    if (!mixed && !fast) {
      baseline = result.images_per_second;
      text += fmt::format("\n{:<24}{:>12}{:>10}{:>12}{:>8}\n", printable(result.model),
                          "compute ms", "data ms", "img/s", "gain");
    }
    const char* name = mixed ? (fast ? "both" : "mixed precision alone")
                             : (fast ? "fast loader alone" : "baseline");
    text += fmt::format("{:<24}{:>12.1f}{:>10.1f}{:>12.2f}{:>7.2f}x\n", name,
                        1e3 * result.compute_delay.median, 1e3 * result.data_delay.median,
                        result.images_per_second, result.images_per_second / baseline);
  }
  return text;
}

std::string bench_json(const std::vector<BenchResult>& results) {
  Json list = Json::array();
  for (const BenchResult& result : results) {
    Json& entry = list.emplace_back();
    const auto put = [&](const char* key, const auto& value) { entry[key] = value_of(value); };
    for_each_key(result, put);
    if (result.link) for_each_link_key(*result.link, put);
    if (result.utilization) put("utilization", *result.utilization);
    entry["fallbacks"] = Json::array();
    for (const std::string& fallback : result.fallbacks)
      entry["fallbacks"].push_back(value_of(fallback));
    for (const OpTime& op : result.ops) {
      entry["ops"].push_back({{"op", op.op},
                              {"layer", value_of(op.layer)},
                              {"seconds", op.seconds},
                              {"flops", op.flops},
                              {"bytes", op.bytes}});
    }
  }
  return Json{{"version", kVersion}, {"results", list}}.dump(2) + '\n';
}

}  // namespace flatout
