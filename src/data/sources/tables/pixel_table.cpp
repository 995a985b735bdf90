#include "data/sources/tables/pixel_table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "data/sources/pixel_source.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/label_texts.h"

namespace flatout::inline data {
namespace {

constexpr std::size_t kFewestPixels = 64;
constexpr std::size_t kMostValues = 3'000'000;

std::optional<float> value_of(std::string_view cell) {
  float value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return error == std::errc() && end == cell.data() + cell.size() ? std::optional(value)
                                                                  : std::nullopt;
}

std::vector<std::string> values_in(const std::string& cell) {
  std::string spaced = cell;
  std::ranges::replace_if(
      spaced, [](char at) { return at == '[' || at == ']' || at == ',' || at == '\n'; }, ' ');
  Row values;
  TableReader(spaced, TableReader::kEverySpace).read(values);
  return std::move(values.cells);
}

std::size_t count_numbers(const std::vector<std::string>& cells) {
  return std::ranges::count_if(cells,
                               [](const std::string& cell) { return value_of(cell).has_value(); });
}

// Of a square, grey or RGB; no channels if there is none with that many values.
PixelShape square_of(std::size_t values) {
  for (const int channels : {1, 3}) {
    const auto side =
        static_cast<int>(std::lround(std::sqrt(static_cast<double>(values) / channels)));
    if (std::size_t{1} * side * side * channels == values) return {side, side, channels};
  }
  return {};
}

// Where a table has its pixels.
struct PixelColumns {
  char delimiter = ',';
  std::int64_t first_line = 0;
  Row header;                       // no cells if there is none
  std::vector<std::string> titles;  // one for each column
  std::size_t first = 0;
  std::size_t count = 0;  // 1 if they share a cell
  std::size_t values = 0;
};

// A header has words, or numbers its columns.
bool is_header(const Row& row, const Row& next) {
  const std::size_t middle = row.cells.size() / 2;
  std::size_t steps = 0;
  for (std::size_t column = 1; column < row.cells.size(); ++column)
    steps += value_of(row[column]) == value_of(row[column - 1]).value_or(-2) + 1 ? 1 : 0;
  return !value_of(row[middle]) || count_numbers(row.cells) < count_numbers(next.cells) ||
         steps + 4 >= row.cells.size();
}

// The longest run of titles that differ only in their numbers.
void find_titled_run(PixelColumns& columns) {
  const auto words_in = [&](std::size_t column) {
    std::vector<std::string> words = words_of(columns.titles[column]);
    if (std::erase_if(words, is_number) == 0) words = {std::to_string(column)};
    // As in "r0, g0, b0, r1".
    if (words.size() == 1 && is_one_of(words[0], {"g", "b"})) words[0][0] = 'r';
    return words;
  };
  for (std::size_t start = 0, end = 0; start < columns.titles.size(); start = end) {
    const std::vector<std::string> words = words_in(start);
    while (end < columns.titles.size() && words_in(end) == words) ++end;
    if (end - start <= columns.count) continue;
    columns.first = start;
    columns.count = end - start;
  }
  columns.values = columns.count;
}

// The first two rows below any titles, which are short.
std::pair<Row, Row> first_rows(const TableText& table, char delimiter) {
  constexpr std::size_t kRowsTried = 10;
  std::vector<Row> rows;
  TableReader reader = table.rows(delimiter);
  for (Row row; rows.size() < kRowsTried && reader.read(row);) rows.push_back(row);
  for (std::size_t at = 0; at + 1 < rows.size(); ++at) {
    const std::size_t cells = rows[at].cells.size();
    const std::size_t wanted = rows.back().cells.size();
    if (cells >= std::min(wanted, kFewestPixels)) return {rows[at], rows[at + 1]};
  }
  return {};
}

std::optional<PixelColumns> find_pixels(const TableText& table) {
  for (const char delimiter : {',', '\t', ';'}) {
    const auto [top, next] = first_rows(table, delimiter);
    if (next.cells.empty() || std::ranges::any_of(next.cells, has_image_extension)) continue;
    PixelColumns columns{delimiter, top.line};
    const auto packed = std::ranges::find_if(next.cells, [](const std::string& cell) {
      const std::vector<std::string> values = values_in(cell);
      return values.size() >= kFewestPixels && count_numbers(values) == values.size() &&
             square_of(values.size()).channels > 0;
    });
    if (packed != next.cells.end() && (next.cells.size() > 1 || top[0].size() < kFewestPixels)) {
      columns.first = packed - next.cells.begin();
      columns.count = 1;
      columns.values = values_in(*packed).size();
      if (values_in(top[columns.first]).size() < kFewestPixels) columns.header = top;
    } else if (count_numbers(next.cells) < kFewestPixels) {
      continue;
    } else if (is_header(top, next)) {
      columns.header = top;
    }
    columns.titles = columns.header.cells;
    columns.titles.resize(std::max(top.cells.size(), next.cells.size()));
    if (columns.count == 0 && !columns.header.cells.empty()) find_titled_run(columns);
    const bool is_run = columns.values >= kFewestPixels;
    if (!is_run && !columns.header.cells.empty()) continue;
    // Without titles, or with numbers for titles, the label is among them.
    if (!is_run ||
        (columns.count == columns.titles.size() && square_of(columns.count).channels == 0)) {
      columns.first = 0;
      columns.count = columns.values = columns.titles.size();
      if (square_of(columns.count).channels == 0)
        columns.count = columns.values = columns.count - 1;
    }
    return columns;
  }
  return {};
}

// Of an untitled first and last column, the label is the one with a few values: a corner pixel has
// one, or many.
void place_untitled_label(const TableText& table, const std::string& flag, PixelColumns& columns) {
  if (columns.count == 1 || columns.first != 0 || columns.count + 1 != columns.titles.size() ||
      !(columns.titles.back().empty() || is_number(columns.titles.back()))) {
    return;
  }
  std::set<std::string> firsts;
  std::set<std::string> lasts;
  TableReader reader = table.rows(columns.delimiter);
  for (Row row; reader.read(row);) {
    if (row.line < columns.first_line || row.cells == columns.header.cells) continue;
    firsts.insert(row[0]);
    lasts.insert(row[columns.count]);
  }
  const bool could_be_first =
      firsts.size() > 1 && (lasts.size() < 2 || 2 * firsts.size() <= lasts.size());
  const bool could_be_last =
      lasts.size() > 1 && (firsts.size() < 2 || 2 * lasts.size() <= firsts.size());
  columns.titles.assign(columns.titles.size(), "");
  if (flag.empty() && could_be_first == could_be_last) {
    reject(
        "{}: the class could be the first or the last column; give --label-column 1 or "
        "--label-column {}",
        table.name, columns.titles.size());
  }
  columns.first = (flag.empty() ? could_be_first : flag == "1") ? 1 : 0;
}

PixelShape shape_of(const PixelColumns& columns, const std::string& table) {
  // Some tables title their last pixel "28x28".
  const std::vector<std::string> words =
      words_of(columns.titles[columns.first + columns.count - 1]);
  if (words.size() == 3 && words[1] == "x" && words[0].size() < 5 && words[2].size() < 5 &&
      is_number(words[0]) && is_number(words[2])) {
    const PixelShape shape{std::stoi(words[0]), std::stoi(words[2]), 1};
    if (shape.bytes() == columns.values) return shape;
  }
  const PixelShape shape = square_of(columns.values);
  if (shape.channels == 0 || columns.values > kMostValues) {
    reject(
        "{} has {} numbers in a row, which make no square image of up to 1,000 pixels a side; "
        "store the images as files",
        table, columns.values);
  }
  return shape;
}

std::optional<std::size_t> choose_label(const PixelColumns& columns,
                                        std::optional<std::size_t> split,
                                        std::optional<std::size_t> group, const std::string& table,
                                        const Opening& opening) {
  const std::string& flag = opening.reading.label_column;
  const bool is_test = part_of_file(table) == Part::test;
  if (!opening.needs_labels) return {};
  if (!flag.empty())
    return is_test ? column_called(columns.titles, flag)
                   : require_column(columns.titles, flag, "--label-column", table);
  if (const auto titled = label_title_in(columns.titles)) return titled;
  std::vector<std::string> names;
  std::optional<std::size_t> label;
  for (std::size_t column = 0; column < columns.titles.size(); ++column) {
    const std::string title = lower_case(columns.titles[column]);
    const bool is_numbering =
        is_one_of(title, {"id", "index", "imageid", "image_id", "unnamed: 0"}) ||
        (title.empty() && column == 0 && !columns.titles.back().empty());
    if ((column >= columns.first && column < columns.first + columns.count) || column == split ||
        column == group || is_numbering)
      continue;
    names.push_back(name_of_column(columns.titles, column));
    label = column;
  }
  if (names.size() > 1)
    reject("{}: {} columns could hold the class; choose one of {} with --label-column", table,
           names.size(), list_some(names));
  return label;
}

// One file's rows.
class PixelRows {
 public:
  PixelRows(const TableText& table, const Opening& opening)
      : table_(table), columns_(find_pixels(table).value()) {
    place_untitled_label(table, opening.reading.label_column, columns_);
    shape_ = shape_of(columns_, table.name);
    split_ = split_title_in(columns_.titles);
    group_ = group_column_of(columns_.titles, table.name, opening);
    label_ = choose_label(columns_, split_, group_, table.name, opening);
  }

  void add_to(PixelParts& parts, Opening& opening) {
    if (!label_ && opening.needs_labels)
      return opening.ignored.add_lost(table_.name, "table without labels");
    TableReader reader = table_.rows(columns_.delimiter);
    for (Row row; reader.read(row);) {
      if (row.line >= columns_.first_line && row.cells != columns_.header.cells) read(row);
    }
    if (label_)
      labels_.settle({table_.name, name_of_column(columns_.titles, *label_), opening.known_classes,
                      opening.reading.label_pattern});
    std::vector<std::uint8_t>& pixels = largest_ <= 1 ? scaled_ : pixels_;
    if (shape_.channels == 3 && are_planes(pixels, shape_)) {
      for (std::size_t at = 0; at < pixels.size(); at += shape_.bytes())
        interleave_planes({&pixels[at], shape_.bytes()});
    }
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      const Sample& row = rows_[index];
      if (label_ && labels_[row.label].empty()) {
        opening.ignored.add_lost(fmt::format("{}, line {}", table_.name, row.line),
                                 "row without a label");
      } else {
        parts[row.part].add(table_.name, static_cast<std::int64_t>(index), shape_,
                            &pixels[index * shape_.bytes()], labels_[row.label], row.group);
      }
    }
  }

 private:
  struct Sample {
    std::int64_t line;
    std::uint64_t group;
    std::int32_t label;
    Part part;
  };

  void read(const Row& row) {
    std::vector<std::string> packed;
    std::span<const std::string> cells = row.cells;
    if (columns_.count == 1) cells = packed = values_in(row[columns_.first]);
    if (columns_.count > 1) cells = cells.subspan(std::min(columns_.first, cells.size()));
    if (cells.size() < columns_.values || (columns_.count == 1 && cells.size() > columns_.values) ||
        row.cells.size() > columns_.titles.size()) {
      reject("{}, line {}: the row does not have {} pixels, as the first has; correct or remove it",
             table_.name, row.line, columns_.values);
    }
    for (const std::string& cell : cells.first(columns_.values)) {
      const float value = value_of(cell).value_or(-1);
      if (!(value >= 0 && value <= 255)) {
        reject("{}, line {}: \"{}\" is not a pixel; write values from 0 to 255, or from 0 to 1",
               table_.name, row.line, cell.substr(0, 40));
      }
      largest_ = std::max(largest_, value);
      pixels_.push_back(static_cast<std::uint8_t>(std::lround(value)));
      if (largest_ <= 1) scaled_.push_back(static_cast<std::uint8_t>(std::lround(value * 255)));
    }
    const Part part = split_ ? part_in_cell(row[*split_]) : part_of_file(table_.name);
    if (split_ && part == Part::none)
      reject("{}, line {}: the split is \"{}\"; write train, val or test", table_.name, row.line,
             row[*split_]);
    rows_.push_back({row.line, group_ ? group_in_cell(row[*group_]) : 0,
                     labels_.add(label_ ? row[*label_] : ""), part});
  }

  const TableText& table_;
  PixelColumns columns_;
  PixelShape shape_;
  std::optional<std::size_t> label_;
  std::optional<std::size_t> split_;
  std::optional<std::size_t> group_;
  std::vector<Sample> rows_;
  LabelTexts labels_;
  std::vector<std::uint8_t> pixels_;
  std::vector<std::uint8_t> scaled_;  // the same, for as long as white could be 1
  float largest_ = 0;
};

}  // namespace

bool is_pixel_table(const TableText& table) { return find_pixels(table).has_value(); }

Dataset open_pixel_tables(const std::vector<std::string>& paths, Opening& opening) {
  std::map<Part, std::string> named;
  for (const std::string& path : paths) {
    if (const auto [other, added] = named.emplace(std::min(part_of_file(path), Part::train), path);
        !added) {
      reject("{} and {} are different tables of pixels; give one as DATA", other->second, path);
    }
  }
  PixelParts parts;
  for (const auto& [part, path] : named) {
    const TableText table = read_table(path, opening.files);
    if (!is_pixel_table(table)) reject("{} is not a table of pixels; give the data again", path);
    PixelRows(table, opening).add_to(parts, opening);
  }
  if (parts.empty()) reject("{} has pixels but no labels; add a column titled \"label\"", paths[0]);
  return dataset_of_parts("table of pixels", parts.sources());
}

}  // namespace flatout::inline data
