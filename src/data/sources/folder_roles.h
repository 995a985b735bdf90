#pragma once

#include <string_view>
#include <vector>

#include "data/sources/folder_tree.h"

namespace flatout::inline data {

// Tells which of a folder's children are parts and which hold masks. A word alone is no proof:
// "bullet_train" and "with_mask" are classes. So each name is weighed against its neighbours'.
void assign_roles_below(Folder& folder, const Opening& opening);

// True for a name that says no more than "images" or "data".
bool is_plain_store(std::string_view name);

// True if the folders only number the pieces of a download, as "images_part_1" and "images_part_2"
// do. They could still be classes.
bool are_numbered_pieces(const std::vector<Folder*>& folders);

// The folder's children that could be classes, once folders that only wrap them are passed.
std::vector<std::string_view> names_within(const Folder& folder);

// Those of a folder's images that are named after another of them, as "a_mask.png" is after
// "a.jpg".
std::vector<std::string_view> masks_among_images(const Folder& folder);

}  // namespace flatout::inline data
