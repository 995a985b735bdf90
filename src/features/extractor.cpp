#include "features/extractor.h"

#include <xxhash.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/interrupted.h"
#include "base/machine.h"
#include "data/content.h"
#include "data/sample_order.h"
#include "features/folds.h"
#include "features/head.h"
#include "flatout/stopwatch.h"
#include "models/metadata.h"

namespace flatout::inline features {
namespace {

// Raise it with any change to the stores' files, or to the pixels that a loader makes.
constexpr int kStoreVersion = 1;

// Each class is spread evenly over the order, after one image of each.
Rows fair_order(const Samples& samples, std::uint64_t seed) {
  std::vector<std::pair<double, std::uint32_t>> placed;
  for (const std::vector<std::uint32_t>& members : samples_by_class(samples)) {
    if (members.empty()) continue;
    const Permutation shuffle(std::ssize(members), Random("features", {seed, members.front()}));
    for (std::int64_t turn = 0; turn < std::ssize(members); ++turn) {
      placed.emplace_back(static_cast<double>(turn) / static_cast<double>(members.size()),
                          members[shuffle(turn)]);
    }
  }
  std::ranges::sort(placed);
  Rows order;
  order.reserve(placed.size());
  for (const auto& [place, sample] : placed) order.push_back(sample);
  return order;
}

// Those that have no features, and one of each class that has: the loader would otherwise take a
// few bad files for all that there is of a class.
Rows samples_to_load(const Rows& order, const Samples& samples, const FeatureStore& store,
                     Context context) {
  if (store.size() == 0) return order;
  const std::vector<std::uint64_t> keys = content_keys(samples, context);
  if (std::ranges::all_of(keys, [&](std::uint64_t key) { return store.has(key); })) return {};
  Rows wanted;
  std::set<int> witnessed;
  for (const std::uint32_t sample : order) {
    if (!store.has(keys[sample]) || witnessed.insert(samples.label(sample)).second)
      wanted.push_back(sample);
  }
  return wanted;
}

}  // namespace

Extractor::Extractor(const Model& model, Settings settings, Device& device)
    : model_(model), settings_(std::move(settings)), device_(device) {
  const bool is_host = device.backend().is_host();
  const NetworkPart part{.end_after = *stored_layer(model.spec)};

  const auto needed = [&] { return layers_->own_bytes() + (is_host ? resident_bytes() : 0); };
  int rows = settings_.batch_size.value_or(
      static_cast<int>(divide_up(is_host ? std::max(16, 2 * device.context().pool.size()) : 256,
                                 model.spec.preprocessing.frames)));
  do {
    layers_.emplace(build_inference_graph(model.spec, rows, device.target(), part), device);
    rows /= 2;
  } while (rows > 0 && !settings_.batch_size && needed() > device.memory());
  device.require_memory(needed(), batch_size());
}

// A store's name stands for all that decides its features, apart from the images.
std::shared_ptr<FeatureStore> Extractor::open_store(const std::string& decode) const {
  ModelSpec spec = model_.spec;
  spec.classes = numbered_classes(2);
  spec.thresholds.clear();
  spec.time_head = TimeHead::pool;
  std::string description =
      fmt::format("{} {} {}", kStoreVersion, decode, device_.options().precision);
  for (const auto& [key, value] : to_metadata(spec)) description += key + value;
  std::uint64_t digest = XXH3_64bits(description.data(), description.size());
  const std::string head = model_.spec.layers().back().name;
  for (const auto& [name, tensor] : model_.weights) {
    if (name != head + ".weight" && name != head + ".bias" && !name.starts_with(kTimeHeadPrefix))
      digest =
          XXH3_64bits_withSeed(tensor.values.data(), tensor.values.size() * sizeof(float), digest);
  }

  const std::string name = fmt::format("{:016x}.bin", digest);
  std::filesystem::create_directories(settings_.folder);
  std::error_code absent;
  if (!settings_.inherited.empty())
    std::filesystem::copy_file(settings_.inherited / name, settings_.folder / name, absent);
  return std::make_shared<FeatureStore>(settings_.folder / name, layers_->classes());
}

Extractor::Result Extractor::extract(const Samples& samples, const Pass& pass) {
  LoaderOptions loading{.preprocessing = model_.spec.preprocessing,
                        .batch_size = batch_size(),
                        .data = settings_.loading,
                        .needs_every_class = pass.for_training};
  if (loading.data.decode == "auto") loading.data.decode = pass.for_training ? "fast" : "exact";
  const std::shared_ptr<FeatureStore> store = open_store(loading.data.decode);
  const Rows order = fair_order(samples, settings_.seed);
  const bool was_empty = store->size() == 0;
  const Rows wanted = samples_to_load(order, samples, *store, device_.context());

  Result result{{store, {}, samples}};
  std::int64_t known = std::ssize(order);
  if (!wanted.empty()) {
    // The share counts among all the samples.
    loading.data.max_skipped =
        std::max(loading.data.max_skipped,
                 std::min(1.0, loading.data.max_skipped * static_cast<double>(order.size()) /
                                   static_cast<double>(wanted.size())));
    const Samples part = samples.subset(wanted);
    Loader loader(part, loading, device_.context());
    const std::int64_t done = fill(*store, part, loader, pass);
    result.skipped = loader.skipped();
    result.is_whole = done == part.size();
    if (was_empty) known = done;
  }
  for (const std::uint32_t sample : std::span(order).first(known)) {
    if (const FeatureTable::Row row = row_of(samples, sample); store->has(row.key))
      result.table.rows.push_back(row);
  }
  if (result.table.rows.empty())
    reject("none of the images such as {} could be read; `flatout data check` lists the reasons",
           samples.name(0));
  return result;
}

// Batches are filled with new images alone, and stored whole. So a pass that is taken up again
// has the batches, and the rounding, of an unbroken one.
std::int64_t Extractor::fill(FeatureStore& store, const Samples& samples, Loader& loader,
                             const Pass& pass) {
  Observer& observer = device_.context().observer;
  const std::int64_t image_bytes = model_.spec.preprocessing.sample_shape().bytes();
  std::vector<std::uint8_t> pixels(batch_size() * image_bytes);
  std::vector<std::uint64_t> keys;
  Stopwatch since_progress;
  loader.start_epoch(0);
  while (const Batch* batch = loader.next()) {
    for (int row = 0; row < batch->size; ++row) {
      const std::uint64_t key = samples.content_key(batch->samples[row]);
      if (store.has(key) || std::ranges::count(keys, key) > 0) continue;
      std::copy_n(batch->pixels + row * image_bytes, image_bytes,
                  &pixels[keys.size() * image_bytes]);
      keys.push_back(key);
      if (std::ssize(keys) < batch_size()) continue;
      compute(store, keys, pixels.data());
      const std::int64_t done = batch->samples[row] + 1;
      if (pass.goes_on && !pass.goes_on(done, samples.size())) return done;
      if (since_progress.every(0.1))
        observer.progress({.activity = pass.activity, .done = done, .total = samples.size()});
    }
    if (observer.stop_requested()) throw Interrupted();
  }
  if (!keys.empty()) compute(store, keys, pixels.data());
  return samples.size();
}

void Extractor::compute(FeatureStore& store, std::vector<std::uint64_t>& keys,
                        const std::uint8_t* pixels) {
  if (!std::exchange(started_, true)) layers_->start(model_.weights);
  const std::span<const float> features = layers_->logits({static_cast<int>(keys.size()), pixels});
  if (!all_finite(features))
    fail("the features of {} are not finite in {}; try --precision fp32", model_.spec.network->name,
         device_.options().precision);
  store.add(keys, features);
  images_computed_ += std::ssize(keys);
  keys.clear();
}

}  // namespace flatout::inline features
