#include "report/split_list.h"

#include "base/files.h"
#include "report/csv_cell.h"

namespace flatout::inline report {

namespace {

// In brackets, so that the table reads as one of several labels even where a row has none.
std::string listed_labels(const Samples& samples, std::int64_t sample,
                          const std::vector<ClassLabel>& classes) {
  std::string ids;
  for (const int label : samples.labels(sample))
    ids += (ids.empty() ? "" : "|") + classes[label].id;
  return '[' + ids + ']';
}

}  // namespace

void write_split_list(const std::filesystem::path& file, const TrainingData& data) {
  constexpr std::int64_t kMostTrainingRows = 100'000;
  constexpr std::size_t kWriteBytes = 200'000;
  std::vector<std::string> labels;
  labels.reserve(data.classes.size());
  for (const ClassLabel& label : data.classes) labels.push_back(text_cell(label.id));
  const std::string here = std::filesystem::current_path() / "";
  AtomicFile table(file);
  std::string rows = "\xef\xbb\xbfpath,label,split\r\n";
  const auto list = [&](const Samples& samples, std::string_view part) {
    for (std::int64_t sample = 0; sample < samples.size(); ++sample) {
      const std::string name = samples.name(sample);
      rows += text_cell(name.starts_with('/') ? name : here + name);
      rows += ',';
      rows += samples.is_multi_label() ? text_cell(listed_labels(samples, sample, data.classes))
                                       : labels[samples.label(sample)];
      rows.append(",").append(part).append("\r\n");
      if (rows.size() < kWriteBytes) continue;
      table.write(rows.data(), rows.size());
      rows.clear();
    }
  };
  if (data.train.size() <= kMostTrainingRows) list(data.train, "train");
  list(data.validation, data.validates_on_test ? "test" : "val");
  list(data.test, "test");
  table.write(rows.data(), rows.size());
  table.commit();
}

}  // namespace flatout::inline report
