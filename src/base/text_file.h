#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace flatout::inline base {

// A text as editors and spreadsheets save it, without a byte-order mark and with "\n" for every
// line end. UTF-16 becomes UTF-8; any other bytes are kept.
std::string read_text_file(const std::filesystem::path& path, std::size_t max_bytes);

// The same for bytes that have been read. `name` is for messages.
std::string decode_text(std::string bytes, const std::string& name);

// `text` if it is valid UTF-8, and otherwise what it means in Windows-1252.
std::string as_utf8(std::string_view text);

}  // namespace flatout::inline base
