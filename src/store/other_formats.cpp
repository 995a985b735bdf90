#include "store/other_formats.h"

#include <algorithm>

namespace flatout {

std::optional<std::string_view> explain_other_format(std::string_view content) {
  const std::string_view start = content.substr(0, 512);
  const std::string_view text =
      start.substr(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  const bool zip = start.starts_with("PK\x03\x04");
  const bool pickle = start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
  if (pickle || (zip && start.find(".pkl") != std::string_view::npos)) {
    return "it is a PyTorch checkpoint (.pth); convert it in Python with "
           "safetensors.torch.save_file(torch.load(FILE), \"model.safetensors\")";
  }
  if (zip) return "it is a zip archive; unpack it and give the .safetensors file";
  // ONNX has no signature, but opens with its version field and then one of a few text fields.
  constexpr std::string_view kOnnxSecondFields = "\x12\x1a\x22\x32\x3a";
  if (start.size() > 2 && start[0] == '\x08' &&
      kOnnxSecondFields.find(start[2]) != std::string_view::npos) {
    return "it is an ONNX model; give the weights as a .safetensors file";
  }
  if (text.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer; run `git lfs pull` to get the file it stands for";
  }
  if (text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<HTML")) {
    return "it is an HTML page; download the file itself, or give its hub name as hf:OWNER/NAME";
  }
  return std::nullopt;
}

}  // namespace flatout
