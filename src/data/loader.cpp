#include "data/loader.h"

#include <algorithm>
#include <condition_variable>
#include <deque>

#include "base/arithmetic.h"
#include "base/error.h"
#include "data/batch_slot.h"
#include "data/rank_share.h"
#include "data/read_ahead.h"
#include "data/sample_maker.h"
#include "data/skip_log.h"
#include "flatout/stopwatch.h"

namespace flatout::inline data {
namespace {

// A piece of work is one photo, or as many tiny images in memory as make about this many pixels.
constexpr std::int64_t kPiecePixels = 16'384;
constexpr int kFewestSlots = 3;
constexpr std::chrono::seconds kPatience(1);

}  // namespace

// This rank's positions of the epoch are claimed in order, a piece at a time, as long as their
// batch has a slot and their records have been read. The owner's thread takes the batches in the
// same order.
class Loader::Ring : public BackgroundWork {
 public:
  Ring(Samples samples, const LoaderOptions& options, Context context)
      : samples_(std::move(samples)),
        plan_(make_loading_plan(options, samples_)),
        shard_(options.shard),
        share_(shard_.count(samples_.size()), options.batch_size, *options.group),
        batch_size_(share_.rows()),
        seed_(options.seed),
        open_images_(options.open_images),
        device_bytes_(options.room.device_bytes),
        context_(context),
        order_(samples_, plan_.order, seed_),
        skips_(samples_, options.data, context.observer, options.needs_every_class) {
    if (plan_.cache_form != CacheForm::none) {
      cache_.emplace(samples_.size(), plan_.cache_bytes, samples_.cache_use());
    }
    const int threads = context.pool.size();
    for (int worker = 0; worker < threads; ++worker) {
      makers_.emplace_back(plan_, cache_ ? &*cache_ : nullptr);
    }
    make_slots();
    context_.pool.attach(*this);
  }

  ~Ring() override {
    context_.pool.detach(*this);
    read_ahead_.reset();
  }

  std::int64_t batches() const { return share_.batches(); }
  std::int64_t batches_done() const { return taken_batches_; }
  double seconds_waited() const { return seconds_waited_; }
  const SkipLog& skips() const { return skips_; }

  void start_epoch(int epoch, std::int64_t first_batch) {
    stop();
    epoch_ = epoch;
    order_.set_epoch(epoch);
    const bool in_memory = samples_.size() == 0 || samples_.source().is_in_memory() ||
                           (cache_ && cache_->is_complete());
    if (!in_memory) start_reading(first_batch * batch_size_);
    const std::int64_t pixels =
        std::int64_t{plan_.preprocessing.height} * plan_.preprocessing.width;
    const bool quick = in_memory && plan_.cache_form != CacheForm::encoded;
    {
      const std::lock_guard lock(mutex_);
      piece_size_ =
          round_up(quick ? divide_up(kPiecePixels, pixels) : 1, plan_.augmentation.mixes() ? 2 : 1);
      taken_batches_ = freed_batches_ = first_batch;
      claimed_ = first_batch * batch_size_;
      end_ = share_.count();
      running_ = true;
      std::ranges::fill(filled_, 0);
    }
    context_.pool.wake_background();
  }

  void set_size(ImageSize size) {
    if (size == ImageSize{plan_.preprocessing.height, plan_.preprocessing.width}) return;
    if (plan_.cache_form == CacheForm::finished) fail("a cache of finished inputs has one size");
    stop();
    const std::lock_guard lock(mutex_);
    plan_.preprocessing.height = size.height;
    plan_.preprocessing.width = size.width;
    make_slots();
  }

  const Batch* next() {
    const Stopwatch waiting;
    batch_ = {};
    while (batch_.whole_size() == 0 && running_ && taken_batches_ < batches()) take_batch(waiting);
    if (batch_.whole_size() == 0) stop();
    seconds_waited_ += waiting.seconds();
    return batch_.whole_size() > 0 ? &batch_ : nullptr;
  }

  std::shared_ptr<std::uint8_t> keep_pixels() {
    return slots_[(taken_batches_ - 1) % slots_.size()].give_pixels();
  }

  bool run_one(int worker) noexcept override {
    std::unique_lock lock(mutex_);
    return work(worker, lock);
  }

 private:
  // Makes all that depends on the input size.
  void make_slots() {
    slots_.clear();
    images_.reset();
    if (plan_.resident || plan_.device_share > 0) open_images();
    // Small batches need more slots to keep every thread busy.
    while (std::ssize(slots_) < kFewestSlots + 2 * context_.pool.size() / batch_size_) {
      slots_.emplace_back(std::min(batch_size_, samples_.size()), plan_.preprocessing);
    }
    filled_.resize(slots_.size());
  }

  void open_images() {
    const Preprocessing& input = plan_.preprocessing;
    images_ = open_images_({input.height, input.width, input.channels,
                            input.interpolation == Interpolation::bicubic, samples_.size(),
                            plan_.resident ? std::max<std::int64_t>(device_bytes_, 1) : 0});
    if (images_ && !plan_.resident && !images_->decodes_jpeg()) images_.reset();
  }

  void take_batch(const Stopwatch& waiting) {
    const int rows = await_batch(waiting);
    const std::int64_t first = taken_batches_ * batch_size_;
    BatchSlot& slot = slots_[taken_batches_++ % slots_.size()];
    if (images_) {
      for (const int row : images_->load(slot.deferred(rows))) make_refused(slot, row, first + row);
    }
    std::vector<Fault> faults;
    batch_ = slot.finish(rows, faults);
    batch_.images = images_.get();
    if (samples_.is_multi_label()) batch_.marks = slot.marks(batch_.size, samples_);
    batch_.rank_sizes = share_.compare_notes(batch_.size, faults);
    for (const Fault& fault : faults) skips_.add(fault.sample, fault.reason);
    if (!told_of_bands_ && std::ranges::any_of(makers_, &SampleMaker::has_dropped_bands)) {
      told_of_bands_ = true;
      context_.observer.warning(
          "some images have further bands, which are left out as they were when this model was "
          "trained; to use them, train a new one with --bands");
    }
  }

  void make_refused(BatchSlot& slot, int row, std::int64_t position) {
    const Record record{.encoded = slot.deferred_at(row).bytes};
    slot.take_back(row);
    Random random = random_at(position);
    try {
      makers_[0].make(record, random, slot.image(row));
    } catch (const BadImage& fault) {
      slot.set_fault(row, fault.what());
    }
    makers_[0].close();
  }

  std::int64_t in_epoch(std::int64_t position) const {
    return share_.in_epoch(position) * shard_.size + shard_.rank;
  }

  std::int64_t sample_at(std::int64_t position) const {
    return order_.sample_at(in_epoch(position) % samples_.size());
  }

  // Keyed by position, so that a sample drawn twice in an epoch is varied twice.
  Random random_at(std::int64_t position) const {
    return {"augment", {seed_, epoch_, static_cast<std::uint64_t>(in_epoch(position))}};
  }

  // Ends the epoch, and returns once no thread is working on it.
  void stop() {
    std::unique_lock lock(mutex_);
    end_ = 0;
    running_ = false;
    changed_.wait(lock, [&] { return working_ == 0; });
    lock.unlock();
    read_ahead_.reset();
  }

  void start_reading(std::int64_t first) {
    const auto read = [this](std::int64_t position, Buffer& buffer) {
      const std::int64_t sample = sample_at(position);
      if (cache_ && cache_->find(sample)) return Record();
      return samples_.read(sample, buffer);
    };
    read_ahead_.emplace(Range{std::min(first, share_.count()), share_.count()},
                        context_.pool.size(), plan_.augmentation.mixes() ? 2 : 1, read, [this] {
                          // Taking the lock keeps the news from slipping between the owner's check
                          // and its wait.
                          { const std::lock_guard lock(mutex_); }
                          changed_.notify_one();
                          context_.pool.wake_background();
                        });
  }

  // Frees the slot of the batch handed out last, and returns how many rows the next one has.
  int await_batch(const Stopwatch& waiting) {
    const std::int64_t first = taken_batches_ * batch_size_;
    const std::int64_t rows = std::min(batch_size_, end_ - first);
    std::int64_t& filled = filled_[taken_batches_ % slots_.size()];
    std::unique_lock lock(mutex_);
    freed_batches_ = taken_batches_;
    lock.unlock();
    context_.pool.wake_background();
    lock.lock();
    Stopwatch since_report;
    while (filled < rows && !failure_) {
      if (!work(0, lock)) changed_.wait_for(lock, kPatience);
      if (!since_report.every(kPatience.count())) continue;
      const std::string awaited = samples_.name(sample_at(std::min(claimed_, first + rows - 1)));
      lock.unlock();
      context_.observer.progress(
          {.activity = fmt::format("waiting {:.0f} s for {}", waiting.seconds(), awaited),
           .done = first,
           .total = share_.count()});
      lock.lock();
    }
    if (failure_) std::rethrow_exception(failure_);
    filled = 0;
    return static_cast<int>(rows);
  }

  // Claims and fills one piece, if there is one. `lock` is released meanwhile.
  bool work(int worker, std::unique_lock<std::mutex>& lock) {
    const std::int64_t batch = claimed_ / batch_size_;
    if (claimed_ >= end_ || failure_ || batch >= freed_batches_ + std::ssize(slots_)) return false;
    const Range piece{claimed_,
                      std::min({claimed_ + piece_size_, (batch + 1) * batch_size_, end_})};
    for (std::int64_t position = piece.begin; read_ahead_ && position < piece.end; ++position) {
      if (!read_ahead_->is_ready(position)) return false;
    }
    claimed_ = piece.end;
    ++working_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      fill(piece, slots_[batch % slots_.size()], makers_[worker]);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!failure_) failure_ = failure;
    filled_[batch % slots_.size()] += piece.size();
    --working_;
    changed_.notify_one();
    return true;
  }

  void fill(Range piece, BatchSlot& slot, SampleMaker& maker) {
    for (std::int64_t position = piece.begin; position < piece.end; ++position) {
      const auto row = static_cast<int>(position % batch_size_);
      const std::int64_t sample = sample_at(position);
      Random random = random_at(position);
      slot.set_sample(row, sample, samples_.label(sample));
      try {
        const std::optional<Record> cached = cache_ ? cache_->find(sample) : std::nullopt;
        const Record record = cached ? *cached : record_at(position, sample);
        if (const auto image =
                images_ ? maker.defer(sample, record, cached.has_value(), random) : std::nullopt) {
          slot.defer(row, *image,
                     cached || (record.is_decoded() && samples_.source().is_in_memory()));
        } else if (cached) {
          maker.make_from_cache(record, random, slot.image(row));
        } else {
          maker.make_and_cache(sample, record, random, slot.image(row));
        }
      } catch (const BadImage& fault) {
        slot.set_fault(row, fault.what());
      } catch (const std::exception& error) {
        maker.close();
        fail("cannot load {}: {}", samples_.name(sample), error.what());
      }
      maker.close();
      if (read_ahead_) read_ahead_->release(position);
      // Neighbours are as random a pair as any, and mixing them needs no pass over the batch.
      if (plan_.augmentation.mixes() && row % 2 == 1 && !slot.has_fault(row) &&
          !slot.has_fault(row - 1)) {
        double share = 0;
        for (int frames = plan_.preprocessing.frames, place = 0; place < frames; ++place) {
          Random same = random;
          share = mix_images(plan_.augmentation, frame_of(slot.image(row - 1), frames, place),
                             frame_of(slot.image(row), frames, place), same);
        }
        slot.set_mixed(row - 1, row, static_cast<float>(share));
      }
    }
  }

  Record record_at(std::int64_t position, std::int64_t sample) {
    if (read_ahead_) return read_ahead_->take(position);
    Buffer unused;
    return samples_.read(sample, unused);
  }

  const Samples samples_;
  LoadingPlan plan_;
  const Shard shard_;
  RankShare share_;
  const std::int64_t batch_size_;  // this rank's
  const std::uint64_t seed_;
  const decltype(LoaderOptions::open_images) open_images_;
  const std::int64_t device_bytes_;
  Context context_;
  std::optional<Cache> cache_;
  std::unique_ptr<ImageDevice> images_;
  std::deque<SampleMaker> makers_;
  std::vector<BatchSlot> slots_;

  // Changed only between epochs.
  std::uint64_t epoch_ = 0;
  SampleOrder order_;
  std::optional<ReadAhead> read_ahead_;

  // The owner's alone.
  SkipLog skips_;
  bool told_of_bands_ = false;
  Batch batch_;
  bool running_ = false;
  std::int64_t taken_batches_ = 0;
  double seconds_waited_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;  // only the owner waits for it
  std::int64_t piece_size_ = 1;
  std::int64_t claimed_ = 0;
  std::int64_t end_ = 0;
  std::int64_t freed_batches_ = 0;
  std::vector<std::int64_t> filled_;  // rows, by slot
  int working_ = 0;
  std::exception_ptr failure_;
};

Loader::Loader(Samples samples, LoaderOptions options, Context context)
    : ring_(std::make_unique<Ring>(std::move(samples), std::move(options), context)) {}

Loader::~Loader() = default;

std::int64_t Loader::batches_per_epoch() const { return ring_->batches(); }

void Loader::start_epoch(int epoch, std::int64_t first_batch) {
  ring_->start_epoch(epoch, first_batch);
}

std::int64_t Loader::batches_done() const { return ring_->batches_done(); }

void Loader::set_size(ImageSize size) { ring_->set_size(size); }
const Batch* Loader::next() { return ring_->next(); }

std::shared_ptr<std::uint8_t> Loader::keep_pixels() { return ring_->keep_pixels(); }

double Loader::seconds_waited() const { return ring_->seconds_waited(); }

std::vector<SkippedFile> Loader::skipped() const { return ring_->skips().list(); }

}  // namespace flatout::inline data
