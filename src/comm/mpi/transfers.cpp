#include "comm/mpi/transfers.h"

#include <array>
#include <limits>

#include "base/error.h"
#include "comm/sum.h"

namespace flatout::mpi {
namespace {

// What a rank receives at once: little enough to be still in the cache when it is summed.
constexpr std::int64_t kPieceBytes = 1 << 20;
// With one at a time, the answer that lets the other side send waits behind our own data, and a
// network carries only one direction at once.
constexpr int kInFlight = 8;

// One piece of each rank's part, in bytes. MPI reads the lists until the request has ended.
struct Piece {
  std::vector<int> counts;
  std::vector<int> places;
  std::vector<int> received;
  std::vector<int> received_at;
};

int as_count(std::int64_t bytes) {
  if (bytes > std::numeric_limits<int>::max()) fail("a tensor of 2 GB or more cannot go by MPI");
  return static_cast<int>(bytes);
}

struct Cutting {
  const Parts& parts;
  int width;
  std::int64_t length;  // of a piece of one part

  Cutting(const Parts& division, int element_bytes)
      : parts(division),
        width(element_bytes),
        length(divide_up(std::max<std::int64_t>(kPieceBytes / std::ssize(parts), 1 << 16), width)) {
  }

  std::int64_t pieces() const {
    return divide_up(std::ranges::max(parts, {}, &Range::size).size(), length);
  }

  Piece piece(std::int64_t index) const {
    Piece piece;
    for (const Range& part : parts) {
      const std::int64_t first = std::min(part.begin + index * length, part.end);
      piece.counts.push_back(as_count(std::min(length, part.end - first) * width));
      piece.places.push_back(as_count(first * width));
    }
    return piece;
  }
};

// Calls start(piece, request) and, once that has ended, finish(piece), for each piece in order.
void in_pieces(std::int64_t pieces, const Transport::Await& await,
               const std::function<void(std::int64_t, MPI_Request&)>& start,
               const std::function<void(std::int64_t)>& finish) {
  std::array<MPI_Request, kInFlight> requests{};
  for (std::int64_t done = 0, started = 0; done < pieces; ++done) {
    for (; started < std::min(pieces, done + kInFlight); ++started)
      start(started, requests[started % kInFlight]);
    await([&] {
      int ended = 0;
      MPI_Test(&requests[done % kInFlight], &ended, MPI_STATUS_IGNORE);
      return ended != 0;
    });
    finish(done);
  }
}

}  // namespace

// An all-to-all and a local sum: MPI's own reductions know no bf16, and choose their own order.
void Transfers::reduce(const std::byte* data, const Parts& parts, Group::Number number,
                       std::byte* own, const Transport::Await& await) {
  const Cutting cutting(parts, bytes_of(number));
  const int rank = place_.rank;
  const std::int64_t room = std::min(cutting.length, parts[rank].size()) * cutting.width;
  received_.resize(std::max<std::size_t>(received_.size(), kInFlight * room * place_.size));
  const auto room_of = [&](std::int64_t piece) {
    return received_.data() + piece % kInFlight * room * place_.size;
  };
  std::array<Piece, kInFlight> lists;
  const auto start = [&](std::int64_t index, MPI_Request& request) {
    Piece& piece = lists[index % kInFlight] = cutting.piece(index);
    for (int other = 0; other < place_.size; ++other) {
      piece.received.push_back(other != rank ? piece.counts[rank] : 0);
      piece.received_at.push_back(as_count(other * room));
    }
    piece.counts[rank] = 0;
    MPI_Ialltoallv(data, piece.counts.data(), piece.places.data(), MPI_BYTE, room_of(index),
                   piece.received.data(), piece.received_at.data(), MPI_BYTE, MPI_COMM_WORLD,
                   &request);
  };
  in_pieces(cutting.pieces(), await, start, [&](std::int64_t index) {
    const Piece piece = cutting.piece(index);
    if (piece.counts[rank] == 0) return;
    std::vector<const std::byte*> terms;
    for (int other = 0; other < place_.size; ++other) {
      terms.push_back(other != rank ? room_of(index) + other * room : data + piece.places[rank]);
    }
    add_up(terms, number, piece.counts[rank] / cutting.width,
           own + index * cutting.length * cutting.width);
  });
}

void Transfers::share(std::byte* data, const Parts& parts, int element_bytes,
                      const Transport::Await& await) {
  const Cutting cutting(parts, element_bytes);
  std::array<Piece, kInFlight> lists;
  const auto start = [&](std::int64_t index, MPI_Request& request) {
    const Piece& piece = lists[index % kInFlight] = cutting.piece(index);
    MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, piece.counts.data(), piece.places.data(),
                    MPI_BYTE, MPI_COMM_WORLD, &request);
  };
  in_pieces(cutting.pieces(), await, start, [](std::int64_t /*index*/) {});
}

}  // namespace flatout::mpi
