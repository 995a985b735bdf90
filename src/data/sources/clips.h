#pragma once

#include <optional>

#include "data/sources/file_source.h"
#include "flatout/inference.h"

namespace flatout::inline data {

// Samples that are videos, stretches of videos, or folders of frames. A FrameReader decodes them.
class ClipSource final : public FileSource {
 public:
  using FileSource::files;
  using FileSource::FileSource;

  // All of a source's samples are stretches, or none.
  void add_stretch(const std::string& video, Stretch stretch);
  std::optional<Stretch> stretch_of(std::int64_t index) const;

  // These two throw BadImage. The frames of a folder are in the order of the numbers in their
  // names.
  std::unique_ptr<Video> open_video(std::int64_t index) const;
  std::vector<std::string> frame_files(std::int64_t index) const;

  const ClipSource* clips() const override { return this; }
  Record read(std::int64_t index, Buffer& buffer) const override;
  std::uint64_t content_key(std::int64_t index, const Record& record) const override;
  std::uint64_t sketch(std::int64_t index, Buffer& buffer) const override;

 private:
  std::vector<Stretch> stretches_;
};

// The source as it is, unless most of its files are videos or --frames asks for clips. Then the
// images of each folder become one clip.
std::shared_ptr<const Source> as_clips_if_any(std::shared_ptr<const Source> source,
                                              const DataFiles& files);

// Each video among the samples, cut into stretches of so many seconds. The others, and videos that
// cannot be opened, go to `skipped`.
std::shared_ptr<const Source> cut_into_stretches(const Source& source, double seconds,
                                                 std::vector<SkippedFile>& skipped);

}  // namespace flatout::inline data
