#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/samples.h"

namespace flatout::inline data {

// By value if all are whole numbers, and otherwise by their bytes.
std::vector<ClassLabel> classes_in_order(std::vector<std::string> ids);

// The table that a class file gives. Its lines are the data's labels or, if those are numbers and
// none is listed, their names in order.
std::vector<ClassLabel> classes_from_file(const std::filesystem::path& path,
                                          const std::vector<std::string>& ids);

// The place of each of `ids` in `classes`. Rejects those that have none, naming `data`, and
// `owner` as what the table belongs to.
std::vector<int> match_classes(const std::vector<std::string>& ids,
                               const std::vector<ClassLabel>& classes,
                               const std::filesystem::path& data, const std::string& owner);

// A source's samples under that table, with several labels each if `multi_label`. Rejects as
// match_classes does, and also sets of labels where an image may have only one.
Samples label_samples(const std::shared_ptr<const Source>& source,
                      const std::vector<ClassLabel>& classes, bool multi_label,
                      const std::filesystem::path& data, const std::string& owner);

// The names of a sample's labels: "sea|sunset".
std::string label_names(const Samples& samples, std::int64_t sample,
                        const std::vector<ClassLabel>& classes);

// Names such as "cat" and "Cat." stay different classes, but are more often a slip.
void warn_of_lookalikes(const std::vector<ClassLabel>& classes, Observer& observer);

// The dataset's parts as they are, under every class that either has.
TrainingData label_dataset(const Dataset& dataset);
// The same, but a set of labels counts as one class.
TrainingData label_dataset_by_ids(const Dataset& dataset);

bool lies_in_class_folders(const Source& source);

// For a model whose outputs have only been numbered. Rejects class folders that PyTorch would have
// sorted as text, since a score in the wrong order looks like that of a bad model.
void require_known_order(const Samples& samples, std::size_t outputs, const std::string& model);

}  // namespace flatout::inline data
