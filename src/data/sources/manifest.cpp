#include "data/sources/manifest.h"

#include <map>

#include "base/error.h"
#include "base/text_file.h"
#include "data/sources/file_source.h"
#include "data/sources/folder_groups.h"
#include "data/sources/folder_scan.h"
#include "data/sources/manifest_layout.h"
#include "data/sources/names.h"

namespace flatout {
namespace {

constexpr std::size_t kLargestManifest = 4'000'000'000;

// What is wrong with a row, or nothing.
std::string fault_of(const Row& row, const std::string& image, const ManifestLayout& layout) {
  const std::string& label = row[layout.label_column];
  if (row.has_open_quote || label.find('\n') != std::string::npos) {
    return "a quote is not closed; close it, or double it if it is part of a name";
  }
  if (row.cells.size() > layout.columns) {
    return fmt::format("{} columns instead of {}; put quotes around text that has a '{}'",
                       row.cells.size(), layout.columns, layout.delimiter);
  }
  if (image.empty()) {
    return fmt::format("\"{}\" is not an image's path; correct or remove the row",
                       row[layout.image_column].substr(0, 200));
  }
  if (label.empty()) return fmt::format("{} has no class; add one or remove the row", image);
  if (layout.split_column && part_named(row[*layout.split_column]) == Part::none) {
    return fmt::format("the split is \"{}\"; write train, val or test", row[*layout.split_column]);
  }
  return {};
}

}  // namespace

Dataset open_manifest(const std::filesystem::path& path, Opening& opening) {
  const std::string text = read_text_file(path, kLargestManifest);
  const ImageFinder finder(with_slash(path.parent_path()));
  const ManifestLayout layout =
      detect_layout(text, path, finder, opening.finds_groups() ? opening.reading.group_column : "");
  std::map<Part, std::shared_ptr<FileSource>> parts;
  TableReader reader(text, layout.delimiter);
  for (Row row; reader.read(row);) {
    if (row.line < layout.first_line || row.cells == layout.header.cells) continue;
    const std::string image = finder.find(row[layout.image_column]);
    if (row[0].starts_with('#') && !finder.exists(image)) continue;
    const Part part = layout.split_column ? part_named(row[*layout.split_column]) : Part::train;
    if (part == Part::test && !image.empty() && row[layout.label_column].empty()) {
      opening.ignored.add(image, "test image without a class");
      continue;
    }
    if (const std::string fault = fault_of(row, image, layout); !fault.empty()) {
      reject("{}, line {}: {}", path.string(), row.line, fault);
    }
    std::shared_ptr<FileSource>& source = parts[part];
    if (!source) source = std::make_shared<FileSource>();
    source->add(finder.folder_of(image), image, as_utf8(row[layout.label_column]),
                layout.group_column && !row[*layout.group_column].empty()
                    ? group_named(row[*layout.group_column])
                    : 0);
  }
  if (parts.empty()) reject("{} lists no image with a class; add the labels", path.string());
  return dataset_of_parts("manifest", {parts.begin(), parts.end()});
}

}  // namespace flatout
