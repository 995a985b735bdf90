#pragma once

#include <optional>
#include <span>

#include "engine/device.h"
#include "report/pictures.h"

namespace flatout::inline engine {

struct HeatSource {
  ValueId map;
  std::int64_t heads = 0;  // set if the map holds an attention layer's queries, keys and values
};

// Finds the parts of an image that speak for a class: the last feature map times the gradient of
// the class's score. Under global average pooling, that is Grad-CAM. It computes in fp32.
class HeatMapper {
 public:
  // The model takes single images.
  HeatMapper(const Model& model, Device& device);

  struct Result {
    std::vector<float> logits;
    HeatMap heat;
  };
  Result map(const std::uint8_t* pixels, int label);

 private:
  std::vector<float> read(ValueId value);

  ForwardGraph forward_;
  Grid grid_;
  std::vector<HeatSource> sources_;
  std::vector<ValueId> gradients_;
  ValueId seed_ = kNoValue;
  std::optional<Program> program_;
  std::optional<State> state_;
};

}  // namespace flatout::inline engine
