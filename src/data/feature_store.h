#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <unordered_map>

namespace flatout::inline data {

// Rows of floats by key, in a file that only grows. The system keeps as much of it in memory as
// there is room for. docs/reference/formats.md describes the file.
class FeatureStore {
 public:
  // Opens or makes the file, and drops whatever follows its last whole group of rows.
  FeatureStore(const std::filesystem::path& path, std::int64_t width);
  // A store in a file without a name, which ends with this object.
  static FeatureStore scratch(const std::filesystem::path& folder, std::int64_t width);
  FeatureStore(FeatureStore&& other) noexcept;
  ~FeatureStore();
  FeatureStore(const FeatureStore&) = delete;
  FeatureStore& operator=(const FeatureStore&) = delete;
  FeatureStore& operator=(FeatureStore&&) = delete;

  std::int64_t width() const { return width_; }
  std::int64_t size() const { return rows_; }
  bool has(std::uint64_t key) const { return places_.contains(key); }
  void read(std::uint64_t key, float* row) const;
  // Adds a group: a row for each key. A reader finds all of it or none.
  void add(std::span<const std::uint64_t> keys, std::span<const float> rows);

 private:
  FeatureStore(int descriptor, std::filesystem::path path, std::int64_t width);
  std::int64_t record_bytes() const;
  void read_index();

  int descriptor_;
  std::filesystem::path path_;
  std::int64_t width_;
  std::int64_t rows_ = 0;
  std::unordered_map<std::uint64_t, std::int64_t> places_;
};

}  // namespace flatout::inline data
