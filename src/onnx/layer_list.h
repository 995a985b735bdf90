#pragma once

#include <map>
#include <set>

#include "models/model.h"

namespace flatout::inline onnx {

// A network file that is written layer by layer.
class LayerList {
 public:
  // Returns the layer's name: PyTorch's own if `weight_name` still has it. A conv or linear layer
  // gets its size and bias from the weights later, so `keys` leaves those out.
  std::string add(const std::string& type, const std::vector<std::string>& inputs,
                  const std::string& keys, const std::string& weight_name);

  std::string last() const { return layers_.empty() ? kInputName : layers_.back().name; }
  bool ends_in_linear() const { return !layers_.empty() && layers_.back().type == "linear"; }

  // Whether a layer of this type follows the last one that has weights for its outputs.
  bool has_after_head(std::string_view type) const;
  std::string network_file(std::int64_t channels, std::int64_t classes,
                           const Weights& weights) const;

 private:
  struct Entry {
    std::string name;
    std::string type;
    std::string keys;
  };
  std::vector<Entry> layers_;
  std::set<std::string> names_{kInputName};
  std::map<std::string, int> counts_;
};

}  // namespace flatout::inline onnx
