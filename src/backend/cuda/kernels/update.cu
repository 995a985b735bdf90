// The ops that take many fp32 tensors at once. Each is one launch, with a block for each piece.

#include "backend/cuda/kernels/common.cuh"
#include "ops/exchange.h"
#include "ops/update.h"

namespace flatout::cuda {
namespace {

constexpr std::int64_t kPieceElements = 8192;

// A run of up to four tensors of one length, and two numbers that go with them.
struct Piece {
  float* tensors[4];
  std::int64_t count;
  float numbers[2];
};

// `describe` gives the whole tensors of each of `count` groups.
class Pieces {
 public:
  using Describe = std::function<Piece(const KernelArgs&, int group)>;

  Pieces(Gpu& gpu, int count, Describe describe)
      : gpu_(&gpu), count_(count), describe_(std::move(describe)) {}

  // Launches `kernel`, whose arguments have `pieces`. Returns how many there are.
  template <class Arguments>
  int run(const KernelArgs& args, KernelFunction<Arguments> kernel,
          std::type_identity_t<Arguments> work) const {
    std::vector<Piece> pieces;
    for (int group = 0; group < count_; ++group) {
      const Piece whole = describe_(args, group);
      for (std::int64_t first = 0; first < whole.count; first += kPieceElements) {
        Piece& piece = pieces.emplace_back(whole);
        piece.count = std::min(kPieceElements, whole.count - first);
        for (float*& tensor : piece.tensors) tensor = tensor != nullptr ? tensor + first : nullptr;
      }
    }
    work.pieces = list_->holding(*gpu_, pieces);
    if (!pieces.empty()) launch(*gpu_, kernel, static_cast<unsigned>(pieces.size()), work);
    return static_cast<int>(pieces.size());
  }

 private:
  Gpu* gpu_;
  int count_;
  Describe describe_;
  std::shared_ptr<DeviceList> list_ = std::make_shared<DeviceList>();
};

// Groups of `size` neighbouring inputs, from `first` on.
Pieces input_groups(Gpu& gpu, const Signature& node, int first, int size) {
  return {gpu, (node.inputs.size() - first) / size,
          [=, inputs = node.inputs](const KernelArgs& args, int group) {
            Piece piece{{}, inputs[first + group * size].elements(), {}};
            for (int i = 0; i < size; ++i) piece.tensors[i] = args.state(first + group * size + i);
            return piece;
          }};
}

// Brings tensors[1], times a gain, into tensors[0].
struct Blend {
  enum class Kind { copy, weighted_copy, accumulate, average } kind;
  const StepValues* step;
  const std::int32_t* finite = nullptr;
  const Totals* totals = nullptr;
  float log_decay = 0;
  const Piece* pieces = nullptr;
};

// 1 - decay ^ steps, without the cancellation.
__device__ float weight_after(float log_decay, double steps) {
  return -expm1f(static_cast<float>(steps) * log_decay);
}

__global__ void blend_pieces(Blend work) {
  using Kind = Blend::Kind;
  float gain = work.kind == Kind::weighted_copy ? work.step->rank_share : 1;
  if (work.kind == Kind::accumulate) gain = work.step->share;
  if (work.kind == Kind::average) {
    if (*work.finite == 0) return;
    gain =
        weight_after(work.log_decay, 1) / weight_after(work.log_decay, work.totals->applied_steps);
  }
  const bool adds =
      work.kind == Kind::average || (work.kind == Kind::accumulate && work.step->part > 0);
  const Piece piece = work.pieces[blockIdx.x];
  for (std::int64_t i = threadIdx.x; i < piece.count; i += kThreads) {
    const float old = adds ? piece.tensors[0][i] : 0;
    piece.tensors[0][i] =
        old + gain * (piece.tensors[1][i] - (work.kind == Kind::average ? old : 0));
  }
}

Kernel accumulate(const Accumulate& /*op*/, const Signature& node, Gpu& gpu) {
  return {[pieces = input_groups(gpu, node, 0, Accumulate::kPairInputs)](const KernelArgs& args) {
    pieces.run(args, blend_pieces, {Blend::Kind::accumulate, args.step});
  }};
}

Kernel average(const Average& op, const Signature& node, Gpu& gpu) {
  const Pieces pieces = input_groups(gpu, node, Average::kFirstPair, Average::kPairInputs);
  return {[=](const KernelArgs& args) {
    pieces.run(args, blend_pieces,
               {Blend::Kind::average, args.step, args.in<std::int32_t>(Average::kFinite),
                args.in<Totals>(Average::kTotals), static_cast<float>(std::log(op.decay))});
  }};
}

template <class OpType>
Kernel bundle(const OpType& op, const Signature& node, Gpu& gpu) {
  constexpr bool kJoins = std::is_same_v<OpType, Bundle>;
  std::vector<Range> runs;
  const auto count = kJoins ? node.inputs.size() : static_cast<int>(node.outputs.size());
  for (int i = 0; i < count; ++i) {
    const std::int64_t begin = runs.empty() ? 0 : runs.back().end;
    runs.push_back({begin, begin + (kJoins ? node.inputs[i] : node.outputs[i]).elements()});
  }
  const Pieces pieces(gpu, count, [runs](const KernelArgs& args, int i) {
    return kJoins ? Piece{{args.out(0) + runs[i].begin, args.state(i)}, runs[i].size(), {}}
                  : Piece{{args.out(i), args.state(0) + runs[i].begin}, runs[i].size(), {}};
  });
  return {[=](const KernelArgs& args) {
    pieces.run(args, blend_pieces,
               {op.weighted ? Blend::Kind::weighted_copy : Blend::Kind::copy, args.step});
  }};
}

struct Survey {
  float* partials;
  float* norm;  // one of these two is made
  std::int32_t* finite;
  int count = 0;
  const Piece* pieces = nullptr;
};

// Sums squares, or else x - x, which is 0 only for a finite x.
__global__ void survey_pieces(Survey work) {
  const Piece piece = work.pieces[blockIdx.x];
  float sum = 0;
  for (std::int64_t i = threadIdx.x; i < piece.count; i += kThreads) {
    const float value = piece.tensors[0][i];
    sum += work.norm != nullptr ? value * value : value - value;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) work.partials[blockIdx.x] = sum;
}

__global__ void finish_survey(Survey work) {
  float sum = 0;
  for (auto i = static_cast<int>(threadIdx.x); i < work.count; i += kThreads)
    sum += work.partials[i];
  sum = block_sum(sum);
  if (threadIdx.x > 0) return;
  if (work.norm != nullptr) *work.norm = sqrtf(sum);
  if (work.finite != nullptr) *work.finite = sum == 0 ? 1 : 0;
}

template <class OpType>
Kernel survey(const OpType& /*op*/, const Signature& node, Gpu& gpu) {
  constexpr bool kNorm = std::is_same_v<OpType, GlobalNorm>;
  std::int64_t count = 0;
  for (int i = 0; i < node.inputs.size(); ++i)
    count += divide_up(node.inputs[i].elements(), kPieceElements);
  const auto enqueue = [&gpu, pieces = input_groups(gpu, node, 0, 1)](const KernelArgs& args) {
    Survey work{static_cast<float*>(args.scratch), kNorm ? args.out(0) : nullptr,
                kNorm ? nullptr : args.out<std::int32_t>(0)};
    work.count = pieces.run(args, survey_pieces, work);
    launch(gpu, finish_survey, 1, work);
  };
  return {enqueue, count * std::int64_t{sizeof(float)}};
}

struct Optimizing {
  const StepValues* step;
  const std::int32_t* finite;
  const Totals* totals;
  const float* norm;
  const LossScale* scale;
  Optimize::Method method;
  float momentum;
  float log_momentum;
  float log_squares_momentum;
  float epsilon;
  float largest_norm;
  const Piece* pieces = nullptr;  // their numbers are the weight decay and the rate factor
};

__global__ void optimize_pieces(Optimizing work) {
  using Method = Optimize::Method;
  if (*work.finite == 0) return;
  const Piece piece = work.pieces[blockIdx.x];
  float* __restrict__ weights = piece.tensors[Optimize::kWeight];
  const float* __restrict__ gradients = piece.tensors[Optimize::kGradient];
  float* __restrict__ velocities = piece.tensors[Optimize::kVelocity];
  float* __restrict__ squares = piece.tensors[Optimize::kSquares];
  const float factor = gradient_factor(work.largest_norm, work.norm, work.scale);
  const float rate = work.step->learning_rate * piece.numbers[1];
  const float velocity_gain = weight_after(work.log_momentum, 1);
  const float squares_gain = weight_after(work.log_squares_momentum, 1);
  const float velocity_correction = 1 / weight_after(work.log_momentum, work.totals->applied_steps);
  const float squares_correction =
      1 / weight_after(work.log_squares_momentum, work.totals->applied_steps);
#pragma unroll 4
  for (auto i = static_cast<int>(threadIdx.x); i < piece.count; i += kThreads) {
    const float shrink = piece.numbers[0] * weights[i];
    const float gradient = factor * gradients[i] + (work.method == Method::adamw ? 0 : shrink);
    float velocity = velocities[i];
    float change = 0;
    if (squares == nullptr) {
      velocity = work.momentum * velocity + gradient;
      change = work.method == Method::nesterov ? work.momentum * velocity + gradient : velocity;
    } else {
      velocity += velocity_gain * (gradient - velocity);
      squares[i] += squares_gain * (gradient * gradient - squares[i]);
      change =
          velocity * velocity_correction / (sqrtf(squares[i] * squares_correction) + work.epsilon) +
          (work.method == Method::adamw ? shrink : 0);
    }
    velocities[i] = velocity;
    weights[i] -= rate * change;
  }
}

Kernel optimize(const Optimize& op, const Signature& node, Gpu& gpu) {
  const Pieces pieces(
      gpu, op.tensors(), [op, inputs = node.inputs](const KernelArgs& args, int tensor) {
        const auto at = [&](Optimize::TensorInput input) {
          return args.state(Optimize::position(tensor, input));
        };
        return Piece{{at(Optimize::kWeight) + op.first_element[tensor], at(Optimize::kGradient),
                      at(Optimize::kVelocity), at(Optimize::kSquares)},
                     inputs[Optimize::position(tensor, Optimize::kGradient)].elements(),
                     {op.weight_decay[tensor], op.rate_factor[tensor]}};
      });
  return {[=](const KernelArgs& args) {
    pieces.run(
        args, optimize_pieces,
        {args.step, args.in<std::int32_t>(Optimize::kFinite), args.in<Totals>(Optimize::kTotals),
         args.in(Optimize::kNorm), args.in<LossScale>(Optimize::kLossScale), op.method,
         static_cast<float>(op.momentum), static_cast<float>(std::log(op.momentum)),
         static_cast<float>(std::log(op.squares_momentum)), static_cast<float>(op.epsilon),
         op.largest_norm});
  }};
}

struct Tracking {
  const StepValues* step;
  const std::int32_t* finite;
  float log_kept;
  const Piece* pieces = nullptr;  // their first number is a sample's pixels over the replicas
};

__global__ void track_pieces(Tracking work) {
  const Piece piece = work.pieces[blockIdx.x];
  const float count = piece.numbers[0] * static_cast<float>(work.step->samples) /
                      static_cast<float>(work.step->parts);
  if (*work.finite == 0 || count < 2) return;
  const float momentum = weight_after(work.log_kept, work.step->parts);
  for (std::int64_t c = threadIdx.x; c < piece.count; c += kThreads) {
    float& mean = piece.tensors[TrackMoments::kRunningMean][c];
    float& variance = piece.tensors[TrackMoments::kRunningVariance][c];
    mean += momentum * (piece.tensors[TrackMoments::kMean][c] - mean);
    variance +=
        momentum * (piece.tensors[TrackMoments::kVariance][c] * count / (count - 1) - variance);
  }
}

Kernel track_moments(const TrackMoments& op, const Signature& node, Gpu& gpu) {
  using Track = TrackMoments;
  const auto layers = static_cast<int>(op.sample_pixels.size());
  const Pieces pieces(gpu, layers, [op, inputs = node.inputs](const KernelArgs& args, int layer) {
    const int first = Track::position(layer, Track::kRunningMean);
    return Piece{
        {args.state(first), args.state(first + 1), args.state(first + 2), args.state(first + 3)},
        inputs[first].elements(),
        {static_cast<float>(op.sample_pixels[layer]) / static_cast<float>(op.replicas)}};
  });
  return {[=](const KernelArgs& args) {
    pieces.run(args, track_pieces,
               {args.step, args.in<std::int32_t>(Track::kFinite), std::log1p(-op.momentum)});
  }};
}

struct Recording {
  const StepValues* step;
  const std::int32_t* finite;
  LossScale* scale;
  Totals* totals = nullptr;  // if null, the scale is adjusted
  const float* loss = nullptr;
  const float* top1 = nullptr;
};

__global__ void record_step(Recording work) {
  if (threadIdx.x > 0) return;
  if (work.totals == nullptr) {
    work.scale->adjust(*work.finite != 0);
  } else {
    work.totals->count(*work.finite != 0, *work.loss, *work.top1, work.step->samples, work.scale);
  }
}

Kernel tally(const Tally& /*op*/, const Signature& /*node*/, Gpu& gpu) {
  return {[&gpu](const KernelArgs& args) {
    launch(
        gpu, record_step, 1,
        {args.step, args.in<std::int32_t>(Tally::kFinite), args.state<LossScale>(Tally::kLossScale),
         args.state<Totals>(Tally::kTotals), args.in(Tally::kLoss), args.in(Tally::kTop1)});
  }};
}

Kernel adjust_loss_scale(const AdjustLossScale& /*op*/, const Signature& /*node*/, Gpu& gpu) {
  return {[&gpu](const KernelArgs& args) {
    launch(gpu, record_step, 1,
           {args.step, args.in<std::int32_t>(AdjustLossScale::kFinite),
            args.state<LossScale>(AdjustLossScale::kLossScale)});
  }};
}

}  // namespace

void add_update_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, accumulate, gpu);
  add_kernel(table, average, gpu);
  add_kernel(table, bundle<Bundle>, gpu);
  add_kernel(table, bundle<Unbundle>, gpu);
  add_kernel(table, survey<GlobalNorm>, gpu);
  add_kernel(table, survey<AllFinite>, gpu);
  add_kernel(table, optimize, gpu);
  add_kernel(table, track_moments, gpu);
  add_kernel(table, tally, gpu);
  add_kernel(table, adjust_loss_scale, gpu);
}

}  // namespace flatout::cuda
