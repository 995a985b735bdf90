#include "serve/batcher.h"

#include <algorithm>

#include "data/skip_log.h"
#include "serve/http_module.h"

namespace flatout::inline serving {

Batcher::Batcher(Predictor& predictor, Metrics& metrics)
    : predictor_(predictor), metrics_(metrics), worker_([this] { work(); }) {}

Batcher::~Batcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_one();
  worker_.join();
}

std::vector<Prediction> Batcher::predict(const std::vector<ImageData>& images, int top) {
  std::vector<std::future<Prediction>> answers;
  {
    const std::lock_guard lock(mutex_);
    for (const ImageData& image : images)
      answers.push_back(waiting_.emplace_back(Job{image, top}).answer.get_future());
  }
  has_work_.notify_one();
  // The images are the caller's, so none may be left waiting when a refusal is thrown.
  for (const std::future<Prediction>& answer : answers) answer.wait();
  std::vector<Prediction> predictions(answers.size());
  for (std::size_t index = 0; index < answers.size(); ++index) {
    predictions[index] = answers[index].get();
    predictions[index].path = std::to_string(index);
  }
  return predictions;
}

void Batcher::work() {
  for (;;) {
    std::vector<Job> jobs;
    {
      std::unique_lock lock(mutex_);
      has_work_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      for (; !waiting_.empty() && std::ssize(jobs) < predictor_.batch_size(); waiting_.pop_front())
        jobs.push_back(std::move(waiting_.front()));
    }
    run(jobs);
  }
}

void Batcher::run(std::span<Job> jobs) {
  std::vector<ImageData> images;
  int top = 1;
  for (const Job& job : jobs) {
    images.push_back(job.image);
    top = std::max(top, job.top);
  }
  Predictions found;
  try {
    found = predictor_.predict(images, top);
  } catch (const UnreadableImages& error) {
    found.skipped = error.files;
  } catch (const std::exception&) {
    if (jobs.size() == 1) return jobs[0].answer.set_exception(std::current_exception());
    // One client's image must not cost the others their answers.
    for (Job& job : jobs) run({&job, 1});
    return;
  }
  metrics_.count_batch(std::ssize(found.predictions));
  for (Prediction& prediction : found.predictions) {
    Job& job = jobs[std::stoul(prediction.path)];
    prediction.top.resize(std::min<std::size_t>(prediction.top.size(), job.top));
    job.answer.set_value(std::move(prediction));
  }
  for (const SkippedFile& file : found.skipped)
    jobs[std::stoul(file.path)].answer.set_exception(
        std::make_exception_ptr(Refusal{400, "the image cannot be read: " + file.reason}));
}

}  // namespace flatout::inline serving
