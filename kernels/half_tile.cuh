// A tile on the tensor cores of compute capability 7.5, which has no asynchronous copies. tiles.cuh
// and staging.cuh describe its interface.
#pragma once
#include "fragments.cuh"
#include "staging.cuh"

struct HalfTile : Fragments<128, 128, 8> {
  template <int LINES>
  using Staged = StagedLines<Half, LINES>;

  template <class Left, class Right>
  __device__ void add_product(Left left, Right right, int depth) {
    add_staged_product(*this, left, right, depth);
  }

  template <int LINES>
  __device__ static void stage(Staged<LINES>& staged, int line, int k, const Quad<Half>& quad) {
    store_quad(&staged.at[line][k], quad);
  }

  template <int LINES>
  __device__ static void stage(Staged<LINES>& staged, int line, int k, const Quad<float>& quad) {
    Quad<Half> rounded;
    for (int i = 0; i < 4; i++) rounded.at[i] = nearest_half(quad.at[i]);
    stage(staged, line, k, rounded);
  }

  __device__ static Band<float, COLS>& band() { return shared<StagingMemory<HalfTile>>().band; }
  __device__ void write_band(int turn) const { write_to(band(), turn); }
};
