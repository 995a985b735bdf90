#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flatout/data.h"
#include "flatout/observer.h"

namespace flatout {

// Each member is the flag of the same name.
struct SummaryOptions {
  std::string model;  // a built-in network, a network file, or a model
  std::string data;   // gives the classes and the input, as in training
  std::string img_size;
  std::optional<int> num_classes;
  int batch_size = 32;
  ReadOptions reading;
};

// For one image.
struct LayerSummary {
  std::string name;
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::int64_t> shape;  // of its output: height, width and channels, or one length
  std::int64_t parameters = 0;
  double flops = 0;  // multiplications and additions of the forward pass
  std::int64_t output_bytes = 0;
};

struct NetworkSummary {
  std::string network;
  std::vector<std::int64_t> input_shape;
  std::vector<LayerSummary> layers;
  std::int64_t parameters = 0;
  double flops = 0;
  // What is planned for a batch on the CPU: weights, activations and, in training, AdamW's memory.
  int batch_size = 0;
  std::int64_t training_bytes = 0;
  std::int64_t inference_bytes = 0;
};

NetworkSummary summarize(const SummaryOptions& options, Observer& observer);

// The figures are those of `summarize` without data.
struct BuiltInNetwork {
  std::string name;
  std::string weights;  // the model that --pretrained takes; empty if there is none
  std::string licence;  // of those weights; empty if their publisher states none
  std::vector<std::int64_t> input_shape;
  std::int64_t parameters = 0;
  double flops = 0;
};

std::vector<BuiltInNetwork> list_networks();

}  // namespace flatout
