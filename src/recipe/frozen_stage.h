#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "features/extractor.h"
#include "features/head_fitter.h"
#include "train/run_inputs.h"

namespace flatout::inline recipe {

// One pass of the frozen backbone over the training images, and a head solved on its features.
struct FrozenStage {
  // It must not move, as its parts refer to each other.
  FrozenStage(Model start, const TrainOptions& options, const std::filesystem::path& run,
              Device& device);
  FrozenStage(const FrozenStage&) = delete;
  FrozenStage& operator=(const FrozenStage&) = delete;
  ~FrozenStage() = default;

  // `goes_on` is that of an Extractor::Pass.
  void extract(const Samples& train,
               const std::function<bool(std::int64_t, std::int64_t)>& goes_on);
  // Gives `model` its head.
  void solve(const TrainOptions& options, const RunInputs& inputs, Device& device);
  // Of `model`. Adds to `skipped`.
  Outcomes judge(const Samples& samples, const char* activity);
  std::string description() const;

  Model model;
  std::filesystem::path folder;  // of the features
  double flops_per_image = 0;
  std::optional<Extractor> extractor;  // may be dropped, to free its memory
  Extractor::Result training;
  std::unique_ptr<HeadFitter> fitter;
  PenaltyChoice choice;
  FittedHead solved;
  std::vector<SkippedFile> skipped;
};

std::string frozen_stage_in_words(const ModelSpec& spec);

}  // namespace flatout::inline recipe
