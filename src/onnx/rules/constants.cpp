// Ops that make constants, or that are followed only on constants.

#include "onnx/constants.h"

#include <algorithm>
#include <cmath>

#include "onnx/rules/rules.h"
#include "ops/mix_rows.h"

namespace flatout::inline onnx {
namespace {

bool is_integer(const NodeReader& node, int position) {
  const auto* constant = node.input(position).as<Constant>();
  return constant != nullptr && constant->is_integer;
}

Term integers(const Shape& values) {
  return constant_term({{std::ssize(values)}, {values.begin(), values.end()}}, true);
}

Term constant(NodeReader& node) {
  const OnnxAttributes& given = node.attributes;
  if (given.has("value_ints")) return integers(given.list("value_ints"));
  if (given.has("value_int"))
    return constant_term({{}, {static_cast<float>(given.whole("value_int", 0))}}, true);
  if (given.has("value_float")) return constant_term({{}, {given.number("value_float", 0)}});
  require(given.has("value"), "of this kind");
  OnnxTensor value = given.tensor("value");
  return constant_term(std::move(value.tensor), value.is_integer);
}

Term constant_of_shape(NodeReader& node) {
  const OnnxTensor value = node.attributes.tensor("value", {{{}, {0}}});
  require(value.tensor.values.size() == 1, "with several numbers in place of one");
  return constant_term(expanded({{}, value.tensor.values}, whole_numbers(*node.fixed(0))),
                       value.is_integer);
}

Term shape(NodeReader& node) {
  const View& view = node.input(0).view;
  const auto bound = [&](const char* name, std::int64_t otherwise) {
    const std::int64_t given = node.attributes.whole(name, otherwise);
    return view.shape().begin() +
           std::clamp<std::int64_t>(given < 0 ? given + view.rank() : given, 0, view.rank());
  };
  const auto start = bound("start", 0);
  return integers({start, std::max(start, bound("end", view.rank()))});
}

Term range(NodeReader& node) {
  const double start = node.number("", 0, 0);
  const double step = node.number("", 2, 0);
  const double count = std::max(std::ceil((node.number("", 1, 0) - start) / step), 0.0);
  require(count <= 1 << 24, "with a huge result");
  HostTensor result{{static_cast<std::int64_t>(count)}};
  for (int index = 0; index < count; ++index)
    result.values.push_back(static_cast<float>(start + index * step));
  return constant_term(std::move(result), is_integer(node, 0));
}

Term expand(NodeReader& node) {
  const Term& x = node.input(0);
  const Shape wanted = broadcast_shape(x.view.shape(), whole_numbers(*node.fixed(1)));
  if (wanted == x.view.shape()) return x;
  require(x.is<Constant>(), "on anything but a constant");
  return constant_term(expanded(*node.fixed(0), wanted), is_integer(node, 0));
}

Term cast(NodeReader& node) {
  const NumberKind kind = number_kind(node.attributes.whole("to", 0));
  Term x = node.input(0);
  if (kind == NumberKind::real && !x.is<NoNans>()) {
    if (auto* constant = std::get_if<Constant>(&x.meaning)) constant->is_integer = false;
    return x;
  }
  require(x.is<Constant>() && kind != NumberKind::other, "to anything but floats");
  HostTensor result = *node.fixed(0);
  for (float& value : result.values)
    value = kind == NumberKind::truth ? static_cast<float>(value != 0) : std::trunc(value);
  return constant_term(std::move(result), true);
}

Term is_nan(NodeReader& node) {
  require(node.input(0).is<AttentionScores>(), "on anything but the weights of attention");
  return {NoNans(), node.input(0).view};
}

Term where(NodeReader& node) {
  if (node.input(0).is<NoNans>()) {
    const Shape& kept = node.input(2).view.shape();
    require(node.input(0).view.shape() == kept && broadcasts_to(node.fixed(1)->shape, kept),
            "that broadcasts");
    return node.input(2);
  }
  Shape all;
  for (const int position : {0, 1, 2}) all = broadcast_shape(all, node.fixed(position)->shape);
  const HostTensor condition = expanded(*node.fixed(0), all);
  const HostTensor chosen = expanded(*node.fixed(1), all);
  HostTensor result = expanded(*node.fixed(2), all);
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    if (condition.values[i] != 0) result.values[i] = chosen.values[i];
  }
  return constant_term(std::move(result), is_integer(node, 1));
}

// Whether a Resize antialiases. It must be one of the two forms of PyTorch's bicubic `interpolate`.
bool bicubic_antialiases(const OnnxAttributes& given, Grid to) {
  const bool antialias = given.whole("antialias", 0) != 0;
  const std::string centres = given.text("coordinate_transformation_mode", "half_pixel");
  require(given.text("mode", "nearest") == "cubic" &&
              (centres == "half_pixel" ||
               (centres == "pytorch_half_pixel" && to.height > 1 && to.width > 1)) &&
              given.number("cubic_coeff_a", -0.75F) == (antialias ? -0.5F : -0.75F) &&
              (given.whole("exclude_outside", 0) != 0) == antialias && !given.has("axes") &&
              given.text("keep_aspect_ratio_policy", "stretch") == "stretch",
          "that is not PyTorch's bicubic one");
  return antialias;
}

// Transformers fit their table of positions to the input with this.
Term resize(NodeReader& node) {
  constexpr std::int64_t kLargestGrid = 1024;
  require(node.input(0).is<Constant>(), "on anything but a table of positions");
  const Shape& from = node.fixed(0)->shape;
  const Shape to = node.numbers("sizes", 3);
  require(from.size() == 4 && to.size() == 4 && from[0] == 1 && to[0] == 1 && from[1] == to[1] &&
              count_of(from) > 0 && count_of(to) > 0 &&
              std::max({from[2], from[3], to[2], to[3]}) <= kLargestGrid,
          "that does not give the size of a grid");
  require_moderate(to);
  const Grid grid{to[2], to[3]};
  const RowMixture mixture =
      resampled_positions({from[2], from[3]}, grid, bicubic_antialiases(node.attributes, grid));
  // The mixture expects a first row for the class token.
  const std::int64_t channels = from[1];
  std::vector<float> rows = transposed(*node.fixed(0), {0, 2, 3, 1}).values;
  rows.insert(rows.begin(), channels, 0);
  HostTensor result{{1, to[2], to[3], channels}, std::vector<float>(mixture.rows() * channels)};
  mixture.apply(rows.data(), channels, result.values.data());
  result.values.erase(result.values.begin(), result.values.begin() + channels);
  return constant_term(transposed(result, {0, 3, 1, 2}));
}

}  // namespace

Rules constant_rules() {
  return {{"Constant", constant}, {"ConstantOfShape", constant_of_shape},
          {"Shape", shape},       {"Range", range},
          {"Expand", expand},     {"Cast", cast},
          {"IsNaN", is_nan},      {"Where", where},
          {"Resize", resize}};
}

}  // namespace flatout::inline onnx
