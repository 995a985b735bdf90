#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace flatout {

struct Progress {
  std::string activity;      // such as "epoch 2/5" or "downloading model.safetensors"
  std::string unit = "img";  // what `done` counts: "img", "files" or "B"
  std::int64_t done = 0;
  std::int64_t total = 0;  // 0 when unknown
  std::optional<double> loss;
  std::optional<double> data_wait;     // share of the time spent waiting for input, 0 to 1
  std::optional<double> seconds_left;  // for the whole job, when it outlasts this activity
  std::optional<double> per_second;    // when `done` over the activity's time would be wrong
};

// Hears what a call is doing. Its methods run on the thread that made the call, and an exception
// thrown from one ends that call. Messages may hold file names, which are arbitrary bytes.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void note(const std::string& /*message*/) {}
  virtual void warning(const std::string& /*message*/) {}
  virtual void progress(const Progress& /*progress*/) {}
  // Asked between batches. On true, training saves a checkpoint and returns; other calls throw.
  virtual bool stop_requested() { return false; }
};

}  // namespace flatout
