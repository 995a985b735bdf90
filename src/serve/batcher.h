#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "flatout/inference.h"
#include "serve/metrics.h"

namespace flatout::inline serving {

// Runs the images of many threads through one model. Each batch takes all that are waiting, so no
// image waits for others to come.
class Batcher {
 public:
  Batcher(Predictor& predictor, Metrics& metrics);
  ~Batcher();
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;

  const std::vector<ClassLabel>& classes() const { return predictor_.classes(); }
  // Each result's path is its image's index. Throws Refusal if one cannot be read.
  std::vector<Prediction> predict(const std::vector<ImageData>& images, int top);

 private:
  struct Job {
    ImageData image;
    int top = 1;
    std::promise<Prediction> answer;
  };

  void work();
  void run(std::span<Job> jobs);

  Predictor& predictor_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Job> waiting_;
  bool stopping_ = false;
  std::thread worker_;
};

}  // namespace flatout::inline serving
