#include "flatout/text.h"

#include <gtest/gtest.h>

namespace flatout {
namespace {

TEST(Text, KeepsEveryScriptAndEscapesTheRest) {
  EXPECT_EQ(printable("猫 é 🐈 <b>"), "猫 é 🐈 <b>");
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(valid_utf8("caf\xe9\n"), "caf\\xe9\n");
  EXPECT_EQ(valid_utf8("\xc0\x80\xed\xa0\x80"), "\\xc0\\x80\\xed\\xa0\\x80");
}

}  // namespace
}  // namespace flatout
