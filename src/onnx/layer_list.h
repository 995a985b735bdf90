#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "formats/tensor_file.h"
#include "graph/tensor_type.h"

namespace flatout::inline onnx {

using LayerId = std::size_t;
using SharedTensor = std::shared_ptr<const HostTensor>;

inline SharedTensor shared(HostTensor tensor) {
  return std::make_shared<HostTensor>(std::move(tensor));
}

struct ListedLayer {
  std::string type;
  std::vector<LayerId> inputs;
  Shape shape;       // of its output, NHWC or NC, with the graph's batch size
  std::string keys;  // without the size and bias of a conv or linear layer, which its tensors tell
  std::map<std::string, SharedTensor> tensors;  // a name that starts with a dot follows the layer's
  std::vector<std::string> origins;  // the graph's names for them, which may hold PyTorch's for it
};

// What the graph does to one channel of the image before any layer.
struct Normalisation {
  float factor = 1;
  float offset = 0;

  bool operator==(const Normalisation&) const = default;
};

struct WrittenNetwork {
  std::string text;  // a network file
  std::map<std::string, HostTensor> weights;
};

// The layers that nodes have stood for so far. None ever changes: a node that completes one, as an
// Add gives a MatMul its bias, adds a copy. What the output does not need is left out at the end.
class LayerList {
 public:
  static constexpr LayerId kImage = 0;

  explicit LayerList(const Shape& image) { add({.shape = image}); }

  LayerId add(ListedLayer layer);
  const ListedLayer& operator[](LayerId id) const { return layers_[id]; }

  // All layers that read the image must get it alike.
  LayerId read_image(const std::vector<Normalisation>& channels);
  const std::vector<Normalisation>& normalisation() const { return normalisation_; }

  // Whether a layer of this type lies between the output and the last layer with filters.
  bool has_after_head(LayerId output, std::string_view type) const;
  WrittenNetwork written(LayerId output) const;

 private:
  // In order, without the image.
  std::vector<LayerId> needed_for(LayerId output) const;
  std::map<LayerId, std::string> names_of(const std::vector<LayerId>& ids) const;

  std::deque<ListedLayer> layers_;  // so that references outlast additions
  std::vector<Normalisation> normalisation_;
};

}  // namespace flatout::inline onnx
