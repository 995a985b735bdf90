#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "flatout/deploy.h"
#include "model_io/open_model.h"
#include "onnx/onnx.h"

namespace flatout {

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
  const std::string content = to_onnx(opened, options.symmetric);
  write_file(link_target(out), content);
  return std::ssize(content);
}

}  // namespace flatout
