#pragma once

#include <memory>
#include <optional>

#include "backend/cpu/channel_sums.h"
#include "backend/cpu/simd/windows.h"

namespace flatout::cpu {

// A convolution layer, in the terms of its forward pass.
struct ConvShape {
  Sliding sliding;
  std::int64_t batch;
  std::int64_t filters;
  std::int64_t groups;
  int winograd_tile = 0;        // the side of a patch of outputs; 0: another method
  std::optional<Clamp> before;  // set if x goes through a batch norm
  FusedFunction function_before;
  bool has_factors = false;
  bool by_strassen = false;

  ConvShape(const Window& window, int group_count, const Shape& x, const Shape& y)
      : sliding(window, x, y), batch(x[0]), filters(y[3]), groups(group_count) {}
  Image x() const { return {sliding.height, sliding.width, sliding.channels}; }
  Image y() const { return {sliding.output_height, sliding.output_width, filters}; }
  std::int64_t group_channels() const { return sliding.channels / groups; }
  std::int64_t group_filters() const { return filters / groups; }
  std::int64_t filter_length() const { return sliding.patch_length() / groups; }
  Prologue prologue(const float* terms) const {
    return {terms, sliding.channels, before.value_or(Clamp::none), function_before};
  }
  bool has_prologue() const { return before || has_factors; }
  // Copies part of x through the prologue. That is the input at `terms`, or the factors after it.
  void read_through_prologue(const KernelArgs& args, int terms, Range rows, Range columns,
                             float* to, std::int64_t stride) const;
  // Whether x and y fit in the last cache, where the layers around this one leave and find them.
  bool is_cached() const {
    constexpr std::int64_t kCachedFloats = 2'000'000;
    return batch * (sliding.height * sliding.width * sliding.channels +
                    sliding.output_height * sliding.output_width * filters) <=
           kCachedFloats;
  }
  // One filter for each channel. With more, the groups go through the direct method.
  bool is_depthwise() const {
    return groups > 1 && groups == sliding.channels && groups == filters;
  }
};

enum class Direction { forward, data_gradient };

// One way to compute y from x, or dx from dy.
class Convolution {
 public:
  virtual ~Convolution() = default;

  virtual std::int64_t packed_floats() const = 0;
  virtual void pack(const float* weight, float* packed) const = 0;

  // Uses the weights at args.packed, and any terms at Conv's position. Returns the number of chunks
  // it left in sums().
  virtual std::int64_t run(const KernelArgs& args, const float* source,
                           const Epilogue& epilogue) const = 0;
  virtual const ChannelSums& sums() const = 0;
};

Packing packing_of(const std::shared_ptr<Convolution>& convolution, int weight);

std::shared_ptr<Convolution> make_direct_convolution(const ConvShape& shape, Direction direction,
                                                     ScratchLayout& scratch, Workers workers);
std::shared_ptr<Convolution> make_winograd_convolution(const ConvShape& shape, Direction direction,
                                                       ScratchLayout& scratch, Workers workers);
std::shared_ptr<Convolution> make_strassen_convolution(const ConvShape& shape, Direction direction,
                                                       ScratchLayout& scratch, Workers workers);
std::shared_ptr<Convolution> make_depthwise_convolution(const ConvShape& shape, Direction direction,
                                                        ScratchLayout& scratch, Workers workers);

// These take ConvWeightGrad's inputs.
Kernel make_direct_weight_grad(const ConvShape& shape, Workers workers);
Kernel make_winograd_weight_grad(const ConvShape& shape, Workers workers);
Kernel make_depthwise_weight_grad(const ConvShape& shape, Workers workers);

// The cheapest ConvShape::winograd_tile, by a rule that depends on the shape alone.
int best_winograd_tile(const ConvShape& shape);
// Likewise. The batch size has no say, so that it does not change the rounding.
bool suits_strassen(const ConvShape& shape);

// Packs one tap of the window as one panel: `columns` of the destination's channels, with the
// source's channels as the depth. All of these are of one group, whose filters start at `weight`.
void pack_tap(const ConvShape& shape, Direction direction, const float* weight, int tap,
              Range columns, float* panel);

}  // namespace flatout::cpu
