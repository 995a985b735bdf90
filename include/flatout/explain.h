#pragma once

#include <string>
#include <vector>

#include "flatout/inference.h"

namespace flatout {

// How much each part of the model's view speaks for a class, from 0 to 1.
struct HeatMap {
  int height = 0;
  int width = 0;
  std::vector<float> values;  // row by row
};

// Each member is the flag of the same name.
struct ExplainOptions {
  InferenceOptions inference;
  std::string out = "explanation.html";  // or a .png file
  std::string class_name;                // --class; empty: the most probable of each image
  std::string data;                      // the training images; empty: those of the model's run
  int nearest = 4;
  bool force = false;  // replace an `out` that is not an earlier explanation
};

struct SimilarImage {
  std::string path;
  std::string label;
  double similarity = 0;  // the cosine of their features
};

struct Explanation {
  std::string path;
  Guess guess;  // the class that is explained
  HeatMap heat;
  std::vector<SimilarImage> nearest;  // empty if the training images are not at hand
};

struct Explanations {
  std::vector<Explanation> explanations;
  std::vector<SkippedFile> skipped;
};

// `paths` are image files, or folders of them.
Explanations explain(const ExplainOptions& options, const std::vector<std::string>& paths,
                     Observer& observer);

}  // namespace flatout
