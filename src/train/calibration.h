#pragma once

#include "engine/device.h"
#include "train/run_inputs.h"

namespace flatout::inline training {

// Makes the probabilities of a trained model mean what they say, by scaling its last layer, and
// teaches it which images are unknown. Neither changes the order of its classes for any image.
void calibrate_model(Model& model, const RunInputs& inputs, bool may_scale_head, Device& device);

}  // namespace flatout::inline training
