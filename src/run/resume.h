#pragma once

#include "flatout/train.h"
#include "run/checkpoint.h"

// What a resumed run has to share with the one it continues. Each difference throws InputError.

namespace flatout::inline run {

// Gives options that were left open the values of the run in options.out, and its model's.
void inherit_options(TrainOptions& options, const ModelSpec& spec);

// How to open the data of a run, which goes on from `state` unless that is null.
TrainingDataRequest data_request(const TrainOptions& options, const RunState* state);

// Whether it has the names, labels and split that the run had.
bool is_data_of(const RunState& state, const TrainingData& data);

void check_input_flags(const std::string& run, const PreprocessingOptions& stored,
                       const PreprocessingOptions& asked);

// What any checkpoint depends on: the data, and the flags that divide it.
std::map<std::string, std::string> data_identity(const TrainOptions& options,
                                                 const TrainingData& data);
// With the settings of gradient steps too, for options that are resolved.
std::map<std::string, std::string> identity_of(const TrainOptions& options,
                                               const StepSettings& settings,
                                               const TrainingData& data);

void check_identity(const std::map<std::string, std::string>& stored,
                    const std::map<std::string, std::string>& asked, const std::string& run);

}  // namespace flatout::inline run
