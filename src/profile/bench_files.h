#pragma once

#include <filesystem>

#include "flatout/bench.h"

namespace flatout::inline profile {

std::string bench_page(const std::vector<BenchResult>& results);

// These throw InputError. The first makes the folder options.out.
void check_bench_folder(const BenchOptions& options);
void write_bench_files(const std::filesystem::path& folder,
                       const std::vector<BenchResult>& results);
// Takes a bench.json, or its folder.
std::vector<BenchResult> read_bench_file(std::filesystem::path path);

}  // namespace flatout::inline profile
