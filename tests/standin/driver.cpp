// A strict stand-in for libcuda, which runs the source of our kernels on the CPU. docs/gpu.md says
// what it can show. This file has the device, its context and its streams. memory.cpp and
// launches.cpp have the rest.
#include <map>

#include "state.h"

// ---- The device

CUresult cuInit(unsigned) {
  REQUIRE(settings::devices > 0, NO_DEVICE);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult, const char** text) {
  *text = "see stderr";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  REQUIRE(ordinal == 0, INVALID_DEVICE);
  *device = 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  snprintf(name, size, "stand-in");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = settings::memory;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  std::map<CUdevice_attribute, int> known = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, settings::capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, settings::capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, settings::multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, settings::has_pools},
  };
  REQUIRE(known.count(attribute), INVALID_VALUE);
  *value = known[attribute];
  return CUDA_SUCCESS;
}

// ---- The context. There is only the primary one.

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  std::lock_guard hold(driver_mutex);
  context_shares++;
  return make_empty_handle(context);
}

// A real driver would free what is left. Here a leak ends the process, since a failed free has no
// caller that could report it.
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  std::lock_guard hold(driver_mutex);
  REQUIRE(context_shares > 0, INVALID_CONTEXT);
  if (--context_shares > 0 || settings::is_costless) return CUDA_SUCCESS;
  wait_for_all();
  size_t leaked_bytes = device_memory.used() + pinned_memory.used();
  size_t leaked_streams = streams.size() - 1;
  if (leaked_bytes > 0 || leaked_streams > 0) {
    fprintf(stderr, "stand-in: %zu bytes and %zu streams leaked\n", leaked_bytes, leaked_streams);
    _Exit(FAULT_STATUS);
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_contexts.top();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  REQUIRE(context && current_contexts.size < std::ssize(current_contexts.entries), INVALID_CONTEXT);
  current_contexts.entries[current_contexts.size++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  REQUIRE(current_contexts.top(), INVALID_CONTEXT);
  *context = current_contexts.entries[--current_contexts.size];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (current_contexts.size > 0) current_contexts.size--;
  return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  IN_CONTEXT;
  return wait_for_all();
}

[[gnu::destructor]] static void print_counts() {
  if (!settings::prints_counts) return;
  fprintf(stderr,
          "stand-in: %zu kernel launches, %zu graph launches, %zu graphs, %zu uploads, %zu downloads\n",
          counts.kernel_launches, counts.graph_launches, counts.graphs, counts.uploads,
          counts.downloads);
}

// ---- Streams

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  IN_CONTEXT;
  // Any other stream would wait for the default one, which is not modelled.
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, NOT_SUPPORTED);
  *stream = &streams.emplace_back();
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  REQUIRE(stream, INVALID_HANDLE);
  CUresult status = wait_for(*stream);
  streams.remove_if([&](const CUstream_st& other) { return &other == stream; });
  return status;
}

CUresult cuStreamSynchronize(CUstream stream) {
  IN_CONTEXT;
  return wait_for(stream_of(stream));
}

// The stand-in for cuBLAS queues its products with this.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  IN_CONTEXT;
  enqueue(stream, [=] { function(data); });
  return CUDA_SUCCESS;
}

// ---- Events. Only the benchmark's baseline makes any. A wait for one is a wait for everything.

CUresult cuEventCreate(CUevent* event, unsigned) {
  IN_CONTEXT;
  return make_empty_handle(event);
}
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
CUresult cuEventSynchronize(CUevent) { return cuCtxSynchronize(); }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return cuCtxSynchronize(); }
