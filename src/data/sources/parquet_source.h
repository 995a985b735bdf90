#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "data/source.h"
#include "data/sources/data_files.h"
#include "data/sources/parquet_module.h"

namespace flatout::inline data {

// Loads the module if need be. Throws InputError without it, and std::exception for a bad file.
std::unique_ptr<ParquetFile> open_parquet_file(const LocalFile& file);

// The images in Parquet files. A compressed page holds many, so reading one at random would cost
// them all. Each row group is therefore unpacked into a scratch file when it is first needed.
class ParquetImages {
 public:
  struct Place {
    std::uint32_t group;
    std::uint32_t row;  // within the group
  };

  // Returns the number for `Place::group`.
  std::uint32_t add_group(std::shared_ptr<const LocalFile> file, int column, int row_group,
                          std::int64_t first_row, std::int64_t rows);

  std::string name(Place place) const;
  // Any thread may call it. Throws BadImage.
  Bytes read(Place place, Buffer& buffer);

 private:
  struct Group {
    std::shared_ptr<const LocalFile> file;
    int column = 0;
    int row_group = 0;
    std::int64_t first_row = 0;
    std::int64_t rows = 0;
    std::mutex mutex;
    bool is_unpacked = false;
    std::vector<std::pair<std::int64_t, std::int64_t>> extents;  // in the scratch file
    std::string fault;                                           // of the rows beyond those
  };

  void unpack(Group& group);

  std::deque<Group> groups_;
  ScratchFile scratch_;
  InputFile unpacked_{scratch_.path().c_str()};
};

class ParquetSource final : public Source {
 public:
  explicit ParquetSource(std::shared_ptr<ParquetImages> images) : images_(std::move(images)) {}

  void add(ParquetImages::Place place, std::string_view class_id, std::uint64_t group) {
    places_.push_back(place);
    add_sample_of(class_id, group);
  }

  std::string name(std::int64_t index) const override { return images_->name(places_[index]); }
  Record read(std::int64_t index, Buffer& buffer) const override {
    return {.encoded = images_->read(places_[index], buffer)};
  }

 private:
  std::shared_ptr<ParquetImages> images_;
  std::vector<ParquetImages::Place> places_;
};

}  // namespace flatout::inline data
