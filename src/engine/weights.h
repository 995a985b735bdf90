#pragma once

#include "models/model.h"
#include "runtime/state.h"

// Between PyTorch's layouts in files and channels-last on the device.

namespace flatout::inline engine {

void upload_weights(const Weights& weights, const std::vector<Parameter>& parameters, State& state);

std::vector<float> to_device_layout(const Parameter& parameter, const HostTensor& tensor);
// For values shaped like the parameter on the device, such as its gradient.
HostTensor to_file_layout(const Parameter& parameter, std::vector<float> values);

}  // namespace flatout::inline engine
