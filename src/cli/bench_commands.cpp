#include <fmt/core.h>

#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/bench.h"
#include "train/option_fields.h"

namespace flatout::cli {
namespace {

std::string op_table(const std::vector<OpTime>& ops) {
  if (ops.empty()) return "";
  std::string text = fmt::format("{:>9} {:>8}  {:<26} layer\n", "ms", "GFLOP/s", "op");
  for (const OpTime& op : ops) {
    const std::string rate = op.flops > 0 ? fmt::format("{:.1f}", op.flops / op.seconds / 1e9) : "";
    text += fmt::format("{:9.3f} {:>8}  {:<26} {}\n", 1e3 * op.seconds, rate, op.op,
                        printable(op.layer));
  }
  return text;
}

Report report(const std::vector<BenchResult>& results) {
  Json list = Json::array();
  std::string text;
  for (const BenchResult& result : results) {
    Json entry{{"model", result.model},
               {"mode", result.mode},
               {"batch_size", result.batch_size},
               {"precision", result.precision},
               {"device", result.device},
               {"images_per_second", result.images_per_second},
               {"peak_memory_bytes", result.peak_memory_bytes}};
    for (const OpTime& op : result.ops) {
      entry["ops"].push_back(
          {{"op", op.op}, {"layer", op.layer}, {"seconds", op.seconds}, {"flops", op.flops}});
    }
    list.push_back(entry);
    text += op_table(result.ops);
    text += fmt::format("{} {}, batch {}, {} on {}: {:.2f} img/s, peak memory {}\n",
                        printable(result.model), result.mode, result.batch_size, result.precision,
                        result.device, result.images_per_second,
                        format_bytes(result.peak_memory_bytes));
  }
  return {dump({{"results", list}}), text};
}

Report report(const std::vector<DeviceInfo>& devices) {
  Json list = Json::array();
  std::string text;
  for (const DeviceInfo& device : devices) {
    list.push_back({{"name", device.name},
                    {"description", device.description},
                    {"memory_bytes", device.memory_bytes}});
    text += fmt::format("{}, {}\n", device.description, format_bytes(device.memory_bytes));
  }
  return {dump({{"devices", list}}), text + "This version of flatout does not use GPUs.\n"};
}

}  // namespace

void add_bench_commands(const Command& root) {
  Command command = root.subcommand("bench", "Measure training, inference or loading speed",
                                    "  flatout bench --model resnet50 -b 32\n"
                                    "  flatout bench --mode load --data photos");
  const auto options = std::make_shared<BenchOptions>();
  command("mode", options->mode, "train, infer or load");
  command("model", options->model,
          "A built-in network, a network file, a model file, a run or an hf: name");
  command("data", options->data, "Real images to use (default: synthetic input)");
  command("img-size", options->img_size, "Input size: 224 or 224x320");
  command("batch-size", options->batch_size, "Images in a step (default: 32)");
  command("steps", options->steps,
          "Steps to time after warming up (default: a few seconds' worth)");
  command("optimizer", options->optimizer, "sgd, nesterov, adam or adamw");
  command("per-op", options->per_op, "Also time each op");
  command("print-graph", options->print_graph, "Show the compiled graph");
  command.section("Augmentation");
  for_each_field(options->augmentation, command);
  command.section("Loading");
  for_each_field(options->loading, command);
  command.section("Device");
  for_each_field(options->compute, command);
  command.on_run([options](Observer& observer) { return report(bench(*options, observer)); });

  root.subcommand("devices", "List the devices that flatout can use here")
      .on_run([](Observer& /*observer*/) { return report(list_devices()); });
}

}  // namespace flatout::cli
