#include "serve/inference_protocol.h"

#include <fmt/core.h>
#include <nettle/base64.h>

#include <charconv>
#include <cstring>
#include <deque>
#include <nlohmann/json.hpp>

#include "flatout/text.h"

namespace flatout::inline serving {
namespace {

using nlohmann::json;

constexpr const char* kLengthHeader = "Inference-Header-Content-Length";
constexpr std::int64_t kMostImages = 256;

[[noreturn]] void refuse(std::string message) { throw Refusal{400, std::move(message)}; }

// Parsed JSON takes many times the memory of its text, so its values are counted.
json parse(std::string_view text) {
  constexpr int kDeepest = 8;
  constexpr int kMostValues = 1'000'000;
  int values = 0;
  return json::parse(text, [&](int depth, json::parse_event_t event, json& /*parsed*/) {
    constexpr int kMostObjects = 100;  // the parser takes the square of their number
    values += event == json::parse_event_t::object_start ? kMostValues / kMostObjects : 1;
    if (depth > kDeepest || values > kMostValues)
      throw Refusal{413, "the JSON has too many values; send the tensor as binary data"};
    return true;
  });
}

std::string from_base64(const std::string& text) {
  std::string bytes(BASE64_DECODE_LENGTH(text.size()), '\0');
  std::size_t size = bytes.size();
  base64_decode_ctx state{};
  base64_decode_init(&state);
  if (base64_decode_update(&state, &size, reinterpret_cast<std::uint8_t*>(bytes.data()),
                           text.size(), text.data()) == 0 ||
      base64_decode_final(&state) == 0)
    refuse("in JSON, an image is the base64 of its file");
  bytes.resize(size);
  return bytes;
}

void for_each_element(const json& data, const std::function<void(const json&)>& visit) {
  if (!data.is_array()) return visit(data);
  for (const json& part : data) for_each_element(part, visit);
}

// The images of a request's one input. They point into this, or into the binary data.
class Input {
 public:
  Input(const json& tensor, std::string_view binary) : tensor_(tensor), binary_(binary) {
    const auto shape = tensor.at("shape").get<std::vector<double>>();
    for (const double extent : shape) {
      if (!(extent >= 1 && extent <= 65'535))
        refuse("each extent of the shape must be from 1 to 65535");
      shape_.push_back(static_cast<int>(extent));
    }
    if (shape_.empty() || shape_[0] > kMostImages)
      refuse(fmt::format("a request takes 1 to {} images", kMostImages));
    const auto type = tensor.at("datatype").get<std::string>();
    if (type == "BYTES") {
      read_files();
    } else if (type == "UINT8" && shape_.size() == 4 && (shape_[3] == 1 || shape_[3] == 3)) {
      read_pixels();
    } else {
      refuse("give files as BYTES of [images], or pixels as UINT8 of [images, height, width, 3]");
    }
    if (std::ssize(images) != shape_[0]) refuse("the data does not fit the shape");
  }

  std::vector<ImageData> images;

 private:
  void add(std::string_view bytes, int height = 0, int width = 0, int channels = 3) {
    if (std::ssize(images) == shape_[0]) refuse("the data does not fit the shape");
    images.push_back({{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()},
                      height,
                      width,
                      channels});
  }

  void read_files() {
    if (tensor_.contains("data"))
      return for_each_element(tensor_.at("data"), [&](const json& text) {
        add(decoded_.emplace_back(from_base64(text.get<std::string>())));
      });
    for (std::uint32_t size = 0; !binary_.empty(); binary_.remove_prefix(sizeof size + size)) {
      if (binary_.copy(reinterpret_cast<char*>(&size), sizeof size) < sizeof size ||
          size > binary_.size() - sizeof size)
        refuse("the binary data is cut off");
      add(binary_.substr(sizeof size, size));
    }
  }

  void read_pixels() {
    if (tensor_.contains("data")) {
      std::string& bytes = decoded_.emplace_back();
      for_each_element(tensor_.at("data"), [&](const json& value) {
        if (!value.is_number_unsigned() || value > 255)
          refuse("a pixel's values are whole numbers from 0 to 255");
        bytes.push_back(static_cast<char>(value.get<int>()));
      });
      binary_ = bytes;
    }
    const std::size_t size = static_cast<std::size_t>(shape_[1]) * shape_[2] * shape_[3];
    if (binary_.size() != size * shape_[0]) refuse("the data does not fit the shape");
    for (; !binary_.empty(); binary_.remove_prefix(size))
      add(binary_.substr(0, size), shape_[1], shape_[2], shape_[3]);
  }

  const json& tensor_;
  std::string_view binary_;
  std::vector<int> shape_;
  std::deque<std::string> decoded_;
};

json tensor(const char* name, const char* type, const std::vector<std::int64_t>& shape) {
  return {{"name", name}, {"datatype", type}, {"shape", shape}};
}

json outputs_for(std::int64_t images, std::size_t classes) {
  return json::array({tensor("probabilities", "FP32", {images, static_cast<std::int64_t>(classes)}),
                      tensor("class", "BYTES", {images}), tensor("unknown", "BOOL", {images})});
}

json data_of(const std::string& output, const std::vector<Prediction>& predictions) {
  json data = json::array();
  for (const Prediction& prediction : predictions) {
    if (output == "unknown") {
      data.push_back(prediction.unknown.value_or(false));
    } else if (output == "class") {
      std::string names;
      for (const Guess& guess : prediction.labels.value_or(std::vector{prediction.top[0]}))
        names += (names.empty() ? "" : "|") + guess.label.name;
      data.push_back(valid_utf8(names));
    } else {
      const std::size_t first = data.size();
      for (const Guess& guess : prediction.top)
        data[first + guess.index] = static_cast<float>(guess.probability);
    }
  }
  return data;
}

std::string as_binary(const json& data) {
  std::string bytes;
  const auto append = [&](auto number) {
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  for (const json& value : data) {
    if (value.is_boolean()) append(value.get<bool>());
    if (value.is_number()) append(value.get<float>());
    if (!value.is_string()) continue;
    const auto& text = value.get_ref<const std::string&>();
    append(static_cast<std::uint32_t>(text.size()));
    bytes += text;
  }
  return bytes;
}

bool flag_in(const json& owner, const char* name, bool otherwise) {
  return owner.contains("parameters") ? owner.at("parameters").value(name, otherwise) : otherwise;
}

HttpResponse answer(const json& asked, std::string_view binary, const std::string& name,
                    Batcher& batcher) {
  if (asked.at("inputs").size() != 1) refuse("the model has one input, \"image\"");
  const Input input(asked.at("inputs").at(0), binary);
  const json offered = outputs_for(std::ssize(input.images), batcher.classes().size());
  const json& wanted =
      asked.contains("outputs") && !asked.at("outputs").empty() ? asked.at("outputs") : offered;
  if (wanted.size() > offered.size()) refuse("each output can be asked for once");
  json outputs = json::array();
  for (const json& request : wanted) {
    const auto found = std::find_if(offered.begin(), offered.end(), [&](const json& one) {
      return one.at("name") == request.at("name");
    });
    if (found == offered.end())
      refuse("the outputs are \"probabilities\", \"class\" and \"unknown\"");
    outputs.push_back(*found);
  }

  const std::vector<Prediction> predictions =
      batcher.predict(input.images, static_cast<int>(batcher.classes().size()));
  std::string appendix;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    json& output = outputs[index];
    json data = data_of(output.at("name"), predictions);
    if (flag_in(wanted.at(index), "binary_data", flag_in(asked, "binary_data_output", false))) {
      const std::string bytes = as_binary(data);
      output["parameters"] = {{"binary_data_size", bytes.size()}};
      appendix += bytes;
    } else {
      output["data"] = std::move(data);
    }
  }
  json document{{"model_name", name}, {"model_version", "1"}, {"outputs", std::move(outputs)}};
  if (asked.contains("id")) document["id"] = asked.at("id");
  const std::string text = document.dump();
  if (appendix.empty()) return {200, kJsonType, text};
  return {200,
          "application/octet-stream",
          text + appendix,
          {{kLengthHeader, std::to_string(text.size())}}};
}

}  // namespace

std::string server_metadata() {
  return json{
      {"name", "flatout"}, {"version", FLATOUT_VERSION}, {"extensions", {"binary_tensor_data"}}}
      .dump();
}

std::string model_metadata(const std::string& name, const std::vector<ClassLabel>& classes) {
  json names = json::array();
  for (const ClassLabel& label : classes) names.push_back(valid_utf8(label.name));
  return json{{"name", name},
              {"versions", {"1"}},
              {"platform", "flatout"},
              {"inputs", json::array({tensor("image", "BYTES", {-1})})},
              {"outputs", outputs_for(-1, classes.size())},
              {"classes", names}}
      .dump();
}

HttpResponse infer(HttpRequest& request, const std::string& name, Batcher& batcher) {
  const std::string body = request.read_body();
  std::size_t json_bytes = body.size();
  if (const std::string length = request.header(kLengthHeader); !length.empty()) {
    const auto [end, error] =
        std::from_chars(length.data(), length.data() + length.size(), json_bytes);
    if (error != std::errc() || json_bytes > body.size())
      refuse(fmt::format("{} does not fit the body", kLengthHeader));
  }
  try {
    return answer(parse(std::string_view(body).substr(0, json_bytes)),
                  std::string_view(body).substr(json_bytes), name, batcher);
  } catch (const json::exception& error) {
    constexpr std::size_t kLongestQuote = 200;
    refuse("the request is not of the Open Inference Protocol: " +
           std::string(error.what()).substr(0, kLongestQuote));
  }
}

}  // namespace flatout::inline serving
