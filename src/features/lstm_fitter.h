#pragma once

#include "features/head_fitter.h"

namespace flatout::inline features {

// Trains a recurrent time head by gradient steps on the stored features of the frames.
std::unique_ptr<HeadFitter> make_lstm_fitter(const ModelSpec& spec, const FeatureTable& table,
                                             HeadProblem problem, Device& device);

}  // namespace flatout::inline features
