#include "base/files.h"
#include "data/output_path.h"
#include "flatout/deploy.h"
#include "models/onnx/onnx.h"
#include "models/open_model.h"

namespace flatout {

std::int64_t export_onnx(const std::string& model, const std::string& out, Observer& observer,
                         const ExportOptions& options) {
  check_output({out, OutputKind::onnx_model, "--out", options.force, {}, model});
  const std::string content = to_onnx(open_model(model, observer, {options.preprocessing}));
  write_file(link_target(out), content);
  return std::ssize(content);
}

}  // namespace flatout
