#pragma once

#include <filesystem>

#include "engine/learner.h"
#include "flatout/error.h"
#include "run/run_state.h"

namespace flatout::inline run {

// All that a run needs to go on, but its data and options.
struct Checkpoint {
  ModelSpec spec;
  Weights tensors;  // a Snapshot's
  RunState state;
};

// Atomic. The tensors are moved out while it writes, to save a copy, and then moved back.
void write_checkpoint(const std::filesystem::path& path, const ModelSpec& spec, Weights& tensors,
                      const RunState& state);

class NewerCheckpoint : public InputError {
 public:
  using InputError::InputError;
};

// Throws that, or for a damaged file another InputError.
Checkpoint read_checkpoint(const std::filesystem::path& path);

}  // namespace flatout::inline run
