#include "onednn_conv.h"

#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>

namespace flatout {
namespace {

using dnnl::memory;

memory::desc nhwc(const Shape& shape) {
  return {
      {shape[0], shape[3], shape[1], shape[2]}, memory::data_type::f32, memory::format_tag::nhwc};
}

// oneDNN 3 dropped the separate descriptor that version 2 wants.
template <class Primitive, class... Hint>
auto describe(const dnnl::engine& engine, const auto& arguments, const Hint&... hint) {
  using Description = typename Primitive::primitive_desc;
  return std::apply(
      [&](const auto&... each) {
#if DNNL_VERSION_MAJOR >= 3
        return Description(engine, each..., hint...);
#else
        return Description(typename Primitive::desc(each...), engine, hint...);
#endif
      },
      arguments);
}

std::function<void()> runner(const dnnl::primitive& primitive, const dnnl::engine& engine,
                             const std::unordered_map<int, memory::desc>& operands) {
  std::unordered_map<int, memory> arguments;
  for (const auto& [role, description] : operands) {
    const memory& tensor = arguments[role] = memory(description, engine);
    std::fill_n(static_cast<float*>(tensor.get_data_handle()), description.get_size() / 4, 0.5F);
  }
  return [=, stream = dnnl::stream(engine)]() mutable {
    primitive.execute(stream, arguments);
    stream.wait();
  };
}

}  // namespace

std::array<std::function<void()>, 3> onednn_convolutions(const Shape& x, const Shape& y,
                                                         const Window& window) {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  const memory::desc weight({y[3], x[3], window.size, window.size}, memory::data_type::f32,
                            memory::format_tag::any);
  const memory::dims stride{window.stride, window.stride};
  const memory::dims padding{window.padding, window.padding};
  const std::tuple layer{
      dnnl::algorithm::convolution_auto, nhwc(x), weight, nhwc(y), stride, padding, padding};
  const auto forward = describe<dnnl::convolution_forward>(
      kEngine, std::tuple_cat(std::tuple{dnnl::prop_kind::forward_training}, layer));
  const auto data = describe<dnnl::convolution_backward_data>(kEngine, layer, forward);
  const auto weights = describe<dnnl::convolution_backward_weights>(kEngine, layer, forward);
  return {runner(dnnl::convolution_forward(forward), kEngine,
                 {{DNNL_ARG_SRC, nhwc(x)},
                  {DNNL_ARG_WEIGHTS, forward.weights_desc()},
                  {DNNL_ARG_DST, nhwc(y)}}),
          runner(dnnl::convolution_backward_data(data), kEngine,
                 {{DNNL_ARG_DIFF_SRC, nhwc(x)},
                  {DNNL_ARG_WEIGHTS, data.weights_desc()},
                  {DNNL_ARG_DIFF_DST, nhwc(y)}}),
          runner(dnnl::convolution_backward_weights(weights), kEngine,
                 {{DNNL_ARG_SRC, nhwc(x)},
                  {DNNL_ARG_DIFF_WEIGHTS, weights.diff_weights_desc()},
                  {DNNL_ARG_DIFF_DST, nhwc(y)}})};
}

}  // namespace flatout
