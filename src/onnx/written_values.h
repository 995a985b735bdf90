#pragma once

#include <map>

#include "graph/graph.h"
#include "onnx/writer.h"

namespace flatout::inline onnx {

// How a feature map lies in the ONNX graph. A list of features is [N, C] in both.
enum class MapLayout {
  channels_first,  // [N, C, H, W], for convolutions and pools
  channels_last,   // [N, H * W, C], for work on each pixel or token
};

// The ONNX names of the values that have been written so far. A value is transposed only when a
// node wants it in the other layout, and only once.
class WrittenValues {
 public:
  struct Written {
    std::string name;
    MapLayout layout = MapLayout::channels_first;
  };

  WrittenValues(OnnxWriter& out, const Graph& graph) : out_(out), graph_(graph) {}

  void add(ValueId value, const Written& written) { written_[value] = written; }
  bool contains(ValueId value) const { return written_.contains(value); }
  MapLayout layout_of(ValueId value) const { return written_.at(value).layout; }
  std::string name(ValueId value, MapLayout layout = MapLayout::channels_first);

 private:
  OnnxWriter& out_;
  const Graph& graph_;
  std::map<ValueId, Written> written_;
  std::map<ValueId, std::string> transposed_;
};

}  // namespace flatout::inline onnx
