#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "flatout/data.h"

namespace flatout::cli {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, as file names may hold, are written as \xNN.
std::string dump(Json document);

Json skipped_json(const std::vector<SkippedFile>& skipped);

// A closing line, or nothing if no file was skipped. Each was named when it was met.
std::string skipped_text(const std::vector<SkippedFile>& skipped);

}  // namespace flatout::cli
