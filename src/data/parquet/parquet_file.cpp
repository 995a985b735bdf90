#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <array>
#include <stdexcept>

#include "data/sources/parquet_module.h"

namespace flatout::inline data {
namespace {

using Kind = ParquetColumn::Kind;

Kind kind_of(const parquet::ColumnDescriptor& column) {
  if (column.max_repetition_level() > 0) return Kind::list;
  const parquet::Type::type type = column.physical_type();
  if (type == parquet::Type::INT96 || type == parquet::Type::FIXED_LEN_BYTE_ARRAY)
    return Kind::other;
  return type == parquet::Type::BYTE_ARRAY && column.logical_type()->is_none() ? Kind::bytes
                                                                               : Kind::scalar;
}

void hand_over(const parquet::ByteArray& value, const ParquetFile::Take& take) {
  take(std::string_view(reinterpret_cast<const char*>(value.ptr), value.len));
}

template <class Number>
void hand_over(Number value, const ParquetFile::Take& take) {
  take(fmt::to_string(value));
}

template <class Type>
void read_values(parquet::ColumnReader& untyped, const ParquetFile::Take& take) {
  constexpr std::int64_t kBatch = 64;
  auto& reader = static_cast<parquet::TypedColumnReader<Type>&>(untyped);
  const std::int16_t present = reader.descr()->max_definition_level();
  std::array<std::int16_t, kBatch> levels{};
  std::array<typename Type::c_type, kBatch> values{};
  while (reader.HasNext()) {
    std::int64_t count = 0;
    const std::int64_t rows =
        reader.ReadBatch(kBatch, levels.data(), nullptr, values.data(), &count);
    if (rows == 0) throw std::runtime_error("a page has fewer values than it says");
    for (std::int64_t row = 0, used = 0; row < rows; ++row) {
      if (levels[row] == present && used < count) {
        hand_over(values[used++], take);
      } else {
        take({});
      }
    }
  }
}

class ArrowParquetFile final : public ParquetFile {
 public:
  explicit ArrowParquetFile(const char* path) {
    parquet::ReaderProperties properties;
    // Otherwise a column's whole chunk is read at once, and that may be the whole file.
    properties.enable_buffered_stream();
    properties.set_page_checksum_verification(true);
    reader_ = parquet::ParquetFileReader::OpenFile(path, false, properties);
  }

  std::vector<ParquetColumn> columns() const override {
    const parquet::SchemaDescriptor& schema = *reader_->metadata()->schema();
    std::vector<ParquetColumn> columns;
    for (int index = 0; index < schema.num_columns(); ++index) {
      columns.push_back(
          {schema.Column(index)->path()->ToDotString(), kind_of(*schema.Column(index))});
    }
    return columns;
  }

  std::string metadata(const std::string& key) const override {
    const auto pairs = reader_->metadata()->key_value_metadata();
    const int index = pairs ? pairs->FindKey(key) : -1;
    return index < 0 ? "" : pairs->value(index);
  }

  std::vector<std::int64_t> rows_by_group() const override {
    std::vector<std::int64_t> rows;
    for (int group = 0; group < reader_->metadata()->num_row_groups(); ++group) {
      rows.push_back(reader_->metadata()->RowGroup(group)->num_rows());
    }
    return rows;
  }

  void read(int row_group, int column, const Take& take) const override {
    const auto group = reader_->RowGroup(row_group);
    const auto reader = group->Column(column);
    switch (reader->type()) {
      case parquet::Type::BOOLEAN:
        return read_values<parquet::BooleanType>(*reader, take);
      case parquet::Type::INT32:
        return read_values<parquet::Int32Type>(*reader, take);
      case parquet::Type::INT64:
        return read_values<parquet::Int64Type>(*reader, take);
      case parquet::Type::FLOAT:
        return read_values<parquet::FloatType>(*reader, take);
      case parquet::Type::DOUBLE:
        return read_values<parquet::DoubleType>(*reader, take);
      case parquet::Type::BYTE_ARRAY:
        return read_values<parquet::ByteArrayType>(*reader, take);
      default:
        throw std::runtime_error("a column holds neither text nor numbers");
    }
  }

 private:
  std::unique_ptr<parquet::ParquetFileReader> reader_;
};

}  // namespace
}  // namespace flatout::inline data

extern "C" flatout::ParquetFile* flatout_parquet(const char* path) {
  return new flatout::ArrowParquetFile(path);
}
