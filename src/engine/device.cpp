#include "engine/device.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda_module.h"
#include "backend/reference/reference_backend.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/modules.h"
#include "engine/self_test.h"
#include "flatout/text.h"
#include "options/device_name.h"

namespace flatout::inline engine {
namespace {

// The threads are counted for the whole host.
ComputeOptions with_threads(ComputeOptions options, Group& group) {
  const bool automatic = options.threads == 0;
  options.threads = resolve_threads(options.threads);
  if (!automatic || group.size() == 1) return options;
  // A launcher may already have given each rank cores of its own.
  const std::uint64_t own = core_set_key();
  const auto sharers = static_cast<int>(std::ranges::count(group.gather(own), own));
  options.threads = options.threads * std::max(1, group.place().local_size / sharers);
  return options;
}

int card_of(const DeviceName& name, const Group::Place& place, const std::string& text) {
  if (name.cards.empty()) return place.local_rank;
  if (place.local_size > std::ssize(name.cards)) {
    reject("--device {} has no card for each of this host's {} ranks; list more, or lower --ranks",
           text, place.local_size);
  }
  return name.cards[place.local_rank];
}

}  // namespace

Device::Device(const ComputeOptions& options, Observer& observer, Group& group, FirstUse first_use)
    : options_(with_threads(options, group)),
      observer_(observer),
      group_(group),
      pool_(std::max(1, options_.threads / group.place().local_size)),
      limit_(options.memory_limit.empty()
                 ? INT64_MAX
                 : parse_byte_size(options.memory_limit, "--memory-limit")) {
  open_backend(first_use);
}

void Device::open_backend(FirstUse first_use) {
  const DeviceName name(options_.device);
  const int card = card_of(name, group_.place(), options_.device);
  if (name.kind == "cuda" || name.kind == "auto") {
    std::string cause = "another rank has none";
    try {
      backend_ = load_module<const CudaEntry*()>("cuda")()->open(
          card, [this](const std::string& what) { fall_back(what); });
    } catch (const Unavailable& error) {
      cause = error.what();
    }
    const unsigned found = group_.any(backend_ ? 1 : 2);
    if (found != 1 && name.kind == "cuda")
      reject("--device {}: no GPU can be used: {}", options_.device, cause);
    if (found == 3) {
      reject("only some ranks have a GPU of their own ({}); lower --ranks, or use --device cpu",
             cause);
    }
    if (found == 2 && has_nvidia_card()) observer_.warning("No GPU is used: " + cause);
    if (name.kind == "auto") options_.device = backend_ ? "cuda" : "cpu";
  }
  if (!backend_)
    backend_ = name.kind == "reference" ? make_reference_backend()
                                        : make_cpu_backend(pool_, options_.winograd);

  const std::string fastest(name_of(group_.broadcast(backend_->precisions().front())));
  const std::string caveat =
      use_precision(options_.precision == "auto" ? fastest : options_.precision);
  if (first_use == FirstUse::trust) return;
  if (!caveat.empty()) observer_.note(caveat);
  if (!backend_->is_host()) {
    test_if_new(
        {.device = fmt::format("cuda:{}", card), .precision = options_.precision, .threads = 1},
        backend_->description(), observer_);
  }
}

std::string Device::use_precision(const std::string& name) {
  const auto* known = std::ranges::find(kPrecisions, name, name_of);
  if (known == kPrecisions.end())
    reject("--precision is \"{}\"; use auto, fp32, tf32, fp16 or bf16", name);
  const std::vector<Precision> possible = backend_->precisions();
  if (std::ranges::count(possible, *known) == 0) {
    if (*known == Precision::tf32) {
      use_precision("fp32");
      return "this device has no tf32, so it computes in fp32";
    }
    std::vector<std::string_view> names;
    for (const Precision precision : possible) names.push_back(name_of(precision));
    reject("--precision {}: {} has only {}", name, backend_->description(),
           fmt::join(names, " and "));
  }
  options_.precision = name;
  return backend_->use_precision(precision_ = *known);
}

Target Device::target() const {
  // About a core's share of the last cache.
  constexpr std::int64_t kCacheBytes = 2'000'000;
  return {options_.fusion, support_of(*backend_), dtype_of(precision_),
          backend_->is_host() ? kCacheBytes * pool_.size() : 0,
          precision_ == Precision::fp32 && backend_->lanes() ? pool_.size() : 1};
}

std::int64_t Device::host_memory() const {
  return std::min(machine_limits().memory_bytes, limit_) / group_.place().local_size;
}

std::int64_t Device::memory() const {
  return backend_->is_host() ? host_memory() : std::min(backend_->memory_bytes(), limit_);
}

void Device::require_memory(std::int64_t bytes, int batch_size) const {
  if (bytes <= memory()) return;
  reject("a batch of {} needs {} of memory, but there is {}; lower {}", batch_size,
         format_bytes(bytes), format_bytes(memory()),
         batch_size > 1 ? "--batch-size or --img-size" : "--img-size");
}

Ranks Device::connect(bool through_host) {
  if (!through_host && !own_link_ && !staged_link_) {
    try {
      own_link_ = backend_->connect(group_);
    } catch (const Unavailable& error) {
      fall_back(fmt::format("gradients go through host memory: {}", error.what()));
    }
  }
  if (own_link_ && !through_host) return {&group_, own_link_.get()};
  if (!staged_link_) staged_link_ = make_staged_communicator(*backend_, group_);
  return {&group_, staged_link_.get()};
}

void Device::configure_loader(LoaderOptions& loading) {
  loading.group = &group_;
  if (backend_->is_host()) return;
  loading.open_images = [this](const DeviceImageOptions& options) {
    return backend_->open_images(options);
  };
}

void Device::fall_back(const std::string& what) {
  fallbacks_.push_back(what);
  observer_.warning(what);
}

}  // namespace flatout::inline engine
