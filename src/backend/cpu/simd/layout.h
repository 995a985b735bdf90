#pragma once

#include <cstdint>

namespace flatout::cpu {

// to[column][row] = from[row][column]
void transpose(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride);

// to += from * factor
void add_scaled(const float* from, float factor, std::int64_t count, float* to);

// Copies a matrix of `rows` by `columns`.
void copy_rows(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride);

// to += from
void add_to(const float* from, std::int64_t count, float* to);

}  // namespace flatout::cpu
