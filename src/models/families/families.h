#pragma once

#include <array>

#include "models/family.h"

// The built-in networks, each family in the file of its name. Their layers have the names that the
// published weights give them.
namespace flatout::families {

constexpr float kInitialDeviation = 0.02F;  // of the weights of ConvNeXt and the transformers

Family mlp();
Family cnn();
Family resnet();
Family alexnet();
Family googlenet();
Family vgg();
Family mobilenet_v2();
Family mobilenet_v3();
Family efficientnet();
Family convnext();
Family vit();

inline constexpr std::array kAll{mlp,          cnn,          resnet,       alexnet,  googlenet, vgg,
                                 mobilenet_v2, mobilenet_v3, efficientnet, convnext, vit};

}  // namespace flatout::families
