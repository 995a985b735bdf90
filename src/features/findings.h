#pragma once

#include <string>
#include <vector>

#include "features/head_fitter.h"
#include "features/likeness.h"

// What frozen features say about a data set: for `data audit`, and for a run's report.
namespace flatout::inline features {

// An image whose label a head doubts that was fitted without it.
struct Suspect {
  ImageRef image;
  std::vector<int> suggested;  // the labels that it should have
  double score = 0;            // the probability of those, against that of its own
};

struct Findings {
  Likeness likeness;
  std::vector<Suspect> suspects;  // the worst first

  // `trial` has the calibrated scores of those rows of a part.
  void add_suspects(const Trial& trial, const FeatureTable& table, const Rows& rows, int part);
};

// Such as "sea|sunset".
std::string label_text(std::span<const int> labels, const std::vector<ClassLabel>& classes);

// A gallery for each kind of finding that there is, of at most so many pictures. `parts` are names.
std::vector<Gallery> galleries_of(const Findings& findings, const ModelSpec& spec,
                                  const std::vector<std::string>& parts, std::size_t most,
                                  ThreadPool& pool);

}  // namespace flatout::inline features
