#include "models/families/families.h"

namespace flatout::families {
namespace {

Network mlp_layers(int classes) {
  Network network;
  add_hidden_layer(network, "fc1", 512);
  add_hidden_layer(network, "fc2", 256);
  add_hidden_layer(network, "fc3", 128);
  network.push_back(class_scores("fc", classes));
  return network;
}

}  // namespace

Family mlp() {
  return {
      {{.name = "mlp", .make = for_any_input(mlp_layers), .photo_size = 32, .backbone = "mlp"}}};
}

}  // namespace flatout::families
