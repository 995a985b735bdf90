#include "profile/loading_probe.h"

#include <condition_variable>
#include <ctime>

#include "base/error.h"
#include "base/files.h"
#include "base/machine.h"
#include "data/checksum.h"
#include "data/loading_plan.h"
#include "data/open_image.h"
#include "data/read_ahead.h"
#include "data/sources/input_file.h"
#include "flatout/stopwatch.h"
#include "image/resizer.h"

namespace flatout::inline profile {
namespace {

constexpr std::int64_t kMostFetched = 2000;
constexpr double kFetchSeconds = 1;
constexpr double kPassSeconds = 0.7;

// Copies of some records, in memory or, like a pack's, in one file.
class Copies final : public Source {
 public:
  void add(const Record& record) {
    const Bytes bytes = record.bytes();
    entries_.push_back({content_.size(), bytes.size(), record.pixels, record.ruled});
    content_.insert(content_.end(), bytes.begin(), bytes.end());
    content_.resize(content_.size() + kPixelSlack);
    add_sample_of("");
  }
  std::int64_t bytes() const { return std::ssize(content_); }
  void reserve(std::int64_t bytes) { content_.reserve(bytes); }

  void move_to(const std::filesystem::path& path) {
    write_file(path, {reinterpret_cast<const char*>(content_.data()), content_.size()});
    file_.emplace(path.c_str());
    content_ = {};
  }

  std::string name(std::int64_t index) const override { return std::to_string(index); }
  bool is_in_memory() const override { return !file_; }
  bool is_decoded() const override { return entries_[0].pixels.channels > 0; }

  Record read(std::int64_t index, Buffer& buffer) const override {
    const Entry& entry = entries_[index];
    const Bytes bytes = file_ ? file_->read(entry.offset, entry.size, buffer)
                              : Bytes(&content_[entry.offset], entry.size);
    if (file_) checksums_ += checksum(bytes);  // as a pack's reader does
    if (entry.pixels.channels == 0) return {.encoded = bytes};
    return {
        .pixels = {bytes.data(), entry.pixels.height, entry.pixels.width, entry.pixels.channels},
        .ruled = entry.ruled};
  }

 private:
  struct Entry {
    std::size_t offset;
    std::size_t size;
    ImageView pixels;  // for its size
    bool ruled;
  };
  std::vector<Entry> entries_;
  std::vector<std::uint8_t> content_;
  std::optional<InputFile> file_;
  mutable std::atomic<std::uint64_t> checksums_ = 0;
};

struct Fetched {
  std::int64_t count = 0;
  double bytes = 0;
  double seconds = 0;
  double work = 0;  // the seconds of all cores together
};

// With the loader's own reading threads.
Fetched fetch(const Samples& samples, const Permutation& order, std::int64_t most, int threads) {
  std::mutex mutex;
  std::condition_variable ready;
  Fetched fetched;
  const std::clock_t start = std::clock();
  const Stopwatch watch;
  ReadAhead reader(
      {0, most}, threads, 1,
      [&](std::int64_t position, Buffer& buffer) {
        return samples.source().read(samples.index_in_source(order(position)), buffer);
      },
      [&] {
        const std::lock_guard lock(mutex);
        ready.notify_one();
      });
  for (; fetched.count < most && watch.seconds() < kFetchSeconds; ++fetched.count) {
    std::unique_lock lock(mutex);
    ready.wait(lock, [&] { return reader.is_ready(fetched.count); });
    lock.unlock();
    try {
      fetched.bytes += static_cast<double>(reader.take(fetched.count).bytes().size());
    } catch (const BadImage&) {
      // The run will name it.
    }
    reader.release(fetched.count);
  }
  // What has arrived beyond that took its time too.
  std::int64_t arrived = fetched.count;
  while (arrived < most && reader.is_ready(arrived)) ++arrived;
  fetched.seconds = watch.seconds() / static_cast<double>(arrived);
  fetched.work =
      static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / static_cast<double>(arrived);
  return fetched;
}

}  // namespace

LoadingProbe::LoadingProbe(const Samples& samples, std::int64_t room, Context context)
    : samples_(samples), context_(context), held_(samples) {
  if (samples.source().is_in_memory()) return;
  if (samples.are_clips()) {
    look_at_clips();
    return;
  }
  const Permutation order(samples.size(), Random("probe", {}));
  const int threads = context.pool.size();
  const Fetched cold = fetch(samples, order, std::min(samples.size(), kMostFetched), threads);
  const Fetched warm = fetch(samples, order, cold.count, threads);
  mean_bytes_ = cold.bytes / static_cast<double>(cold.count);
  fetching_ = {cold.seconds, warm.seconds, warm.work / threads};

  const auto copies = std::make_shared<Copies>();
  copies->reserve(std::min(room, static_cast<std::int64_t>(cold.bytes)));
  Buffer buffer;
  Decoder decoder({}, Scrutiny::survey);
  const Stopwatch watch;
  for (std::int64_t position = 0; position < cold.count; ++position) {
    const bool enough = copies->bytes() + static_cast<std::int64_t>(2 * mean_bytes_) > room ||
                        watch.seconds() > 2 * kFetchSeconds;
    if (enough && (copies->size() >= 4 * threads || copies->bytes() > large_images_bytes())) break;
    try {
      const Record record = samples.source().read(samples.index_in_source(order(position)), buffer);
      record.open_in(decoder);
      sizes_.emplace_back(decoder.size().height, decoder.size().width);
      // Few are decoded here, and only at their smallest.
      if (channels_ == 1 && sizes_.size() < 8)
        channels_ = decoder.part(whole_box(decoder.size()), {1, 1}).pixels.channels;
      copies->add(record);
    } catch (const BadImage&) {
      sizes_.resize(copies->size());
    }
  }
  if (copies->size() == 0) reject("no image could be read; `flatout data check` lists the reasons");
  held_ = Samples(copies, {0});
}

// A clip is read as it is decoded, so the two are timed together, and count as decoding.
void LoadingProbe::look_at_clips() {
  constexpr std::int64_t kEnough = 8;
  const Permutation order(samples_.size(), Random("probe", {}));
  std::vector<std::uint32_t> mixed;
  for (std::int64_t place = 0; place < std::min(samples_.size(), kMostFetched); ++place)
    mixed.push_back(static_cast<std::uint32_t>(order(place)));
  held_ = samples_.subset(std::move(mixed));
  channels_ = 3;
  OpenImage frame({}, Scrutiny::survey);
  for (std::int64_t sample = 0; sample < held_.size() && std::ssize(sizes_) < kEnough; ++sample) {
    try {
      frame.open(held_.source(), held_.index_in_source(sample));
      sizes_.emplace_back(frame.decoder.size().height, frame.decoder.size().width);
    } catch (const BadImage&) {
      // The run will name it.
    }
    frame.close();
  }
  if (sizes_.empty()) reject("no clip could be read; `flatout data check` lists the reasons");
}

bool LoadingProbe::is_decoded() const { return samples_.source().is_decoded(); }

LoadingProbe::Passes LoadingProbe::time_passes(const Samples& samples,
                                               LoaderOptions options) const {
  options.batch_size = static_cast<int>(divide_up(options.batch_size, options.group->size()));
  options.group = &alone();
  options.data.strict = false;
  options.data.max_skipped = 1;
  Observer quiet;
  const auto time = [&](Loader& loader, double most_seconds, int most_epochs,
                        std::vector<std::uint32_t>* seen) {
    const Stopwatch watch;
    double images = 0;
    for (int epoch = 0; epoch < most_epochs && watch.seconds() < most_seconds; ++epoch) {
      loader.start_epoch(epoch);
      while (const Batch* batch = watch.seconds() < most_seconds ? loader.next() : nullptr) {
        images += batch->size;
        if (seen != nullptr)
          seen->insert(seen->end(), batch->samples, batch->samples + batch->size);
      }
    }
    return watch.seconds() / images;
  };
  if (samples.source().is_decoded()) {
    Loader loader(samples, options, {context_.pool, quiet});
    time(loader, kPassSeconds / 4, INT32_MAX, nullptr);
    const double each = time(loader, kPassSeconds, INT32_MAX, nullptr);
    return {each, each};
  }
  // A first look finds how many make a pass of the right length, as only a whole one is timed
  // fairly.
  LoaderOptions small = options;
  small.batch_size = std::min(options.batch_size, 2 * context_.pool.size());
  std::vector<std::uint32_t> some;
  {
    Loader scout(samples, small, {context_.pool, quiet});
    time(scout, kPassSeconds, 1, &some);
  }
  Loader loader(samples.subset(some), options, {context_.pool, quiet});
  const double first = time(loader, HUGE_VAL, 1, nullptr);
  const bool cached = make_loading_plan(options, samples).cache_form != CacheForm::none;
  return {first, cached ? time(loader, kPassSeconds, INT32_MAX, nullptr) : first};
}

double LoadingProbe::mean_shrunken_bytes(const Preprocessing& input) const {
  double bytes = 0;
  for (const auto& [height, width] : sizes_) {
    bytes += static_cast<double>(shrunken_size({height, width}, shrunken_side(input)).area());
  }
  return bytes * input.frames * std::min(channels_, input.channels) /
         static_cast<double>(sizes_.size());
}

std::int64_t LoadingProbe::cached_bytes(const LoaderOptions& options) const {
  const Preprocessing& input = options.preprocessing;
  const CacheForm form = make_loading_plan(options, samples_).cache_form;
  if (form == CacheForm::none) return 0;
  if (form == CacheForm::finished) {
    // Each rank sees the same part of a validation set every time.
    return samples_.size() * input.sample_shape().bytes() / options.group->size();
  }
  const double each = form == CacheForm::encoded ? mean_bytes_ : mean_shrunken_bytes(input);
  return static_cast<std::int64_t>(each * static_cast<double>(samples_.size()));
}

Loading LoadingProbe::with(const LoaderOptions& options, std::int64_t taken) const {
  Loading loading = fetching_;
  const Passes passes = time_passes(held_, options);
  loading.miss = passes.first;
  loading.hit = passes.later;
  const auto limit = static_cast<double>(cache_limit(options.data, options.room));
  if (const auto needed = static_cast<double>(cached_bytes(options)); needed > 0) {
    loading.hit_share = std::clamp((limit - static_cast<double>(taken)) / needed, 0.0, 1.0);
  }
  // The system evicts what was read longest ago, so a set that does not fit hardly ever hits.
  const double spare = 0.8 * static_cast<double>(machine_limits().memory_bytes) -
                       loading.hit_share * static_cast<double>(cached_bytes(options));
  const double files = (1 - loading.hit_share) * mean_bytes_ * static_cast<double>(samples_.size());
  loading.warm_share = files <= spare ? 1 : std::pow(std::max(spare, 0.0) / files, 2) / 2;
  return loading;
}

Loading LoadingProbe::from_pack(const LoaderOptions& options,
                                const std::filesystem::path& folder) const {
  const auto pack = std::make_shared<Copies>();
  Decoder decoder(options.preprocessing.pixels);
  Resizer resizer;
  Buffer unused;
  Buffer pixels;
  const Stopwatch watch;
  for (std::int64_t sample = 0;
       sample < held_.size() && (pack->size() < 8 || watch.seconds() < kPassSeconds); ++sample) {
    try {
      held_.source().read(sample, unused).open_in(decoder);
      pack->add({.pixels = resizer.shrink(decoder, shrunken_side(options.preprocessing), 3, pixels),
                 .ruled = true});
    } catch (const BadImage&) {
      // A pack leaves it out.
    }
  }
  decoder.close();
  if (pack->size() == 0) return with(options);
  const double each = static_cast<double>(pack->bytes()) / static_cast<double>(pack->size());
  pack->move_to(folder / fmt::format("sample-{}.pack", options.group->rank()));
  // As many places as the real one, so that an epoch's start weighs as it will.
  std::vector<std::uint32_t> places(std::min<std::int64_t>(samples_.size(), 100'000));
  for (std::size_t place = 0; place < places.size(); ++place) places[place] = place % pack->size();
  const double seconds = time_passes(Samples(pack, {0}).subset(places), options).later;
  Loading loading{.miss = seconds, .hit = seconds};
  if (each * static_cast<double>(samples_.size()) >
      0.8 * static_cast<double>(machine_limits().memory_bytes)) {
    // It will not stay in memory, and all that is known of a disk is what the set's own gave.
    loading.fetch_cold = fetching_.fetch_cold * each / mean_bytes_;
    loading.warm_share = 0;
  }
  return loading;
}

}  // namespace flatout::inline profile
