#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::inline data {

struct ParquetColumn {
  enum class Kind : std::uint8_t { bytes, scalar, list, other };

  std::string path;  // such as "image.bytes"
  Kind kind;
};

// A Parquet file as the module that holds Apache Arrow reads it. Faults throw std::exception.
class ParquetFile {
 public:
  // A null is nothing, and a number is its text.
  using Take = std::function<void(std::optional<std::string_view> value)>;

  virtual ~ParquetFile() = default;

  virtual std::vector<ParquetColumn> columns() const = 0;
  // Empty if the file has no such key.
  virtual std::string metadata(const std::string& key) const = 0;
  virtual std::vector<std::int64_t> rows_by_group() const = 0;
  // For a column of bytes or scalars.
  virtual void read(int row_group, int column, const Take& take) const = 0;
};

// The module's entry.
using OpenParquet = ParquetFile*(const char* path);

}  // namespace flatout::inline data
