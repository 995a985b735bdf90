#include <gtest/gtest.h>

#include "options/rate_schedule.h"

namespace flatout::testing {
namespace {

TEST(RateSchedule, WarmsUpAndThenFollowsACosine) {
  const RateSchedule schedule{2, 4, 104};
  EXPECT_DOUBLE_EQ(schedule.at(0), 0.5);
  EXPECT_DOUBLE_EQ(schedule.at(3), 2);
  EXPECT_DOUBLE_EQ(schedule.at(54), 1);
  EXPECT_NEAR(schedule.at(103), 0.0005, 0.0001);
}

}  // namespace
}  // namespace flatout::testing
