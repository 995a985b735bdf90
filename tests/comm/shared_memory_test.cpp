#include "comm/shared_memory.h"

#include <gtest/gtest.h>

#include <numeric>

#include "comm/job.h"

namespace flatout {
namespace {

constexpr int kRanks = 3;

// Threads stand in for the processes.
void on_each_rank(const std::function<void(Group&)>& work) {
  const SharedMemory memory(kRanks);
  std::vector<std::jthread> ranks;
  for (int rank = 0; rank < kRanks; ++rank) {
    ranks.emplace_back([&, rank] {
      Job job(memory.transport_of(rank));
      work(job);
      EXPECT_FALSE(memory.has_left(rank));
      job.leave();
      EXPECT_TRUE(memory.has_left(rank));
    });
  }
}

// Uneven, with an empty part, and longer than all the slots together.
const Parts kParts{{0, 1'300'001}, {1'300'001, 1'300'001}, {1'300'001, 1'400'000}};

TEST(SharedMemory, SumsInRankOrderAndSharesTheResult) {
  // In fp32 the second term is lost if it is added before the third, and only then.
  const auto term = [](int rank, std::int64_t index) {
    return rank == 1 ? 0.25F : static_cast<float>(index) * (rank == 0 ? 64.0F : -63.0F);
  };
  std::vector<float> wanted(kParts.back().end);
  for (std::int64_t i = 0; i < std::ssize(wanted); ++i)
    wanted[i] = term(0, i) + term(1, i) + term(2, i);
  on_each_rank([&](Group& group) {
    std::vector<float> values(wanted.size());
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = term(group.rank(), i);
    group.start_reduce(values.data(), kParts, Group::Number::f32,
                       values.data() + kParts[group.rank()].begin);
    group.start_share(values.data(), kParts, sizeof(float));
    group.wait();
    EXPECT_TRUE(values == wanted) << "on rank " << group.rank();
  });
}

TEST(SharedMemory, CarriesManySmallTransfers) {
  on_each_rank([](Group& group) {
    for (int round = 0; round < 50; ++round)
      EXPECT_EQ(group.gather(round + group.rank()), (std::vector{round, round + 1, round + 2}));
    EXPECT_EQ(group.broadcast(std::string(group.is_leader() ? "" : "other")), "");
  });
}

}  // namespace
}  // namespace flatout
