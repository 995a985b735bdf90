#include "report/predictions_csv.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "data/output_path.h"
#include "image/format.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

// Without the byte order mark, Excel reads the file in a legacy code page.
constexpr std::string_view kFileStart = "\xef\xbb\xbfpath";

bool starts_formula(std::string_view text) {
  // East Asian spreadsheets also take the full-width signs.
  constexpr std::array kSigns{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  text.remove_prefix(std::min(text.find_first_not_of(" \""), text.size()));
  return std::ranges::any_of(kSigns, [&](const char* sign) { return text.starts_with(sign); });
}

bool is_negative_integer(std::string_view text) {
  return text.size() > 1 && text[0] == '-' &&
         text.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

// A link is written through, as a shell's ">" would, and not replaced.
fs::path link_target(const fs::path& file) {
  std::error_code error;
  const fs::path target = fs::is_symlink(file, error) ? fs::canonical(file, error) : file;
  return target.empty() ? file : target;
}

// Stops a slip such as `--csv *.jpg`, where the file at stake is not among the inputs.
bool is_replaceable(const fs::path& file) {
  const MappedFile mapped(file);
  const Bytes start = mapped.bytes().first(std::min(mapped.bytes().size(), kSignatureBytes));
  if (start.empty() || std::string(start.begin(), start.end()).starts_with(kFileStart)) return true;
  return (file.extension() == ".csv" || file.extension() == ".CSV") &&
         format_of_content(start) == Format::unknown;
}

}  // namespace

std::string text_cell(std::string_view bytes) {
  std::string text = printable(bytes);
  if (is_negative_integer(text)) return text;
  std::string cell;
  for (std::size_t at = 0; at < text.size(); ++at) {
    // Where the comma is the decimal sign, spreadsheets start a new cell at a semicolon.
    const bool may_start_cell = at == 0 || text[at - 1] == ';';
    if (may_start_cell && starts_formula(std::string_view(text).substr(at))) cell += '\'';
    if (text[at] == '"') cell += '"';
    cell += text[at];
  }
  return cell.find_first_of("\",;") == std::string::npos ? cell : '"' + cell + '"';
}

void check_csv_destination(const fs::path& file, const std::string& model,
                           const std::vector<std::string>& inputs) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (!fs::status_known(status)) {
    reject("cannot write {}: {}; give --csv another path", file.string(), error.message());
  }
  if (!file.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    reject("--csv \"{}\" does not name a regular file; give the path of the file to write",
           file.string());
  }
  if (fs::equivalent(file, model, error)) {
    reject("--csv {} is the model; give another path", file.string());
  }
  for (const std::string& input : inputs) {
    if (!input.empty() && is_inside(file, input)) {
      reject("--csv {} would write to the input {}, which is only read; give a path elsewhere",
             file.string(), input);
    }
  }
  if (fs::exists(status)) {
    if (!is_replaceable(link_target(file))) {
      reject("--csv {} would replace a file that is not CSV; remove it, or give another path",
             file.string());
    }
    if (::access(file.c_str(), W_OK) != 0) {
      reject("cannot write {}: it is read-only; give --csv another path", file.string());
    }
  }
  // Not kept open for later: Ctrl-C during the work would leave its temporary file behind.
  const AtomicFile trial(link_target(file));
}

void write_predictions_csv(const fs::path& file, const std::vector<Prediction>& predictions) {
  std::string table(kFileStart);
  const std::size_t guesses = predictions.empty() ? 0 : predictions.front().top.size();
  for (std::size_t rank = 1; rank <= guesses; ++rank) {
    table += fmt::format(",class_{0},probability_{0}", rank);
  }
  table += "\r\n";
  for (const Prediction& prediction : predictions) {
    table += text_cell(prediction.path);
    for (const Guess& guess : prediction.top) {
      table += fmt::format(",{},{:.6g}", text_cell(guess.label.name), guess.probability);
    }
    table += "\r\n";
  }
  write_file(link_target(file), table);
}

}  // namespace flatout
