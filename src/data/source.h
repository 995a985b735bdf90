#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "image/decoder.h"
#include "image/image.h"
#include "image/pixel_rule.h"

namespace flatout::inline data {

class ClipSource;

// One stored image: upright pixels if it has any, or else the bytes of its file. Of a clip it only
// tells where to find it.
struct Record {
  Bytes encoded;
  ImageView pixels;
  bool ruled = false;  // they have been through a pixel rule
  const ClipSource* clips = nullptr;
  std::int64_t clip = 0;

  bool is_decoded() const { return pixels.data != nullptr; }
  Bytes bytes() const { return is_decoded() ? Bytes(pixels.data, pixels.byte_count()) : encoded; }
  void open_in(Decoder& decoder) const;
};

// Labelled images in some kind of storage. Once built, any thread may read it.
class Source {
 public:
  virtual ~Source() = default;

  virtual std::string name(std::int64_t index) const = 0;
  // May wait for storage. The record points into `buffer` or into the source. Throws BadImage.
  virtual Record read(std::int64_t index, Buffer& buffer) const = 0;
  // True if `read` never waits.
  virtual bool is_in_memory() const { return false; }
  // True if its records need no decoding, so that a cache has nothing to save.
  virtual bool is_decoded() const { return false; }
  // Null unless its samples are clips.
  virtual const ClipSource* clips() const { return nullptr; }
  // The rule that its pixels have been through, if any.
  virtual const PixelRule* applied_rule() const { return nullptr; }

  // Samples with the same number other than 0 belong together, as the frames of a clip do.
  virtual std::uint64_t group_of(std::int64_t index) const {
    return groups_.empty() ? 0 : groups_[index];
  }
  // Equal for files with the same bytes, in any kind of storage. `record` is what `read` gave.
  virtual std::uint64_t content_key(std::int64_t index, const Record& record) const;
  // Equal for copies within this source and seldom for others, and cheap: it need not read the
  // whole sample. Throws BadImage.
  virtual std::uint64_t sketch(std::int64_t index, Buffer& buffer) const;

  std::int64_t size() const { return static_cast<std::int64_t>(classes_.size()); }
  // An index into `class_ids`.
  int class_of(std::int64_t index) const { return classes_[index]; }
  // The labels as the data spells them, in order of first appearance.
  const std::vector<std::string>& class_ids() const { return class_ids_; }

 protected:
  void add_sample_of(std::string_view class_id, std::uint64_t group = 0);
  void set_group(std::int64_t index, std::uint64_t group);

 private:
  std::vector<std::int32_t> classes_;
  std::vector<std::uint64_t> groups_;  // empty while no sample has one
  std::vector<std::string> class_ids_;
  std::map<std::string, std::int32_t, std::less<>> class_of_id_;
};

}  // namespace flatout::inline data
