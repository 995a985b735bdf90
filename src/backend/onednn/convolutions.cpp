// bf16 convolutions through oneDNN. Each task gives a few samples to a single-threaded primitive,
// so that our pool stays the only one at work.

#include <omp.h>

#include <cstring>
#include <oneapi/dnnl/dnnl.hpp>

#include "backend/cpu/bf16_module.h"
#include "backend/cpu/scratch.h"
#include "base/half.h"
#include "ops/conv.h"

namespace flatout::cpu {
namespace {

using dnnl::memory;
using Type = memory::data_type;
using Tag = memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

class SingleThreaded {
 public:
  SingleThreaded() { omp_set_num_threads(1); }
  ~SingleThreaded() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

memory::desc nhwc(const Shape& shape, Type type = Type::bf16, Tag tag = Tag::nhwc) {
  return {{shape[0], shape[3], shape[1], shape[2]}, type, tag};
}

memory at(const memory::desc& layout, const void* data) {
  return {layout, engine(), const_cast<void*>(data)};
}

void execute(const dnnl::primitive& primitive, const std::unordered_map<int, memory>& operands) {
  const SingleThreaded scope;
  thread_local dnnl::stream stream(engine());
  primitive.execute(stream, operands);
  stream.wait();
}

dnnl::reorder reorder_between(const memory::desc& from, const memory::desc& to) {
  return dnnl::reorder::primitive_desc(engine(), from, engine(), to);
}

std::int64_t largest_divisor(std::int64_t of, std::int64_t most) {
  std::int64_t divisor = std::clamp<std::int64_t>(most, 1, of);
  while (of % divisor != 0) --divisor;
  return divisor;
}

// The layer, for `rows` samples at a time.
struct Layer {
  memory::desc x;
  memory::desc y;
  Shape weight;
  memory::dims stride;
  memory::dims padding;
  std::int64_t rows;

  Layer(const Window& window, Shape input, Shape output, std::int64_t samples)
      : weight{output[3], window.size, window.size, input[3]},
        stride(2, window.stride),
        padding(2, window.padding),
        rows(samples) {
    input[0] = output[0] = rows;
    x = nhwc(input);
    y = nhwc(output);
  }

  // Enough pixels that reading the weights is not the limit.
  static std::int64_t rows_for(const TensorType& y, int threads) {
    return largest_divisor(y.shape[0], std::min(512 / y.sample_pixels(), y.shape[0] / threads));
  }

  // oneDNN 3 dropped the separate descriptor that version 2 wants.
  template <class Primitive, class... Head>
  auto describe(const std::tuple<Head...>& head, const auto&... hint) const {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    using Description = typename Primitive::primitive_desc;
    return std::apply(
        [&](const auto&... each) {
#if DNNL_VERSION_MAJOR >= 3
          return Description(engine(), each..., y, stride, padding, padding, hint..., attributes);
#else
          return Description(typename Primitive::desc(each..., y, stride, padding, padding),
                             attributes, engine(), hint...);
#endif
        },
        head);
  }

  auto forward(const memory::desc& bias = {}) const {
    return describe<dnnl::convolution_forward>(
        std::tuple{dnnl::prop_kind::forward_training, dnnl::algorithm::convolution_direct, x,
                   nhwc(weight, Type::bf16, Tag::any), bias});
  }

  template <class Primitive>
  auto backward(Type weight_type) const {
    return describe<Primitive>(
        std::tuple{dnnl::algorithm::convolution_direct, x, nhwc(weight, weight_type, Tag::any)},
        forward());
  }
};

memory rows_of(const memory::desc& layout, const void* tensor, std::int64_t task) {
  return at(layout, static_cast<const std::byte*>(tensor) + task * layout.get_size());
}

// For the two directions that read their input 0 and the weight, and write their output 0.
template <class Primitive>
Kernel convolving(const typename Primitive::primitive_desc& description, const Layer& layer,
                  const memory::desc& bias, ThreadPool& pool) {
  constexpr bool kForward = std::is_same_v<Primitive, dnnl::convolution_forward>;
  constexpr int kWeight = 1;
  const memory::desc packed = description.weights_desc();
  const memory::desc room = description.scratchpad_desc();
  ScratchLayout scratch;
  const auto rooms = scratch.add<std::byte>(room.get_size(), pool.size());
  const auto enqueue = [=, &pool, primitive = Primitive(description)](const KernelArgs& args) {
    pool.parallel_for(
        divide_up(args.step->samples, layer.rows), [&](std::int64_t task, int worker) {
          execute(primitive, {{kForward ? DNNL_ARG_SRC : DNNL_ARG_DIFF_DST,
                               rows_of(kForward ? layer.x : layer.y, args.inputs[0], task)},
                              {kForward ? DNNL_ARG_DST : DNNL_ARG_DIFF_SRC,
                               rows_of(kForward ? layer.y : layer.x, args.outputs[0], task)},
                              {DNNL_ARG_WEIGHTS, at(packed, args.packed)},
                              {DNNL_ARG_BIAS, at(bias, args.in(Conv::kBias))},
                              {DNNL_ARG_SCRATCHPAD, at(room, rooms.in(args, worker))}});
        });
  };
  const memory::desc plain = nhwc(layer.weight);
  const auto pack = [=, reorder = reorder_between(plain, packed)](const KernelArgs& args) {
    execute(reorder, {{DNNL_ARG_FROM, at(plain, args.inputs[kWeight])},
                      {DNNL_ARG_TO, at(packed, args.packed)}});
  };
  return {enqueue,
          scratch.bytes(),
          {},
          Packing{kWeight, static_cast<std::int64_t>(packed.get_size()), pack}};
}

void clear_unfilled(const KernelArgs& args, int position, const TensorType& type) {
  const std::int64_t filled = type.bytes() / type.shape[0] * args.step->samples;
  std::memset(args.state<std::byte>(position) + filled, 0, type.bytes() - filled);
}

Kernel weight_grad(const ConvWeightGrad& op, const Signature& node, ThreadPool& pool) {
  const TensorType x = node.inputs[ConvWeightGrad::kX];
  const TensorType dy = node.inputs[ConvWeightGrad::kDy];
  const std::int64_t parts = largest_divisor(x.shape[0], pool.size());
  const Layer layer(op.window, x.shape, dy.shape, x.shape[0] / parts);
  const auto description = layer.backward<dnnl::convolution_backward_weights>(Type::f32);
  const memory::desc blocked = description.diff_weights_desc();
  const memory::desc plain = nhwc(layer.weight, Type::f32);
  const memory::desc room = description.scratchpad_desc();
  const std::int64_t elements = node.outputs[0].elements();
  ScratchLayout scratch;
  const auto rooms = scratch.add<std::byte>(room.get_size(), parts);
  const auto raw = scratch.add<std::byte>(blocked.get_size(), parts);
  const auto sums = scratch.add(elements, parts);
  const auto enqueue = [=, &pool, primitive = dnnl::convolution_backward_weights(description),
                        reorder = reorder_between(blocked, plain)](const KernelArgs& args) {
    clear_unfilled(args, ConvWeightGrad::kX, x);
    clear_unfilled(args, ConvWeightGrad::kDy, dy);
    pool.parallel_for(parts, [&](std::int64_t part, int /*worker*/) {
      const memory result = at(blocked, raw.in(args, part));
      execute(primitive,
              {{DNNL_ARG_SRC, rows_of(layer.x, args.inputs[ConvWeightGrad::kX], part)},
               {DNNL_ARG_DIFF_DST, rows_of(layer.y, args.inputs[ConvWeightGrad::kDy], part)},
               {DNNL_ARG_DIFF_WEIGHTS, result},
               {DNNL_ARG_SCRATCHPAD, at(room, rooms.in(args, part))}});
      execute(reorder, {{DNNL_ARG_FROM, result}, {DNNL_ARG_TO, at(plain, sums.in(args, part))}});
    });
    pool.parallel_for(pool.size(), [&](std::int64_t task, int /*worker*/) {
      const Range range = part_of(elements, pool.size(), task);
      auto* dw = args.out<BFloat16>(0);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        float sum = 0;
        for (std::int64_t part = 0; part < parts; ++part) sum += sums.in(args, part)[i];
        dw[i] = BFloat16::nearest(sum);
      }
    });
  };
  return {enqueue, scratch.bytes()};
}

Kernel make_convolution(const Signature& node, ThreadPool& pool) {
  const SingleThreaded scope;
  const TensorType& from = node.inputs[0];
  const TensorType& to = node.outputs[0];
  if (const auto* conv = dynamic_cast<const Conv*>(&node.op)) {
    const Layer layer(conv->window, from.shape, to.shape, Layer::rows_for(to, pool.size()));
    const memory::desc bias = node.inputs.has(Conv::kBias)
                                  ? memory::desc({to.channels()}, Type::f32, Tag::a)
                                  : memory::desc();
    return convolving<dnnl::convolution_forward>(layer.forward(bias), layer, bias, pool);
  }
  if (const auto* grad = dynamic_cast<const ConvDataGrad*>(&node.op)) {
    using Primitive = dnnl::convolution_backward_data;
    const Layer layer(grad->window, to.shape, from.shape, Layer::rows_for(from, pool.size()));
    return convolving<Primitive>(layer.backward<Primitive>(Type::bf16), layer, {}, pool);
  }
  return weight_grad(dynamic_cast<const ConvWeightGrad&>(node.op), node, pool);
}

}  // namespace

extern "C" MakeBf16Convolution flatout_onednn() {
  // Each instruction set's value has the bits of those that it includes.
  const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  const bool able = (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
  return able ? make_convolution : nullptr;
}

}  // namespace flatout::cpu
