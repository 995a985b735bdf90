#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "flatout/deploy.h"
#include "model_io/open_model.h"
#include "onnx/onnx.h"

namespace flatout {

std::string default_onnx_name(const std::string& model) {
  namespace fs = std::filesystem;
  if (is_published_name(model)) return model.substr(model.find_last_of(":/") + 1) + ".onnx";
  const fs::path path = fs::absolute(fs::path(model) / "").lexically_normal().parent_path();
  std::error_code absent;
  if (fs::is_directory(path, absent)) return path.filename().string() + ".onnx";
  // Every run has a file of that name.
  return (path.filename() == kBestModelName ? path.parent_path().filename() : path.stem())
             .string() +
         ".onnx";
}

std::int64_t export_onnx(const std::string& model, const std::string& out, Observer& observer,
                         const ExportOptions& options) {
  check_output({out, OutputKind::onnx_model, "--out", options.force, {}, model});
  const Model opened = open_model(model, observer, {options.preprocessing});
  if (options.symmetric && opened.spec.quantization.int8_layers.empty()) {
    reject(
        "--symmetric is for int8 models, and {} is none; leave it out, or run `flatout quantize` "
        "first",
        model);
  }
  if (options.preprocess && opened.spec.takes_clips())
    reject("--preprocess is for single images, and {} takes clips; leave it out", model);
  const std::string content = to_onnx(opened, options.symmetric, options.preprocess);
  write_file(link_target(out), content);
  return std::ssize(content);
}

}  // namespace flatout
