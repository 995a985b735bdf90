#pragma once

#include <string>

#include "models/network.h"
#include "models/network_file/fields.h"

namespace flatout {

// Reads the keys of a layer of this type. One that is sized by the classes is marked per_class,
// and gets its size later.
Layer read_layer_type(const std::string& type, Fields& fields);

}  // namespace flatout
