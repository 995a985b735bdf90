#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/observer.h"
#include "flatout/score.h"

namespace flatout {

// Each member is the flag or argument of the same name.
struct QuantizeOptions {
  std::string model;
  std::string data;  // to calibrate on; it needs no labels
  std::string out;
  int bits = 8;     // or 4
  std::string val;  // labelled images to score; empty: up to 1,000 others of `data`
  int calibration_images = 128;
  ComputeOptions compute;
  ReadOptions reading;
  PreprocessingOptions preprocessing;
  bool score_seen = false;  // also score images that the model was trained on
  bool force = false;       // replace an `out` that is not an earlier quantized model
};

struct ModelFigures {
  std::optional<double> top1;  // unset if the images have no labels that the model knows
  std::int64_t bytes = 0;
  double images_per_second = 0;
  std::optional<Score> score;  // `top1`, with what it rests on
};

struct QuantizeResult {
  ModelFigures before;
  ModelFigures after;
  std::int64_t samples = 0;  // that were scored
  double agreement = 0;      // the share of those on which both give the same class
  // Too sensitive: they stay in float, or with 4 bits get 8.
  std::vector<std::string> spared_layers;
  std::vector<SkippedFile> skipped;
};

// Warns if accuracy drops, or if int8 is no faster here.
QuantizeResult quantize(const QuantizeOptions& options, Observer& observer);

// Each member is the flag of the same name.
struct ExportOptions {
  PreprocessingOptions preprocessing;
  bool force = false;       // replace an `out` that is not an earlier export
  bool symmetric = false;   // int8 with zero points of 0, as TensorRT takes it
  bool preprocess = false;  // the graph resizes and normalises uint8 images of any size
};

// A file in the current folder that is named after the model.
std::string default_onnx_name(const std::string& model);

// Writes the model as ONNX, and returns that file's size.
std::int64_t export_onnx(const std::string& model, const std::string& out, Observer& observer,
                         const ExportOptions& options = {});

}  // namespace flatout
