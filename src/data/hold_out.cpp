#include "data/hold_out.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "data/split.h"
#include "data/training_record.h"

namespace flatout::inline data {
namespace {

bool any(const std::vector<bool>& held_out) {
  return std::find(held_out.begin(), held_out.end(), true) != held_out.end();
}

std::unordered_set<std::uint64_t> groups_of(const Samples& samples) {
  std::unordered_set<std::uint64_t> groups;
  for (std::int64_t sample = 0; sample < samples.size(); ++sample) {
    if (const std::uint64_t group = samples.group(sample); group != 0) groups.insert(group);
  }
  return groups;
}

std::vector<Past> past_of(const Samples& samples, const TrainingRecord& record, Context context) {
  std::vector<Past> past;
  for (const std::uint64_t key : content_keys(samples, context)) {
    if (record.has_trained_on(key)) {
      past.push_back(Past::trained_on);
    } else {
      past.push_back(record.has_held_out(key) ? Past::held_out : Past::none);
    }
  }
  return past;
}

// Where copies or the past leave nothing to hold out, it is held out all the same, and its score is
// then called training accuracy.
std::vector<bool> new_split(TrainingData& data, double share, const TrainingDataRequest& request,
                            std::vector<CopyOf> copies, Context context) {
  const Samples& all = data.train;
  const bool examined = all.size() <= kMostReadUpFront;
  if (examined && copies.empty()) copies = find_copies(all, context);
  SplitRequest asked{share, request.seed, request.data, copies};
  std::vector<bool> held_out = choose_held_out(all, asked, context.pool);
  if (!copies.empty() && !any(held_out)) {
    asked.copies = {};
    held_out = choose_held_out(all, asked, context.pool);
  } else if (!copies.empty()) {
    context.observer.note(fmt::format(
        "{} images are copies of others, and stay on their side of the split (such as {} and {})",
        copies.size(), all.name(copies[0].copy), all.name(copies[0].original)));
  }
  if (const std::size_t groups = groups_of(all).size(); groups > 0) {
    if (!any(held_out)) {
      reject(
          "none of the {} groups in {} can be held out without emptying a class; give --val DATA, "
          "or split by image with --group-column none",
          groups, request.data.string());
    }
    context.observer.note(
        fmt::format("The images form {} groups, each of which stays on one side of the split "
                    "(--group-column none splits by image)",
                    groups));
  }
  if (request.inherited == nullptr || !examined) return held_out;

  const std::vector<Past> past = past_of(all, *request.inherited, context);
  asked.past = past;
  std::vector<bool> unseen = choose_held_out(all, asked, context.pool);
  if (!any(unseen)) return held_out;
  for (std::size_t sample = 0; sample < past.size(); ++sample) {
    if (held_out[sample] && past[sample] == Past::trained_on) ++data.split.seen_in_training;
  }
  return unseen;
}

std::vector<bool> stored_split(const StoredSplit& stored, std::int64_t samples) {
  // Data of another size is refused later, with all that differs.
  std::vector<bool> held_out(samples);
  for (std::size_t sample = 0; sample < std::min(held_out.size(), 8 * stored.held_out.size());
       ++sample) {
    held_out[sample] =
        (static_cast<unsigned char>(stored.held_out[sample / 8]) >> (sample % 8) & 1U) != 0;
  }
  return held_out;
}

void divide(TrainingData& data, const std::vector<bool>& held_out) {
  std::string& bits = data.split.held_out = std::string(held_out.size() / 8 + 1, '\0');
  const std::size_t count = std::count(held_out.begin(), held_out.end(), true);
  std::vector<std::uint32_t> train;
  std::vector<std::uint32_t> validation;
  train.reserve(held_out.size() - count);
  validation.reserve(count);
  for (std::uint32_t sample = 0; sample < held_out.size(); ++sample) {
    (held_out[sample] ? validation : train).push_back(sample);
    if (held_out[sample])
      bits[sample / 8] =
          static_cast<char>(static_cast<unsigned char>(bits[sample / 8]) | 1U << (sample % 8));
  }
  data.validation = data.train.subset(std::move(validation));
  data.train = data.train.subset(std::move(train));
}

}  // namespace

void hold_out(TrainingData& data, double share, const TrainingDataRequest& request,
              Context context) {
  std::vector<bool> held_out;
  if (request.stored) {
    held_out = stored_split(*request.stored, data.train.size());
  } else if (request.resumes) {
    held_out = held_out_by_place(data.train, data.classes, share, request.seed);
  } else {
    held_out = new_split(data, share, request, {}, context);
  }
  divide(data, held_out);
}

bool hold_out_anew(TrainingData& data, const TrainingDataRequest& request,
                   std::vector<CopyOf> copies, ThreadPool& pool) {
  Observer quiet;
  TrainingData anew = data;
  anew.train = data.train.whole_source();
  anew.split.seen_in_training = 0;
  std::vector<bool> held_out;
  try {
    held_out = new_split(anew, request.val_split.value_or(kDefaultSplit), request,
                         std::move(copies), {pool, quiet});
  } catch (const InputError&) {
    return false;
  }
  divide(anew, held_out);
  if (anew.split.held_out == data.split.held_out) return false;
  data = std::move(anew);
  return true;
}

Samples without_groups_of(const Samples& train, const Samples& part) {
  if (part.size() == 0) return part;
  const std::unordered_set<std::uint64_t> trained = groups_of(train);
  std::vector<std::uint32_t> kept;
  for (std::uint32_t sample = 0; sample < part.size(); ++sample) {
    if (!trained.contains(part.group(sample))) kept.push_back(sample);
  }
  return part.subset(std::move(kept));
}

}  // namespace flatout::inline data
