#include "data/sources/parquet.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/sources/parquet_source.h"
#include "data/sources/part_sources.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/label_texts.h"

namespace flatout::inline data {
namespace {

using Json = nlohmann::json;
using ColumnKind = ParquetColumn::Kind;

// Only a column of one image, over and over, could pack more rows than this into a byte.
constexpr std::int64_t kMostRowsInAByte = 16;

// One file, with what its columns mean.
class ParquetShard {
 public:
  ParquetShard(const std::string& path, const Opening& opening)
      : opening_(opening),
        local_(std::make_shared<LocalFile>(opening.files.local(path))),
        file_(open_parquet_file(*local_)),
        columns_(file_->columns()) {
    // The fields of a struct or a list go by its name, unless they hold values of their own.
    for (const ParquetColumn& column : columns_) {
      const bool is_whole = column.kind == ColumnKind::bytes || column.kind == ColumnKind::list;
      titles_.push_back(is_whole ? column.path.substr(0, column.path.find('.')) : column.path);
    }
    const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      return depth < 8;
    };
    const Json stored = Json::parse(file_->metadata("huggingface"), limit_depth, false);
    if (const Json::json_pointer features("/info/features");
        stored.is_object() && stored.contains(features))
      features_ = stored[features];
    image_ = choose_image();
    split_ = split_title_in(titles_);
    if (split_ && (columns_[*split_].kind != ColumnKind::scalar || !hub_names(*split_).empty()))
      split_.reset();
    group_ = group_column_of(titles_, path, opening);
    if (opening.needs_labels) label_ = choose_label();
  }

  void add_to(PartSources<ParquetSource>& parts, ParquetImages& images,
              IgnoredFiles& ignored) const {
    if (opening_.needs_labels && !label_)
      return ignored.add_lost(local_->name, "table without labels");
    const std::vector<std::int64_t> sizes = file_->rows_by_group();
    const std::int64_t most_rows = std::min<std::int64_t>(
        kMostRowsInAByte * InputFile(local_->path.c_str()).size(), 2'000'000'000);
    std::int64_t total = 0;
    for (const std::int64_t rows : sizes) {
      if (rows < 0 || rows > most_rows - total)
        throw BadImage("it claims more rows than it can hold");
      total += rows;
    }
    LabelTexts labels;
    const std::vector<std::int32_t> label_of = read_column(label_, sizes, labels);
    LabelTexts others;
    const std::vector<std::int32_t> split_of = read_column(split_, sizes, others);
    const std::vector<std::int32_t> group_of = read_column(group_, sizes, others);
    const std::vector<std::string> classes = classes_of(labels);
    std::int64_t row = 0;
    for (int row_group = 0; row_group < std::ssize(sizes); ++row_group) {
      ParquetImages::Place place{
          images.add_group(local_, static_cast<int>(image_), row_group, row, sizes[row_group]), 0};
      for (; place.row < sizes[row_group]; ++place.row, ++row) {
        const Part told = part_in_cell(others[split_of[row]]);
        const Part part = told != Part::none ? told : part_of_file(local_->name);
        const std::string& class_id = classes[label_of[row]];
        if (!class_id.empty() || !label_) {
          parts[part].add(place, class_id, group_in_cell(others[group_of[row]]));
        } else if (part == Part::test) {
          ignored.add(images.name(place), "test image without a class");
        } else {
          ignored.add_lost(images.name(place), "row without a label");
        }
      }
    }
  }

 private:
  std::vector<std::size_t> columns_of(ColumnKind kind) const {
    std::vector<std::size_t> found;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      if (columns_[column].kind == kind) found.push_back(column);
    }
    return found;
  }

  std::string names_of(const std::vector<std::size_t>& columns) const {
    std::vector<std::string> names;
    for (const std::size_t column : columns) names.push_back(titles_[column]);
    return list_some(names);
  }

  // What the hub calls the numbers in a column; empty if it does not say.
  std::vector<std::string> hub_names(std::size_t column) const {
    const auto feature = features_.find(titles_[column]);
    if (feature == features_.end() || !feature->contains("names")) return {};
    return feature->at("names").get<std::vector<std::string>>();
  }

  std::size_t choose_image() const {
    std::vector<std::size_t> found = columns_of(ColumnKind::bytes);
    if (found.empty()) {
      reject("{} has no column of image bytes, only {}; if it lists image files, save it as CSV",
             local_->name, list_some(titles_));
    }
    const std::string& flag = opening_.reading.images;
    const std::string all = names_of(found);
    if (found.size() > 1 || !flag.empty()) {
      std::erase_if(found, [&](std::size_t column) {
        return flag.empty() ? mentions_masks(titles_[column]) : titles_[column] != flag;
      });
    }
    if (found.size() != 1)
      reject("{} has images in the columns {}; choose one with --images", local_->name, all);
    return found[0];
  }

  std::optional<std::size_t> choose_label() const {
    const std::string& flag = opening_.reading.label_column;
    const bool is_test = part_of_file(local_->name) == Part::test;
    std::optional<std::size_t> label =
        flag.empty() ? label_title_in(titles_) : column_called(titles_, flag);
    if (!label && !flag.empty() && !is_test)
      require_column(titles_, flag, "--label-column", local_->name);
    if (label && columns_[*label].kind != ColumnKind::scalar) {
      reject(
          "{}: the column {} holds lists or bytes, and an image can have only one class; choose "
          "one of {} with --label-column",
          local_->name, titles_[*label], names_of(columns_of(ColumnKind::scalar)));
    }
    if (label || !flag.empty()) return label;
    std::vector<std::size_t> found = columns_of(ColumnKind::scalar);
    std::erase_if(found, [&](std::size_t column) {
      const std::vector<std::string> words = words_of(titles_[column]);
      return column == split_ || column == group_ || words.empty() ||
             titles_[column].starts_with("__") ||
             is_one_of(words.back(), {"path", "filename", "name", "id", "index", "caption", "text",
                                      "url", "width", "height"});
    });
    std::vector<std::size_t> named = columns_of(ColumnKind::scalar);
    std::erase_if(named, [&](std::size_t column) { return hub_names(column).empty(); });
    if (!named.empty()) found = named;
    if (found.size() == 1) return found[0];
    if (is_test) return {};
    reject("{}: {} columns could hold the class; choose one of {} with --label-column",
           local_->name, found.size(),
           names_of(found.empty() ? columns_of(ColumnKind::scalar) : found));
  }

  // Each row's text, by its number in `texts`. Without a column, every text is empty.
  std::vector<std::int32_t> read_column(std::optional<std::size_t> column,
                                        const std::vector<std::int64_t>& sizes,
                                        LabelTexts& texts) const {
    std::vector<std::int32_t> numbers;
    std::size_t rows = 0;
    for (int row_group = 0; row_group < std::ssize(sizes); ++row_group) {
      rows += sizes[row_group];
      if (!column) {
        numbers.resize(rows, texts.add(""));
        continue;
      }
      if (columns_[*column].kind == ColumnKind::list)
        throw BadImage(titles_[*column] + " holds lists");
      file_->read(row_group, static_cast<int>(*column), [&](std::optional<std::string_view> value) {
        if (numbers.size() == rows) throw BadImage("a column has too many rows");
        numbers.push_back(texts.add(trimmed(value.value_or(""))));
      });
      if (numbers.size() < rows) throw BadImage("a column has too few rows");
    }
    return numbers;
  }

  std::vector<std::string> classes_of(LabelTexts& labels) const {
    if (!label_) return labels.all();
    const std::vector<std::string> names = hub_names(*label_);
    if (names.empty())
      labels.settle(
          {local_->name, titles_[*label_], opening_.known_classes, opening_.reading.label_pattern});
    std::vector<std::string> classes = labels.all();
    // The hub writes -1 where the label is kept secret.
    if (!names.empty() || classes == std::vector<std::string>{"-1"})
      std::ranges::replace(classes, std::string("-1"), std::string());
    for (std::string& class_id : classes) {
      if (names.empty() || !is_number(class_id)) continue;
      std::size_t number = names.size();
      std::from_chars(class_id.data(), class_id.data() + class_id.size(), number);
      if (number >= names.size())
        throw BadImage(
            fmt::format("it has the label {}, and names only {} classes", class_id, names.size()));
      // ImageNet has two classes named "crane".
      class_id = std::ranges::count(names, names[number]) > 1
                     ? fmt::format("{} ({})", names[number], number)
                     : names[number];
    }
    return classes;
  }

  const Opening& opening_;
  std::shared_ptr<const LocalFile> local_;
  std::unique_ptr<ParquetFile> file_;
  std::vector<ParquetColumn> columns_;
  std::vector<std::string> titles_;
  Json features_;
  std::size_t image_ = 0;
  std::optional<std::size_t> label_;
  std::optional<std::size_t> split_;
  std::optional<std::size_t> group_;
};

}  // namespace

Dataset open_parquet(const std::vector<std::string>& paths, Opening& opening) {
  const auto images = std::make_shared<ParquetImages>();
  PartSources<ParquetSource> parts(images);
  std::int64_t done = 0;
  for (const std::string& path : paths) {
    if (done++ > 0)
      opening.context.observer.progress({.activity = "reading labels",
                                         .unit = "files",
                                         .done = done,
                                         .total = std::ssize(paths)});
    try {
      ParquetShard(path, opening).add_to(parts, *images, opening.ignored);
    } catch (const InputError&) {
      throw;
    } catch (const std::exception& error) {
      reject("{} is not a readable Parquet file: {}; download it again", path,
             first_line_of(error.what()));
    }
  }
  return parts.empty() ? Dataset() : dataset_of_parts("Parquet", parts.sources());
}

}  // namespace flatout::inline data
