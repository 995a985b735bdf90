#include "data/content.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "data/file_buffer.h"
#include "data/source.h"
#include "flatout/stopwatch.h"

namespace flatout::inline data {
namespace {

// number_of(sample, buffer) for every sample. It has threads of its own, outside the thread budget,
// because they spend their time waiting for storage.
template <class NumberOf>
std::vector<std::uint64_t> read_numbers(const Samples& samples, Context context,
                                        const NumberOf& number_of) {
  constexpr int kReaders = 8;
  constexpr std::int64_t kRound = 2048;
  std::vector<std::uint64_t> numbers(samples.size());
  Stopwatch pace;
  for (std::int64_t first = 0; first < samples.size(); first += kRound) {
    const std::int64_t end = std::min(first + kRound, samples.size());
    std::atomic<std::int64_t> next = first;
    const auto read = [&] {
      FileBuffer file;
      for (std::int64_t sample = next++; sample < end; sample = next++) {
        try {
          numbers[sample] = number_of(sample, file.get());
        } catch (const BadImage&) {
          numbers[sample] = 0;  // the loader will name it
        }
        file.release();
      }
    };
    std::vector<std::future<void>> readers;
    while (!samples.source().is_in_memory() && std::ssize(readers) + 1 < kReaders) {
      readers.push_back(std::async(std::launch::async, read));
    }
    read();
    for (std::future<void>& reader : readers) reader.get();
    if (pace.every(0.2)) {
      context.observer.progress(
          {.activity = "comparing images", .done = end, .total = samples.size()});
    }
  }
  return numbers;
}

// Each sample whose number an earlier one has, with the first of those.
std::vector<CopyOf> repeats_in(const std::vector<std::uint64_t>& numbers) {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> sorted;
  for (std::uint32_t sample = 0; sample < numbers.size(); ++sample) {
    if (numbers[sample] != 0) sorted.emplace_back(numbers[sample], sample);
  }
  std::ranges::sort(sorted);
  std::vector<CopyOf> repeats;
  for (std::size_t first = 0, place = 1; place < sorted.size(); ++place) {
    if (sorted[place].first == sorted[first].first) {
      repeats.push_back({sorted[place].second, sorted[first].second});
    } else {
      first = place;
    }
  }
  return repeats;
}

std::vector<std::uint64_t> sorted(std::vector<std::uint64_t> numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

std::vector<std::uint64_t> content_keys(const Samples& samples, Context context) {
  return read_numbers(samples, context, [&](std::int64_t sample, Buffer& /*unused*/) {
    return samples.content_key(sample);
  });
}

std::vector<std::uint64_t> sketches(const Samples& samples, Context context) {
  return read_numbers(samples, context, [&](std::int64_t sample, Buffer& buffer) {
    return samples.source().sketch(samples.index_in_source(sample), buffer);
  });
}

std::vector<CopyOf> find_copies(const Samples& samples, Context context) {
  std::vector<std::uint32_t> suspects;
  for (const auto [copy, original] : repeats_in(sketches(samples, context))) {
    suspects.insert(suspects.end(), {copy, original});
  }
  std::ranges::sort(suspects);
  suspects.erase(std::unique(suspects.begin(), suspects.end()), suspects.end());
  std::vector<CopyOf> copies = repeats_in(content_keys(samples.subset(suspects), context));
  for (CopyOf& found : copies) found = {suspects[found.copy], suspects[found.original]};
  return copies;
}

bool are_all_copies(const Samples& suspects, const Samples& originals, Context context) {
  const std::int64_t count = std::min<std::int64_t>(suspects.size(), 256);
  std::vector<std::uint32_t> spread;
  for (std::int64_t place = 0; place < count; ++place) {
    spread.push_back(static_cast<std::uint32_t>(place * suspects.size() / count));
  }
  const Samples probes = suspects.subset(spread);
  const auto all_among = [](const std::vector<std::uint64_t>& some,
                            const std::vector<std::uint64_t>& many) {
    return std::ranges::all_of(some, [&](std::uint64_t number) {
      return number == 0 || std::ranges::binary_search(many, number);
    });
  };
  return all_among(sketches(probes, context), sorted(sketches(originals, context))) &&
         all_among(content_keys(probes, context), sorted(content_keys(originals, context)));
}

}  // namespace flatout::inline data
