#include "formats/tensor_file.h"

#include "base/error.h"
#include "base/files.h"
#include "formats/damage.h"
#include "formats/other_formats.h"
#include "formats/pytorch/checkpoint.h"
#include "formats/safetensors.h"

namespace flatout::inline formats {

TensorFile read_tensor_file(const std::filesystem::path& path, const MetadataCheck& diagnose) {
  const MappedFile file(path);
  const std::string_view content(reinterpret_cast<const char*>(file.bytes().data()),
                                 file.bytes().size());
  if (starts_as_safetensors(content)) return read_safetensors(path, diagnose);
  if (!starts_as_zip(content) && !starts_as_pickle(content)) {
    reject("{} is neither a safetensors file nor a readable PyTorch checkpoint: {}", path.string(),
           explain_other_format(content).value_or(
               content.empty() ? "it is empty; get a fresh copy"
                               : "check that it is the right file, or get a fresh copy"));
  }
  try {
    return parse_pytorch_checkpoint(content);
  } catch (const Unusable& reason) {
    reject("{} is not a usable PyTorch checkpoint: {}", path.string(), reason.what());
  }
}

}  // namespace flatout::inline formats
