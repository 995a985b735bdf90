// Runs every op case on every back end, against the reference.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "backend/cpu/simd/convert.h"
#include "backend/cpu/simd/int8.h"
#include "base/half.h"
#include "graph/subject.h"
#include "selftest/op_check.h"

namespace flatout::testing {
namespace {

selftest::OpChecker& checker() {
  static selftest::OpChecker checker;
  return checker;
}

class Ops : public ::testing::TestWithParam<Subject::Choice> {};

TEST_P(Ops, MatchTheReferenceOnFullAndShortBatches) {
  Subject subject(GetParam());
  std::set<std::type_index> checked;
  for (const selftest::OpCase& test : selftest::op_cases()) {
    // One case for GPUs is enough for an op that has no others.
    if (test.for_gpus &&
        (checked.contains(test.op_type()) || subject.backend().why_unsupported(test.signature())))
      continue;
    ASSERT_EQ(subject.backend().why_unsupported(test.signature()), std::nullopt) << test.name;
    EXPECT_EQ(checker().check(subject.backend(), test, Precision::fp32).failure, "");
    checked.insert(test.op_type());
  }
  EXPECT_EQ(selftest::unchecked_ops(subject.backend(), checked), std::vector<std::string>());
  checked.erase(checked.begin());
  EXPECT_EQ(selftest::unchecked_ops(subject.backend(), checked).size(), 1);
}

TEST_P(Ops, DoNotSaturateInt8WithoutVnni) {
  Subject subject(GetParam());
  cpu::uses_vnni() = false;
  for (const selftest::OpCase& test : selftest::op_cases()) {
    if (test.op->name() != "int8_conv") continue;
    EXPECT_EQ(checker().check(subject.backend(), test, Precision::fp32).failure, "");
  }
  cpu::uses_vnni() = true;
}

template <class Half>
void check_conversions(bool fp16) {
  std::vector<std::uint16_t> all(1 << 16);
  for (std::size_t bits = 0; bits < all.size(); ++bits)
    all[bits] = static_cast<std::uint16_t>(bits);
  std::vector<float> wide(all.size());
  cpu::widen(all.data(), fp16, std::ssize(all), wide.data());
  std::vector<float> probes{1e30F, -1e30F, 65519, 65520, 1e-30F};
  for (std::size_t bits = 0; bits + 1 < all.size(); ++bits) {
    const auto wanted = static_cast<float>(Half{all[bits]});
    ASSERT_TRUE(wide[bits] == wanted || (std::isnan(wanted) && std::isnan(wide[bits]))) << bits;
    probes.push_back(wanted);
    if (!std::isfinite(wide[bits + 1]) || !std::isfinite(wanted)) continue;
    const float tie = wanted + (wide[bits + 1] - wanted) / 2;
    ASSERT_EQ(Half::nearest(wanted).bits, bits);
    ASSERT_EQ(Half::nearest(tie).bits, bits + bits % 2) << "a tie goes to the even one";
    ASSERT_EQ(Half::nearest(std::nextafter(tie, wanted)).bits, bits);
    probes.insert(probes.end(), {tie, std::nextafter(tie, wanted), std::nextafter(tie, 2 * tie)});
  }
  std::vector<std::uint16_t> narrow(probes.size());
  cpu::narrow(probes.data(), fp16, std::ssize(probes), narrow.data());
  for (std::size_t i = 0; i < probes.size(); ++i) {
    if (std::isnan(probes[i])) {
      ASSERT_TRUE(std::isnan(static_cast<float>(Half{narrow[i]})));
    } else {
      ASSERT_EQ(narrow[i], Half::nearest(probes[i]).bits) << probes[i];
    }
  }
}

TEST_P(Ops, RoundEveryHalfToTheNearestEven) {
  const Subject subject(GetParam());
  check_conversions<Float16>(true);
  check_conversions<BFloat16>(false);
  EXPECT_TRUE(std::isinf(static_cast<float>(Float16::nearest(65520))));
}

INSTANTIATE_TEST_SUITE_P(EveryBackend, Ops, ::testing::ValuesIn(Subject::all()),
                         [](const auto& test) { return test.param.name; });

TEST(HalfOps, MatchTheReferenceOnTheCpu) {
  Subject subject(Subject::all()[1]);
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    for (const selftest::OpCase& plain : selftest::op_cases()) {
      const auto test = plain.narrowed(dtype_of(precision));
      if (!test || test->for_gpus || subject.backend().why_unsupported(test->signature())) continue;
      EXPECT_EQ(checker().check(subject.backend(), *test, precision).failure, "")
          << name_of(precision);
    }
  }
}

}  // namespace
}  // namespace flatout::testing
