// As much of CUDA's device language as the kernels use, so that g++ can compile them. The second half
// is kernels/hardware.cuh for the CPU, written from the PTX manual.
#pragma once
#include <array>
#include <bit>
#include <cmath>

#include "fibres.h"
#include "hardware.cuh"
#include "settings.h"

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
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

// Each thread block finds it full of NaN, so that it cannot rely on what the last one left.
template <class T>
T& shared() {
  static T memory;
  static size_t last_block = 0;
  if (last_block != sim::blocks_started) {
    last_block = sim::blocks_started;
    memset(static_cast<void*>(&memory), POISON, sizeof memory);
  }
  return memory;
}

template <class T>
T& dynamic_shared() {
  if (sizeof(T) > sim::dynamic_shared_bytes) sim::die("too little dynamic shared memory");
  return shared<T>();
}

template <class T>
T* in_global_memory(T* pointer) {
  return pointer;
}

inline Half nearest_half(float value) { return std::bit_cast<Half>(_Float16(value)); }

// Converting is slow without F16C, and the tensor cores' stand-ins do little else.
inline float widen(Half half) {
  static const std::vector<float> table = [] {
    std::vector<float> values;
    for (int bits = 0; bits < 1 << 16; bits++) values.push_back(std::bit_cast<_Float16>(short(bits)));
    return values;
  }();
  return table[half.bits];
}

inline unsigned pack_halves(float low, float high) {
  return std::bit_cast<unsigned>(std::array{nearest_half(low), nearest_half(high)});
}

inline void require_alignment(const void* address, size_t bytes) {
  if (size_t(address) % bytes != 0) sim::die("misaligned address");
}

// ldmatrix.m8n8.x4
inline void load_matrices(unsigned (&pairs)[4], const Half* row) {
  require_alignment(row, 16);
  auto rows = sim::exchange_in_warp(row);
  for (int matrix = 0; matrix < 4; matrix++) {
    memcpy(&pairs[matrix], rows[8 * matrix + sim::lane() / 4] + 2 * (sim::lane() % 4), 4);
  }
}

// One lane's operands of an mma instruction, for 8 depths. Lane 4 * group + member has columns
// 2 * member and 2 * member + 1 of rows group (`upper`) and group + 8 (`lower`) of the left side. Of
// the right side it has rows 2 * member and 2 * member + 1 of column group.
struct MmaOperands {
  unsigned upper, lower, right;
};

// The sums are laid out as the left side is.
template <size_t EIGHTS>
void add_mma(float (&sums)[4], std::array<MmaOperands, EIGHTS> own) {
  auto lanes = sim::exchange_in_warp(own);
  auto unpack = [](unsigned pair, int k) { return widen({(unsigned short)(pair >> k % 2 * 16)}); };
  int group = sim::lane() / 4;
  int member = (sim::lane() + settings::has_wrong_fragments) % 4;
  for (int k = 0; k < 8 * EIGHTS; k++) {
    const MmaOperands& left = lanes[4 * group + k % 8 / 2][k / 8];
    for (int i = 0; i < 2; i++) {
      int col = 2 * member + i;
      float right = unpack(lanes[4 * col + k % 8 / 2][k / 8].right, k);
      sums[i] += unpack(left.upper, k) * right;
      sums[2 + i] += unpack(left.lower, k) * right;
    }
  }
}

inline void mma_16x8x8(float (&sums)[4], unsigned upper, unsigned lower, unsigned right) {
  add_mma<1>(sums, {{{upper, lower, right}}});
}

inline void mma_16x8x16(float (&sums)[4], const unsigned (&left)[4], unsigned near_right,
                        unsigned far_right) {
  add_mma<2>(sums, {{{left[0], left[1], near_right}, {left[2], left[3], far_right}}});
}

// cp.async. The copy happens only when its thread waits for it, and until then its target is NaN. So
// both a missing wait and a copy to memory that is still in use give wrong values.
template <int SIZE>
void start_copy(void* to, const void* from, int bytes) {
  require_alignment(to, SIZE);
  require_alignment(from, SIZE);
  if (bytes < 0 || bytes > SIZE) sim::die("an asynchronous copy of a wrong size");
  memset(to, POISON, SIZE);
  sim::current->copies.push_back({to, from, bytes, SIZE, sim::current->ended_groups});
}

inline void end_group_of_copies() { sim::current->ended_groups++; }

template <int PENDING>
void wait_for_copies() {
  std::erase_if(sim::current->copies, [](const sim::Copy& copy) {
    if (copy.group >= sim::current->ended_groups - PENDING) return false;
    memset(copy.to, 0, copy.size);
    memcpy(copy.to, copy.from, copy.bytes);
    return true;
  });
}
