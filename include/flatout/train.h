#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flatout/classes.h"
#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/observer.h"
#include "flatout/score.h"

namespace flatout {

// Each member is the flag of the same name. Those left empty are chosen to suit the data.
struct TrainOptions {
  std::string data;
  std::string val;
  std::optional<double> val_split;
  std::string classes;  // a file with one name a line, in output order

  std::string model;                // a built-in network, a network file, or a model to fine-tune
  std::string pretrained = "auto";  // "auto", "yes", "no", or the model to start from
  std::string img_size;             // "224" or "224x320"
  std::string fit;                  // for evaluation: "crop" or "squash"

  std::optional<int> epochs;
  std::optional<int> batch_size;
  std::string optimizer = "adamw";  // or "adam", "sgd" or "nesterov"
  std::optional<double> lr;
  std::optional<double> head_lr_factor;
  double momentum = 0.9;
  std::optional<double> weight_decay;
  std::optional<double> warmup_epochs;
  double label_smoothing = 0.1;
  std::int64_t seed = 0;
  std::string out;      // the run folder
  bool resume = false;  // goes on with the run in `out`; see options_to_resume

  std::optional<int> micro_batch;
  double beta2 = 0.999;
  double opt_eps = 1e-8;
  std::string schedule = "cosine";  // or "constant" or "step"
  std::optional<double> decay_epochs;
  double decay_rate = 0.1;
  std::string lr_factor;      // such as "fc=5,layer4=2"
  std::string freeze;         // such as "backbone" or "conv1..layer2"
  std::string class_weights;  // "balanced", "cat=2,dog=0.5", or a number for each class
  double clip_grad = 0;
  double ema = 0;

  int val_every = 0;
  int patience = 0;
  std::string time_limit;  // such as "90s", "15m" or "2h"
  std::string checkpoint_every = "5m";

  DataOptions loading;
  AugmentOptions augmentation;
  ComputeOptions compute;
  RankOptions distribution;
  std::string trace;   // a file for the timeline of the run, which Perfetto opens
  bool force = false;  // replace a run in `out`, or a `trace` that is not an earlier one

  ReadOptions reading;
  PreprocessingOptions preprocessing;
  std::string test;         // scored once, at the end; empty: the data's own test part
  bool score_seen = false;  // also validate on images that the starting model was trained on
  std::string config;       // the file that these were read from, which the run never replaces
  double layer_decay = 1;
  double drop_path = 0;

  std::string effort;  // "quick", "normal" or "best": how far training in stages goes
  int folds = 0;       // also gives a score by cross-validation in so many parts
  std::optional<bool> progressive;
  std::string time_head;  // for clips: "motion", "pool", "lstm" or "bilstm"
};

// One stage of a run that works in stages.
struct StageResult {
  std::string description;
  double seconds = 0;              // from the start of the call to the stage's end
  std::optional<double> val_top1;  // of the stage's own model, which plays no part in `kept`
  bool kept = false;               // its model took the place of the one before
  std::optional<double> val_map;   // in place of `val_top1`, with several labels an image
};

struct TrainResult {
  std::string run_dir;
  std::string model;  // the file with the best weights
  std::vector<ClassLabel> classes;
  std::int64_t train_samples = 0;
  std::int64_t val_samples = 0;
  std::int64_t steps = 0;
  int batch_size = 0;
  double images_per_second = 0;  // end to end: with validation and checkpoints, without set-up
  std::optional<double>
      val_top1;  // of `model`; unset without validation data, or with several labels
  std::vector<SkippedFile> skipped;
  std::string ended;                // why: "epochs", "patience", "time-limit" or "interrupted"
  std::optional<Score> validation;  // `val_top1`, with what it rests on
  std::optional<Score> test;        // of a test part beside the validation data
  // The data has only a test part, so `validation` is its score, and `model` has the last weights.
  bool validated_on_test = false;
  std::vector<StageResult> stages;        // empty unless the run worked in stages
  std::optional<Score> cross_validation;  // with `folds`; also `validation` if there is no other
};

TrainResult train(const TrainOptions& options, Observer& observer);

// Reads a run's config.toml, or a file like it. Paths in it are relative to the file.
TrainOptions read_train_config(const std::string& path);

// The options that continue a run from its checkpoint. Those that the checkpoint does not depend
// on, such as `epochs` and `lr`, may be changed.
TrainOptions options_to_resume(const std::string& run_dir);

}  // namespace flatout
