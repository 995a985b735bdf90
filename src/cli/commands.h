#pragma once

#include "cli/command.h"
#include "flatout/train.h"

namespace flatout::cli {

void add_train_command(const Command& root);
// DATA and all of train's flags.
void add_train_flags(Command& command, TrainOptions& options);
void add_doctor_command(const Command& root);
void add_device_commands(const Command& root);     // devices and selftest
void add_inference_commands(const Command& root);  // eval and predict
void add_deploy_commands(const Command& root);     // quantize and export
void add_bench_command(const Command& root);
void add_summary_command(const Command& root);
void add_models_command(const Command& root);
void add_data_commands(const Command& root);  // data check, preview and pack

}  // namespace flatout::cli
