#pragma once

#include "backend/cuda/conv_problem.h"
#include "backend/cuda/cudnn_api.h"

namespace flatout::cuda {

// The problem as a finalised operation graph.
Descriptor conv_graph(const ConvProblem& problem, cudnnHandle_t handle);

}  // namespace flatout::cuda
