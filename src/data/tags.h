#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/source.h"

// Where an image may have several labels, its class in a Source stands for a set of them. Packs
// store these ids.
namespace flatout::inline data {

std::string tag_set_id(const std::set<std::string>& tags);
bool is_tag_set(std::string_view class_id);
// A plain class is a set of one.
std::vector<std::string> tags_of(std::string_view class_id);
// For messages and tables: "sea|sunset".
std::string shown_label(std::string_view class_id);

bool has_tag_sets(const Source& source);
// Its classes, or the tags of its sets, each once.
std::vector<std::string> labels_in(const Source& source);

}  // namespace flatout::inline data
