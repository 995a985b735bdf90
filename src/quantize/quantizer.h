#pragma once

#include "models/coded_weights.h"
#include "quantize/calibration.h"

namespace flatout::inline quantizing {

struct QuantizedModel {
  Model model;
  std::map<std::string, CodedWeight> coded;  // by the tensor's name
  std::vector<std::string> spared;           // layers that were too sensitive
};

// Rounds every convolution and linear layer to `bits`, but for those that move the scores too far.
QuantizedModel quantize_model(const Model& model, int bits, const CalibrationImages& images,
                              Device& device);

}  // namespace flatout::inline quantizing
