#include "data/sources/cifar.h"

#include "base/error.h"
#include "data/sources/pixel_source.h"
#include "data/sources/tables/table.h"

namespace flatout::inline data {
namespace {

constexpr PixelShape kShape{32, 32, 3};
constexpr std::int64_t kLargestBatch = 1'000'000'000;

// Empty if no file names them.
std::vector<std::string> read_names(const std::string& path, const DataFiles& files) {
  constexpr std::int64_t kLargestFile = 1'000'000;
  if (!files.is_file(path)) return {};
  const std::string text = files.read_text(path, kLargestFile);
  std::vector<std::string> names;
  TableReader reader(text, '\t');
  for (Row row; reader.read(row);) {
    if (row[0].empty() || std::ranges::count(names, row[0]) > 0)
      reject("{}, line {}: give each class its own name", path, row.line);
    if (names.size() < 256) names.push_back(row[0]);
  }
  return names;
}

// Two for CIFAR-100, which has a coarse and a fine class.
std::size_t label_bytes_of(const std::string& path, std::size_t size) {
  const bool fits_one = size % (kShape.bytes() + 1) == 0;
  const bool fits_two = size % (kShape.bytes() + 2) == 0;
  if (size == 0 || size > kLargestBatch || !(fits_one || fits_two)) {
    reject(
        "{} is not a whole number of CIFAR's images of 3,073 or 3,074 bytes, up to 1 GB; download "
        "it again",
        path);
  }
  return fits_one && (!fits_two || path.find("batch", path.rfind('/') + 1) != std::string::npos)
             ? 1
             : 2;
}

void add_batch(const std::string& path, PixelParts& parts, const Opening& opening) {
  std::string bytes = opening.files.read_start(path, kLargestBatch + 1);
  const std::size_t label_bytes = label_bytes_of(path, bytes.size());
  const std::string& column = opening.reading.label_column;
  if (!column.empty() && (label_bytes == 1 || !is_one_of(column, {"fine", "coarse"}))) {
    reject("{} has no column \"{}\"; --label-column takes fine or coarse, and only for CIFAR-100",
           path, column);
  }
  const bool is_coarse = column == "coarse";
  const std::string list =
      path.substr(0, path.rfind('/') + 1) + (label_bytes == 1 ? "batches.meta.txt"
                                             : is_coarse      ? "coarse_label_names.txt"
                                                              : "fine_label_names.txt");
  const std::vector<std::string> names = read_names(list, opening.files);
  PixelSource& source = parts[part_of_file(path)];
  const std::size_t record_bytes = label_bytes + kShape.bytes();
  for (std::size_t row = 0; row < bytes.size() / record_bytes; ++row) {
    const std::span record(reinterpret_cast<std::uint8_t*>(&bytes[row * record_bytes]),
                           record_bytes);
    const std::size_t label = record[is_coarse ? 0 : label_bytes - 1];
    if (!names.empty() && label >= names.size()) {
      reject("{}: image {} has the label {}, and {} names only {} classes; download both again",
             path, row, label, list, names.size());
    }
    interleave_planes(record.subspan(label_bytes));
    source.add(path, static_cast<std::int64_t>(row), kShape, &record[label_bytes],
               names.empty() ? std::to_string(label) : names[label]);
  }
}

}  // namespace

bool is_cifar_name(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.starts_with("data_batch") ||
         is_one_of(lower, {"test_batch.bin", "train.bin", "test.bin"});
}

Dataset open_cifar(const std::vector<std::string>& batches, Opening& opening) {
  PixelParts parts;
  for (const std::string& path : batches) add_batch(path, parts, opening);
  return dataset_of_parts("CIFAR batches", parts.sources());
}

}  // namespace flatout::inline data
