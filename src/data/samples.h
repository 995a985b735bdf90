#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "flatout/classes.h"
#include "flatout/data.h"
#include "image/buffer.h"

namespace flatout::inline data {

class Source;
struct Record;
struct CacheUse;
class TrainingRecord;

// Images with their labels, in a fixed order. Cheap to copy.
class Samples {
 public:
  Samples() = default;
  // `class_map` turns the source's classes into those of a class table.
  Samples(std::shared_ptr<const Source> source, std::vector<int> class_map);
  // With several labels an image: `label_sets` has those of each of the source's classes, out of a
  // table of so many `classes`.
  Samples(std::shared_ptr<const Source> source, std::vector<std::vector<int>> label_sets,
          int classes);

  std::int64_t size() const;
  // An index into the class table the samples were opened with; 0 for unlabelled ones. Of several
  // labels it is the rarest, so that whatever spreads the classes evenly spreads rare labels.
  int label(std::int64_t sample) const;
  // All of them, in the table's order.
  std::span<const int> labels(std::int64_t sample) const;
  bool is_multi_label() const { return label_sets_ != nullptr; }
  // With several labels, adds a row to `marks`: 1 for each label that the sample has, and else 0.
  void append_marks(std::int64_t sample, std::vector<float>& marks) const;
  bool are_clips() const;
  // What to call the sample in results and messages: usually its path.
  std::string name(std::int64_t sample) const;

  // Samples with the same number other than 0 belong together, as the frames of a clip do.
  std::uint64_t group(std::int64_t sample) const;

  // As Source::read does. It also notes the sample's content key, if those are kept.
  Record read(std::int64_t sample, Buffer& buffer) const;
  // From now on, in these samples and in their later copies and subsets.
  void keep_content_keys();
  // Equal for files with the same bytes, and 0 for one that cannot be read. It reads the sample
  // unless its key is kept.
  std::uint64_t content_key(std::int64_t sample) const;

  const Source& source() const { return *source_; }
  std::int64_t index_in_source(std::int64_t sample) const {
    return chosen_ ? (*chosen_)[sample] : sample;
  }
  Samples subset(std::vector<std::uint32_t> samples) const;
  // What these are a subset of.
  Samples whole_source() const;

  // Loaders of copies, subsets and partners keep within one cache limit between them.
  const std::shared_ptr<CacheUse>& cache_use() const { return cache_use_; }
  void share_cache_with(const Samples& partner) { cache_use_ = partner.cache_use_; }

 private:
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const std::vector<int>> class_map_;
  std::shared_ptr<const std::vector<std::vector<int>>> label_sets_;
  int classes_ = 0;                                           // with those
  std::shared_ptr<const std::vector<std::uint32_t>> chosen_;  // null: all
  std::shared_ptr<CacheUse> cache_use_;
  std::shared_ptr<std::vector<std::uint64_t>> content_keys_;  // by index in the source
};

constexpr double kDefaultSplit = 0.2;

// How a run divided its data, which a resumed run does in the same way.
struct StoredSplit {
  std::string held_out;  // a bit for each training image; empty if the validation data was given
  // Images that were not held out, or not validated on, because they had been trained on.
  std::int64_t seen_in_training = 0;
};

struct TrainingDataRequest {
  std::filesystem::path data;
  std::filesystem::path val;        // empty: data's own validation part, or else a split
  std::optional<double> val_split;  // unset: 0.2 if there is no other validation data; 0: none
  std::filesystem::path classes;    // empty: the documented order
  std::uint64_t seed = 0;
  bool splits = true;  // false: only what the data itself has for validation
  ReadOptions reading;
  std::filesystem::path test;  // empty: data's own test part
  bool spares_test = false;    // validation will steer the run, so a test part may not stand in
  bool allows_copies = false;  // in the data's own validation part
  bool keeps_content_keys = false;
  bool image_folder_order = false;            // order the classes of class folders by their bytes
  const TrainingRecord* inherited = nullptr;  // of the model that training starts from

  // A resumed run divides its data as `stored` says. Checkpoint 1 has none, and a rule instead.
  bool resumes = false;
  std::optional<StoredSplit> stored;
};

struct TrainingData {
  std::vector<ClassLabel> classes;
  Samples train;
  Samples validation;  // may be empty
  Samples test;        // likewise

  bool validates_on_test = false;  // `validation` is the test part, so nothing is chosen on it
  std::string validation_origin;   // completes "72 images ..."
  std::string test_origin;
  StoredSplit split;
};

// Tells the observer how the data was read: classes, counts and split.
TrainingData open_training_data(const TrainingDataRequest& request, Context context);

// Labels map to `classes` by id, then by name. Takes the validation part if the data has one,
// or else its test part. `origin` then says which, as TrainingData's do.
Samples open_evaluation_data(const std::filesystem::path& data,
                             const std::vector<ClassLabel>& classes, Context context,
                             const ReadOptions& reading = {}, std::string* origin = nullptr);

// Image files or videos, and folders of them at any depth; or one IDX, manifest, tar or pack file.
Samples open_unlabelled_data(const std::vector<std::filesystem::path>& paths, Context context,
                             const ReadOptions& reading = {});

// One name a line, in output order.
std::vector<ClassLabel> read_class_file(const std::filesystem::path& path);

}  // namespace flatout::inline data
