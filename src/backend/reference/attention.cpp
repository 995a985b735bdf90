#include "ops/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

using enum AttentionShape::Part;

// One token of one head: where its parts lie, and how much it attends to each token.
struct Query {
  std::int64_t own;
  std::int64_t keys;
  std::int64_t values;
  std::int64_t result;
  std::vector<double> shares;
};

double dot(const float* left, const float* right, std::int64_t count) {
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += double{left[i]} * right[i];
  return sum;
}

template <class Visit>
void for_each_query(const AttentionShape& shape, const Call& call, const Visit& visit) {
  const float* qkv = call.args.in(0);
  for (std::int64_t index = 0; index < call.samples() * shape.heads * shape.tokens; ++index) {
    const std::int64_t token = index % shape.tokens;
    const std::int64_t head = index / shape.tokens % shape.heads;
    const std::int64_t sample = index / shape.tokens / shape.heads;
    Query query{shape.start_of(kQueries, sample, head) + token * shape.stride(),
                shape.start_of(kKeys, sample, head), shape.start_of(kValues, sample, head),
                shape.result_start(sample, head) + token * shape.width()};
    for (std::int64_t key = 0; key < shape.tokens; ++key) {
      query.shares.push_back(shape.score_factor() * dot(qkv + query.own,
                                                        qkv + query.keys + key * shape.stride(),
                                                        shape.depth));
    }
    const double largest = std::ranges::max(query.shares);
    for (double& share : query.shares) share = std::exp(share - largest);
    const double total = std::accumulate(query.shares.begin(), query.shares.end(), 0.0);
    for (double& share : query.shares) share /= total;
    visit(query);
  }
}

void attention(const Attention& op, const Call& call) {
  const AttentionShape shape(call.inputs[0], op.heads);
  for_each_query(shape, call, [&](const Query& query) {
    for (std::int64_t c = 0; c < shape.depth; ++c) {
      double sum = 0;
      for (std::int64_t key = 0; key < shape.tokens; ++key)
        sum += query.shares[key] * call.args.in(0)[query.values + key * shape.stride() + c];
      call.args.out(0)[query.result + c] = static_cast<float>(sum);
    }
  });
}

void attention_grad(const AttentionGrad& op, const Call& call) {
  const AttentionShape shape(call.inputs[AttentionGrad::kQkv], op.heads);
  const float* qkv = call.args.in(AttentionGrad::kQkv);
  std::vector<double> sums(Rows(call.outputs[0], call).elements());
  for_each_query(shape, call, [&](const Query& query) {
    const float* dy = call.args.in(AttentionGrad::kDy) + query.result;
    std::vector<double> dshares(shape.tokens);
    for (std::int64_t key = 0; key < shape.tokens; ++key)
      dshares[key] = dot(dy, qkv + query.values + key * shape.stride(), shape.depth);
    const double mean =
        std::inner_product(dshares.begin(), dshares.end(), query.shares.begin(), 0.0);
    for (std::int64_t key = 0; key < shape.tokens; ++key) {
      const double dscore = query.shares[key] * (dshares[key] - mean) * shape.score_factor();
      for (std::int64_t c = 0; c < shape.depth; ++c) {
        const std::int64_t at = key * shape.stride() + c;
        sums[query.own + c] += dscore * qkv[query.keys + at];
        sums[query.keys + at] += dscore * qkv[query.own + c];
        sums[query.values + at] += query.shares[key] * dy[c];
      }
    }
  });
  std::copy(sums.begin(), sums.end(), call.args.out(0));
}

}  // namespace

void add_attention_kernels(KernelTable& table) {
  add_plain_kernel(table, attention);
  add_plain_kernel(table, attention_grad);
}

}  // namespace flatout::reference
