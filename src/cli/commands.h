#pragma once

#include "cli/command.h"
#include "flatout/inference.h"
#include "flatout/train.h"

namespace flatout::cli {

void add_train_command(const Command& root);
// What a run folder in the place of DATA stands for.
enum class RunAsData { nothing, its_settings };
// DATA and all of train's flags.
void add_train_flags(Command& command, TrainOptions& options, RunAsData run_as_data);
void add_doctor_command(const Command& root);
void add_device_commands(const Command& root);     // devices and selftest
void add_inference_commands(const Command& root);  // eval, predict and embed
enum class Labels { read, unused };
// MODEL, and the flags for running it.
void add_model_flags(Command command, InferenceOptions& options, Labels labels = Labels::unused);
void add_explain_command(const Command& root);
void add_compare_command(const Command& root);
void add_serve_command(const Command& root);
void add_audit_command(const Command& data);
void add_deploy_commands(const Command& root);  // quantize and export
void add_bench_command(const Command& root);
void add_summary_command(const Command& root);
void add_models_command(const Command& root);
void add_data_commands(const Command& root);  // data check, audit, preview and pack

}  // namespace flatout::cli
