#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "flatout/classes.h"
#include "formats/safetensors.h"
#include "image/preprocessing.h"
#include "models/built_in.h"
#include "models/familiarity.h"
#include "models/quantization.h"
#include "nn/forward_graph.h"

namespace flatout::inline models {

constexpr std::int64_t kMostClasses = 1'000'000;

// All about a model but its weights.
struct ModelSpec {
  ArchitecturePtr network;
  Preprocessing preprocessing;
  std::vector<ClassLabel> classes;
  Quantization quantization;  // for inference; training starts without it
  // The probability from which an image has each label. Empty if an image has exactly one.
  std::vector<float> thresholds;
  TimeHead time_head = TimeHead::pool;  // with several frames

  bool is_multi_label() const { return !thresholds.empty(); }
  bool takes_clips() const { return preprocessing.frames > 1; }

  ImageSize input_size() const { return {preprocessing.height, preprocessing.width}; }
  ModelSpec with_input_size(ImageSize size) const;
  Network layers() const;
  ForwardGraph forward(int batch_size, Mode mode, std::set<std::string> frozen = {},
                       float drop_path = 0) const;
  std::vector<Parameter> parameters() const { return forward(1, Mode::training).parameters; }
  // How many numbers the last layer reads for a sample; 0 unless that layer is linear.
  std::int64_t feature_count() const;
};

// By name, in PyTorch's layouts.
using Weights = std::map<std::string, HostTensor>;

struct Model {
  ModelSpec spec;
  Weights weights;
  std::int64_t steps_trained = 0;
  bool has_unnamed_classes = false;  // another program's file gave no names, so they are numbers
  Familiarity familiarity;
};

// Classes named "0", "1" and so on.
std::vector<ClassLabel> numbered_classes(std::int64_t count);

// Gives each parameter that has no tensor yet its initial values: a pure function of the seed and
// its name.
void initialize_missing(Model& model, std::uint64_t seed);

// Each tensor that is missing, unexpected or of another shape, in words. The tensors of the
// `fresh` layers may be missing.
std::vector<std::string> mismatches(const ModelSpec& spec, const Weights& weights,
                                    const std::vector<std::string>& fresh = {});

// Throws InputError, naming `source`, if there is a mismatch or a value that is not finite.
void check_weights(const Model& model, const std::string& source,
                   const std::vector<std::string>& fresh = {});

}  // namespace flatout::inline models
