// Four neighbouring values, which one instruction can load or store if they are aligned.
#pragma once
#include "common.cuh"

template <class T>
struct alignas(sizeof(T) < 4 ? 8 : 16) Quad {
  T at[4];
};

template <class T>
__device__ bool is_aligned(const T* pointer, unsigned bytes = alignof(Quad<T>)) {
  return reinterpret_cast<unsigned long long>(pointer) % bytes == 0;
}

template <class T>
__device__ Quad<T> load_quad(const T* aligned) {
  return *reinterpret_cast<const Quad<T>*>(aligned);
}

template <class T>
__device__ void store_quad(T* aligned, const Quad<T>& quad) {
  *reinterpret_cast<Quad<T>*>(aligned) = quad;
}

// `count` values from anywhere in global memory, followed by zeros.
template <class T>
__device__ Quad<T> load_some(const T* values, int count) {
  values = in_global_memory(values);
  if (count == 4 && is_aligned(values)) return load_quad(values);
  Quad<T> quad;
  for (int i = 0; i < 4; i++) quad.at[i] = i < count ? values[i] : T();
  return quad;
}

// Stores the first `count` values anywhere in global memory.
template <class T>
__device__ void store_some(T* values, int count, const Quad<T>& quad) {
  values = in_global_memory(values);
  if (count == 4 && is_aligned(values)) return store_quad(values, quad);
  for (int i = 0; i < 4; i++) {
    if (i < count) values[i] = quad.at[i];
  }
}
