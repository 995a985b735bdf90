#pragma once

#include "engine/device.h"
#include "run/run_state.h"

// The parts of a report that describe one model on some samples.
namespace flatout::inline run {

RunReport::Fact fact_of(const std::string& title, const Score& score);

// All but the score in words.
void show_scores(RunReport& report, const BestModel& best, const Samples& samples,
                 const Preprocessing& input, ThreadPool& pool);

// Gives the mistakes that show_scores has put there their heat maps, and the probabilities of
// `model` as it is now. Clips get none.
void show_heat_maps(RunReport& report, const BestModel& best, const Samples& samples,
                    const Model& model, Device& device);

}  // namespace flatout::inline run
