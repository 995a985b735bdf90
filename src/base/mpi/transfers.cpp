#include "base/mpi/transfers.h"

#include <array>
#include <limits>

#include "base/error.h"
#include "base/half.h"

namespace flatout::mpi {
namespace {

// What a rank receives at once: little enough to be still in the cache when it is summed.
constexpr std::int64_t kPieceBytes = 4 << 20;

int as_count(std::int64_t bytes) {
  if (bytes > std::numeric_limits<int>::max()) fail("a tensor of 2 GB or more cannot go by MPI");
  return static_cast<int>(bytes);
}

void store(float sum, float& to) { to = sum; }
void store(float sum, BFloat16& to) { to = BFloat16::nearest(sum); }

// In fp32 and in rank order, so that the result has one rounding and is the same in every run.
template <class Number>
void add_up(const std::vector<const std::byte*>& terms, std::int64_t count, std::byte* to) {
  constexpr std::int64_t kRun = 256;
  std::array<float, kRun> sums{};
  const auto add_run = [&](std::int64_t first, auto length) {
    sums.fill(0);
    for (const std::byte* term : terms) {
      const Number* values = reinterpret_cast<const Number*>(term) + first;
      for (std::int64_t i = 0; i < length; ++i) sums[i] += static_cast<float>(values[i]);
    }
    for (std::int64_t i = 0; i < length; ++i)
      store(sums[i], reinterpret_cast<Number*>(to)[first + i]);
  };
  std::int64_t first = 0;
  // The constant length lets the compiler use vectors.
  for (; first + kRun <= count; first += kRun) {
    add_run(first, std::integral_constant<std::int64_t, kRun>());
  }
  add_run(first, count - first);
}

}  // namespace

// An all-to-all and a local sum: MPI's own reductions know no bf16, and choose their own order.
void Transfers::reduce(const std::byte* data, const Parts& parts, Group::Number number,
                       std::byte* own) {
  const int width = number == Group::Number::f32 ? 4 : 2;
  const int size = place_.size;
  const std::int64_t piece = std::max<std::int64_t>(kPieceBytes / width / size, 1 << 14);
  const std::int64_t longest = std::ranges::max(parts, {}, &Range::size).size();
  received_.resize(
      std::max<std::size_t>(received_.size(), std::min(piece, longest) * width * size));
  std::vector<int> sent(size);
  std::vector<int> sent_at(size);
  std::vector<int> got(size);
  std::vector<int> got_at(size);
  std::vector<const std::byte*> terms(size);
  for (std::int64_t done = 0; done < longest; done += piece) {
    const auto length = [&](int rank) {
      return std::clamp<std::int64_t>(parts[rank].size() - done, 0, piece);
    };
    for (int rank = 0; rank < size; ++rank) {
      const bool other = rank != place_.rank;
      sent[rank] = other ? as_count(length(rank) * width) : 0;
      sent_at[rank] = as_count(std::min(parts[rank].begin + done, parts[rank].end) * width);
      got[rank] = other ? as_count(length(place_.rank) * width) : 0;
      got_at[rank] = as_count(rank * length(place_.rank) * width);
      terms[rank] = other ? received_.data() + got_at[rank] : data + sent_at[rank];
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ialltoallv(data, sent.data(), sent_at.data(), MPI_BYTE, received_.data(), got.data(),
                   got_at.data(), MPI_BYTE, MPI_COMM_WORLD, &request);
    complete_(request);
    if (length(place_.rank) == 0) continue;
    (width == 4 ? add_up<float> : add_up<BFloat16>)(terms, length(place_.rank), own + done * width);
  }
}

void Transfers::share(std::byte* data, const Parts& parts, int element_bytes) {
  if (parts.back().end == 0) return;
  std::vector<int> counts;
  std::vector<int> places;
  for (const Range& part : parts) {
    counts.push_back(as_count(part.size() * element_bytes));
    places.push_back(as_count(part.begin * element_bytes));
  }
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, counts.data(), places.data(), MPI_BYTE,
                  MPI_COMM_WORLD, &request);
  complete_(request);
}

}  // namespace flatout::mpi
