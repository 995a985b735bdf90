#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "flatout/data.h"

// The one rule for files that the user names as outputs: only an earlier output of the same kind is
// replaced. --force replaces any other file too, but nothing replaces an input.

namespace flatout::inline data {

enum class OutputKind {
  pack,
  preview,
  predictions,
  quantized_model,
  onnx_model,
  trace,
  doctor_page,
  bench_json,
  bench_csv,
  bench_page,
  score_page,
  audit_page,
  audit_table,
  explanation,
  comparison,
  features,
  feature_paths
};

// How some of those kinds are recognised. Their writers put it at the start.
constexpr std::string_view kPreviewMark{"tEXtSoftware\0flatout data preview", 33};  // a PNG chunk
constexpr std::string_view kExplanationMark{"tEXtSoftware\0flatout explain", 28};
// Without the byte order mark, Excel reads the file in a legacy code page.
constexpr std::string_view kPredictionsOpening = "\xef\xbb\xbfpath";
constexpr std::string_view kStretchColumns = ",start,end";  // these two may follow it
constexpr std::string_view kLabelsColumn = ",labels";
constexpr std::string_view kUnknownColumn = ",unknown";  // and this one may come last
constexpr std::string_view kAuditHeader =
    "\xef\xbb\xbfpath,label,finding,suggested,score,group\r\n";
constexpr std::string_view kPathsOpening = R"({"creator":"flatout","paths":)";
constexpr std::string_view kTraceOpening = R"({"creator":"flatout","traceEvents":[)";
constexpr std::string_view kPageOpening = "<!doctype html>\n<!-- flatout -->\n";

struct Output {
  std::filesystem::path path;
  OutputKind kind;
  const char* flag = "--out";
  bool force = false;
  // What the command reads. Empty ones are passed over.
  std::vector<std::string> inputs;  // files, and folders in which nothing may be written
  std::string model;                // a file, or a folder that may take new files
  ReadOptions reading;
};

// Throws InputError unless the rule lets it be written, and its folder takes files.
void check_output(const Output& output);

// A link is written through, as by a shell's ">", and not replaced.
std::filesystem::path link_target(const std::filesystem::path& output);

// True if `path`, which need not exist, is `folder` or lies below it.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace flatout::inline data
