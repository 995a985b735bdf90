// Winograd's matrices, along one axis. Highway includes this once for each target.
#if defined(FLATOUT_CPU_WINOGRAD_FORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLATOUT_CPU_WINOGRAD_FORMS_INL
#undef FLATOUT_CPU_WINOGRAD_FORMS_INL
#else
#define FLATOUT_CPU_WINOGRAD_FORMS_INL
#endif

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

// Each transform is one small matrix, applied down and then across. They all follow from the
// points at which polynomials are evaluated: 0, one or two pairs of opposite sign, and infinity.
// 5/8 and 3/2 round less than the usual 1 and 2.
template <int kWindow, int kPatch>
struct Form {
  static constexpr int kSize = kWindow;
  static constexpr int kTile = kPatch;
  static constexpr int kSide = kSize + kTile - 1;
  static constexpr int kPairs = kSide / 2 - 1;

  static constexpr float point(int pair) { return kPairs == 1 ? 1 : pair == 0 ? 0.625F : 1.5F; }
  static constexpr float power(int pair, int exponent) {
    return exponent == 0 ? 1 : point(pair) * power(pair, exponent - 1);
  }
  // Lagrange's denominators, inverted.
  static constexpr float scale_at_zero() {
    return kPairs == 1 ? 1 : 1 / (power(0, 2) * power(1, 2));
  }
  static constexpr float scale(int pair) {
    return 0.5F / (kPairs == 1 ? 1 : power(pair, 2) * (power(pair, 2) - power(1 - pair, 2)));
  }
};

HWY_INLINE Vector times(float factor, Vector value) {
  return factor == 1 ? value : hn::Mul(splat(factor), value);
}

HWY_INLINE Vector plus_times(Vector sum, float factor, Vector value) {
  return factor == 1 ? hn::Add(sum, value) : hn::MulAdd(splat(factor), value, sum);
}

template <class F>
struct InputTransform {
  static constexpr int kIn = F::kSide;
  static constexpr int kOut = F::kSide;
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    if constexpr (F::kPairs == 1) {
      out[0] = hn::Sub(in[0], in[2]);
      out[1] = hn::Add(in[2], in[1]);
      out[2] = hn::Sub(in[2], in[1]);
      out[3] = hn::Sub(in[3], in[1]);
    } else {
      constexpr float kSquares[2]{F::power(0, 2), F::power(1, 2)};
      constexpr float kPoints[2]{F::point(0), F::point(1)};
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        out[5 * i] = plus_times(plus_times(in[4 + i], -kSquares[0] - kSquares[1], in[2 + i]),
                                kSquares[0] * kSquares[1], in[i]);
        const Vector even = hn::NegMulAdd(splat(kSquares[1 - i]), in[2], in[4]);
        const Vector odd = hn::NegMulAdd(splat(kSquares[1 - i]), in[1], in[3]);
        out[1 + 2 * i] = hn::MulAdd(splat(kPoints[i]), odd, even);
        out[2 + 2 * i] = hn::NegMulAdd(splat(kPoints[i]), odd, even);
      }
    }
  }
};

// What each of kTerms coefficients is multiplied by, at each pair's positive point.
template <class F, int kTerms, bool kScaled>
struct Factors {
  float at_zero = kScaled ? F::scale_at_zero() : 1;
  float at[F::kPairs][kTerms]{};

  constexpr Factors() {
    for (int i = 0; i < F::kPairs * kTerms; ++i) {
      at[i / kTerms][i % kTerms] =
          F::power(i / kTerms, i % kTerms) * (kScaled ? F::scale(i / kTerms) : 1);
    }
  }
};

// A polynomial's values: for output gradients, and scaled for weights.
template <class F, int kTerms, bool kScaled>
struct Evaluation {
  static constexpr int kIn = kTerms;
  static constexpr int kOut = F::kSide;
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    static constexpr Factors<F, kTerms, kScaled> kFactors;
    out[0] = times(kFactors.at_zero, in[0]);
    out[kOut - 1] = in[kIn - 1];
#pragma GCC unroll 2
    for (int pair = 0; pair < F::kPairs; ++pair) {
      Vector halves[2]{times(kFactors.at[pair][0], in[0]), times(kFactors.at[pair][1], in[1])};
#pragma GCC unroll 3
      for (int term = 2; term < kTerms; ++term)
        halves[term % 2] = plus_times(halves[term % 2], kFactors.at[pair][term], in[term]);
      out[1 + 2 * pair] = hn::Add(halves[0], halves[1]);
      out[2 + 2 * pair] = hn::Sub(halves[0], halves[1]);
    }
  }
};

// Its transpose: for outputs, and scaled for weight gradients.
template <class F, int kTerms, bool kScaled>
struct Combination {
  static constexpr int kIn = F::kSide;
  static constexpr int kOut = kTerms;
  static HWY_INLINE void apply(const Vector* in, Vector* out) {
    static constexpr Factors<F, kTerms, kScaled> kFactors;
#pragma GCC unroll 2
    for (int pair = 0; pair < F::kPairs; ++pair) {
      const Vector halves[2]{hn::Add(in[1 + 2 * pair], in[2 + 2 * pair]),
                             hn::Sub(in[1 + 2 * pair], in[2 + 2 * pair])};
#pragma GCC unroll 5
      for (int term = 0; term < kTerms; ++term) {
        out[term] = pair == 0 ? times(kFactors.at[pair][term], halves[term % 2])
                              : plus_times(out[term], kFactors.at[pair][term], halves[term % 2]);
      }
    }
    out[0] = plus_times(out[0], kFactors.at_zero, in[0]);
    out[kOut - 1] = hn::Add(out[kOut - 1], in[kIn - 1]);
  }
};

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
