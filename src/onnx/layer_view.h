#pragma once

#include <optional>

#include "onnx/layer_list.h"
#include "onnx/view.h"

namespace flatout::inline onnx {

// A layer's output, as a tensor of the graph shows it.
struct LayerView {
  LayerId layer;
  Shape stored;  // NHWC or NC
  View view;

  std::int64_t batch() const { return stored.front(); }
  std::int64_t channels() const { return stored.back(); }
  std::int64_t pixels() const { return is_map() ? stored[1] * stored[2] : 1; }
  bool is_map() const { return stored.size() == 4; }

  // Whether it shows every element, in whatever order.
  bool is_whole() const { return view.offset() == 0 && view.elements() == count_of(stored); }
  // Whether it is whole, and that axis runs along the channels and nothing else.
  bool has_channels_on(std::int64_t axis) const;
  // Whether it is [batch, features].
  bool is_flat() const { return view.rank() == 2 && view.shape()[0] == batch(); }
  // The runs that visit one pixel of each sample.
  Runs one_pixel() const { return merged({{batch(), pixels() * channels()}, {channels(), 1}}); }

  // For a layer that changes only the number of channels, which lie on that axis.
  Shape stored_with(std::int64_t count) const;
  View view_with(std::int64_t axis, std::int64_t count) const;

  // The number that a constant broadcasts to each channel, if that is all it does.
  std::optional<std::vector<float>> per_channel(const HostTensor& constant) const;

  bool operator==(const LayerView&) const = default;
};

// A stored tensor in ONNX's usual order: NCHW or NC.
View channels_first(const Shape& stored);

// A flat view as a layer whose output is a list, which takes a flatten layer after a feature map.
LayerView as_list(LayerList& layers, const LayerView& x);

}  // namespace flatout::inline onnx
