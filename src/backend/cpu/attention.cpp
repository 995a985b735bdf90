// A task packs one head's keys and values, and takes its queries through them a block at a time.
// So the only scores that exist are those of a block, which stay in the cache.

#include "ops/attention.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/layout.h"
#include "backend/cpu/simd/row_norms.h"
#include "backend/cpu/simd/tiles.h"

namespace flatout::cpu {
namespace {

using enum AttentionShape::Part;

// The two directions' products. A *head matrix* is [tokens][depth] with any stride, and a *block*
// is [queries][tokens] in scratch memory.
class HeadProducts {
 public:
  explicit HeadProducts(const AttentionShape& shape)
      : tokens_(shape.tokens),
        depth_(shape.depth),
        padded_(round_up(tokens_, panel_.lanes)),
        factor_(static_cast<float>(shape.score_factor())) {}

  std::int64_t packed_floats() const { return padded_ * round_up(depth_, panel_.lanes); }
  std::int64_t block_stride() const { return apart(padded_); }
  ScoreRows scores(float* block, std::int64_t queries) const {
    return {block, block_stride(), queries, tokens_, factor_};
  }

  void pack_transposed(const float* matrix, std::int64_t stride, float* packed) const {
    for (std::int64_t first = 0; first < tokens_; first += panel_.width) {
      const std::int64_t count = std::min<std::int64_t>(panel_.width, tokens_ - first);
      const std::int64_t width = round_up(count, panel_.lanes);
      if (count < width) std::fill_n(packed + first * depth_, width * depth_, 0.0F);
      transpose(matrix + first * stride, stride, count, depth_, packed + first * depth_, width);
    }
  }

  // block = rows . (a matrix from pack_transposed)
  void make_block(const float* rows, std::int64_t stride, std::int64_t queries, const float* packed,
                  float* block) const {
    multiply({rows, stride, 1, packed, 0, block, block_stride(), queries, padded_, depth_});
  }

  // rows = block . (a matrix from pack_rows)
  void mix(const float* block, std::int64_t queries, const float* packed, float* rows,
           std::int64_t stride) const {
    multiply({block, block_stride(), 1, packed, 0, rows, stride, queries, depth_, tokens_});
  }

  // sums[tokens][depth] (+)= transposed block . rows
  void gather(const float* block, std::int64_t queries, const float* rows, float* sums,
              bool adds) const {
    multiply(
        {block, 1, block_stride(), rows, depth_, sums, depth_, tokens_, depth_, queries, adds});
  }

 private:
  PanelShape panel_ = panel_shape();
  std::int64_t tokens_;
  std::int64_t depth_;
  std::int64_t padded_;
  float factor_;
};

Kernel attention(const Attention& op, const Signature& node, Workers workers) {
  constexpr std::int64_t kBlockQueries = 4 * kTileRows;
  const AttentionShape shape(node.inputs[0], op.heads);
  const HeadProducts products(shape);
  // With fewer heads than workers, several tasks share a head.
  const std::int64_t parts =
      std::min(divide_up(workers.count(), node.inputs[0].shape[0] * shape.heads),
               divide_up(shape.tokens, kBlockQueries));
  ScratchLayout scratch;
  const Region<float> all_keys = scratch.add(products.packed_floats(), workers.count());
  const Region<float> all_values = scratch.add(products.packed_floats(), workers.count());
  const Region<float> blocks =
      scratch.add(kBlockQueries * products.block_stride(), workers.count());
  const auto enqueue = [=](const KernelArgs& args) {
    workers.run(args.step->samples * shape.heads * parts, [&](std::int64_t task, int worker) {
      const std::int64_t sample = task / parts / shape.heads;
      const std::int64_t head = task / parts % shape.heads;
      const auto input = [&](auto part) { return args.in(0) + shape.start_of(part, sample, head); };
      float* keys = all_keys.in(args, worker);
      float* values = all_values.in(args, worker);
      float* block = blocks.in(args, worker);
      products.pack_transposed(input(kKeys), shape.stride(), keys);
      pack_rows(input(kValues), shape.stride(), shape.tokens, shape.depth, values);
      const Range own = part_of(shape.tokens, parts, task % parts, kTileRows);
      for (std::int64_t first = own.begin; first < own.end; first += kBlockQueries) {
        const std::int64_t queries = std::min(kBlockQueries, own.end - first);
        products.make_block(input(kQueries) + first * shape.stride(), shape.stride(), queries, keys,
                            block);
        softmax_rows(products.scores(block, queries));
        products.mix(block, queries, values,
                     args.out(0) + shape.result_start(sample, head) + first * shape.width(),
                     shape.width());
      }
    });
  };
  return {enqueue, scratch.bytes()};
}

class HeadGradient {
 public:
  HeadGradient(const AttentionShape& shape, ScratchLayout& scratch, Workers workers)
      : shape_(shape),
        products_(shape),
        matrices_(scratch.add(products_.packed_floats(), kMatrices * workers.count())),
        blocks_(scratch.add(kBlockQueries * products_.block_stride(), 2 * workers.count())) {}

  void run(const KernelArgs& args, std::int64_t sample, std::int64_t head, int worker) const {
    const std::int64_t tokens = shape_.tokens;
    const std::int64_t depth = shape_.depth;
    const std::int64_t stride = shape_.stride();
    const auto input = [&](auto part) {
      return args.in(AttentionGrad::kQkv) + shape_.start_of(part, sample, head);
    };
    const auto output = [&](auto part) {
      return args.out(0) + shape_.start_of(part, sample, head);
    };
    const auto own = [&](Matrix matrix) { return matrices_.in(args, worker * kMatrices + matrix); };
    products_.pack_transposed(input(kKeys), stride, own(kKeysAcross));
    products_.pack_transposed(input(kValues), stride, own(kValuesAcross));
    pack_rows(input(kKeys), stride, tokens, depth, own(kKeysDown));
    copy_rows(input(kQueries), stride, tokens, depth, own(kOwnQueries), depth);
    copy_rows(args.in(AttentionGrad::kDy) + shape_.result_start(sample, head), shape_.width(),
              tokens, depth, own(kOwnDy), depth);
    float* shares = blocks_.in(args, 2 * worker);
    float* gradients = blocks_.in(args, 2 * worker + 1);
    const std::int64_t blocks = divide_up(tokens, kBlockQueries);
    for (std::int64_t block = 0; block < blocks; ++block) {
      const Range rows = part_of(tokens, blocks, block, kTileRows);
      const float* queries = own(kOwnQueries) + rows.begin * depth;
      const float* dy = own(kOwnDy) + rows.begin * depth;
      products_.make_block(queries, depth, rows.size(), own(kKeysAcross), shares);
      softmax_rows(products_.scores(shares, rows.size()));
      products_.gather(shares, rows.size(), dy, own(kDValues), block > 0);
      products_.make_block(dy, depth, rows.size(), own(kValuesAcross), gradients);
      softmax_grad_rows(products_.scores(shares, rows.size()), gradients);
      products_.gather(gradients, rows.size(), queries, own(kDKeys), block > 0);
      products_.mix(gradients, rows.size(), own(kKeysDown), output(kQueries) + rows.begin * stride,
                    stride);
    }
    copy_rows(own(kDKeys), depth, tokens, depth, output(kKeys), stride);
    copy_rows(own(kDValues), depth, tokens, depth, output(kValues), stride);
  }

 private:
  // A block is also the depth of two products, which a short one would make slow.
  static constexpr std::int64_t kBlockQueries = 16 * kTileRows;
  enum Matrix { kKeysAcross, kValuesAcross, kKeysDown, kOwnQueries, kOwnDy, kDKeys, kDValues };
  static constexpr int kMatrices = kDValues + 1;

  AttentionShape shape_;
  HeadProducts products_;
  Region<float> matrices_;
  Region<float> blocks_;
};

Kernel attention_grad(const AttentionGrad& op, const Signature& node, Workers workers) {
  ScratchLayout scratch;
  const HeadGradient gradient({node.inputs[AttentionGrad::kQkv], op.heads}, scratch, workers);
  const auto enqueue = [=](const KernelArgs& args) {
    workers.run(std::int64_t{args.step->samples} * op.heads, [&](std::int64_t task, int worker) {
      gradient.run(args, task / op.heads, task % op.heads, worker);
    });
  };
  return {enqueue, scratch.bytes(), {{AttentionGrad::kQkv, 0}}};
}

}  // namespace

void add_attention_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, attention);
  add_kernel(table, workers, attention_grad);
}

}  // namespace flatout::cpu
