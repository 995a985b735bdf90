#include "data/class_table.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <sstream>
#include <tuple>

#include "base/error.h"
#include "base/text_file.h"
#include "data/ignored_files.h"
#include "data/sources/names.h"
#include "data/tags.h"

namespace flatout::inline data {
namespace {

bool are_numbers(const std::vector<std::string>& ids) {
  return std::ranges::all_of(ids, [](const std::string& id) {
    return id.find_first_not_of("0123456789") == std::string::npos;
  });
}

// Orders numbers of any length, and keeps "007" apart from "7".
auto numeric_key(std::string_view id) {
  const std::string_view digits = id.substr(std::min(id.find_first_not_of('0'), id.size()));
  return std::tuple(digits.size(), digits, id);
}

// A UTF-8 name without case, full stops at its end or the wide forms of ASCII. Every accented Latin
// letter becomes "?", however it is composed.
std::string skeleton(std::string_view name) {
  const auto byte = [&](std::size_t at) {
    return at < name.size() ? static_cast<unsigned char>(name[at]) : 0;
  };
  std::string plain;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool accented = byte(at) >= 0xc3 && byte(at) <= 0xc5;
    const bool accent = byte(at) == 0xcc && !plain.empty();
    if (accented || accent) {
      if (accent) plain.pop_back();
      plain += '?';
      at += 1;
    } else if (byte(at) == 0xef && (byte(at + 1) == 0xbc || byte(at + 1) == 0xbd)) {
      plain += static_cast<char>(' ' + (byte(at + 1) & 1) * 64 + (byte(at + 2) & 63));
      at += 2;
    } else {
      plain += name[at];
    }
  }
  return lower_case(plain.substr(0, plain.find_last_not_of(". ") + 1));
}

}  // namespace

std::vector<ClassLabel> classes_in_order(std::vector<std::string> ids) {
  if (are_numbers(ids)) {
    std::ranges::sort(ids, {}, numeric_key);
  } else {
    std::ranges::sort(ids);
  }
  std::vector<ClassLabel> classes;
  classes.reserve(ids.size());
  for (const std::string& id : ids) classes.push_back({id, id});
  return classes;
}

std::vector<ClassLabel> read_class_file(const std::filesystem::path& path) {
  constexpr std::size_t kLargestFile = 64'000'000;
  std::istringstream lines(read_text_file(path, kLargestFile));
  std::vector<ClassLabel> classes;
  std::map<std::string, int> line_of;
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::string id(trimmed(line));
    if (id.empty()) continue;
    if (const auto [earlier, added] = line_of.emplace(id, number); !added) {
      reject("{}: lines {} and {} both say \"{}\"; give each class its own name", path.string(),
             earlier->second, number, id);
    }
    classes.push_back({id, as_utf8(id)});
  }
  if (classes.empty()) reject("{} names no class; write one name a line", path.string());
  return classes;
}

std::vector<ClassLabel> classes_from_file(const std::filesystem::path& path,
                                          const std::vector<std::string>& ids) {
  std::vector<ClassLabel> classes = read_class_file(path);
  if (classes.size() != ids.size() || !are_numbers(ids) ||
      std::ranges::find_first_of(classes, ids, {}, &ClassLabel::id) != classes.end()) {
    return classes;
  }
  const std::vector<ClassLabel> numbers = classes_in_order(ids);
  for (std::size_t index = 0; index < ids.size(); ++index) classes[index].id = numbers[index].id;
  return classes;
}

std::vector<int> match_classes(const std::vector<std::string>& ids,
                               const std::vector<ClassLabel>& classes,
                               const std::filesystem::path& data, const std::string& owner) {
  std::map<std::string_view, int> by_id;
  std::multimap<std::string_view, int> by_name;
  std::vector<std::string> known;
  for (const ClassLabel& label : classes) {
    by_id.emplace(label.id, known.size());
    by_name.emplace(label.name, known.size());
    known.push_back(label.id);
  }
  std::vector<int> places;
  std::vector<std::string> unknown;
  for (const std::string& id : ids) {
    const auto [first, last] = by_name.equal_range(id);
    if (const auto found = by_id.find(id); found != by_id.end()) {
      places.push_back(found->second);
    } else if (first == last) {
      unknown.push_back('"' + id + '"');
    } else if (std::next(first) == last) {
      places.push_back(first->second);
    } else {
      reject("{}: {} has several classes named \"{}\"; use the id, such as {} or {}", data.string(),
             owner, id, known[first->second], known[std::next(first)->second]);
    }
  }
  if (!unknown.empty()) {
    reject("{} has classes that {} lacks: {}; rename or remove them. Known classes: {}",
           data.string(), owner, list_some(unknown), list_some(known));
  }
  return places;
}

Samples label_samples(const std::shared_ptr<const Source>& source,
                      const std::vector<ClassLabel>& classes, bool multi_label,
                      const std::filesystem::path& data, const std::string& owner) {
  if (!multi_label && has_tag_sets(*source)) {
    reject(
        "{} gives an image several labels, but {} has one for each; use data of the same kind, or "
        "train with --multi-label",
        data.string(), owner);
  }
  const std::vector<std::string> ids = labels_in(*source);
  std::vector<int> places = match_classes(ids, classes, data, owner);
  if (!multi_label) return {source, std::move(places)};

  std::map<std::string, int> place_of;
  for (std::size_t index = 0; index < ids.size(); ++index) place_of[ids[index]] = places[index];
  std::vector<std::vector<int>> sets;
  for (const std::string& id : source->class_ids()) {
    std::set<int> labels;
    for (const std::string& tag : tags_of(id)) labels.insert(place_of.at(tag));
    sets.emplace_back(labels.begin(), labels.end());
  }
  return {source, std::move(sets), static_cast<int>(classes.size())};
}

std::string label_names(const Samples& samples, std::int64_t sample,
                        const std::vector<ClassLabel>& classes) {
  std::string names;
  for (const int label : samples.labels(sample))
    names += (names.empty() ? "" : "|") + classes[label].name;
  return names;
}

void warn_of_lookalikes(const std::vector<ClassLabel>& classes, Observer& observer) {
  std::map<std::string, std::string> seen;
  std::vector<std::string> pairs;
  for (const ClassLabel& label : classes) {
    if (const auto [first, added] = seen.emplace(skeleton(label.id), label.id); !added) {
      pairs.push_back(fmt::format("\"{}\" and \"{}\"", first->second, label.id));
    }
  }
  if (!pairs.empty())
    observer.warning("classes that look alike are kept apart: " + list_some(pairs));
}

TrainingData label_dataset(const Dataset& dataset) {
  std::set<std::string> ids;
  bool multi_label = false;
  for (const auto& part : {dataset.train, dataset.validation, dataset.test}) {
    if (!part) continue;
    for (const std::string& id : labels_in(*part)) ids.insert(id);
    multi_label = multi_label || has_tag_sets(*part);
  }
  if (ids.empty()) reject("no image has a label; add the labels to the table");
  const std::vector<ClassLabel> classes = classes_in_order({ids.begin(), ids.end()});
  const auto label = [&](const std::shared_ptr<const Source>& part) {
    return part ? label_samples(part, classes, multi_label, {}, {}) : Samples();
  };
  return {classes, label(dataset.train), label(dataset.validation), label(dataset.test)};
}

TrainingData label_dataset_by_ids(const Dataset& dataset) {
  std::set<std::string> ids;
  for (const auto& part : {dataset.train, dataset.validation, dataset.test}) {
    if (part) ids.insert(part->class_ids().begin(), part->class_ids().end());
  }
  const std::vector<ClassLabel> classes = classes_in_order({ids.begin(), ids.end()});
  const auto label = [&](const std::shared_ptr<const Source>& part) {
    return part ? Samples(part, match_classes(part->class_ids(), classes, {}, {})) : Samples();
  };
  return {classes, label(dataset.train), label(dataset.validation), label(dataset.test)};
}

bool lies_in_class_folders(const Source& source) {
  const std::int64_t last = source.size() - 1;
  return std::ranges::all_of(std::array<std::int64_t, 2>{0, last}, [&](std::int64_t index) {
    return ('/' + source.name(index))
               .find('/' + source.class_ids()[source.class_of(index)] + '/') != std::string::npos;
  });
}

void require_known_order(const Samples& samples, std::size_t outputs, const std::string& model) {
  constexpr std::size_t kSameInBothOrders = 10;
  if (outputs <= kSameInBothOrders || !lies_in_class_folders(samples.source())) return;
  reject(
      "{} does not name its {} classes, and the folders are numbered. If it was trained with "
      "torchvision's ImageFolder, its outputs are in the order 0, 1, 10, ..., 2, and otherwise "
      "probably 0, 1, 2, ...; give `flatout eval` --classes FILE, with the folders' names in the "
      "order of the outputs, one a line",
      model, outputs);
}

}  // namespace flatout::inline data
