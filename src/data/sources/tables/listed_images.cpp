#include "data/sources/tables/listed_images.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/error.h"
#include "data/checksum.h"
#include "data/sources/folder_tree.h"
#include "data/sources/label_pattern.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/repeated_images.h"
#include "data/tags.h"
#include "flatout/text.h"
#include "image/byte_order.h"

namespace flatout::inline data {
namespace {

constexpr std::size_t kLongestQuoted = 200;

class RowReader {
 public:
  RowReader(const TableText& table, const TableShape& shape, const LabelColumns& columns,
            const ImageFinder& finder, const RowRules& rules)
      : table_(table),
        shape_(shape),
        columns_(columns),
        finder_(finder),
        rules_(rules),
        listed_{table.name, finder.base()} {
    if (columns.labels.empty() && !rules.pattern.empty()) in_names_.emplace(rules.pattern);
  }

  ListedImages read() {
    TableReader reader = table_.rows(shape_.delimiter);
    for (Row row; reader.read(row);) {
      if (shape_.holds_data(row, finder_)) {
        add(row);
      } else if (!shape_.header.cells.empty() && row.line > shape_.header.line &&
                 row.line < shape_.first_line && !row[0].starts_with('#')) {
        lose(row);
      }
    }
    if (listed_.lost.size() > listed_.images.size()) {
      reject(
          "{}: the images of {} of its {} rows are not in {}, such as {}; give their folder with "
          "--images",
          table_.name, listed_.lost.size(), listed_.lost.size() + listed_.images.size(),
          shown(finder_.base()), listed_.lost[0].path);
    }
    // Titles of columns are classes as they stand.
    if (columns_.labels.size() == 1) {
      listed_.labels.settle({table_.name, columns_.label_names(), rules_.known_classes,
                             rules_.pattern, rules_.is_strict, rules_.multi_label,
                             rules_.multi_label == true && repeats_images(listed_)});
    } else if (columns_.labels.size() > 1 && !rules_.multi_label.value_or(has_several_marks_)) {
      listed_.labels.make_plain();
    }
    listed_.has_tags = std::ranges::any_of(listed_.labels.all(), is_tag_set);
    join_rows_of_images(listed_, rules_.multi_label);
    return std::move(listed_);
  }

 private:
  static std::string shown(const std::string& folder) { return folder.empty() ? "./" : folder; }

  template <class... Args>
  [[noreturn]] void refuse(const Row& row, fmt::format_string<Args...> fault,
                           Args&&... args) const {
    reject("{}, line {}: {}", table_.name, row.line,
           fmt::format(fault, std::forward<Args>(args)...));
  }

  // An absolute path may spell one that another row gives from the table's folder.
  std::uint64_t key_of(const std::string& path) const {
    const bool is_within = path.starts_with('/') && path.starts_with(absolute_base_);
    return path_key(finder_.whole(is_within ? path.substr(absolute_base_.size()) : path));
  }

  void lose(const Row& row) {
    listed_.lost.push_back({fmt::format("{}, line {} ({})", table_.name, row.line,
                                        row[shape_.image_column].substr(0, kLongestQuoted)),
                            "row whose image is not found"});
  }

  std::string label_in(const Row& row) {
    if (columns_.labels.size() == 1) return row[columns_.labels[0]];
    std::set<std::string> marked;
    bool is_filled = false;
    for (const std::size_t column : columns_.labels) {
      const int mark = mark_in(row[column]);
      const std::string title = name_of_column(columns_.titles, column);
      if (mark < 0)
        refuse(row, "the column {} has \"{}\"; write 0 or 1, or give --label-column one column",
               title, row[column].substr(0, kLongestQuoted));
      if (mark == 1) marked.insert(title);
      is_filled = is_filled || !(row[column].empty() || means_missing(row[column]));
    }
    if (marked.size() > 1 && rules_.multi_label == false) {
      refuse(row,
             "the image has the labels {} and {}; leave out --no-multi-label, or give "
             "--label-column one column",
             *marked.begin(), *marked.rbegin());
    }
    has_several_marks_ = has_several_marks_ || marked.size() > 1;
    return is_filled ? tag_set_id(marked) : "";
  }

  void check_form(const Row& row, const std::string& label) const {
    if (row.has_open_quote || label.find('\n') != std::string::npos) {
      refuse(row, "a quote is not closed; close it, or double it if it is part of a name");
    }
    if (row.cells.size() > shape_.columns) {
      refuse(row, "{} columns instead of {}; put quotes around text that has a '{}'",
             row.cells.size(), shape_.columns,
             shape_.delimiter == TableReader::kEverySpace ? ' ' : shape_.delimiter);
    }
  }

  void add(const Row& row) {
    std::string label = label_in(row);
    check_form(row, label);
    Part part = columns_.split ? part_in_cell(row[*columns_.split]) : rules_.part;
    const std::string& cell = row[shape_.image_column];
    const FoundImage image = finder_.find(cell, part, label);
    if (image.path.empty()) {
      if (rules_.is_strict)
        refuse(row, "\"{}\" is not an image's path; correct or remove the row",
               cell.substr(0, kLongestQuoted));
      return lose(row);
    }
    if (!image.rival.empty()) {
      refuse(row, "\"{}\" could be {} or {}; give the right folder with --images", cell,
             finder_.whole(image.path), finder_.whole(image.rival));
    }
    if (rules_.multi_label == true && label.empty() && columns_.labels.size() == 1 &&
        part != Part::test)
      label = "[]";
    if (rules_.is_strict && label.empty() && columns_.labels.size() == 1 && part != Part::test) {
      refuse(row, "{} has no class; add one, or leave out such rows with --label-column {}",
             image.path, shell_word(columns_.label_names()));
    }
    if (columns_.split && part == Part::none)
      refuse(row, "the split is \"{}\"; write train, val or test", row[*columns_.split]);
    if (part == Part::none && image.folder != nullptr) part = image.folder->part;
    if (in_names_) label = in_names_->find_in_path(image.path);
    listed_.images.push_back({listed_.paths.size(), key_of(image.path),
                              columns_.group ? group_in_cell(row[*columns_.group]) : 0,
                              image.folder, static_cast<std::uint32_t>(row.line),
                              listed_.labels.add(label), part});
    listed_.paths.append(image.path).push_back('\0');
  }

  const TableText& table_;
  const TableShape& shape_;
  const LabelColumns& columns_;
  const ImageFinder& finder_;
  const RowRules& rules_;
  std::optional<LabelPattern> in_names_;
  ListedImages listed_;
  bool has_several_marks_ = false;
  std::string absolute_base_ =
      with_slash(std::filesystem::absolute(shown(finder_.base())).lexically_normal());
};

}  // namespace

void ListedImages::add_to(FileParts& parts, const Image& image, std::string_view class_id) const {
  const std::string_view path = path_of(image);
  parts[image.part].add(path.starts_with('/') ? std::string_view() : base, path, class_id,
                        image.group);
}

void ListedImages::add_all_to(FileParts& parts, IgnoredFiles& ignored) const {
  for (const SkippedFile& row : lost) ignored.add_lost(row.path, row.reason);
  for (const Image& image : images) {
    if (!label_of(image).empty()) {
      add_to(parts, image, label_of(image));
    } else if (image.part == Part::test) {
      ignored.add(std::string(path_of(image)), "test image without a class");
    } else {
      ignored.add_lost(fmt::format("{}, line {} ({})", table, image.line, path_of(image)),
                       "row without a label");
    }
  }
}

ListedImages read_rows(const TableText& table, const TableShape& shape, const LabelColumns& columns,
                       const ImageFinder& finder, const RowRules& rules) {
  return RowReader(table, shape, columns, finder, rules).read();
}

std::uint64_t path_key(const std::string& path) {
  const bool is_normal =
      path.find("./") == std::string::npos && path.find("//") == std::string::npos;
  return checksum(
      as_bytes(is_normal ? path : std::filesystem::path(path).lexically_normal().native()));
}

}  // namespace flatout::inline data
