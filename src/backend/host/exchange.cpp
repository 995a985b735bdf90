#include "ops/exchange.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/host/plain_kernel.h"

namespace flatout::inline backend {
namespace {

float* copy_weighted(const float* from, std::int64_t count, bool weighted, const Call& call,
                     float* to) {
  if (!weighted) return std::copy_n(from, count, to);
  return std::transform(from, from + count, to, [share = call.args.step->rank_share](float value) {
    return value * share;
  });
}

void bundle(const Bundle& op, const Call& call) {
  float* to = call.args.out(0);
  for (int position = 0; position < call.inputs.size(); ++position) {
    to = copy_weighted(call.args.in(position), call.inputs[position].elements(), op.weighted, call,
                       to);
  }
}

void unbundle(const Unbundle& op, const Call& call) {
  const float* from = call.args.in(0);
  for (std::size_t position = 0; position < op.types.size(); ++position) {
    copy_weighted(from, op.types[position].elements(), op.weighted, call, call.args.out(position));
    from += op.types[position].elements();
  }
}

void pad_rows(const PadRows& /*op*/, const Call& call) {
  const std::int64_t filled = call.samples() * call.inputs[0].sample_elements();
  std::fill(std::copy_n(call.args.in(0), filled, call.args.out(0)),
            call.args.out(0) + call.inputs[0].elements(), 0.0F);
}

void merge_moments(const MergeMoments& /*op*/, const Call& call) {
  const std::int64_t channels = call.outputs[0].elements();
  const std::int64_t ranks = call.inputs[MergeMoments::kShares].elements();
  const float* shares = call.args.in(MergeMoments::kShares);
  for (std::int64_t c = 0; c < channels; ++c) {
    const auto moment = [&](std::int64_t rank, int which) -> double {
      return call.args.in(MergeMoments::kMoments)[(2 * rank + which) * channels + c];
    };
    double mean = 0;
    for (std::int64_t rank = 0; rank < ranks; ++rank) mean += shares[rank] * moment(rank, 0);
    double variance = 0;
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      variance += shares[rank] * (moment(rank, 1) + std::pow(moment(rank, 0) - mean, 2));
    }
    call.args.out(0)[c] = static_cast<float>(mean);
    call.args.out(1)[c] = static_cast<float>(variance);
  }
}

}  // namespace

void add_exchange_kernels(KernelTable& table) {
  add_plain_kernel(table, bundle);
  add_plain_kernel(table, unbundle);
  add_plain_kernel(table, pad_rows);
  add_plain_kernel(table, merge_moments);
}

}  // namespace flatout::inline backend
