#pragma once

#include <filesystem>

#include "flatout/bench.h"

namespace flatout {

// Such as "resnet50 train, batch 32, fp32 on cpu".
std::string label_of(const BenchResult& result);

// The gain of mixed precision and of the fast loader, alone and together.
std::string classic_table(const std::vector<BenchResult>& results);

// What --json prints, and bench.json holds.
std::string bench_json(const std::vector<BenchResult>& results);
std::string bench_page(const std::vector<BenchResult>& results);

// These throw InputError. The first makes the folder options.out.
void check_bench_folder(const BenchOptions& options);
void write_bench_files(const std::filesystem::path& folder,
                       const std::vector<BenchResult>& results);
// Takes a bench.json, or its folder.
std::vector<BenchResult> read_bench_file(std::filesystem::path path);

}  // namespace flatout
