#pragma once

#include <vector>

#include "nn/fields.h"
#include "nn/layer_builder.h"

// What the files that fill the table of layers share.

namespace flatout::inline nn {

// Without a function to read its keys, a layer has none, and its settings are `example`.
template <class Settings>
LayerType row(const Settings& example, Layer (*read)(Fields&),
              ValueId (*build)(const Settings&, LayerBuilder&), LayerFacts facts = {}) {
  return {example.type(),
          [=](Fields& fields) { return read != nullptr ? read(fields) : Layer{.kind = example}; },
          [=](LayerBuilder& builder) {
            return build(*builder.layer().kind.template as<Settings>(), builder);
          },
          facts};
}

// Those that transformers brought.
std::vector<LayerType> transformer_layer_types();
// Those that work along a sequence.
std::vector<LayerType> sequence_layer_types();

}  // namespace flatout::inline nn
