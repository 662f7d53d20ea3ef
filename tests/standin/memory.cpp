// The stand-in driver's memory and copies. An address on the device is an ordinary pointer.
#include "state.h"

static char* pointer(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

// Queues a copy. Memory that is freed before it runs is a fault.
static void enqueue_copy(CUstream stream, void* to, const void* from, size_t size) {
  enqueue(stream, [=] { memcpy(to, from, size); });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  IN_CONTEXT;
  REQUIRE(size > 0, INVALID_VALUE);
  REQUIRE(size <= settings::memory - device_memory.used(), OUT_OF_MEMORY);
  *address = reinterpret_cast<CUdeviceptr>(device_memory.allocate(size));
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT;
  REQUIRE(device_memory.is_allocated(pointer(address)), INVALID_VALUE);
  device_memory.release(pointer(address));
  return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
  {
    IN_CONTEXT;
    REQUIRE(settings::has_pools, NOT_SUPPORTED);
    // The pool can give a stream what that stream has freed, even before the free has run.
    if (size > settings::memory - device_memory.used()) wait_for(stream_of(stream));
  }
  return cuMemAlloc(address, size);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  if (settings::is_costless) return cuMemFree(address);
  IN_CONTEXT;
  REQUIRE(device_memory.is_allocated(pointer(address)), INVALID_VALUE);
  enqueue(stream, [=] { device_memory.release(pointer(address)); });
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice) {
  REQUIRE(settings::has_pools, NOT_SUPPORTED);
  return make_empty_handle(pool);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void* value) {
  REQUIRE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, NOT_SUPPORTED);
  *static_cast<cuuint64_t*>(value) = 0;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void*) {
  REQUIRE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, NOT_SUPPORTED);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t size, unsigned) {
  constexpr size_t MOST_PINNED_BYTES = 16ull << 30;
  IN_CONTEXT;
  REQUIRE(size > 0, INVALID_VALUE);
  REQUIRE(size <= MOST_PINNED_BYTES - pinned_memory.used(), OUT_OF_MEMORY);
  *memory = pinned_memory.allocate(size);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  IN_CONTEXT;
  REQUIRE(pinned_memory.is_allocated(static_cast<char*>(memory)), INVALID_VALUE);
  pinned_memory.release(static_cast<char*>(memory));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
  IN_CONTEXT;
  REQUIRE(device_memory.contains(pointer(to), size), INVALID_VALUE);
  enqueue(stream, [=] { memset(pointer(to), byte, size); });
  return CUDA_SUCCESS;
}

// Pinned memory is read when the copy runs. Any other is read before the call returns.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  IN_CONTEXT;
  REQUIRE(device_memory.contains(pointer(to), size), INVALID_VALUE);
  counts.uploads++;
  const char* source = static_cast<const char*>(from);
  if (settings::is_costless || pinned_memory.contains(source, size)) {
    enqueue_copy(stream, pointer(to), source, size);
  } else {
    std::vector<char> staged(source, source + size);
    enqueue(stream, [=, staged = std::move(staged)] { memcpy(pointer(to), staged.data(), size); });
  }
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  IN_CONTEXT;
  REQUIRE(device_memory.contains(pointer(from), size), INVALID_VALUE);
  counts.downloads++;
  enqueue_copy(stream, to, pointer(from), size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  IN_CONTEXT;
  REQUIRE(device_memory.contains(pointer(to), size), INVALID_VALUE);
  REQUIRE(device_memory.contains(pointer(from), size), INVALID_VALUE);
  enqueue_copy(stream, pointer(to), pointer(from), size);
  return CUDA_SUCCESS;
}
