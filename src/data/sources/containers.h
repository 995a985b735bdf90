#pragma once

#include <string>
#include <vector>

#include "data/sources/folder_tree.h"

namespace flatout::inline data {

// Opens files of one kind as one data set; empty if they have no labelled images.
Dataset open_containers(Container kind, const std::vector<std::string>& paths, Opening& opening);

// Opens those of the most preferred kind that lie directly in the folders.
Dataset open_containers_in(const std::vector<const Folder*>& folders, Opening& opening);

// Rejects the flags that only mean something for a table, unless they may be meant for other data.
void refuse_table_flags(const std::string& data, const Opening& opening);

}  // namespace flatout::inline data
