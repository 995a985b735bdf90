#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flatout/classes.h"
#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/error.h"
#include "flatout/observer.h"
#include "flatout/score.h"

namespace flatout {

// Each member is the flag of the same name. Those left empty come from the model.
struct InferenceOptions {
  std::string
      model;  // a model file, a run folder, an ONNX file, or a hub name such as "hf:timm/..."
  std::string classes;  // a file that renames the model's classes, one a line
  std::string img_size;
  std::string fit;
  std::optional<int> batch_size;

  DataOptions loading;
  ComputeOptions compute;
  ReadOptions reading;
  PreprocessingOptions preprocessing;
  bool score_seen = false;      // `evaluate` also scores images that the model was trained on
  std::optional<double> every;  // `predict` answers for each stretch of so many seconds of a video
  bool needs_head = true;       // false: a model without classes opens too, and can only `embed`
};

struct ClassScore {
  int index = 0;
  ClassLabel label;
  std::int64_t samples = 0;
  double top1 = 0;
};

struct Evaluation {
  std::int64_t samples = 0;  // those that were scored
  double top1 = 0;
  double top5 = 0;
  std::vector<ClassScore>
      per_class;  // of the classes that have samples; with several labels, see `score`
  double images_per_second = 0;
  std::vector<SkippedFile> skipped;
  Score score;  // `top1`, with what it rests on
};

// A file that the caller names as an output. One that exists is replaced only if it is an earlier
// output of the same kind, or with `force`.
struct OutputFile {
  std::string path;
  bool force = false;
};

// With `html`, it also writes a page of the scores and the worst mistakes.
Evaluation evaluate(const InferenceOptions& options, const std::string& data, Observer& observer,
                    const OutputFile& html = {});

struct Guess {
  int index = 0;
  ClassLabel label;
  double probability = 0;
};

// Of a video, in seconds from its first frame.
struct Stretch {
  double start = 0;
  double end = 0;
};

struct Prediction {
  std::string path;
  std::vector<Guess> top;  // the most probable first
  // From a model that gives several labels: those that reach their thresholds, in the same order.
  std::optional<std::vector<Guess>> labels;
  std::optional<Stretch> stretch;  // with `every`
  // Whether the image is like none that the model was trained on. Unset if the model cannot tell.
  std::optional<bool> unknown;
};

struct Predictions {
  std::vector<Prediction> predictions;
  std::vector<SkippedFile> skipped;
};

// `paths` are image files or videos, or folders of them. Each prediction has up to `top` guesses.
Predictions predict(const InferenceOptions& options, const std::vector<std::string>& paths, int top,
                    Observer& observer);

// What a model's last layer reads, for each image.
struct Embeddings {
  std::vector<std::string> paths;
  std::int64_t width = 0;
  std::vector<float> features;  // [paths][width]
  std::vector<SkippedFile> skipped;
};

// Also writes them to `out`: a .safetensors file, or a .npy file with the paths in one beside it.
Embeddings embed(InferenceOptions options, const std::vector<std::string>& paths,
                 const OutputFile& out, Observer& observer);

// An image file's bytes or, if the sizes are set, rows of pixels without gaps.
struct ImageData {
  std::span<const std::uint8_t> bytes;
  int height = 0;
  int width = 0;
  int channels = 3;  // or 1
};

// A model that stays loaded, as in a service. Threads may share one, and their calls take turns.
// The observer must outlive it.
class Predictor {
 public:
  Predictor(const InferenceOptions& options, Observer& observer);
  ~Predictor();

  const std::vector<ClassLabel>& classes() const;
  Predictions predict(const std::vector<std::string>& paths, int top);
  // Hands each prediction to `take` as it is made and keeps none. Returns the unreadable files.
  std::vector<SkippedFile> predict_each(const std::vector<std::string>& paths, int top,
                                        const std::function<void(const Prediction&)>& take);
  // Each result's path is the image's index.
  Predictions predict(std::span<const ImageData> images, int top);

  Embeddings embed(const std::vector<std::string>& paths);
  Embeddings embed(std::span<const ImageData> images);

  bool takes_clips() const;
  // The most images that run through the model at once.
  int batch_size() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace flatout
