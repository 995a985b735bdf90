#include "flatout/bench.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/machine.h"
#include "data/output_path.h"
#include "engine/ranks.h"
#include "options/checks.h"
#include "options/flag_values.h"
#include "profile/bench_files.h"
#include "profile/bench_trial.h"

namespace flatout {
namespace {

struct Combination {
  BenchOptions options;
  bool plain_loader = false;
  std::vector<BenchResult> rounds;
  bool refused = false;
};

// Replaces each combination by one for each value.
template <class Values, class Set>
void vary(std::vector<Combination>& all, const Values& values, const Set& set) {
  std::vector<Combination> varied;
  for (const Combination& combination : all) {
    for (const auto& value : values) set(varied.emplace_back(combination), value);
  }
  all = std::move(varied);
}

std::vector<std::string> listed(const std::string& text) {
  std::error_code ignored;
  const std::vector<std::string> items = list_items(text);
  return items.empty() || std::filesystem::exists(text, ignored) ? std::vector{text} : items;
}

// fp32, and the fastest 16-bit precision.
std::vector<std::string> classic_precisions(ComputeOptions options) {
  if (options.precision != "auto") return {"fp32", options.precision};
  Observer quiet;
  Device device(options, quiet, whole_job(), Device::FirstUse::trust);
  const std::vector<Precision> all = device.backend().precisions();
  return {"fp32", std::string(name_of(*std::ranges::find_if(all, is_half, dtype_of)))};
}

std::vector<Combination> combinations_of(const BenchOptions& options) {
  std::set<std::string> swept;
  for (const std::string& item : list_items(options.sweep)) {
    if (item != "fusion" && item != "loader")
      reject("--sweep has \"{}\"; use fusion, loader or both", item);
    swept.insert(item);
  }
  if (options.classic) swept.insert("loader");
  if (swept.contains("loader") && options.data.empty())
    reject("comparing loaders needs --data DATA");
  using Text = const std::string&;
  std::vector<Combination> all{{options}};
  vary(all, listed(options.model), [](Combination& one, Text model) { one.options.model = model; });
  vary(all, listed(options.mode), [&](Combination& one, Text mode) {
    if (mode != "train" && mode != "infer" && mode != "load")
      reject("--mode is \"{}\"; use train, infer or load", mode);
    if (mode == "load" && options.data.empty()) reject("--mode load needs --data DATA");
    one.options.mode = mode;
  });
  vary(all,
       options.batch_sizes.empty() ? std::vector{options.batch_size.value_or(32)}
                                   : options.batch_sizes,
       [](Combination& one, int size) { check_batch_size(one.options.batch_size = size); });
  vary(all, listed(options.distribution.comm), [](Combination& one, Text comm) {
    one.options.distribution.comm = comm;
    check_options(one.options.distribution);
  });
  if (swept.contains("loader"))
    vary(all, std::array{true, false},
         [](Combination& one, bool plain) { one.plain_loader = plain; });
  vary(all,
       options.classic ? classic_precisions(options.compute) : listed(options.compute.precision),
       [](Combination& one, Text precision) { one.options.compute.precision = precision; });
  if (swept.contains("fusion"))
    vary(all, std::array{false, true},
         [](Combination& one, bool on) { one.options.compute.fusion = on; });
  return all;
}

Spread spread_of(const std::vector<BenchResult>& rounds, Spread BenchResult::*figure) {
  std::vector<double> values;
  for (const BenchResult& round : rounds) values.push_back((round.*figure).median);
  std::ranges::sort(values);
  return {(values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2, values.front(),
          values.back()};
}

// The details are those of the middle round.
BenchResult summary_of(std::vector<BenchResult> rounds) {
  std::ranges::sort(rounds, {}, &BenchResult::images_per_second);
  BenchResult result = rounds[rounds.size() / 2];
  for (const auto figure :
       {&BenchResult::rate, &BenchResult::compute_delay, &BenchResult::data_delay}) {
    result.*figure = spread_of(rounds, figure);
  }
  result.images_per_second = result.rate.median;
  return result;
}

// Says each thing once, however many rounds there are.
class Unrepeating final : public Observer {
 public:
  explicit Unrepeating(Observer& observer) : observer_(observer) {}
  void note(const std::string& message) override {
    if (said_.insert(message).second) observer_.note(message);
  }
  void warning(const std::string& message) override {
    if (said_.insert(message).second) observer_.warning(message);
  }
  void progress(const Progress& progress) override { observer_.progress(progress); }

 private:
  Observer& observer_;
  std::set<std::string> said_;
};

std::vector<BenchResult> study(const BenchOptions& options, Observer& observer) {
  if (options.steps.value_or(1) < 1) reject("--steps is {}; give 1 or more", *options.steps);
  if (options.rounds.value_or(1) < 1) reject("--rounds is {}; give 1 or more", *options.rounds);
  std::vector<Combination> all = combinations_of(options);
  if (!options.trace.empty()) {
    if (all.size() > 1) reject("--trace shows one combination; leave out the lists and sweeps");
    check_output({options.trace,
                  OutputKind::trace,
                  "--trace",
                  options.force,
                  {options.data},
                  options.model,
                  options.reading});
  }
  BenchData data;
  {
    ThreadPool pool(resolve_threads(options.compute.threads));
    data = open_bench_data(options.data, {pool, observer});
  }
  // They take turns, so that a machine's changing speed affects all alike.
  for (int round = 0; round < options.rounds.value_or(all.size() > 1 ? 3 : 1); ++round) {
    for (Combination& one : all) {
      if (one.refused) continue;
      reset_peak_resident_bytes();
      try {
        one.rounds.push_back(run_trial(one.options, one.plain_loader, data, observer));
      } catch (const InputError& error) {
        one.refused = true;
        if (std::ranges::all_of(all, &Combination::refused)) throw;
        observer.warning(fmt::format("left out {} at batch {}: {}", one.options.model,
                                     *one.options.batch_size, error.what()));
      }
    }
  }
  std::vector<BenchResult> results;
  for (const Combination& one : all) {
    if (!one.rounds.empty()) results.push_back(summary_of(one.rounds));
  }
  return results;
}

}  // namespace

std::vector<BenchResult> bench(const BenchOptions& options, Observer& observer) {
  Group& group = join_ranks(
      {.ranks = options.distribution.ranks, .rank_timeout = options.distribution.rank_timeout});
  RankObserver heard(observer, group);
  Unrepeating once(heard);
  const bool writes = !options.out.empty() && group.is_leader();
  if (writes) check_bench_folder(options);
  std::vector<BenchResult> results;
  for (const std::string& path : options.compare) {
    for (BenchResult& result : read_bench_file(path)) results.push_back(std::move(result));
  }
  if (options.compare.empty()) results = study(options, once);
  if (writes) write_bench_files(options.out, results);
  return results;
}

}  // namespace flatout
