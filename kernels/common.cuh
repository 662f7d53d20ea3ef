// What all kernels share.
//
// Every kernel runs in thread blocks of THREADS threads, and takes one struct of arguments, or its
// address. Each struct that the host fills has a #[repr(C)] twin of the same name in src/cuda, and
// both sides assert the same size. Scalars travel as doubles, so one twin serves f32 and f64.
#pragma once
#include "hardware.cuh"

typedef long long i64;

constexpr int THREADS = 256;
constexpr int WARP = 32;  // A warp is 32 threads that run in step. Its threads are called lanes.
constexpr int WARPS = THREADS / WARP;
constexpr unsigned ALL_LANES = ~0u;

#define KERNEL_ENTRY extern "C" __global__ void __launch_bounds__(THREADS, 1)
// Limits the registers so that two thread blocks fit on a multiprocessor. One can then multiply
// while the other waits at a barrier.
#define TILED_ENTRY extern "C" __global__ void __launch_bounds__(THREADS, 2)

template <class T>
__device__ T smaller(T x, T y) {
  return x < y ? x : y;
}

// How many of `most` values lie before `end`, if the first lies at `start`.
__device__ inline int count_before(int end, int start, int most) {
  return end < start ? 0 : smaller(end - start, most);
}

// A matrix in device memory. A transpose swaps the strides, and a stride of 0 repeats a vector.
template <class T>
struct Strided {
  T* values;
  i64 rows;
  i64 cols;
  i64 row_stride;
  i64 col_stride;

  __device__ T& operator()(i64 row, i64 col) const {
    return values[row * row_stride + col * col_stride];
  }
};
static_assert(sizeof(Strided<float>) == 40);

// The numbers are those of src/cuda/codes.rs. The functions are defined in src/ops.rs.
enum Unary { SIGMOID, TANH, EXP, LOG, SOFT_HINGE, ABS_POW, CLAMP, ABOVE, TIMES, PLUS };
enum Binary { ADD, MUL, MAX, ASSIGN };

// A function of one value, with its parameters.
struct Function {
  int code;         // a Unary
  float parameter;  // the power, lower limit, threshold, factor or term
  float upper;      // the upper limit of CLAMP
};
static_assert(sizeof(Function) == 12);

// NVRTC has no standard headers, so infinity is made from its bits.
template <class T>
__device__ T infinity() {
  return T(__int_as_float(0x7f800000));
}

template <class T>
__device__ T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

// NaN stays NaN, which it would not with fmin and fmax.
template <class T>
__device__ T clamp(T x, T lower, T upper) {
  return x < lower ? lower : x > upper ? upper : x;
}

template <class T>
__device__ T apply_unary(Function function, T x) {
  T parameter = function.parameter;
  T upper = function.upper;
  switch (function.code) {
    case SIGMOID:
      return sigmoid(x);
    case TANH:
      return tanh(x);
    case EXP:
      return exp(x);
    case LOG:
      return log(x);
    case SOFT_HINGE:
      return x > 10 ? x : log1p(exp(x));
    case ABS_POW:
      if (parameter == 2) return x * x;
      if (x == 0 && parameter < 0) return 0;
      return pow(fabs(x), parameter);
    case CLAMP:
      return clamp(x, parameter, upper);
    case ABOVE:
      return x > parameter;
    case TIMES:
      return x * parameter;
    default:  // PLUS
      return x + parameter;
  }
}

// This is one expression so that it compiles to selections. With branches the compiler would fuse
// the addition with a caller's multiplication, which changes the rounding.
template <class T>
__device__ T apply_binary(int op, T x, T y) {
  return op == ADD   ? x + y
         : op == MUL ? x * y
         : op == MAX ? (x < y ? y : x)
                     : y;  // ASSIGN
}

// How a result is combined with what the output holds: out = alpha * value + beta * out.
struct Blend {
  double alpha;
  double beta;

  // With beta 0 the old value is never read, so it may be NaN.
  template <class T>
  __device__ void store(T& out, T value) const {
    out = T(beta) == 0 ? T(alpha) * value : T(alpha) * value + T(beta) * out;
  }
};
static_assert(sizeof(Blend) == 16);

// Calls work(row, col) once for each element, on a grid of any size. Neighbouring threads take
// neighbouring columns, so that a warp reads and writes adjacent memory.
template <class Work>
__device__ void for_each_element(i64 rows, i64 cols, Work work) {
  i64 thread = i64(blockIdx.x) * THREADS + threadIdx.x;
  for (i64 element = thread; element < rows * cols; element += i64(gridDim.x) * THREADS) {
    work(element / cols, element % cols);
  }
}

// Gives each item to one warp, on a grid of any size. All its lanes call work(item, lane).
template <class Work>
__device__ void for_each_by_warp(i64 items, Work work) {
  i64 warp = i64(blockIdx.x) * WARPS + threadIdx.x / WARP;
  for (i64 item = warp; item < items; item += i64(gridDim.x) * WARPS) {
    work(item, int(threadIdx.x % WARP));
  }
}

// Combines value(0) ... value(count - 1) with the Binary `op`. All lanes of a warp must call it,
// and all get the result. Each lane folds every 32nd value, and then the lanes merge in pairs.
template <class T, class Value>
__device__ T warp_fold(int op, T identity, i64 count, int lane, Value value) {
  T result = identity;
  for (i64 index = lane; index < count; index += WARP) {
    result = apply_binary<T>(op, result, value(index));
  }
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    result = apply_binary(op, result, __shfl_xor_sync(ALL_LANES, result, distance));
  }
  return result;
}

// One warp computes the softmax of `count` values, or its log, and calls store(index, result).
// The largest value is subtracted first, so exp cannot overflow. `store` may overwrite `in`.
template <class T, class Store>
__device__ void warp_softmax(const T* in, i64 count, bool take_log, int lane, Store store) {
  T largest = warp_fold(MAX, -infinity<T>(), count, lane, [&](i64 index) { return in[index]; });
  T sum = warp_fold(ADD, T(0), count, lane, [&](i64 index) { return exp(in[index] - largest); });
  for (i64 index = lane; index < count; index += WARP) {
    T shifted = in[index] - largest;
    store(index, take_log ? shifted - log(sum) : exp(shifted) / sum);
  }
}
