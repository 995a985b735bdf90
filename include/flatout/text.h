#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flatout {

// `text` with each byte that is not valid UTF-8 written as \xNN, for JSON and TOML.
std::string valid_utf8(std::string_view text);

// The same, and control characters too, so that a file name cannot steer the terminal.
std::string printable(std::string_view text);

// `text` as one word of a command that can be pasted into bash.
std::string shell_word(std::string_view text);

// Such as "1.5 GB", in powers of 1000.
std::string format_bytes(std::int64_t bytes);

// Such as "40 s", "12 min" or "2.5 h".
std::string format_duration(double seconds);

// The parts between commas, without the spaces around them or empty ones.
std::vector<std::string> list_items(const std::string& text);

}  // namespace flatout
