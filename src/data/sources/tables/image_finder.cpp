#include "data/sources/tables/image_finder.h"

#include <algorithm>

#include "base/text_file.h"

namespace flatout::inline data {

FoundImage PathFinder::find(const std::string& cell, Part /*part*/,
                            std::string_view /*label*/) const {
  if (cell.empty()) return {};
  // As written first: both are possible in a file's name.
  std::string path = respelled_path(cell);
  if (path != cell && is_file(cell)) path = cell;
  if (has_image_extension(path) || is_file(path)) return {path};
  for (const char* extension : {".jpg", ".png", ".jpeg", ".JPG", ".JPEG", ".PNG", ".tif", ".tiff",
                                ".bmp", ".webp", ".gif"}) {
    if (is_file(path + extension)) return {path + extension};
  }
  return {};
}

std::string respelled_path(std::string_view cell) {
  std::string path = as_utf8(cell);
  std::ranges::replace(path, '\\', '/');
  return path;
}

}  // namespace flatout::inline data
