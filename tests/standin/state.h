// What the parts of the stand-in driver share: its lock, its checks, and its queues of work.
#pragma once
#include <cuda.h>  // It checks the signature of each call, and adds the _v2 suffixes.

#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

#include "guarded_memory.h"
#include "settings.h"

// Unless `condition` holds, says so and returns the error CUDA_ERROR_<code>.
#define REQUIRE(condition, code)                                        \
  do {                                                                  \
    if (!(condition)) {                                                 \
      fprintf(stderr, "stand-in: %s needs %s\n", __func__, #condition); \
      return CUDA_ERROR_##code;                                         \
    }                                                                   \
  } while (false)

// Begins every call that acts on the current context.
#define IN_CONTEXT                     \
  std::lock_guard hold(driver_mutex); \
  REQUIRE(context_shares > 0 && current_contexts.top(), INVALID_CONTEXT)

// A thread's stack of contexts. It has no destructor, since a thread may call the driver as it ends.
struct ContextStack {
  CUcontext entries[16];
  int size;

  CUcontext top() const { return size > 0 ? entries[size - 1] : nullptr; }
};

inline std::mutex& driver_mutex = *new std::mutex;  // Guards all else that is not thread-local.
inline int context_shares = 0;
inline thread_local ContextStack current_contexts;
inline GuardedMemory device_memory;
inline GuardedMemory pinned_memory;

// For STANDIN_COUNTS.
struct Counts {
  size_t kernel_launches;
  size_t graph_launches;
  size_t graphs;
  size_t uploads;
  size_t downloads;
};
inline Counts counts;

// What cuda.h's CUstream points to. Its work runs only when something waits for this very stream,
// which is the latest that a GPU may run it. So whatever fails to wait sees old values.
struct CUstream_st {
  std::deque<std::function<void()>> queued;

  void run_all() {
    for (; !queued.empty(); queued.pop_front()) queued.front()();
  }
};

// The first is the default stream.
inline std::list<CUstream_st>& streams = *new std::list<CUstream_st>(1);

inline CUstream_st& stream_of(CUstream handle) { return handle ? *handle : streams.front(); }

// Queues a kernel or a copy. A costless device drops it.
inline void enqueue(CUstream stream, std::function<void()> work) {
  if (!settings::is_costless) stream_of(stream).queued.push_back(std::move(work));
}

inline CUresult wait_for(CUstream_st& stream) {
  if (stream.queued.empty()) return CUDA_SUCCESS;
  stream.run_all();
  REQUIRE(device_memory.margins_are_intact(), ILLEGAL_ADDRESS);
  return CUDA_SUCCESS;
}

inline CUresult wait_for_all() {
  for (CUstream_st& stream : streams) {
    if (CUresult status = wait_for(stream)) return status;
  }
  return CUDA_SUCCESS;
}

// Gives out a handle that is not null, and that nobody looks behind.
template <class Handle>
CUresult make_empty_handle(Handle* handle) {
  *handle = reinterpret_cast<Handle>(8);
  return CUDA_SUCCESS;
}
