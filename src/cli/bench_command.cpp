#include <fmt/core.h>

#include <charconv>
#include <memory>

#include "cli/commands.h"
#include "flatout/bench.h"
#include "flatout/error.h"
#include "flatout/fields.h"
#include "flatout/launch.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

std::string op_table(const std::vector<OpTime>& ops) {
  if (ops.empty()) return "";
  std::string text =
      fmt::format("{:>9} {:>8} {:>8} {:>7}  {:<26} layer\n", "ms", "GFLOP/s", "MB", "GB/s", "op");
  for (const OpTime& op : ops) {
    const std::string rate = op.flops > 0 ? fmt::format("{:.1f}", op.flops / op.seconds / 1e9) : "";
    text += fmt::format("{:9.3f} {:>8} {:8.2f} {:7.1f}  {:<26} {}\n", 1e3 * op.seconds, rate,
                        op.bytes / 1e6, op.bytes / op.seconds / 1e9, op.op, printable(op.layer));
  }
  return text;
}

std::string line_of(const BenchResult& result, bool with_machine) {
  std::string text =
      fmt::format("{}: {:.2f} img/s", printable(label_of(result)), result.images_per_second);
  if (result.rate.least < result.rate.most)
    text += fmt::format(" ({:.2f} to {:.2f})", result.rate.least, result.rate.most);
  if (result.loader != "synthetic" && result.mode != "load") {
    text += fmt::format(", a step {:.1f} ms of compute and {:.1f} ms for data",
                        1e3 * result.compute_delay.median, 1e3 * result.data_delay.median);
  }
  if (result.utilization) text += fmt::format(", GPU {:.0f}% busy", 100 * *result.utilization);
  text += fmt::format(", peak memory {}{}\n", format_bytes(result.peak_memory_bytes),
                      with_machine ? ", on " + printable(result.machine) : "");
  if (const auto& link = result.link) {
    text += fmt::format(
        "  link {:.1f} MB/s, latency {:.3f} ms; a step sends {:.1f} MB and takes {:.1f} ms "
        "longer than alone; scaling efficiency {:.0f}%\n",
        link->bytes_per_second / 1e6, 1e3 * link->latency_seconds, link->bytes_per_step / 1e6,
        1e3 * link->exposed_seconds, 100 * link->scaling_efficiency);
  }
  return text;
}

Report report(const BenchOptions& options, const std::vector<BenchResult>& results) {
  std::string text;
  for (const BenchResult& result : results)
    text += op_table(result.ops) + line_of(result, !options.compare.empty());
  if (options.classic) text += classic_table(results);
  if (!options.out.empty())
    text +=
        fmt::format("Wrote bench.json, bench.csv and bench.html in {}\n", printable(options.out));
  return {bench_json(results), text};
}

std::vector<int> batch_sizes_in(const std::string& text) {
  std::vector<int> sizes;
  for (const std::string& item : list_items(text == "auto" ? "" : text)) {
    const char* end = item.data() + item.size();
    const auto [stop, error] = std::from_chars(item.data(), end, sizes.emplace_back());
    if (error != std::errc() || stop != end) {
      throw InputError(
          fmt::format("--batch-size is \"{}\"; give whole numbers, such as 32 or 16,32,64", text));
    }
  }
  return sizes;
}

}  // namespace

void add_bench_command(const Command& root) {
  Command command = root.subcommand(
      "bench", "Measure training, inference or loading speed",
      "  flatout bench --model resnet50 -b 32\n"
      "  flatout bench --mode load --data photos\n"
      "  flatout bench --model resnet18,alexnet -b 16,64 --sweep fusion --out study\n"
      "  flatout bench --classic --data photos");
  const auto options = std::make_shared<BenchOptions>();
  command("mode", options->mode, "train, infer or load, or several with commas");
  command("model", options->model,
          "Built-in networks, network files, model files, runs or hf: names");
  command("data", options->data, "Real images to use (default: synthetic input)");
  command("img-size", options->img_size, "Input size: 224 or 224x320");
  command.flag("batch-size", "N,...", Command::Value::required,
               "Images in a step, over all ranks (default: 32)",
               [options](const std::string& text) { options->batch_sizes = batch_sizes_in(text); });
  command("steps", options->steps,
          "Steps to time after warming up (default: a few seconds' worth)");
  command("optimizer", options->optimizer, "sgd, nesterov, adam or adamw");
  command("per-op", options->per_op, "Also time each op");
  command("print-graph", options->print_graph, "Show the compiled graph");
  command("trace", options->trace, "Write one step's ops to this file, for Perfetto");
  command.section("A study (--precision and --comm also take lists)");
  command("sweep", options->sweep, "Measure with and without: fusion, loader, or fusion,loader");
  command("classic", options->classic,
          "Baseline, mixed precision alone, fast loader alone, and both");
  command("rounds", options->rounds,
          "Turns that each combination gets (default: 3 if there are several)");
  command("out", options->out, "A folder for bench.json, bench.csv and bench.html");
  command.force(options->force);
  command.flag("compare", "FILE,...", Command::Value::required,
               "Show these bench.json files together, and measure nothing",
               [options](const std::string& text) { options->compare = list_items(text); });
  command.section("Augmentation");
  for_each_field(options->augmentation, command);
  command.section("Loading");
  for_each_field(options->loading, command);
  command.section("Device");
  for_each_field(options->compute, command);
  command.section("Several devices");
  for_each_field(options->distribution, command);
  command.main_flags({"mode", "model", "data", "img-size", "batch-size", "per-op", "sweep", "out",
                      "device", "precision", "threads"});
  command.on_run(
      [options](Observer& observer) { return report(*options, bench(*options, observer)); },
      [options] { return ranks_for(options->compute, {options->distribution.ranks}); });
}

}  // namespace flatout::cli
