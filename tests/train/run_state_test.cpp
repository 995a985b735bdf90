#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "run/run_state.h"

namespace flatout::testing {
namespace {

TEST(RunState, ReadsAMissingKeyAsItsDefault) {
  std::string bytes;
  nlohmann::json::to_cbor({{"steps", 7}, {"now", {{"images", 56.0}}}}, bytes);
  const RunState state = decode_run_state(bytes);
  EXPECT_EQ(state.steps, 7);
  EXPECT_EQ(state.now.images, 56);
  EXPECT_EQ(state.position, 0);
  EXPECT_FALSE(state.best.has_value());
}

}  // namespace
}  // namespace flatout::testing
