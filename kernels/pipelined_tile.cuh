// A tile on the tensor cores of compute capability 8.0 and later. tiles.cuh describes its interface.
//
// Slices are copied to shared memory asynchronously, into a ring of three buffers, so that two are
// on their way while one is multiplied:
//
//   start slices 0 and 1
//   wait for slice 0, barrier, start slice 2,                    multiply slice 0
//   wait for slice 1, barrier, start slice 3 in the place of 0,  multiply slice 1
//
// A thread can wait only for its own copies. After the barrier all have arrived, and no thread still
// reads the buffer that is filled next. The values of a line must be adjacent.
#pragma once
#include "fragments.cuh"

// One thread's share of copying one side. PARTS neighbouring threads copy a slice of a line, in
// chunks of 16 bytes, and each does so for every LINE_STEP-th line.
template <class T, int LINES>
struct Copier {
  static constexpr int CHUNK = 16 / sizeof(T);
  static constexpr int PARTS = FRAGMENT_SLICE / CHUNK;
  static constexpr int LINE_STEP = THREADS / PARTS;
  static constexpr int OWN_LINES = LINES / LINE_STEP;
  static constexpr int PLACE_STEP = LINE_STEP * StagedLines<T, LINES>::STRIDE;
  const T* next[OWN_LINES];  // its chunks of the next slice
  bool are_aligned = true;

  __device__ static int first_line() { return threadIdx.x / PARTS; }
  __device__ static int own_k() { return threadIdx.x % PARTS * CHUNK; }

  template <class Start>
  __device__ explicit Copier(Side<T, Start> side) {
#pragma unroll
    for (int i = 0; i < OWN_LINES; i++) {
      next[i] = side.line(first_line() + i * LINE_STEP) + own_k();
      are_aligned &= sizeof(T) == sizeof(Half) || is_aligned(next[i], 16);
    }
  }

  // Starts to copy the next slice. If only `length` depths are left, the rest become 0.
  __device__ void copy_next(StagedLines<T, LINES>& staged, int length) {
    T* first_place = &staged.at[first_line()][own_k()];
    if (length >= FRAGMENT_SLICE && are_aligned) {
#pragma unroll
      for (int i = 0; i < OWN_LINES; i++) start_copy<16>(first_place + i * PLACE_STEP, next[i], 16);
    } else {
      int count = count_before(length, own_k(), CHUNK);
#pragma unroll
      for (int i = 0; i < OWN_LINES; i++) copy_some(first_place + i * PLACE_STEP, next[i], count);
    }
#pragma unroll
    for (int i = 0; i < OWN_LINES; i++) next[i] += FRAGMENT_SLICE;
  }

  // The host aligns every line of f16.
  __device__ static void copy_some(Half* to, const Half* from, int count) {
    start_copy<16>(to, from, count * sizeof(Half));
  }

  // A layer may read its input from any column on.
  __device__ static void copy_some(float* to, const float* from, int count) {
#pragma unroll
    for (int k = 0; k < CHUNK; k++) start_copy<4>(to + k, from + k, k < count ? 4 : 0);
  }
};

// The twin of PIPELINE_BYTES in src/cuda/tiles.rs. Every GPU of 8.0 or later grants 99 KiB.
constexpr int PIPELINE_BYTES = 90 * 1024;

// The left side has values of type Left, and the right side of f16.
template <class Left, int ROWS>
struct PipelinedTile : Fragments<ROWS, 128, 16> {
  static constexpr int COLS = 128;
  static constexpr int SLICE = FRAGMENT_SLICE;
  static constexpr int AHEAD = 2;  // the slices on their way

  union Memory {
    struct Slice {
      StagedLines<Left, ROWS> left;
      StagedLines<Half, COLS> right;
    } slices[AHEAD + 1];
    Band<float, COLS> band;
  };
  static_assert(sizeof(Memory) == PIPELINE_BYTES);

  template <class LeftSide, class RightSide>
  __device__ void add_product(LeftSide left, RightSide right, int depth) {
    auto& slices = dynamic_shared<Memory>().slices;
    Copier<Left, ROWS> left_copier(left);
    Copier<Half, COLS> right_copier(right);
    bool is_needed = this->is_needed(left.lines, right.lines);
    // A slice beyond the depth gives an empty group, so that every wait counts alike.
    auto start_slice = [&](int buffer, int length) {
      if (length > 0) {
        left_copier.copy_next(slices[buffer].left, length);
        right_copier.copy_next(slices[buffer].right, length);
      }
      end_group_of_copies();
    };

#pragma unroll 1
    for (int buffer = 0; buffer < AHEAD; buffer++) start_slice(buffer, depth - buffer * SLICE);
    int buffer = 0;
#pragma unroll 1
    for (int remaining = depth; remaining > 0; remaining -= SLICE) {
      wait_for_copies<AHEAD - 1>();
      __syncthreads();
      int previous_buffer = buffer == 0 ? AHEAD : buffer - 1;
      start_slice(previous_buffer, remaining - AHEAD * SLICE);
      if (is_needed) this->multiply(slices[buffer].left, slices[buffer].right);
      buffer = buffer == AHEAD ? 0 : buffer + 1;
    }
    __syncthreads();
  }

  __device__ static Band<float, COLS>& band() { return dynamic_shared<Memory>().band; }
  __device__ void write_band(int turn) const { this->write_to(band(), turn); }
};
