#include "store/imagenet_classes.h"

#include <sstream>

namespace flatout {

std::vector<ClassLabel> imagenet_classes() {
  std::istringstream table(
#include "store/imagenet_classes.inc"
  );
  std::vector<ClassLabel> classes;
  for (ClassLabel label; std::getline(table, label.id, ' ') && std::getline(table, label.name);) {
    classes.push_back(label);
  }
  return classes;
}

}  // namespace flatout
