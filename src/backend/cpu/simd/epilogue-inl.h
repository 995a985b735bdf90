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
  bool starts_sums;        // these are the first rows of their chunk
  std::int64_t ahead = 0;  // from these rows to later ones, which it asks memory for as it goes
};

// Adds some rows' share to the sums of their chunk.
template <class Lanes>
HWY_INLINE void add_to_sums(const PartialSums& sums, bool starts, std::int64_t channel, Lanes lanes,
                            Vector first, Vector second) {
  if (!starts) {
    first = hn::Add(first, lanes.load(sums.first + channel));
    second = hn::Add(second, lanes.load(sums.second + channel));
  }
  lanes.store(first, sums.first + channel);
  lanes.store(second, sums.second + channel);
}

// The steps that most layers have, for which the tests for the others are compiled out.
enum class Steps { any, store, gate_and_store, add_gate_and_store, bias_and_store };

template <Steps kSteps>
HWY_INLINE Epilogue with_only(const Epilogue& epilogue) {
  Epilogue known = epilogue;
  if (kSteps == Steps::any || kSteps == Steps::bias_and_store) return known;
  known.bias = nullptr;
  if (kSteps != Steps::add_gate_and_store) known.residual = nullptr;
  known.clamp = Clamp::none;
  return known;
}

template <Summing kSumming, Steps kSteps = Steps::any>
HWY_NOINLINE HWY_FLATTEN void finish_with(const Epilogue& epilogue, const Results& given) {
  // Copies, because vector stores may alias anything and would force reloads.
  const Epilogue e = with_only<kSteps>(epilogue);
  const bool gated = kSteps == Steps::any
                         ? e.gate != nullptr
                         : kSteps == Steps::gate_and_store || kSteps == Steps::add_gate_and_store;
  const float floor = floor_of(e.clamp);
  const float ceiling = ceiling_of(e.clamp);
  const Results results = given;
  for_each_vector(results.channels, [&](std::int64_t column, auto lanes) HWY_ATTR {
    const std::int64_t channel = results.first_channel + column;
    const Vector bias = e.bias != nullptr ? lanes.load(e.bias + channel) : zero();
    const Norm norm(gated && kSteps != Steps::add_gate_and_store ? e.before_gate : Prologue(),
                    channel, lanes);
    const auto finished = [&](int row) HWY_ATTR {
      const std::int64_t at = results.offsets[row] + channel;
      Vector value = lanes.load(results.values + row * results.stride + column);
      if (kSteps == Steps::bias_and_store || e.bias != nullptr) value = hn::Add(value, bias);
      if (kSteps == Steps::add_gate_and_store || e.residual != nullptr)
        value = hn::Add(value, lanes.load(e.residual + at));
      value = kSteps == Steps::bias_and_store ? clip(value, floor, ceiling)
                                              : apply_clamp(value, e.clamp);
      if (!gated) return value;
      const Vector gate = lanes.load(e.gate + at);
      return pass_gate(
          value,
          kSteps != Steps::add_gate_and_store && e.before_gate.terms != nullptr ? norm(gate) : gate,
          e.gated_by);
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
      if (kSumming != Summing::none && kSteps != Steps::any)
        __builtin_prefetch(e.destination + at + results.ahead);
      if (kSumming == Summing::with_norm) __builtin_prefetch(e.norm_x + at + results.ahead);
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
    if (kSumming != Summing::none)
      add_to_sums(e.sums, results.starts_sums, channel, lanes, first, second);
  });
}

// A plain epilogue on sums that are still in registers, which rounds as `finish` does. Rows may
// repeat, so all are read before any is written.
class PlainEnding {
 public:
  explicit PlainEnding(const Epilogue& epilogue)
      : destination_(epilogue.destination),
        bias_(epilogue.bias),
        residual_(epilogue.residual),
        floor_(floor_of(epilogue.clamp)),
        ceiling_(ceiling_of(epilogue.clamp)) {}

  template <int kRows, int kVectors>
  HWY_INLINE void finish(Vector (&sums)[kRows][kVectors], const std::int64_t* offsets,
                         std::int64_t channel) const {
    const auto for_each = [&](const auto& visit) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 32
      for (int i = 0; i < kRows * kVectors; ++i)
        visit(sums[i / kVectors][i % kVectors], i / kVectors, channel + i % kVectors * kLanes);
    };
    if (bias_ != nullptr) {
      for_each([&](Vector& sum, int /*row*/, std::int64_t at)
                   HWY_ATTR { sum = hn::Add(sum, Whole().load(bias_ + at)); });
    }
    if (residual_ != nullptr) {
      for_each([&](Vector& sum, int row, std::int64_t at)
                   HWY_ATTR { sum = hn::Add(sum, Whole().load(residual_ + offsets[row] + at)); });
    }
    if (floor_ == 0) {
      for_each([&](Vector& sum, int /*row*/, std::int64_t /*at*/)
                   HWY_ATTR { sum = clip(sum, 0, ceiling_); });
    }
    float* rows[kRows];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) rows[row] = destination_ + offsets[row];
    for_each([&](Vector& sum, int row, std::int64_t at)
                 HWY_ATTR { Whole().store(sum, rows[row] + at); });
  }

 private:
  float* destination_;
  const float* bias_;
  const float* residual_;
  float floor_;
  float ceiling_;
};

// In unary.cpp, so that it is compiled once for each function.
void finish_with_function(const Epilogue& epilogue, const Results& results);

HWY_INLINE void finish(const Epilogue& epilogue, const Results& results) {
  if (epilogue.function) return finish_with_function(epilogue, results);
  const bool linear =
      epilogue.destination != nullptr && epilogue.bias == nullptr && epilogue.clamp == Clamp::none;
  const bool bare = linear && epilogue.residual == nullptr;
  switch (epilogue.summing) {
    case Summing::none:
      if (bare && epilogue.gate == nullptr)
        return finish_with<Summing::none, Steps::store>(epilogue, results);
      if (epilogue.destination != nullptr && epilogue.gate == nullptr)
        return finish_with<Summing::none, Steps::bias_and_store>(epilogue, results);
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
      if (linear && epilogue.gate != nullptr && epilogue.before_gate.terms == nullptr)
        return finish_with<Summing::with_norm, Steps::add_gate_and_store>(epilogue, results);
      return finish_with<Summing::with_norm>(epilogue, results);
  }
}

// Calls visit(row) for each run of memory that finishing these rows will touch.
template <class Visit>
HWY_INLINE void for_each_touched_row(const Epilogue& epilogue, const std::int64_t* offsets,
                                     int rows, std::int64_t first_channel, const Visit& visit) {
  const auto visit_rows = [&](const float* tensor) HWY_ATTR {
    for (int row = 0; tensor != nullptr && row < rows; ++row)
      visit(tensor + offsets[row] + first_channel);
  };
  visit_rows(epilogue.destination);
  if (epilogue.residual != epilogue.destination) visit_rows(epilogue.residual);
  if (epilogue.gate != epilogue.destination) visit_rows(epilogue.gate);
  if (epilogue.norm_x != epilogue.gate) visit_rows(epilogue.norm_x);
}

// Asks for all of that at once.
HWY_INLINE void prefetch_for(const Epilogue& epilogue, const std::int64_t* offsets, int rows,
                             std::int64_t first_channel, std::int64_t channels) {
  for_each_touched_row(epilogue, offsets, rows, first_channel,
                       [&](const float* row) HWY_ATTR { prefetch(row, channels); });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
