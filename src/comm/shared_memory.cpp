#include "comm/shared_memory.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "comm/sum.h"
#include "flatout/stopwatch.h"

namespace flatout::inline comm {
namespace {

// Little enough to be still in the cache when it is read.
constexpr std::int64_t kPieceBytes = 1 << 19;
constexpr std::int64_t kSlots = 8;
constexpr std::int64_t kCacheLine = 64;

}  // namespace

// Transfers go in pieces, which all ranks number alike. Each rank writes its piece here, and reads
// those of the others. It starts as zeros, and only its owner changes it.
struct SharedMemory::Outbox {
  std::atomic<std::int64_t> written;
  std::atomic<std::int64_t> read;
  std::atomic<std::int64_t> started;
  std::atomic<std::int64_t> answers;
  std::atomic<bool> left;
  alignas(kCacheLine) std::array<std::array<std::byte, kPieceBytes>, kSlots> slots;
};
static_assert(std::atomic<std::int64_t>::is_always_lock_free);

namespace {

using Outbox = SharedMemory::Outbox;

// Cuts each part into runs of at most `length` bytes.
struct Cutting {
  const Parts& parts;
  int element_bytes;
  std::int64_t length;

  std::int64_t pieces() const {
    return divide_up(std::ranges::max(parts, {}, &Range::size).size() * element_bytes, length);
  }
  Range bytes(int rank, std::int64_t piece) const {
    const std::int64_t end = parts[rank].end * element_bytes;
    const std::int64_t begin = std::min(parts[rank].begin * element_bytes + piece * length, end);
    return {begin, std::min(begin + length, end)};
  }
};

class MemoryTransport final : public Transport {
 public:
  MemoryTransport(std::shared_ptr<Outbox> memory, int rank, int ranks)
      : memory_(std::move(memory)), outboxes_(memory_.get(), ranks), rank_(rank), ranks_(ranks) {}

  Group::Place place() const override { return {rank_, ranks_, rank_, ranks_}; }

  // A piece holds a run for each of the other ranks.
  void reduce(const std::byte* data, const Parts& parts, Group::Number number, std::byte* own,
              const Await& await) override {
    const Cutting cutting{parts, bytes_of(number),
                          kPieceBytes / std::max(ranks_ - 1, 1) / kCacheLine * kCacheLine};
    const auto run_in = [&](std::int64_t slot, int from, int to) {
      return outboxes_[from].slots[slot].data() + (to < from ? to : to - 1) * cutting.length;
    };
    const auto write = [&](std::int64_t piece, std::int64_t slot) {
      for (int other = 0; other < ranks_; ++other) {
        const Range run = cutting.bytes(other, piece);
        if (other != rank_) std::copy_n(data + run.begin, run.size(), run_in(slot, rank_, other));
      }
    };
    std::vector<const std::byte*> terms(ranks_);
    exchange(cutting.pieces(), await, write, [&](std::int64_t piece, std::int64_t slot) {
      const Range run = cutting.bytes(rank_, piece);
      if (run.size() == 0) return;
      for (int other = 0; other < ranks_; ++other)
        terms[other] = other != rank_ ? run_in(slot, other, rank_) : data + run.begin;
      add_up(terms, number, run.size() / bytes_of(number), own + piece * cutting.length);
    });
  }

  void share(std::byte* data, const Parts& parts, int element_bytes, const Await& await) override {
    const Cutting cutting{parts, element_bytes, kPieceBytes};
    const auto write = [&](std::int64_t piece, std::int64_t slot) {
      const Range run = cutting.bytes(rank_, piece);
      std::copy_n(data + run.begin, run.size(), outboxes_[rank_].slots[slot].data());
    };
    exchange(cutting.pieces(), await, write, [&](std::int64_t piece, std::int64_t slot) {
      for (int other = 0; other < ranks_; ++other) {
        const Range run = cutting.bytes(other, piece);
        if (other != rank_)
          std::copy_n(outboxes_[other].slots[slot].data(), run.size(), data + run.begin);
      }
    });
  }

  void answer(std::int64_t started) override {
    outboxes_[rank_].started = started;
    ++outboxes_[rank_].answers;
  }

  std::vector<std::int64_t> poll_progress(std::int64_t started) override {
    std::vector<std::int64_t> answers;
    for (const Outbox& outbox : outboxes_) answers.push_back(outbox.answers);
    for (const Stopwatch watch; watch.seconds() < kSecondsToAnswer;) {
      answer(started);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    std::vector<std::int64_t> progress;
    for (const Outbox& outbox : outboxes_)
      progress.push_back(outbox.answers > answers[progress.size()] ? outbox.started.load()
                                                                   : kSilent);
    return progress;
  }

  void leave() override { outboxes_[rank_].left = true; }

 private:
  // Calls write(piece, slot) when all have read what the slot held, and read(piece, slot) when all
  // have written. Reading comes first, while the piece is in the cache.
  template <class Write, class Read>
  void exchange(std::int64_t pieces, const Await& await, const Write& write, const Read& read) {
    Outbox& own = outboxes_[rank_];
    const std::int64_t first = own.read;
    const auto all_beyond = [&](std::atomic<std::int64_t> Outbox::*count, std::int64_t piece) {
      return std::ranges::all_of(outboxes_, [&](const Outbox& one) { return one.*count > piece; });
    };
    const auto can_read = [&] { return all_beyond(&Outbox::written, own.read); };
    const auto can_write = [&] {
      return own.written < first + pieces && all_beyond(&Outbox::read, own.written - kSlots);
    };
    while (own.read < first + pieces) {
      if (can_read()) {
        read(own.read - first, own.read % kSlots);
        ++own.read;
      } else if (can_write()) {
        write(own.written - first, own.written % kSlots);
        ++own.written;
      } else {
        await([&] { return can_read() || can_write(); });
      }
    }
  }

  std::shared_ptr<Outbox> memory_;
  std::span<Outbox> outboxes_;
  int rank_;
  int ranks_;
};

}  // namespace

SharedMemory::SharedMemory(int ranks) : ranks_(ranks) {
  const std::size_t bytes = ranks * sizeof(Outbox);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    fail("there is no memory to connect {} ranks: {}; lower --ranks", ranks, std::strerror(errno));
  outboxes_ = {static_cast<Outbox*>(memory), [bytes](Outbox* start) { munmap(start, bytes); }};
}

std::unique_ptr<Transport> SharedMemory::transport_of(int rank) const {
  return std::make_unique<MemoryTransport>(outboxes_, rank, ranks_);
}

bool SharedMemory::has_left(int rank) const { return outboxes_.get()[rank].left; }

}  // namespace flatout::inline comm
