#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flatout/classes.h"
#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/observer.h"

namespace flatout {

// Each member is the flag of the same name. Those left empty come from the model.
struct InferenceOptions {
  std::string model;    // a model file, a run folder, or a hub name such as "hf:timm/..."
  std::string classes;  // a file that renames the model's classes, one a line
  std::string img_size;
  std::string fit;
  std::optional<int> batch_size;

  DataOptions loading;
  ComputeOptions compute;
};

struct ClassScore {
  int index = 0;
  ClassLabel label;
  std::int64_t samples = 0;
  double top1 = 0;
};

struct Evaluation {
  std::int64_t samples = 0;  // those that could be read
  double top1 = 0;
  double top5 = 0;
  std::vector<ClassScore> per_class;  // of the classes that have samples
  double images_per_second = 0;
  std::vector<SkippedFile> skipped;
};

Evaluation evaluate(const InferenceOptions& options, const std::string& data, Observer& observer);

struct Guess {
  int index = 0;
  ClassLabel label;
  double probability = 0;
};

struct Prediction {
  std::string path;
  std::vector<Guess> top;  // the most probable first
};

struct Predictions {
  std::vector<Prediction> predictions;
  std::vector<SkippedFile> skipped;
};

// `paths` are image files, or folders of them. Each prediction has up to `top` guesses.
Predictions predict(const InferenceOptions& options, const std::vector<std::string>& paths, int top,
                    Observer& observer);

}  // namespace flatout
