// The GPU's instructions that C++ has no words for. Kernels reach them only through this file.
// tests/standin/device.h has the same functions for the CPU, written from the PTX manual.
#pragma once

// The bits of an f16 number.
struct Half {
  unsigned short bits;
};

#ifdef __CUDA_ARCH__

// The thread block's one T in shared memory. It starts with no value.
template <class T>
__device__ T& shared() {
  __shared__ T memory;
  return memory;
}

// The same for a T beyond the 48 KiB that a kernel may declare. The launch asks for that memory.
template <class T>
__device__ T& dynamic_shared() {
  extern __shared__ __align__(16) char bytes[];
  return *reinterpret_cast<T*>(bytes);
}

// Tells the compiler that a pointer is not to shared memory, which lets it use quicker loads.
template <class T>
__device__ T* in_global_memory(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

__device__ inline Half nearest_half(float value) {
  Half half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(value));
  return half;
}

__device__ inline float widen(Half half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
  return value;
}

// Rounds two values to f16, and packs them into one word.
__device__ inline unsigned pack_halves(float low, float high) {
  unsigned pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
  asm("mov.b32 %0, {%1, %2};" : "=r"(pair) : "h"(nearest_half(low).bits), "h"(nearest_half(high).bits));
#endif
  return pair;
}

__device__ inline unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

// The whole warp loads four matrices of 8 x 8 from shared memory. Lane 8 * m + r passes the address
// of row r of matrix m. Lane 4 * group + member gets, in pairs[m], columns 2 * member and
// 2 * member + 1 of row `group` of matrix m.
__device__ inline void load_matrices(unsigned (&pairs)[4], const Half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(shared_address(row))
               : "memory");
}

// The whole warp adds the product of a 16 x 8 and an 8 x 8 matrix to a fragment of sums.
// fragments.cuh says which lane holds what.
__device__ inline void mma_16x8x8(float (&sums)[4], unsigned upper, unsigned lower,
                                  unsigned right) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper), "r"(lower), "r"(right));
}

// The rest needs compute capability 8.0.

// As mma_16x8x8, over 16 depths. left[2], left[3] and far_right hold the last 8 of them.
__device__ inline void mma_16x8x16(float (&sums)[4], const unsigned (&left)[4],
                                   unsigned near_right, unsigned far_right) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(near_right), "r"(far_right));
}

// Starts to fill SIZE bytes of shared memory: `bytes` of them from global memory, and the rest with
// zeros. SIZE is 4 or 16, and both addresses are multiples of it.
template <int SIZE>
__device__ void start_copy(void* to, const void* from, int bytes) {
  unsigned target = shared_address(to);
  unsigned long long source = __cvta_generic_to_global(from);
  if constexpr (SIZE == 16) {  // Only this size can pass the L1 cache by.
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source), "r"(bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(target), "l"(source), "r"(bytes)
                 : "memory");
  }
}

// Makes a group of the copies that this thread has started since its last group. It may be empty.
__device__ inline void end_group_of_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until all of this thread's groups have arrived, apart from the latest PENDING.
template <int PENDING>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
}

#endif
