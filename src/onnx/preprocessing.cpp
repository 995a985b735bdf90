#include "onnx/preprocessing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace flatout::inline onnx {
namespace {

using Type = ::onnx::TensorProto;

// The size that an image is resized to cover, before its middle is cut out.
Shape cover_of(const Preprocessing& input) {
  const auto enlarged = [&](int side) {
    return static_cast<std::int64_t>(side / std::min(input.crop_fraction, 1.0));
  };
  return {enlarged(input.height), enlarged(input.width)};
}

std::string cast(OnnxWriter& out, const std::string& x, std::int64_t type) {
  return out.node("Cast", {x}, {{"to", type}});
}

// As evaluation_framing computes it.
std::string resized_size(OnnxWriter& out, const std::string& size, const Preprocessing& input) {
  if (input.fit == Fit::squash) return out.integers({input.height, input.width});
  const Shape cover = cover_of(input);
  if (cover[0] == cover[1])
    return out.node("Div",
                    {out.node("Mul", {size, out.integers(cover)}), out.node("ReduceMin", {size})});
  const std::string sides = cast(out, size, Type::DOUBLE);
  const std::string ratio = out.node(
      "ReduceMin", {out.node("Div", {sides, cast(out, out.integers(cover), Type::DOUBLE)})});
  return cast(out, out.node("Round", {out.node("Div", {sides, ratio})}), Type::INT64);
}

// Each pass rounds, so their order shows. It is the Resizer's.
std::string size_between_passes(OnnxWriter& out, const std::string& from, const std::string& to) {
  const std::string lost = out.node("Mul", {out.node("Sub", {from, to}), out.integers({1, 2})});
  const std::string bar = out.node("Max", {out.sliced(lost, 0, {1, 2}), out.integers({0})});
  const std::string down_first = out.node("Greater", {out.sliced(lost, 0, {0, 1}), bar});
  const std::string changes =
      out.node("Concat", {down_first, out.node("Not", {down_first})}, {{"axis", 0}});
  return out.node("Where", {changes, to, from});
}

// As Pillow does, it filters over all the pixels that an output covers, and rounds to bytes.
std::string resized(OnnxWriter& out, const std::string& x, const std::string& size,
                    const Preprocessing& input) {
  const std::string shape =
      out.node("Concat", {out.sliced(out.node("Shape", {x}), 0, {0, 2}), size}, {{"axis", 0}});
  const std::string smooth =
      out.node("Resize", {x, "", "", shape},
               {{"mode", input.interpolation == Interpolation::bicubic ? "cubic" : "linear"},
                {"antialias", 1},
                {"cubic_coeff_a", -0.5F},
                {"exclude_outside", 1}});
  return out.node("Clip",
                  {out.node("Round", {smooth}), out.floats({{}, {0}}), out.floats({{}, {255}})});
}

std::string middle_of(OnnxWriter& out, const std::string& x, const std::string& size,
                      const Preprocessing& input) {
  const std::string kept = out.integers({input.height, input.width});
  const std::string half = out.node(
      "Mul", {cast(out, out.node("Sub", {size, kept}), Type::FLOAT), out.floats({{}, {0.5F}})});
  const std::string start =
      cast(out, out.node(input.fit == Fit::floored_crop ? "Floor" : "Round", {half}), Type::INT64);
  return out.node("Slice", {x, start, out.node("Add", {start, kept}), out.integers({2, 3})});
}

std::string resizing_in_words(const Preprocessing& input) {
  const std::string filter = fmt::format(
      "with Pillow's {} filter, which averages when it shrinks (OpenCV's resize does not, and "
      "changes answers)",
      input.interpolation == Interpolation::bicubic ? "bicubic" : "bilinear");
  if (input.fit == Fit::squash)
    return fmt::format("Resize the whole image to a height of {} and a width of {}, {}.",
                       input.height, input.width, filter);
  const Shape cover = cover_of(input);
  return fmt::format(
      "Resize it, keeping its shape, until it just covers a height of {} and a width of {}, {}; "
      "round the other side {}. "
      "Cut out the middle {} rows and {} columns, rounding a half margin {}.",
      cover[0], cover[1], filter, cover[0] == cover[1] ? "down" : "to the nearest pixel",
      input.height, input.width, input.fit == Fit::floored_crop ? "down" : "to even");
}

}  // namespace

std::string write_preprocessing(OnnxWriter& out, ::onnx::ValueInfoProto& images,
                                const Preprocessing& input) {
  OnnxWriter::describe(images, "images", {1, 1, 1, input.channels});
  ::onnx::TypeProto::Tensor& type = *images.mutable_type()->mutable_tensor_type();
  type.set_elem_type(Type::UINT8);
  type.mutable_shape()->mutable_dim(1)->set_dim_param("height");
  type.mutable_shape()->mutable_dim(2)->set_dim_param("width");
  out.need_opset(18);  // the first whose Resize can antialias

  std::string x = cast(out, out.permuted("images", {0, 3, 1, 2}), Type::FLOAT);
  const std::string given = out.sliced(out.node("Shape", {x}), 0, {2, 4});
  const std::string size = resized_size(out, given, input);
  x = resized(out, x, size_between_passes(out, given, size), input);
  x = resized(out, x, size, input);
  if (input.fit != Fit::squash) x = middle_of(out, x, size, input);
  x = out.reshaped(x, {-1, input.channels, input.height, input.width});
  const auto of_bytes = [&](std::vector<float> values) {
    for (float& value : values) value *= 255;
    return out.floats({{input.channels, 1, 1}, std::move(values)});
  };
  const std::string centred = out.node("Sub", {x, of_bytes(input.mean)});
  return out.node("Div", {centred, of_bytes(input.deviation)});
}

std::string recipe_in_words(const Preprocessing& input, bool is_in_graph) {
  std::string text = fmt::format(
      "Decode the image to 8-bit {}, turned upright as its EXIF data says{}.",
      input.channels == 3 ? "RGB (not BGR)" : "grey",
      input.pixels.is_settled() ? fmt::format(", under the pixel rule {}", describe(input.pixels))
                                : "");
  if (input.frames > 1)
    text = fmt::format(
        "Cut the clip into {} equal parts, and do the following to the middle frame of each. {}",
        input.frames, text);
  if (is_in_graph)
    return text + " Give its bytes as [batch, height, width, channels]; the graph does the rest.";
  return fmt::format(
      "{} {} Divide by 255, subtract the mean {}, and divide by the deviation {}. Give floats of "
      "[batch, {}channels, height, width].",
      text, resizing_in_words(input), input.mean, input.deviation,
      input.frames > 1 ? "frames, " : "");
}

}  // namespace flatout::inline onnx
