#include "data/output_path.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "data/dataset.h"
#include "data/sources/pack_format.h"
#include "image/format.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// A table to which the user has added a column is theirs.
bool is_predictions_table(std::string_view file) {
  if (!file.starts_with(kPredictionsOpening)) return false;
  file.remove_prefix(kPredictionsOpening.size());
  for (const std::string_view columns : {kStretchColumns, kLabelsColumn}) {
    if (file.starts_with(columns)) file.remove_prefix(columns.size());
  }
  for (int rank = 1;; ++rank) {
    const std::string columns = fmt::format(",class_{0},probability_{0}", rank);
    if (!file.starts_with(columns)) {
      if (file.starts_with(kUnknownColumn)) file.remove_prefix(kUnknownColumn.size());
      return rank > 1 && file.starts_with("\r\n");
    }
    file.remove_prefix(columns.size());
  }
}

// Empty if it is no safetensors file.
std::string_view tensor_header_of(std::string_view file) {
  std::uint64_t header_bytes = 0;
  if (file.copy(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes) <
          sizeof header_bytes ||
      header_bytes > file.size()) {
    return {};
  }
  return file.substr(sizeof header_bytes, header_bytes);
}

bool is_quantized_model(std::string_view file) {
  const std::string_view header = tensor_header_of(file);
  return has(header, R"("flatout":")") && has(header, R"(\"quantization\":{)");
}

struct Recognition {
  const char* noun;
  bool matches;
};

Recognition recognise(OutputKind kind, std::string_view file) {
  const std::string_view start = file.substr(0, 512);
  const auto is_page = [&](std::string_view title) {
    return file.starts_with(kPageOpening) && has(start, fmt::format("<title>{}", title));
  };
  switch (kind) {
    case OutputKind::pack:
      return {"a pack", file.starts_with(kPackMagic)};
    case OutputKind::preview:
      return {"a preview", file.starts_with("\x89PNG") && has(file.substr(0, 80), kPreviewMark)};
    case OutputKind::predictions:
      return {"a table of predictions", is_predictions_table(file)};
    case OutputKind::quantized_model:
      return {"a quantized model", is_quantized_model(file)};
    case OutputKind::onnx_model:  // its first fields are the format's version and the producer
      return {"an ONNX export", file.starts_with('\x08') && file.find("\x12\x07"
                                                                      "flatout") == 2};
    case OutputKind::trace:
      return {"a trace", file.starts_with(kTraceOpening)};
    case OutputKind::doctor_page:
      return {"a doctor's page", is_page("The bottleneck is ")};
    case OutputKind::bench_json:
      return {"a file of benchmark results",
              file.starts_with("{\n  \"version\": ") && has(start, "\"peak_memory_bytes\": ")};
    case OutputKind::bench_csv:
      return {"a table of benchmark results",
              file.starts_with("model,mode,batch_size,precision,device,images_per_second,peak_")};
    case OutputKind::bench_page:
      return {"a page of benchmark results", is_page("flatout bench")};
    case OutputKind::score_page:
      return {"a page of scores", has(file, R"(type="application/json">{"isEvaluation":true,)")};
    case OutputKind::audit_page:
      return {"an audit's page", is_page("Audit of ")};
    case OutputKind::audit_table:
      return {"an audit's table", file.starts_with(kAuditHeader)};
    case OutputKind::explanation:
      return {"an explanation",
              is_page("Explanations of ") ||
                  (file.starts_with("\x89PNG") && has(file.substr(0, 80), kExplanationMark))};
    case OutputKind::comparison:
      return {"a comparison", is_page("Comparison of ")};
    case OutputKind::features:  // NumPy itself puts a comma after the shape
      return {"a file of features",
              file.starts_with("\x93NUMPY")
                  ? has(file.substr(0, 128), ")}")
                  : has(tensor_header_of(file), R"("creator":"flatout embed")")};
    case OutputKind::feature_paths:
      return {"a list of paths", file.starts_with(kPathsOpening)};
  }
  return {"an output", false};
}

[[noreturn]] void refuse_input(const Output& output, const std::string& input) {
  reject("{} {} would write to the input {}, which is only read; give a path elsewhere",
         output.flag, output.path.string(), input);
}

void check_not_among(const Source& images, const Output& output) {
  // Without --force only one of our own previews can be at stake, which is not worth a look at each
  // of millions of files.
  constexpr std::int64_t kMostLookedAt = 100'000;
  const bool thorough = output.force || images.size() <= kMostLookedAt;
  const std::string own_name = link_target(output.path).filename();
  std::error_code absent;
  for (std::int64_t index = 0; index < images.size(); ++index) {
    const std::string name = images.name(index);
    if ((thorough || name.ends_with(own_name)) && fs::equivalent(output.path, name, absent)) {
      refuse_input(output, name);
    }
  }
}

// A table or a link may make an image anywhere part of a data set.
void check_not_a_sample(const Output& output) {
  ThreadPool pool(1);
  Observer quiet;
  for (const std::string& input : output.inputs) {
    Opening opening{.context = {pool, quiet}, .reading = output.reading};
    Dataset dataset;
    try {
      dataset = open_dataset(input, opening);
    } catch (const InputError&) {
      continue;  // not a data set
    }
    for (const auto& part : {dataset.train, dataset.validation, dataset.test}) {
      if (part) check_not_among(*part, output);
    }
  }
}

void check_replacement(const Output& output) {
  const MappedFile file(output.path);
  const auto [noun, matches] = recognise(
      output.kind, {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()});
  std::error_code absent;
  if (!output.model.empty() && (fs::equivalent(output.path, output.model, absent) ||
                                (!matches && is_inside(output.path, output.model)))) {
    refuse_input(output, output.model);
  }
  if (format_of_content(file.bytes()) != Format::unknown && (matches || output.force))
    check_not_a_sample(output);
  if (output.force) return;
  if (!matches && !file.bytes().empty()) {
    reject(
        "{} {} exists, and is not {} that flatout wrote; choose another name, or replace it with "
        "--force",
        output.flag, output.path.string(), noun);
  }
  if (::access(output.path.c_str(), W_OK) != 0) {
    reject("{} {} is read-only; choose another name, or replace it with --force", output.flag,
           output.path.string());
  }
}

}  // namespace

bool is_inside(const fs::path& path, const fs::path& folder) {
  const auto spelled = [](const fs::path& given) {
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(fs::absolute(given), unreadable);
    return ((unreadable ? fs::absolute(given) : real) / "").string();
  };
  return spelled(path).starts_with(spelled(folder));
}

fs::path link_target(const fs::path& output) {
  constexpr int kMostLinks = 40;
  fs::path target = output;
  std::error_code absent;
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, absent); ++links) {
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

void check_output(const Output& output) {
  std::error_code error;
  const fs::file_status status = fs::status(output.path, error);
  if (!fs::status_known(status)) {
    reject("cannot write {}: {}; give {} another path", output.path.string(), error.message(),
           output.flag);
  }
  if (!output.path.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    reject("{} \"{}\" does not name a regular file; give the path of the file to write",
           output.flag, output.path.string());
  }
  const fs::path target = link_target(output.path);
  // A link in a data set is part of it, wherever it leads.
  const fs::path folder = fs::absolute(output.path).parent_path();
  std::vector<std::string> inputs = output.inputs;
  inputs.push_back(output.reading.images);
  for (const std::string& input : inputs) {
    if (!input.empty() && (is_inside(target, input) || is_inside(folder, input) ||
                           fs::equivalent(target, input, error))) {
      refuse_input(output, input);
    }
  }
  if (fs::exists(status)) check_replacement(output);
  const AtomicFile trial(target);
}

}  // namespace flatout::inline data
