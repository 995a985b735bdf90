#include "data/sources/parquet_source.h"

#include <exception>

#include "base/error.h"
#include "base/modules.h"
#include "data/sources/names.h"
#include "image/byte_order.h"

namespace flatout::inline data {

std::unique_ptr<ParquetFile> open_parquet_file(const LocalFile& file) {
  try {
    static OpenParquet& open = load_module<OpenParquet>("parquet");
    return std::unique_ptr<ParquetFile>(open(file.path.c_str()));
  } catch (const Unavailable& reason) {
    reject("{} is Parquet, which is read through Apache Arrow, but {}", file.name, reason.what());
  }
}

std::uint32_t ParquetImages::add_group(std::shared_ptr<const LocalFile> file, int column,
                                       int row_group, std::int64_t first_row, std::int64_t rows) {
  Group& group = groups_.emplace_back();
  group.file = std::move(file);
  group.column = column;
  group.row_group = row_group;
  group.first_row = first_row;
  group.rows = rows;
  return static_cast<std::uint32_t>(groups_.size() - 1);
}

std::string ParquetImages::name(Place place) const {
  const Group& group = groups_[place.group];
  return fmt::format("{}#{}", group.file->name, group.first_row + place.row);
}

void ParquetImages::unpack(Group& group) {
  // A full disk is no fault of the images.
  std::exception_ptr not_kept;
  group.extents.clear();
  try {
    open_parquet_file(*group.file)
        ->read(group.row_group, group.column, [&](std::optional<std::string_view> value) {
          if (std::ssize(group.extents) == group.rows) throw BadImage("a column has too many rows");
          const Bytes bytes = as_bytes(value.value_or(""));
          try {
            group.extents.emplace_back(scratch_.append(bytes), bytes.size());
          } catch (const std::runtime_error&) {
            not_kept = std::current_exception();
            throw;
          }
        });
    group.fault = "a column has too few rows";
  } catch (const std::exception& error) {
    if (not_kept) std::rethrow_exception(not_kept);
    group.fault = first_line_of(error.what());
  }
  group.is_unpacked = true;
}

Bytes ParquetImages::read(Place place, Buffer& buffer) {
  Group& group = groups_[place.group];
  {
    const std::scoped_lock lock(group.mutex);
    if (!group.is_unpacked) unpack(group);
  }
  if (place.row >= group.extents.size())
    throw BadImage("the Parquet file is damaged: " + group.fault);
  const auto [offset, size] = group.extents[place.row];
  if (size == 0) throw BadImage("its row holds no image bytes");
  return unpacked_.read(offset, size, buffer);
}

}  // namespace flatout::inline data
