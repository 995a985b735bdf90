#include "formats/other_formats.h"

#include <algorithm>

namespace flatout::inline formats {

bool starts_as_safetensors(std::string_view content) {
  return content.size() > 8 && content[7] == '\0' && content[8] == '{';
}

bool starts_as_zip(std::string_view content) { return content.starts_with("PK\x03\x04"); }

bool starts_as_pickle(std::string_view content) {
  return content.size() > 2 && content[0] == '\x80' && content[1] >= 2 && content[1] <= 5;
}

// ONNX has no signature, but opens with its version field and then one of a few text fields.
bool starts_as_onnx(std::string_view content) {
  constexpr std::string_view kSecondFields = "\x12\x1a\x22\x32\x3a";
  return content.size() > 2 && content[0] == '\x08' &&
         kSecondFields.find(content[2]) != std::string_view::npos &&
         !starts_as_safetensors(content);
}

std::optional<std::string_view> explain_other_format(std::string_view content) {
  const std::string_view start = content.substr(0, 512);
  const std::string_view text =
      start.substr(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  if (starts_as_pickle(start) || (starts_as_zip(start) && start.find(".pkl") != start.npos)) {
    return "it is a PyTorch checkpoint; give a .safetensors file here";
  }
  if (starts_as_zip(start)) return "it is a zip archive; unpack it and give the weight file in it";
  if (start.starts_with("\x1f\x8b")) return "it is compressed with gzip; unpack it first";
  if (start.size() > 262 && start.substr(257, 5) == "ustar") {
    return "it is a tar archive; unpack it, or if it is a checkpoint in PyTorch's earliest "
           "format, load it in PyTorch and save it again";
  }
  if (start.starts_with("\xff\xd8\xff") || start.starts_with("\x89PNG"))
    return "it is an image; give the model first, and then the images";
  if (starts_as_onnx(start)) {
    return "it is an ONNX model; give the weights as a .safetensors or .pth file";
  }
  if (text.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer; run `git lfs pull` to get the file it stands for";
  }
  if (text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<HTML")) {
    return "it is an HTML page; download the file itself, or give its hub name as hf:OWNER/NAME";
  }
  return std::nullopt;
}

}  // namespace flatout::inline formats
