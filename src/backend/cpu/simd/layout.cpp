#include "backend/cpu/simd/layout.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/layout.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

constexpr int kSide = kLanes >= 4 ? 4 : 1;

HWY_INLINE void transpose_square(const float* from, std::int64_t from_stride, float* to,
                                 [[maybe_unused]] std::int64_t to_stride) {
#if HWY_TARGET == HWY_SCALAR
  static_cast<void>(from_stride);
  *to = *from;
#else
  const hn::FixedTag<float, kSide> four;
  const auto row = [&](int index) HWY_ATTR { return hn::LoadU(four, from + index * from_stride); };
  const auto even_low = hn::InterleaveLower(four, row(0), row(2));
  const auto even_high = hn::InterleaveUpper(four, row(0), row(2));
  const auto odd_low = hn::InterleaveLower(four, row(1), row(3));
  const auto odd_high = hn::InterleaveUpper(four, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(four, even_low, odd_low), four, to);
  hn::StoreU(hn::InterleaveUpper(four, even_low, odd_low), four, to + to_stride);
  hn::StoreU(hn::InterleaveLower(four, even_high, odd_high), four, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(four, even_high, odd_high), four, to + 3 * to_stride);
#endif
}

}  // namespace

void transpose(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  const std::int64_t whole_rows = rows - rows % kSide;
  const std::int64_t whole_columns = columns - columns % kSide;
  for (std::int64_t column = 0; column < whole_columns; column += kSide) {
    for (std::int64_t row = 0; row < whole_rows; row += kSide) {
      transpose_square(from + row * from_stride + column, from_stride,
                       to + column * to_stride + row, to_stride);
    }
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

void add_to(const float* from, std::int64_t count, float* to) {
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    lanes.store(hn::Add(lanes.load(to + at), lanes.load(from + at)), to + at);
  });
}

void add_scaled(const float* from, float factor, std::int64_t count, float* to) {
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    lanes.store(hn::MulAdd(lanes.load(from + at), splat(factor), lanes.load(to + at)), to + at);
  });
}

void copy_rows(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  for (std::int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    for_each_vector(columns, [&](std::int64_t at, auto lanes)
                                 HWY_ATTR { lanes.store(lanes.load(from + at), to + at); });
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(transpose);
HWY_EXPORT(add_to);
HWY_EXPORT(add_scaled);
HWY_EXPORT(copy_rows);

void transpose(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(transpose)(from, from_stride, rows, columns, to, to_stride);
}

void add_to(const float* from, std::int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(add_to)(from, count, to);
}

void add_scaled(const float* from, float factor, std::int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(add_scaled)(from, factor, count, to);
}

void copy_rows(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(from, from_stride, rows, columns, to, to_stride);
}

}  // namespace flatout::cpu
#endif
