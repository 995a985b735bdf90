#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "features/extractor.h"
#include "features/findings.h"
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
  // Fills `validation`, unless that is done. Adds to `skipped`.
  void extract_validation(const Samples& samples);
  // Of `model`, on those.
  Outcomes judge();
  // Among the rows that the cross-validation has scored, and the validation images.
  void add_suspects_to(Findings& findings);
  std::string description() const;

  Model model;
  std::filesystem::path folder;  // of the features
  double flops_per_image = 0;
  std::optional<Extractor> extractor;  // may be dropped, to free its memory
  Extractor::Result training;
  FeatureTable validation;
  std::unique_ptr<HeadFitter> fitter;
  PenaltyChoice choice;
  FittedHead solved;
  std::vector<SkippedFile> skipped;
};

std::string frozen_stage_in_words(const ModelSpec& spec);

}  // namespace flatout::inline recipe
