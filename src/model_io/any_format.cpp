#include "model_io/any_format.h"

#include "base/files.h"
#include "formats/other_formats.h"
#include "model_io/foreign_weights.h"
#include "models/assumptions.h"
#include "models/metadata.h"
#include "onnx/onnx.h"

namespace flatout::inline model_io {
namespace {

namespace fs = std::filesystem;

Model read_any_format(const fs::path& path, Observer& observer, const ModelHints& hints) {
  if (const MappedFile start(path);
      starts_as_onnx({reinterpret_cast<const char*>(start.bytes().data()), start.bytes().size()})) {
    return read_onnx(path, hints.flags, observer);
  }
  TensorFile file = read_tensor_file(
      path, [&](const Metadata& metadata) { refuse_if_newer(metadata, path.string()); });
  if (!file.choice.empty()) observer.warning(path.string() + ": " + file.choice);
  // Casting a whole state dict to half precision turns these counters into ordinary tensors.
  std::erase_if(file.tensors,
                [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); });
  return is_our_metadata(file.metadata)
             ? read_our_model(path, std::move(file), hints.flags)
             : import_weights(path, std::move(file.tensors), hints, observer);
}

}  // namespace

Model read_model_file(const fs::path& path, Observer& observer, const ModelHints& hints) {
  Model model = read_any_format(path, observer, hints);
  split_lone_score(model, path.string(), observer);
  return model;
}

}  // namespace flatout::inline model_io
