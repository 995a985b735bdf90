#pragma once

#include "models/family.h"

// The layers that timm's EfficientNets and MobileNets share.

namespace flatout::families {

struct InvertedResidual {
  int wide;  // channels of the depthwise layer; if the input has as many, nothing widens it
  int window;
  int stride;
  int filters;
  int squeezed;  // units of squeeze-and-excite; 0: none
  LayerKind activation;
};

class MobileLayers {
 public:
  struct Style {
    LayerKind squeeze_activation = ReluLayer();
    LayerKind gate = UnaryLayer{UnaryFunction::sigmoid};
    // If set, convolutions pad as TensorFlow's do for an input of this size, and batch norms have
    // its epsilon.
    std::optional<ImageSize> tensorflow_input;
  };

  MobileLayers(Style style, int stem, const LayerKind& activation);

  void add_stages(const std::vector<std::vector<InvertedResidual>>& stages);
  // A convolution with a batch norm.
  void add_unit(const std::string& conv, const std::string& norm, ConvLayer layer,
                const std::optional<LayerKind>& activation);

  Network network;

 private:
  void add_block(const std::string& name, const InvertedResidual& block, double depth);
  void add_squeeze_and_excite(const std::string& name, int units);

  Style style_;
  int channels_ = 0;
};

// The nearest multiple of 8 that is not a tenth less.
int rounded_channels(double channels);

}  // namespace flatout::families
