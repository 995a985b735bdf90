#include "models/imagenet_classes.h"

#include <gtest/gtest.h>

namespace flatout {
namespace {

TEST(ImagenetClasses, AreInTheOrderOfTheirIds) {
  const auto classes = imagenet_classes();
  ASSERT_EQ(classes.size(), 1000);
  EXPECT_EQ(classes[0], (ClassLabel{"n01440764", "tench"}));
  EXPECT_EQ(classes[2], (ClassLabel{"n01484850", "great white shark"}));
  EXPECT_EQ(classes[999], (ClassLabel{"n15075141", "toilet tissue"}));
  for (std::size_t i = 1; i < classes.size(); ++i) EXPECT_LT(classes[i - 1].id, classes[i].id);
}

}  // namespace
}  // namespace flatout
