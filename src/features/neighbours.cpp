#include "features/neighbours.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "base/interrupted.h"
#include "features/familiar.h"
#include "ops/conv.h"
#include "runtime/program.h"

namespace flatout::inline features {
namespace {

constexpr std::int64_t kQueryBlock = 256;

// The cosines of a block of queries with a block of candidates, which are the filters of a 1x1
// convolution.
class Cosines {
 public:
  Cosines(std::int64_t width, std::int64_t candidates, ThreadPool& pool)
      : pool_(pool),
        backend_(make_cpu_backend(pool, false)),
        width_(width),
        cosines_(kQueryBlock * candidates) {
    Graph graph{.samples = 1};
    queries_ = graph.declare("queries", {DType::f32, {1, kQueryBlock, 1, width}}, Storage::input);
    candidates_ =
        graph.declare("candidates", {DType::f32, {candidates, 1, 1, width}}, Storage::state);
    products_ = graph.add(Conv(Window()), "cosines", {queries_, candidates_})[0];
    graph.values[products_].storage = Storage::output;
    program_.emplace(std::move(graph), *backend_);
    state_.emplace(*backend_, program_->graph());
    program_->bind(*state_, backend_->allocate(program_->arena_bytes()));
    program_->set_step({1});
  }

  void set_candidates(std::span<const TableRow> rows) {
    const Value& value = program_->graph().values[candidates_];
    state_->write(value.name, value.type, read(rows, value.type));
    program_->run(Phase::prepare);
  }

  // [kQueryBlock][the size of a block of candidates]
  std::span<const float> with(std::span<const TableRow> queries) {
    program_->write(queries_, read(queries, program_->graph().type(queries_)), 1);
    program_->run(Phase::compute);
    program_->read(products_, cosines_.data(), 1);
    return cosines_;
  }

 private:
  const float* read(std::span<const TableRow> rows, const TensorType& type) {
    features_.assign(type.elements(), 0);
    pool_.parallel_for(std::ssize(rows), [&](std::int64_t row, int /*worker*/) {
      const auto own = std::span(features_).subspan(row * width_, width_);
      rows[row].table->read(rows[row].place, own.data());
      normalise(own);
    });
    return features_.data();
  }

  ThreadPool& pool_;
  std::unique_ptr<Backend> backend_;
  std::int64_t width_;
  ValueId queries_ = kNoValue;
  ValueId candidates_ = kNoValue;
  ValueId products_ = kNoValue;
  std::optional<Program> program_;
  std::optional<State> state_;
  std::vector<float> features_;
  std::vector<float> cosines_;
};

void insert(const Neighbour& found, Neighbours& nearest) {
  std::size_t place = kNeighbours - 1;
  for (; place > 0 && nearest[place - 1].distance > found.distance; --place)
    nearest[place] = nearest[place - 1];
  nearest[place] = found;
}

std::span<const TableRow> block_of(const std::vector<TableRow>& all, std::int64_t first,
                                   std::int64_t most) {
  return std::span(all).subspan(first, std::min(most, std::ssize(all) - first));
}

}  // namespace

std::vector<TableRow> rows_of(const std::vector<const FeatureTable*>& tables) {
  std::vector<TableRow> rows;
  for (const FeatureTable* table : tables) {
    for (const std::uint32_t place : table->all()) rows.push_back({table, place});
  }
  return rows;
}

std::vector<Neighbours> nearest_neighbours(const std::vector<TableRow>& queries,
                                           const std::vector<TableRow>& candidates,
                                           Context context) {
  std::vector<Neighbours> nearest(queries.size());
  if (queries.empty() || candidates.empty()) return nearest;
  const std::int64_t width = queries[0].table->width();
  const std::int64_t block =
      std::min(std::ssize(candidates), std::clamp<std::int64_t>(2'000'000 / width, 64, 4096));
  Cosines cosines(width, block, context.pool);
  for (std::int64_t first = 0; first < std::ssize(candidates); first += block) {
    context.observer.progress(
        {.activity = "comparing images", .done = first, .total = std::ssize(candidates)});
    if (context.observer.stop_requested()) throw Interrupted();
    const std::span<const TableRow> others = block_of(candidates, first, block);
    cosines.set_candidates(others);
    for (std::int64_t start = 0; start < std::ssize(queries); start += kQueryBlock) {
      const std::span<const TableRow> some = block_of(queries, start, kQueryBlock);
      const std::span<const float> found = cosines.with(some);
      context.pool.parallel_for(std::ssize(some), [&](std::int64_t query, int /*worker*/) {
        Neighbours& own = nearest[start + query];
        for (std::int64_t other = 0; other < std::ssize(others); ++other) {
          const float distance = 1 - found[query * block + other];
          if (!(distance < own.back().distance) || &others[other].row() == &some[query].row())
            continue;
          insert({std::max(distance, 0.0F), static_cast<std::uint32_t>(first + other)}, own);
        }
      });
    }
  }
  return nearest;
}

}  // namespace flatout::inline features
