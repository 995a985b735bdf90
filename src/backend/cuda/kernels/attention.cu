// cuBLAS multiplies one head of all the samples at a time, so that the tensor cores do the work.
// That head's scores lie in scratch memory, in fp32.

#include "ops/attention.h"

#include "backend/cuda/kernels/common.cuh"

namespace flatout::cuda {
namespace {

using enum AttentionShape::Part;

struct Softmax {
  const StepValues* step;
  int tokens;
  int stride;
  float factor;
  const float* scores;
  void* shares;
  const float* dshares;  // these two are null in the forward direction
  void* dscores;
};

// A warp takes a query.
template <class T>
__global__ void share_attention(Softmax work) {
  for (std::int64_t row = first_warp_row(); row < std::int64_t{work.step->samples} * work.tokens;
       row += warp_row_stride()) {
    const std::int64_t first = row * work.stride + warp_lane();
    const std::int64_t end = row * work.stride + work.tokens;
    float largest = work.scores[row * work.stride];
    for (std::int64_t i = first; i < end; i += kWarp) largest = fmaxf(largest, work.scores[i]);
    largest = warp_reduce(largest, [](float left, float right) { return fmaxf(left, right); });
    const auto odds = [&](std::int64_t i) {
      return expf((work.scores[i] - largest) * work.factor);
    };
    float total = 0;
    float mean = 0;
    for (std::int64_t i = first; i < end; i += kWarp) {
      total += odds(i);
      if (work.dshares != nullptr) mean += odds(i) * work.dshares[i];
    }
    const float inverse = 1 / warp_sum(total);
    if (work.dshares != nullptr) mean = warp_sum(mean) * inverse;
    for (std::int64_t i = first; i < end; i += kWarp) {
      const float share = odds(i) * inverse;
      store<T>(work.shares, i, share);
      if (work.dshares != nullptr)
        store<T>(work.dscores, i, share * (work.dshares[i] - mean) * work.factor);
    }
  }
}

class Heads {
 public:
  Heads(const TensorType& qkv, int heads, Gpu& gpu, const Blas& blas)
      : shape_(qkv, heads),
        dtype_(qkv.dtype),
        samples_(qkv.shape[0]),
        stride_(round_up(shape_.tokens, 8)),
        tf32_(gpu.tf32),
        gpu_(&gpu),
        blas_(&blas) {}

  // Each matrix of scores gets room for fp32.
  std::int64_t square_bytes() const {
    return round_up(samples_ * shape_.tokens * stride_ * 4, 256);
  }

  void forward(const KernelArgs& args) const {
    for (std::int64_t head = 0; head < shape_.heads; ++head) {
      compare(part(args.in(0), kQueries, head), part(args.in(0), kKeys, head),
              square(args, kScores));
      softmax(args, false);
      mix(square(args, kShares), part(args.in(0), kValues, head), result(args.out(0), head));
    }
  }

  void backward(const KernelArgs& args) const {
    const void* qkv = args.in(AttentionGrad::kQkv);
    for (std::int64_t head = 0; head < shape_.heads; ++head) {
      const Matrix dy = result(args.in(AttentionGrad::kDy), head);
      compare(part(qkv, kQueries, head), part(qkv, kKeys, head), square(args, kScores));
      compare(dy, part(qkv, kValues, head), square(args, kDShares));
      softmax(args, true);
      mix(square(args, kDScores), part(qkv, kKeys, head), part(args.out(0), kQueries, head));
      mix(transposed(square(args, kDScores)), part(qkv, kQueries, head),
          part(args.out(0), kKeys, head));
      mix(transposed(square(args, kShares)), dy, part(args.out(0), kValues, head));
    }
  }

 private:
  enum Square { kScores, kShares, kDShares, kDScores };

  static Matrix transposed(Matrix matrix) {
    matrix.transposed = true;
    return matrix;
  }
  Matrix rows_at(const void* tensor, std::int64_t start, std::int64_t stride) const {
    return {static_cast<const std::byte*>(tensor) + start * size_of(dtype_), dtype_, stride, false,
            shape_.tokens * stride};
  }
  Matrix part(const void* qkv, AttentionShape::Part which, std::int64_t head) const {
    return rows_at(qkv, shape_.start_of(which, 0, head), shape_.stride());
  }
  Matrix result(const void* y, std::int64_t head) const {
    return rows_at(y, shape_.result_start(0, head), shape_.width());
  }
  void* place_of(const KernelArgs& args, Square which) const {
    return static_cast<std::byte*>(args.scratch) + which * square_bytes();
  }
  Matrix square(const KernelArgs& args, Square which) const {
    return {place_of(args, which), which == kScores || which == kDShares ? DType::f32 : dtype_,
            stride_, false, shape_.tokens * stride_};
  }

  void compare(const Matrix& left, const Matrix& right, const Matrix& scores) const {
    blas_->multiply_each(samples_, left, transposed(right), scores, shape_.tokens, shape_.tokens,
                         shape_.depth, tf32_);
  }
  void mix(const Matrix& shares, const Matrix& rows, const Matrix& mixed) const {
    blas_->multiply_each(samples_, shares, rows, mixed, shape_.tokens, shape_.depth, shape_.tokens,
                         tf32_);
  }
  void softmax(const KernelArgs& args, bool backward) const {
    launch(*gpu_, FLATOUT_TYPES(share_attention)[type_index(dtype_)],
           blocks_for(*gpu_, samples_ * shape_.tokens * kWarp),
           {args.step, static_cast<int>(shape_.tokens), static_cast<int>(stride_),
            static_cast<float>(shape_.score_factor()), static_cast<float*>(place_of(args, kScores)),
            place_of(args, kShares),
            backward ? static_cast<float*>(place_of(args, kDShares)) : nullptr,
            backward ? place_of(args, kDScores) : nullptr});
  }

  AttentionShape shape_;
  DType dtype_;
  std::int64_t samples_;
  std::int64_t stride_;  // of the scores, which tensor cores want a multiple of 8
  bool tf32_;
  Gpu* gpu_;
  const Blas* blas_;
};

Kernel attention(const Attention& op, const Signature& node, Gpu& gpu, const Blas& blas) {
  const Heads heads(node.inputs[0], op.heads, gpu, blas);
  return {[heads](const KernelArgs& args) { heads.forward(args); }, 2 * heads.square_bytes()};
}

Kernel attention_grad(const AttentionGrad& op, const Signature& node, Gpu& gpu, const Blas& blas) {
  const Heads heads(node.inputs[AttentionGrad::kQkv], op.heads, gpu, blas);
  return {[heads](const KernelArgs& args) { heads.backward(args); }, 4 * heads.square_bytes()};
}

}  // namespace

void add_attention_kernels(KernelTable& table, Gpu& gpu, const Blas& blas) {
  add_kernel(table, attention, gpu, blas);
  add_kernel(table, attention_grad, gpu, blas);
}

}  // namespace flatout::cuda
