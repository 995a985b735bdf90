#include "models/imagenet_classes.h"

#include <sstream>

namespace flatout::inline models {

std::vector<ClassLabel> imagenet_classes() {
  std::istringstream table(
#include "models/imagenet_classes.inc"
  );
  std::vector<ClassLabel> classes;
  for (ClassLabel label; std::getline(table, label.id, ' ') && std::getline(table, label.name);) {
    classes.push_back(label);
  }
  return classes;
}

}  // namespace flatout::inline models
