#include "data/sources/tables/label_columns.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text_file.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/label_texts.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

using Sureness = LabelColumns::Sureness;

constexpr std::size_t kMostColumns = 4096;
constexpr std::size_t kMostCountedValues = 4'000'000;  // over all the columns
// In fewer rows, every value may well occur once.
constexpr std::size_t kFewestRowsToJudge = 20;

bool is_fraction(std::string_view cell) {
  const std::size_t point = cell.find('.');
  return point != std::string_view::npos &&
         cell.find_first_not_of("0123456789.-e") == std::string_view::npos &&
         is_number(cell.substr(point + 1, 1)) &&
         cell.find_first_not_of('0', point + 1) != std::string_view::npos;
}

// What one column holds.
struct Profile {
  std::unordered_map<std::string, std::uint32_t> values;  // numbered as they appear
  std::size_t filled = 0;
  std::uint64_t pattern = 0;  // equal for columns that divide the rows alike
  bool only_marks = true;

  void add(const std::string& cell, std::size_t most_values) {
    only_marks = only_marks && mark_in(cell) >= 0;
    pattern *= 0x9e3779b97f4a7c15;
    if (cell.empty() || means_missing(cell)) return;
    ++filled;
    if (values.size() < most_values)
      pattern += values.emplace(cell, values.size()).first->second + 1;
  }
  template <class Test>
  bool all(const Test& test) const {
    return filled > 0 &&
           std::ranges::all_of(values, [&](const auto& value) { return test(value.first); });
  }
  bool are_parts() const {
    return all([](const std::string& value) { return part_in_cell(value) != Part::none; });
  }
};

// Titles of what tables often say about an image besides its class.
bool is_other_title(std::string_view title) {
  return std::ranges::any_of(words_of(title), [](const std::string& word) {
    return is_one_of(
        word, {"width",   "height",  "bytes",   "date",         "time",   "timestamp", "url",
               "license", "licence", "author",  "photographer", "source", "caption",   "text",
               "comment", "notes",   "patient", "fold",         "kfold",  "unnamed"});
  });
}

class Chooser {
 public:
  Chooser(const TableText& table, const TableShape& shape, const ImageFinder& finder,
          const ColumnWishes& wishes)
      : table_(table), shape_(shape), finder_(finder), wishes_(wishes) {
    chosen_.titles = shape.header.cells;
    chosen_.titles.resize(std::min(shape.columns, kMostColumns));
  }

  LabelColumns choose() {
    if (!wishes_.group.empty()) chosen_.group = column_called(chosen_.titles, wishes_.group);
    const std::optional<std::size_t> titled = label_title_in(chosen_.titles);
    if (!wishes_.label.empty()) {
      follow_flag();
    } else if (titled && titled != shape_.image_column) {
      settle({*titled}, Sureness::sure);
    }
    const bool is_settled = !wishes_.label.empty() || !chosen_.labels.empty();
    if (is_settled && chosen_.titles.size() <= 2) return chosen_;
    take_profiles();
    find_split();
    if (!is_settled) weigh_candidates();
    return chosen_;
  }

 private:
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    TableReader reader = table_.rows(shape_.delimiter);
    for (Row row; reader.read(row);) {
      const bool is_sum = is_one_of(lower_case(row[shape_.image_column]), {"", "total", "sum"});
      if (shape_.holds_data(row, finder_) && !is_sum) visit(row);
    }
  }

  void settle(std::vector<std::size_t> columns, Sureness sureness) {
    chosen_.labels = std::move(columns);
    chosen_.sureness = sureness;
  }

  void follow_flag() {
    if (const auto whole = column_called(chosen_.titles, wishes_.label))
      return settle({*whole}, Sureness::sure);
    std::vector<std::size_t> columns;
    Row names;
    TableReader(wishes_.label, ',').read(names);
    for (const std::string& name : names.cells) {
      const auto column = column_called(chosen_.titles, name);
      if (!column) return;
      columns.push_back(*column);
    }
    if (!columns.empty()) settle(columns, Sureness::sure);
  }

  bool is_taken(std::size_t column) const {
    return column == shape_.image_column || column == chosen_.split ||
           std::ranges::find(chosen_.labels, column) != chosen_.labels.end();
  }

  void take_profiles() {
    profiles_.resize(chosen_.titles.size());
    // A column with as many values as this holds no classes.
    most_values_ = std::min<std::size_t>(100'000, kMostCountedValues / profiles_.size());
    for_each_row([&](const Row& row) {
      ++rows_;
      for (std::size_t column = 0; column < profiles_.size(); ++column) {
        if (!is_taken(column)) profiles_[column].add(row[column], most_values_);
      }
    });
  }

  void find_split() {
    const std::optional<std::size_t> titled = split_title_in(chosen_.titles);
    for (std::size_t column = 0; column < profiles_.size() && !chosen_.split; ++column) {
      if (is_taken(column)) continue;
      const Profile& profile = profiles_[column];
      const bool has_a_part =
          !profile.all([](const std::string& value) { return part_in_cell(value) == Part::none; });
      const bool says_split = lower_case(chosen_.titles[column]) == "split";
      if (column == titled ? profile.filled > 0 && (has_a_part || says_split)
                           : profile.are_parts() && profile.values.size() > 1) {
        chosen_.split = column;
      }
    }
  }

  bool could_be_classes(std::size_t column) const {
    const Profile& profile = profiles_[column];
    const std::size_t count = profile.values.size();
    if (is_other_title(chosen_.titles[column]) || count >= most_values_) return false;
    if (rows_ < kFewestRowsToJudge) return true;
    const auto fractions = std::ranges::count_if(
        profile.values, [](const auto& value) { return is_fraction(value.first); });
    return count > 1 && 10 * count < 9 * profile.filled && fractions < 10;
  }

  // The longest run of titled columns that hold only 0 and 1.
  std::vector<std::size_t> run_of_marks() const {
    std::vector<std::size_t> longest;
    std::vector<std::size_t> run;
    for (std::size_t column = 0; column < profiles_.size(); ++column) {
      const std::string& title = chosen_.titles[column];
      const bool fits = !is_taken(column) && column != chosen_.group && !title.empty() &&
                        profiles_[column].only_marks && profiles_[column].filled > 0 &&
                        !is_one_of(lower_case(title), {"fold", "kfold"});
      if (!fits) run.clear();
      if (fits) run.push_back(column);
      if (run.size() > longest.size()) longest = run;
    }
    return longest.size() > 1 ? longest : std::vector<std::size_t>();
  }

  // Of columns that say the same in other words, the one with words rather than numbers stays.
  void drop_repeats(std::vector<std::size_t>& columns) const {
    if (rows_ < kFewestRowsToJudge) return;
    std::ranges::stable_sort(columns, {},
                             [&](std::size_t column) { return profiles_[column].all(is_number); });
    std::set<std::uint64_t> patterns;
    std::erase_if(columns, [&](std::size_t column) {
      return !patterns.insert(profiles_[column].pattern).second;
    });
    std::ranges::sort(columns);
  }

  void weigh_candidates() {
    const std::vector<std::size_t> marks = run_of_marks();
    std::size_t with_one = 0;
    std::size_t with_several = 0;
    if (!marks.empty()) {
      for_each_row([&](const Row& row) {
        const auto count = std::ranges::count_if(
            marks, [&](std::size_t column) { return mark_in(row[column]) == 1; });
        with_one += count == 1 ? 1 : 0;
        with_several += count > 1 ? 1 : 0;
      });
    }
    const bool is_one_hot = with_one > 0 && with_several == 0 && 10 * with_one >= 9 * rows_;
    const bool are_tags =
        with_one + with_several > 0 && wishes_.multi_label.value_or(with_several > 0);
    std::vector<std::size_t> filled;
    for (std::size_t column = 0; column < profiles_.size(); ++column) {
      // An untitled column under a header holds row numbers.
      const bool is_numbering = !shape_.header.cells.empty() && chosen_.titles[column].empty();
      const bool is_mark = (is_one_hot || are_tags) && std::ranges::binary_search(marks, column);
      if (!is_taken(column) && column != chosen_.group && !is_numbering && !is_mark &&
          profiles_[column].filled > 0)
        filled.push_back(column);
    }
    const auto those = [&](const auto& test) {
      std::vector<std::size_t> kept = filled;
      std::erase_if(kept, [&](std::size_t column) { return !test(column); });
      return kept;
    };
    const std::vector<std::size_t> known = those([&](std::size_t column) {
      return profiles_[column].all(
          [&](const std::string& value) { return wishes_.known_classes.contains(as_utf8(value)); });
    });
    std::vector<std::size_t> likely =
        those([&](std::size_t column) { return could_be_classes(column); });
    drop_repeats(likely);
    const auto is_known_title = [&](std::size_t column) {
      return wishes_.known_classes.contains(chosen_.titles[column]);
    };
    if ((is_one_hot || are_tags) &&
        (likely.empty() || std::ranges::all_of(marks, is_known_title))) {
      chosen_.has_several = with_several > 0;
      return settle(marks, Sureness::sure);
    }
    if (marks.empty() && known.size() == 1) return settle(known, Sureness::likely);
    if (marks.empty() && likely.size() == 1) return settle(likely, Sureness::likely);
    if (marks.empty() && filled.size() == 1)
      return settle(filled, wishes_.multi_label == true ? Sureness::likely : Sureness::unlikely);
    if (filled.empty()) {
      chosen_.doubt = fmt::format(
          "{} lists images but no classes; add a column titled \"label\", or give the folder that "
          "holds the class folders",
          table_.name);
      return;
    }
    chosen_.sureness = Sureness::doubtful;
    explain_doubt(likely.size() > 1 || is_one_hot || are_tags ? likely : filled, marks,
                  with_several);
  }

  void explain_doubt(const std::vector<std::size_t>& candidates,
                     const std::vector<std::size_t>& marks, std::size_t with_several) {
    const auto names_of = [&](const std::vector<std::size_t>& columns) {
      std::vector<std::string> names;
      for (const std::size_t column : columns)
        names.push_back(name_of_column(chosen_.titles, column));
      return list_some(names);
    };
    if (with_several > 0 && wishes_.multi_label == false) {
      chosen_.doubt = fmt::format(
          "{}: {} rows have several labels among the columns {}; leave out --no-multi-label, or "
          "choose one of {} with --label-column",
          table_.name, with_several, names_of(marks), names_of(candidates));
      return;
    }
    chosen_.doubt = fmt::format(
        "{}, line {}: {} columns could hold the class; choose one of {} with --label-column",
        table_.name, shape_.first_line, candidates.size(), names_of(candidates));
    if (marks.empty()) return;
    LabelColumns one_hot = chosen_;
    one_hot.labels = marks;
    chosen_.doubt += fmt::format(", or a column for each class, as in --label-column {}",
                                 shell_word(one_hot.label_names()));
  }

  const TableText& table_;
  const TableShape& shape_;
  const ImageFinder& finder_;
  const ColumnWishes& wishes_;
  LabelColumns chosen_;
  std::vector<Profile> profiles_;
  std::size_t rows_ = 0;
  std::size_t most_values_ = 0;
};

}  // namespace

std::string LabelColumns::label_names() const {
  std::string names;
  for (const std::size_t column : labels)
    names += (names.empty() ? "" : ",") + name_of_column(titles, column);
  return names;
}

std::string LabelColumns::describe() const {
  return labels.size() > 1 ? "a column for each class" : "column " + label_names();
}

LabelColumns choose_columns(const TableText& table, const TableShape& shape,
                            const ImageFinder& finder, const ColumnWishes& wishes) {
  return Chooser(table, shape, finder, wishes).choose();
}

int mark_in(std::string_view cell) {
  const std::string number = whole_number_in(cell);
  if (number == "1" || is_one_of(cell, {"1,0", "true", "True", "TRUE"})) return 1;
  return number == "0" || is_one_of(cell, {"", "0,0", "false", "False", "FALSE"}) ||
                 means_missing(cell)
             ? 0
             : -1;
}

}  // namespace flatout::inline data
