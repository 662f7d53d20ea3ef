// As much of CUDA's device language as the kernels use, so that g++ can compile them.
#pragma once
#include <array>
#include <bit>
#include <cmath>

#include "fibres.h"

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
// Nothing else in the library is thread-local, so the driver can find shared memory and poison it.
#define __shared__ static thread_local
#define threadIdx (sim::current->index)

using std::exp, std::fabs, std::log, std::log1p, std::pow, std::tanh;

inline void __syncthreads(int line = __builtin_LINE()) { sim::stop(line); }

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_bits) {
  if (mask != ~0u) sim::die("unsupported partial warp mask");
  return sim::exchange_in_warp(value)[(sim::lane() ^ lane_bits) % sim::LANES];
}

inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline float __fmul_rn(float x, float y) { return x * y; }

// The three functions that kernels/half_tile.cuh writes in PTX.

inline float nearest_half(float value) { return _Float16(value); }

inline unsigned pack_halves(float low, float high) {
  return std::bit_cast<unsigned>(std::array{_Float16(low), _Float16(high)});
}

// mma.m16n8k8, as the PTX manual lays it out. Lane 4 * group + member has columns 2 * member and
// 2 * member + 1 of rows group and group + 8, of the left side and of the sums. Of the right side it
// has rows 2 * member and 2 * member + 1 of column group.
inline void mma_16x8x8(float (&sums)[4], unsigned upper, unsigned lower, unsigned right) {
  struct Operands {
    unsigned upper, lower, right;
  };
  auto lanes = sim::exchange_in_warp(Operands{upper, lower, right});
  auto unpack = [](unsigned pair, int k) {
    return float(std::bit_cast<std::array<_Float16, 2>>(pair)[k % 2]);
  };
  auto left_at = [&](int row, int k) {
    const Operands& owner = lanes[4 * (row % 8) + k / 2];
    return unpack(row < 8 ? owner.upper : owner.lower, k);
  };
  auto right_at = [&](int k, int col) { return unpack(lanes[4 * col + k / 2].right, k); };

  int group = sim::lane() / 4;
  int member = sim::lane() % 4;
  for (int i = 0; i < 4; i++) {
    int row = group + 8 * (i / 2);
    int col = 2 * member + i % 2;
    for (int k = 0; k < 8; k++) sums[i] += left_at(row, k) * right_at(k, col);
  }
}
