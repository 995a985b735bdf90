#include "flatout/sorted_folders.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "flatout/text.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

// A class's name comes from the model file, and must not lead out of the folder.
std::string folder_name(const std::string& class_name) {
  constexpr std::size_t kLongest = 200;
  std::string name = valid_utf8(printable(class_name).substr(0, kLongest));
  std::ranges::replace(name, '/', '_');
  return name.empty() || name[0] == '.' ? '_' + name : name;
}

std::string unlike_any(std::string name, const std::vector<ClassLabel>& classes) {
  while (std::ranges::any_of(
      classes, [&](const ClassLabel& label) { return folder_name(label.name) == name; }))
    name += '_';
  return name;
}

bool have_the_same_bytes(const fs::path& image, const fs::path& other) {
  std::error_code absent;
  return fs::file_size(image) == fs::file_size(other, absent) &&
         std::ranges::equal(MappedFile(image).bytes(), MappedFile(other).bytes());
}

}  // namespace

SortedFolders::SortedFolders(fs::path folder, Way way, const std::vector<std::string>& paths,
                             const std::vector<ClassLabel>& classes)
    : folder_(std::move(folder)),
      way_(way),
      unknown_(unlike_any("unknown", classes)),
      unlabelled_(unlike_any("no-label", classes)) {
  std::error_code absent;
  if (folder_.empty() || (fs::exists(folder_, absent) && !fs::is_directory(folder_, absent)))
    reject("--sort \"{}\" is no folder; give a folder, which need not exist yet", folder_.string());
  for (const std::string& path : paths) {
    if (is_inside(folder_, path) || is_inside(path, folder_))
      reject(
          "--sort {} would write among the images of {}, which are only read; give a folder "
          "elsewhere",
          folder_.string(), path);
  }
}

void SortedFolders::add(const Prediction& prediction) const {
  std::error_code absent;
  if (!fs::is_regular_file(prediction.path, absent))
    reject("--sort needs files, and {} is none; unpack the data first", prediction.path);
  if (prediction.unknown == true) return put(prediction.path, unknown_);
  if (!prediction.labels) return put(prediction.path, folder_name(prediction.top[0].label.name));
  if (prediction.labels->empty()) put(prediction.path, unlabelled_);
  for (const Guess& guess : *prediction.labels) put(prediction.path, folder_name(guess.label.name));
}

void SortedFolders::put(const fs::path& image, const std::string& name) const {
  std::error_code error;
  fs::create_directories(folder_ / name, error);
  fs::path target = folder_ / name / image.filename();
  // Both ways of making the file fail if it exists, even if another process has just made it.
  for (int number = 2; !error; ++number) {
    if (std::error_code absent; !fs::exists(fs::symlink_status(target, absent))) {
      if (way_ == Way::link) fs::create_symlink(fs::canonical(image), target, error);
      if (way_ == Way::copy && !fs::copy_file(image, target, error) &&
          error != std::errc::file_exists)
        fs::remove(target, absent);
      if (!error) return;
    } else if (have_the_same_bytes(image, target)) {
      return;
    }
    if (!error)
      target.replace_filename(
          fmt::format("{}-{}{}", image.stem().string(), number, image.extension().string()));
  }
  fail("cannot put {} at {}: {}", image.string(), target.string(), error.message());
}

}  // namespace flatout
