#pragma once

#include <optional>

#include "engine/classifier.h"
#include "engine/learner.h"

namespace flatout::inline engine {

struct StepRequest {
  StepSettings settings;
  std::optional<int> batch_size;  // over all ranks; unset: automatic
  std::optional<int> micro_batch;
  RankOptions distribution;
  std::int64_t samples = 0;       // in an epoch; an automatic batch size leaves it enough steps
  bool whole_run = false;         // it also validates and saves
  std::int64_t host_bytes = 0;    // what the process holds besides: itself, and the data's index
  bool alone = false;             // as if there were no other ranks
  std::optional<ImageSize> size;  // of the training images, if it is not the model's own
};

// A StepRequest's host_bytes, from what is resident without the weights. It adds the code and the
// threads that have yet to run, and is coarse enough to be the same from run to run.
constexpr std::int64_t host_bytes_besides(std::int64_t resident) {
  return round_up(resident + 6'000'000, 4'000'000);
}

// A training step and its validation pass, with the largest batch or micro-batch that fits the
// memory. That is decided from the memory plan: nothing large is allocated before `start`.
class CompiledStep {
 public:
  // Throws InputError, saying what would fit, if not even one sample does.
  CompiledStep(const ModelSpec& spec, StepRequest request, Device& device);

  Learner& learner() { return *learner_; }
  Classifier& classifier() { return *classifier_; }  // of a whole run
  // With the batch size and the ranks' way of communicating decided, and any split it had to make.
  const StepRequest& request() const { return request_; }
  int batch_size() const { return *request_.batch_size; }
  int rows() const { return rows_; }
  Group& group() { return group_; }
  int parts() const { return parts_; }
  std::string describe() const;

  // The peak on the device; on a CPU, that of the whole process without its cache.
  std::int64_t planned_bytes() const { return need_.device; }
  CacheRoom cache_room() const;
  // The share of a step's time that is a fixed cost, estimated from the device's nominal rates.
  double overhead_share() const { return overhead_share_; }

  void start(const Snapshot& from);
  // On a CPU this frees the arena's pages to make room, so call Learner::prepare before the next
  // step.
  Snapshot snapshot();

 private:
  struct Need {
    std::int64_t device = 0;
    std::int64_t host = 0;
  };

  int preferred_batch_size();
  // Compiles for this many rows a rank at most, and says whether that fits `share` of the memory.
  bool try_rows(int most_rows, double share);
  // By recomputation if that is enough, and otherwise by micro-batches.
  void make_it_fit();
  void split_until_it_fits();
  Need need() const;
  [[noreturn]] void refuse();

  ModelSpec spec_;
  StepRequest request_;
  Device& device_;
  Group& group_;
  int rows_ = 0;
  int parts_ = 1;
  std::optional<Learner> learner_;
  std::optional<Classifier> classifier_;
  std::int64_t arena_bytes_ = 0;
  DeviceBuffer arena_;
  Need need_;
  double overhead_share_ = 0;
};

}  // namespace flatout::inline engine
