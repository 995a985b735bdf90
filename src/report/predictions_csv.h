#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "flatout/inference.h"

namespace flatout {

// Throws InputError if `file` cannot be written, is the model, is or lies in one of the `inputs`,
// or would replace a file that is not a table. It leaves nothing behind.
void check_csv_destination(const std::filesystem::path& file, const std::string& model,
                           const std::vector<std::string>& inputs);

// A header and a row for each prediction, written atomically. No cell is a spreadsheet formula.
void write_predictions_csv(const std::filesystem::path& file,
                           const std::vector<Prediction>& predictions);

// Any bytes as a cell that a spreadsheet shows as text.
std::string text_cell(std::string_view bytes);

}  // namespace flatout
