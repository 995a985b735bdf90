#pragma once

#include <string>

#include "data/samples.h"
#include "flatout/train.h"
#include "models/model.h"
#include "train/step_graph.h"

// Checks options, and fills in those that the user left open.

namespace flatout {

// These throw InputError, naming the flag.
void check_options(const TrainOptions& options);
void check_batch_size(const std::optional<int>& batch_size);
Optimize::Method optimizer_named(const std::string& name);

// Applies --img-size and --fit, where given.
void override_input(Preprocessing& preprocessing, const std::string& img_size,
                    const std::string& fit);

// The input of a network that starts from random weights.
Preprocessing preprocessing_from_data(const BuiltIn& network, const ImageSurvey& survey);

// Gives the model these classes. If they are not its own, drops its head and returns true.
bool adopt_classes(Model& model, const std::vector<ClassLabel>& classes);

// The model that training starts from. Resolves the options that describe it.
Model starting_model(TrainOptions& options, const std::vector<ClassLabel>& classes,
                     const ImageSurvey& survey, Observer& observer);

// A good batch for training, if it fits the device.
int preferred_batch_size(const Preprocessing& input, std::int64_t samples);

// Resolves the options that depend on the batch size, which must be set.
void resolve_schedule(TrainOptions& options, std::int64_t samples);

StepRecipe resolve_recipe(TrainOptions& options);

}  // namespace flatout
