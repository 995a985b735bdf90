#pragma once

#include <string>
#include <string_view>

namespace flatout::inline report {

// Any bytes as a cell that a spreadsheet shows as text.
std::string text_cell(std::string_view bytes);

}  // namespace flatout::inline report
