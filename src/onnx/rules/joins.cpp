// Concat, which may join constants, the image's channels, a class token and patches, or features.

#include <algorithm>

#include "nn/layers.h"
#include "onnx/constants.h"
#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

template <class Meaning>
bool reads_only(const NodeReader& node) {
  return std::ranges::all_of(node.inputs, [](const NodeReader::Input& input) {
    return input.term && input.term->is<Meaning>();
  });
}

Term joined_constants(const NodeReader& node, std::int64_t axis) {
  std::vector<HostTensor> parts;
  for (int position = 0; position < node.input_count(); ++position)
    parts.push_back(*node.fixed(position));
  return constant_term(joined(parts, axis), node.input(0).as<Constant>()->is_integer);
}

// GoogLeNet takes the image apart to normalise each channel.
Term joined_image(const NodeReader& node, std::int64_t axis) {
  const Shape& stored = node.layers[LayerList::kImage].shape;
  const View whole = axis == 1 ? channels_first(stored) : View::dense(stored);
  require((axis == 1 || axis == 3) && node.input_count() == stored.back(),
          "that rearranges the image");
  Image image;
  for (int channel = 0; channel < node.input_count(); ++channel) {
    const Term& part = node.input(channel);
    require(part.view == whole.sliced(axis, channel, 1), "that rearranges the image");
    image.channels.push_back(part.as<Image>()->channels[channel]);
  }
  return {image, whole};
}

// The table of positions is zero until an Add fills it.
Term tokens(NodeReader& node, std::int64_t axis) {
  constexpr const char* kProblem = "with a constant that is not one class token";
  require(node.input_count() == 2 && axis == 1, kProblem);
  const LayerView x = node.viewed(1);
  const HostTensor& given = *node.fixed(0);
  require(x.is_map() && x.view == View::dense({x.batch(), x.pixels(), x.channels()}) &&
              given.shape == Shape{x.batch(), 1, x.channels()},
          kProblem);
  const HostTensor first = gathered(given, View::dense(given.shape).sliced(0, 0, 1));
  require(expanded(first, given.shape).values == given.values, kProblem);
  const std::int64_t count = 1 + x.pixels();
  const HostTensor zeros = expanded({{}, {0}}, {1, count, x.channels()});
  return node.add({.type = "tokens",
                   .inputs = {x.layer},
                   .shape = {x.batch(), count, 1, x.channels()},
                   .tensors = {{TokensLayer::kClassToken, shared(first)},
                               {TokensLayer::kPositions, shared(zeros)}}},
                  View::dense({x.batch(), count, x.channels()}));
}

Term joined_features(NodeReader& node, std::int64_t axis) {
  std::vector<LayerView> parts;
  ListedLayer layer{"concat"};
  std::int64_t channels = 0;
  for (int position = 0; position < node.input_count(); ++position) {
    const LayerView part = node.viewed(position);
    const LayerView& x = parts.emplace_back(part.is_flat() ? as_list(node.layers, part) : part);
    require(x.has_channels_on(axis), "along another axis than the channels");
    require(x.stored_with(1) == parts[0].stored_with(1) &&
                x.view_with(axis, 1) == parts[0].view_with(axis, 1),
            "of tensors that are arranged differently");
    layer.inputs.push_back(x.layer);
    channels += x.channels();
  }
  layer.shape = parts[0].stored_with(channels);
  return node.add(layer, parts[0].view_with(axis, channels));
}

Term concat(NodeReader& node) {
  const std::int64_t axis = node.input(0).view.axis(node.attributes.whole("axis", 0));
  if (node.input_count() == 1) return node.input(0);
  if (reads_only<Constant>(node)) return joined_constants(node, axis);
  if (reads_only<Image>(node)) return joined_image(node, axis);
  return node.input(0).is<Constant>() ? tokens(node, axis) : joined_features(node, axis);
}

}  // namespace

Rules join_rules() { return {{"Concat", concat}}; }

}  // namespace flatout::inline onnx
