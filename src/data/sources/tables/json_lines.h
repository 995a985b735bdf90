#pragma once

#include <string>
#include <string_view>

namespace flatout::inline data {

// JSON Lines as CSV: a header of the keys, and then a row for each line. Nested keys are joined by
// dots. `name` is for messages.
std::string json_lines_as_csv(std::string_view text, const std::string& name);

}  // namespace flatout::inline data
