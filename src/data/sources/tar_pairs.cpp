#include "data/sources/tar_pairs.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "data/sources/folder_groups.h"
#include "data/sources/names.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kNone = -1;

std::string without_extension(const std::string& name) {
  return fs::path(name).replace_extension();
}

// The members that share a key, by their indices.
struct Key {
  std::vector<std::size_t> images;
  std::vector<std::size_t> labels;
};

class Pairing {
 public:
  Pairing(const std::vector<TarMember>& images, const std::vector<ClassMember>& labels)
      : images_(images), labels_(labels), label_of_(images.size(), kNone) {
    for (std::size_t label = 0; label < labels.size(); ++label) {
      keys_[without_extension(labels[label].member.name)].labels.push_back(label);
    }
    for (std::size_t image = 0; image < images.size(); ++image) {
      fs::path key = images[image].name;
      while (!keys_.contains(key) && key.has_extension()) key.replace_extension();
      if (const auto found = keys_.find(key); found != keys_.end())
        found->second.images.push_back(image);
    }
    for (const TarMember& image : images) offsets_.push_back(image.offset);
    for (const ClassMember& label : labels) offsets_.push_back(label.member.offset);
    std::ranges::sort(offsets_);
    for (const auto& [name, key] : keys_) pair(key);
  }

  const std::vector<std::size_t>& label_of() const { return label_of_; }

 private:
  void pair(const Key& key) {
    std::set<std::string_view> names;
    for (const std::size_t image : key.images) names.insert(images_[image].name);
    if (key.labels.size() == 1 && names.size() == key.images.size()) {
      for (const std::size_t image : key.images) label_of_[image] = key.labels[0];
    } else if (!pair_neighbours(key) && names.size() == 1 &&
               key.images.size() == key.labels.size()) {
      // Archives that were joined, each with its labels apart from its images.
      for (std::size_t at = 0; at < key.images.size(); ++at)
        label_of_[key.images[at]] = key.labels[at];
    }
  }

  // WebDataset's rule: a sample is a run of members with one key and different names. False if no
  // run has both an image and a label.
  bool pair_neighbours(const Key& key) {
    struct Placed {
      std::int64_t offset;
      std::string_view name;
      std::size_t image;
      std::size_t label;
    };
    std::vector<Placed> members;
    for (const std::size_t image : key.images) {
      members.push_back({images_[image].offset, images_[image].name, image, kNone});
    }
    for (const std::size_t label : key.labels) {
      members.push_back({labels_[label].member.offset, labels_[label].member.name, kNone, label});
    }
    std::ranges::sort(members, {}, &Placed::offset);
    const auto place_of = [&](const Placed& member) {
      return std::ranges::lower_bound(offsets_, member.offset);
    };
    bool paired = false;
    for (auto first = members.begin(); first != members.end();) {
      std::set<std::string_view> names{first->name};
      std::size_t label = first->label;
      auto end = first + 1;
      for (; end != members.end() && place_of(*end) - place_of(end[-1]) <= 1 &&
             names.insert(end->name).second;
           ++end) {
        label = std::min(label, end->label);
      }
      for (; first != end; ++first) {
        if (first->image == kNone || label == kNone) continue;
        label_of_[first->image] = label;
        paired = true;
      }
    }
    return paired;
  }

  const std::vector<TarMember>& images_;
  const std::vector<ClassMember>& labels_;
  std::map<std::string, Key> keys_;
  std::vector<std::int64_t> offsets_;  // of all the members, in order
  std::vector<std::size_t> label_of_;
};

// Of the images that share a label, the one without a field's name is the sample. Failing that,
// all but the masks are views of it.
std::vector<std::size_t> views_among(std::vector<std::size_t> sharing,
                                     const std::vector<TarMember>& images, const std::string& key) {
  if (sharing.size() < 2) return sharing;
  const auto field_of = [&](std::size_t image) {
    const std::string stem = without_extension(images[image].name);
    return stem.substr(std::min(key.size(), stem.size()));
  };
  std::vector<std::size_t> plain = sharing;
  std::erase_if(plain, [&](std::size_t image) { return !field_of(image).empty(); });
  if (!plain.empty()) return plain;
  std::erase_if(sharing, [&](std::size_t image) { return mentions_masks(field_of(image)); });
  return sharing;
}

}  // namespace

std::vector<PairedImage> pair_members(std::vector<TarMember> images,
                                      const std::vector<ClassMember>& labels,
                                      std::vector<SkippedFile>& lost) {
  const std::vector<std::size_t> label_of = Pairing(images, labels).label_of();
  std::vector<std::vector<std::size_t>> views(labels.size());
  for (std::size_t image = 0; image < images.size(); ++image) {
    if (label_of[image] != kNone) views[label_of[image]].push_back(image);
  }
  for (std::size_t label = 0; label < labels.size(); ++label) {
    const std::string& name = labels[label].member.name;
    if (views[label].empty()) lost.push_back({name, "label without an image"});
    views[label] = views_among(std::move(views[label]), images, without_extension(name));
  }
  std::vector<PairedImage> paired;
  for (std::size_t image = 0; image < images.size(); ++image) {
    const std::size_t label = label_of[image];
    if (label == kNone) {
      lost.push_back({images[image].name, "image without a label"});
    } else if (!std::ranges::binary_search(views[label], image)) {
      lost.push_back({images[image].name, "further image of a sample, such as its mask"});
    } else {
      paired.push_back({std::move(images[image]), labels[label].class_id,
                        views[label].size() > 1 ? group_named(labels[label].member.name) : 0});
    }
  }
  return paired;
}

}  // namespace flatout::inline data
