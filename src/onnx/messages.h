#pragma once

// ONNX's header must be told how its library was built, which is alike in every distribution.
#define ONNX_ML 1
#define ONNX_NAMESPACE onnx
#include <onnx/onnx_pb.h>
