#include "base/files.h"
#include "data/output_path.h"
#include "flatout/deploy.h"
#include "models/onnx/onnx.h"
#include "models/open_model.h"

namespace flatout {

std::int64_t export_onnx(const std::string& model, const std::string& out, Observer& observer,
                         const ExportOptions& /*options*/) {
  check_new_output(out, "");
  const std::string content = to_onnx(open_model(model, observer));
  write_file(out, content);
  return std::ssize(content);
}

}  // namespace flatout
