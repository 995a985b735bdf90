#pragma once

#include <filesystem>

#include "flatout/error.h"
#include "train/learner.h"
#include "train/run_state.h"

namespace flatout {

// All that a run needs to go on, but its data and options.
struct Checkpoint {
  ModelSpec spec;
  Weights tensors;  // a Snapshot's
  RunState state;
};

// Atomic. The tensors are only lent.
void write_checkpoint(const std::filesystem::path& path, const ModelSpec& spec, Weights& tensors,
                      const RunState& state);

class NewerCheckpoint : public InputError {
 public:
  using InputError::InputError;
};

// Throws that, or for a damaged file another InputError.
Checkpoint read_checkpoint(const std::filesystem::path& path);

}  // namespace flatout
