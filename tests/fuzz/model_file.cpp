#include "model_io/any_format.h"

#include "fuzz.h"

// An input that starts with "{" is a safetensors header, a zero byte and the data; the header's
// length is filled in, so that mutations may change it. Any other input is the file itself,
// such as ONNX.
void flatout::testing::fuzz_one(std::string input) {
  if (input.starts_with('{')) {
    const std::uint64_t length = std::min(input.find('\0'), input.size());
    input.erase(length, 1);
    input.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  }
  Observer quiet;
  read_model_file(fuzz_folder().write("model.safetensors", input), quiet);
}
