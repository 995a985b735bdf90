// Carries out an Epilogue. Highway includes this once for each target.
#if defined(FLATOUT_CPU_EPILOGUE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLATOUT_CPU_EPILOGUE_INL
#undef FLATOUT_CPU_EPILOGUE_INL
#else
#define FLATOUT_CPU_EPILOGUE_INL
#endif

#include "backend/cpu/simd/epilogue.h"
#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

// A prologue's batch norm, for one vector of channels.
struct Norm {
  Vector centre = zero();
  Vector factor = zero();
  Vector offset = zero();

  template <class Lanes>
  HWY_INLINE Norm(const Prologue& prologue, std::int64_t channel, Lanes lanes) {
    if (prologue.terms == nullptr) return;
    centre = lanes.load(prologue.terms + channel);
    factor = lanes.load(prologue.terms + prologue.channels + channel);
    offset = lanes.load(prologue.terms + 2 * prologue.channels + channel);
  }
  HWY_INLINE Vector operator()(Vector x) const {
    return hn::MulAdd(hn::Sub(x, centre), factor, offset);
  }
};

// A few rows of results, for some of the channels.
struct Results {
  const float* values;  // the first row's value for `first_channel`
  std::int64_t stride;
  const std::int64_t* offsets;  // where each row starts in the destination
  int rows;
  std::int64_t first_channel;
  std::int64_t channels;
  bool starts_sums;  // these are the first rows of their chunk
};

// The steps that most layers have in training, for which the tests for the others are compiled out.
enum class Steps { any, store, gate_and_store };

template <Steps kSteps>
HWY_INLINE Epilogue with_only(const Epilogue& epilogue) {
  Epilogue known = epilogue;
  if (kSteps == Steps::any) return known;
  known.bias = known.residual = nullptr;
  known.activation = Activation::none;
  return known;
}

template <Summing kSumming, Steps kSteps = Steps::any>
HWY_NOINLINE HWY_FLATTEN void finish_with(const Epilogue& epilogue, const Results& given) {
  // Copies, because vector stores may alias anything and would force reloads.
  const Epilogue e = with_only<kSteps>(epilogue);
  const bool gated = kSteps == Steps::any ? e.gate != nullptr : kSteps == Steps::gate_and_store;
  const Results results = given;
  for_each_vector(results.channels, [&](std::int64_t column, auto lanes) HWY_ATTR {
    const std::int64_t channel = results.first_channel + column;
    const Vector bias = e.bias != nullptr ? lanes.load(e.bias + channel) : zero();
    const Norm norm(kSteps == Steps::store ? Prologue() : e.before_gate, channel, lanes);
    const auto finished = [&](int row) HWY_ATTR {
      const std::int64_t at = results.offsets[row] + channel;
      Vector value = lanes.load(results.values + row * results.stride + column);
      if (e.bias != nullptr) value = hn::Add(value, bias);
      if (e.residual != nullptr) value = hn::Add(value, lanes.load(e.residual + at));
      value = activate(value, e.activation);
      if (!gated) return value;
      const Vector gate = lanes.load(e.gate + at);
      return pass_gate(value, e.before_gate.terms != nullptr ? norm(gate) : gate, e.gated_by);
    };
    Vector centre = zero();
    if (kSumming == Summing::with_norm) centre = lanes.load(e.mean + channel);
    if (kSumming == Summing::moments) {
      if (results.starts_sums) lanes.store(finished(0), e.sums.centre + channel);
      centre = lanes.load(e.sums.centre + channel);
    }
    Vector first = zero();
    Vector second = zero();
    for (int row = 0; row < results.rows; ++row) {
      const std::int64_t at = results.offsets[row] + channel;
      Vector value = finished(row);
      if (kSteps != Steps::any || e.destination != nullptr) lanes.store(value, e.destination + at);
      if (kSumming == Summing::moments) {
        value = hn::Sub(value, centre);
        second = hn::MulAdd(value, value, second);
      } else if (kSumming == Summing::with_norm) {
        second = hn::MulAdd(value, hn::Sub(lanes.load(e.norm_x + at), centre), second);
      }
      first = hn::Add(first, value);
    }
    if (kSumming == Summing::none) return;
    if (!results.starts_sums) {
      first = hn::Add(first, lanes.load(e.sums.first + channel));
      second = hn::Add(second, lanes.load(e.sums.second + channel));
    }
    lanes.store(first, e.sums.first + channel);
    lanes.store(second, e.sums.second + channel);
  });
}

HWY_INLINE void finish(const Epilogue& epilogue, const Results& results) {
  const bool bare = epilogue.destination != nullptr && epilogue.bias == nullptr &&
                    epilogue.residual == nullptr && epilogue.activation == Activation::none;
  switch (epilogue.summing) {
    case Summing::none:
      if (bare && epilogue.gate == nullptr)
        return finish_with<Summing::none, Steps::store>(epilogue, results);
      return finish_with<Summing::none>(epilogue, results);
    case Summing::plain:
      return finish_with<Summing::plain>(epilogue, results);
    case Summing::moments:
      if (bare && epilogue.gate == nullptr)
        return finish_with<Summing::moments, Steps::store>(epilogue, results);
      return finish_with<Summing::moments>(epilogue, results);
    case Summing::with_norm:
      if (bare && epilogue.gate != nullptr)
        return finish_with<Summing::with_norm, Steps::gate_and_store>(epilogue, results);
      return finish_with<Summing::with_norm>(epilogue, results);
  }
}

// Asks for the memory that finishing will touch, so that it arrives during the arithmetic.
HWY_INLINE void prefetch_for(const Epilogue& epilogue, const std::int64_t* offsets, int rows,
                             std::int64_t first_channel, std::int64_t channels) {
  const auto prefetch_rows = [&](const float* tensor) HWY_ATTR {
    if (tensor == nullptr) return;
    for (std::int64_t column = 0; column < channels; column += kLineFloats) {
      for (int row = 0; row < rows; ++row)
        __builtin_prefetch(tensor + offsets[row] + first_channel + column);
    }
  };
  prefetch_rows(epilogue.destination);
  if (epilogue.residual != epilogue.destination) prefetch_rows(epilogue.residual);
  if (epilogue.gate != epilogue.destination) prefetch_rows(epilogue.gate);
  if (epilogue.norm_x != epilogue.gate) prefetch_rows(epilogue.norm_x);
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
