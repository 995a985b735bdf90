#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace flatout::inline data {

// The content keys of the images that a model was trained on, and of those that it was validated
// on, through every run that it started from. docs/reference/formats.md describes its file.
class TrainingRecord {
 public:
  using Keys = std::vector<std::uint64_t>;

  bool has_trained_on(std::uint64_t key) const { return std::ranges::binary_search(trained_, key); }
  bool has_held_out(std::uint64_t key) const { return std::ranges::binary_search(held_out_, key); }
  // It only grows.
  std::int64_t size() const { return std::ssize(trained_) + std::ssize(held_out_); }

  // The key 0 is passed over.
  void add_trained(std::span<const std::uint64_t> keys);
  void add_held_out(std::span<const std::uint64_t> keys);
  void add(const TrainingRecord& other);

  // Throws InputError for a damaged file, or one of a newer version.
  static TrainingRecord read(const std::filesystem::path& path);
  void write(const std::filesystem::path& path) const;

 private:
  Keys trained_;  // both are sorted
  Keys held_out_;
};

}  // namespace flatout::inline data
