#include <algorithm>

#include "base/error.h"
#include "data/class_table.h"
#include "data/sources/clips.h"
#include "data/sources/folders.h"
#include "data/tags.h"

namespace flatout::inline data {

namespace fs = std::filesystem;

namespace {

std::shared_ptr<const Source> open_one_part(const fs::path& path,
                                            const std::vector<ClassLabel>& classes, Context context,
                                            const ReadOptions& reading, std::string* origin) {
  Opening opening{.context = context, .one_part = true, .reading = reading};
  for (const ClassLabel& known : classes) opening.known_classes.insert({known.id, known.name});
  const Dataset dataset = open_dataset(path, opening);
  auto source = dataset.evaluation_part();
  const char* part = dataset.validation ? "validation part" : dataset.test ? "test part" : nullptr;
  context.observer.note(fmt::format("{}: {}; {} images of {} classes{}", path.string(),
                                    dataset.kind, source->size(), labels_in(*source).size(),
                                    part != nullptr ? fmt::format(" in its {}", part) : ""));
  if (origin != nullptr)
    *origin = part != nullptr ? fmt::format("of the {} of {}", part, path.string())
                              : "of " + path.string();
  return source;
}

Samples open_without_labels(const fs::path& path, Context context, const ReadOptions& reading) {
  Opening opening{.context = context, .one_part = true, .reading = reading, .needs_labels = false};
  const Dataset dataset = open_dataset(path, opening);
  const auto source = dataset.evaluation_part();
  context.observer.note(fmt::format("{}: {}; {} images{}", path.string(), dataset.kind,
                                    source->size(),
                                    dataset.validation ? " in its validation part"
                                    : dataset.test     ? " in its test part"
                                                       : ""));
  return {source, std::vector<int>(source->class_ids().size())};
}

}  // namespace

Samples open_evaluation_data(const fs::path& data, const std::vector<ClassLabel>& classes,
                             Context context, const ReadOptions& reading, std::string* origin) {
  const auto source = open_one_part(data, classes, context, reading, origin);
  return label_samples(source, classes, reading.multi_label == true, data, "the model");
}

Samples open_unlabelled_data(const std::vector<fs::path>& paths, Context context,
                             const ReadOptions& reading) {
  if (paths.size() == 1 && has_dataset_name(paths[0]))
    return open_without_labels(paths[0], context, reading);
  auto source = std::make_shared<FileSource>();
  IgnoredFiles ignored;
  DataFiles files;
  files.take_frames(reading.frames);
  std::vector<std::string> names;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (!fs::exists(fs::symlink_status(path, error))) {
      reject("cannot open {}: {}; check the path", path.string(), error.message());
    }
    if (fs::is_directory(path, error)) {
      add_unlabelled_images(path, *source, ignored, context, files);
    } else if (files.takes_clips() && !has_video_extension(path.native())) {
      reject("{} is no video, and the model takes clips; give a video, or a folder of frames",
             path.string());
    } else {
      source->add("", path.native(), "");
    }
    names.push_back(path);
  }
  ignored.warn(context.observer);
  if (source->size() == 0) {
    // A folder of Parquet files or batches holds images too.
    const std::vector<SkippedFile> others = ignored.list();
    if (paths.size() == 1 && std::ranges::any_of(others, has_dataset_name, &SkippedFile::path))
      return open_without_labels(paths[0], context, reading);
    reject("no images in {}; give image files, or folders that hold some", list_some(names));
  }
  return {as_clips_if_any(source, files), std::vector{0}};
}

}  // namespace flatout::inline data
