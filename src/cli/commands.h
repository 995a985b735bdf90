#pragma once

#include "cli/command.h"

namespace flatout::cli {

void add_train_command(const Command& root);
void add_inference_commands(const Command& root);  // eval and predict
void add_bench_commands(const Command& root);      // bench and devices
void add_summary_command(const Command& root);
void add_data_commands(const Command& root);  // data check, preview and pack

}  // namespace flatout::cli
