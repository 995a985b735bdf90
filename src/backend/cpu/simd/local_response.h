#pragma once

#include "base/arithmetic.h"
#include "ops/local_response_norm.h"

// Local response norm and its gradient, on some rows of a tensor. y may be x, and dx may be dy.

namespace flatout::cpu {

// Sums over neighbouring channels are shifted loads from a copy of the row between zeros.
struct Neighbours {
  LocalResponse response;
  std::int64_t channels;
  float* room = nullptr;  // for two such copies

  // Neighbours further off than the row is long are all zeros.
  std::int64_t margin() const { return response.size < channels ? response.size : channels; }
  std::int64_t padded_length() const { return channels + 2 * margin(); }
};

void respond(const Neighbours& neighbours, const float* x, Range rows, float* y);
void respond_backward(const Neighbours& neighbours, const float* x, const float* dy, Range rows,
                      float* dx);

}  // namespace flatout::cpu
