// Runs the threads of one thread block on one CPU thread.
//
// Each GPU thread is a fibre: a function with a stack of its own, which can stop and later go on. A
// fibre runs alone until it reaches a barrier or returns. When all have stopped at the same barrier,
// they are released. So a kernel that lacks a barrier gives the same wrong answer every time:
//
//   thread 0 writes its part of shared memory, and stops at __syncthreads
//   thread 1 ... thread 255 do the same, one after another
//   thread 0 goes on, and reads all parts. Without the barrier, it would find only its own.
#pragma once
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "guarded_memory.h"

struct dim3 {
  unsigned x, y, z;
};
inline dim3 gridDim, blockDim, blockIdx;

namespace sim {

constexpr unsigned MAX_THREADS = 1024;
constexpr unsigned LANES = 32;

// Any positive state is the source line of the __syncthreads at which a thread waits.
enum State { DONE = -2, AT_WARP_BARRIER = -1, READY = 0 };

// An asynchronous copy that has not arrived. It fills `size` bytes, of which `bytes` are copied.
struct Copy {
  void* to;
  const void* from;
  int bytes;
  int size;
  int group;
};

struct Thread {
  dim3 index;
  int state = DONE;
  jmp_buf resume_point;
  std::vector<Copy> copies;
  int ended_groups;
  unsigned exchanges;  // with the other lanes of its warp, in this thread block
};

// Never destroyed, since a thread may still launch a kernel while the process exits.
inline Thread* const threads = new Thread[MAX_THREADS];
inline Thread* current;
inline jmp_buf scheduler;
inline std::string kernel_name;
inline std::function<void()> kernel_body;
inline size_t dynamic_shared_bytes;
inline size_t blocks_started;

inline int lane() { return (current - threads) % LANES; }

// Ends the process. A signal handler may call it.
[[noreturn]] inline void die(const char* why) {
  static char text[256];  // fprintf(stderr) would overflow the small signal stack that Rust sets up.
  snprintf(text, sizeof text, "stand-in: %s in %s, block (%u,%u,%u), thread %td\n", why,
           kernel_name.c_str(), blockIdx.x, blockIdx.y, blockIdx.z, current - threads);
  fputs(text, stderr);
  _Exit(FAULT_STATUS);
}

// Fibres switch with _setjmp and _longjmp, because swapcontext makes a system call each time. noipa
// keeps the compiler from assuming anything about the registers across a switch.

// Stops the current fibre in `state`. Returns when the scheduler resumes it.
[[gnu::noipa]] inline void stop(int state) {
  current->state = state;
  if (!_setjmp(current->resume_point)) _longjmp(scheduler, 1);
}

// Runs a fibre until it stops.
[[gnu::noipa]] inline void resume(Thread& thread) {
  current = &thread;
  if (!_setjmp(scheduler)) _longjmp(thread.resume_point, 1);
}

// A fibre lives as long as the process, and runs one kernel after another.
inline void fibre_main() {
  while (true) {
    stop(DONE);
    current->copies.clear();
    current->ended_groups = 0;
    current->exchanges = 0;
    kernel_body();
  }
}

// Starts a fibre on `stack`, and runs it to its first stop.
[[gnu::noipa]] inline void spawn(Thread& thread, char* stack, size_t stack_size) {
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = stack, .ss_size = stack_size};
  makecontext(&start, fibre_main, 0);
  current = &thread;
  if (!_setjmp(scheduler)) setcontext(&start);
}

// Releases the threads from their barrier, which must be the same for all. Threads that have
// returned do not hold it up. Returns whether any thread was waiting.
inline bool release(std::span<Thread> group) {
  int barrier = DONE;
  for (Thread& thread : group) {
    if (thread.state == DONE) continue;
    if (barrier != DONE && barrier != thread.state) {
      current = &thread;
      die("divergent barrier");
    }
    barrier = thread.state;
    thread.state = READY;
  }
  return barrier != DONE;
}

// Runs each lane until it returns or reaches a __syncthreads.
inline void run_warp(std::span<Thread> warp, bool reverse) {
  while (true) {
    for (size_t turn = 0; turn < warp.size(); turn++) {
      Thread& thread = warp[reverse ? warp.size() - 1 - turn : turn];
      if (thread.state == READY) resume(thread);
    }
    if (std::ranges::count(warp, AT_WARP_BARRIER, &Thread::state) == 0) return;
    if (std::ranges::count(warp, DONE, &Thread::state) > 0) die("a lane has left its warp");
    release(warp);
  }
}

// Runs kernel_body on `count` threads to its end. With `reverse`, the last thread goes first.
inline void run_block(unsigned count, bool reverse) {
  // Fibres are started when they are first needed, and then kept.
  constexpr size_t STACK_BYTES = 64 << 10;
  static unsigned spawned = 0;
  for (; spawned < count; spawned++) {
    spawn(threads[spawned], map_between_guards(STACK_BYTES), STACK_BYTES);
  }
  blocks_started++;
  std::span block(threads, count);
  for (unsigned i = 0; i < count; i++) {
    block[i].index = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
    block[i].state = READY;
  }
  unsigned warps = (count + LANES - 1) / LANES;
  do {
    for (unsigned turn = 0; turn < warps; turn++) {
      unsigned first = LANES * (reverse ? warps - 1 - turn : turn);
      run_warp(block.subspan(first, std::min(LANES, count - first)), reverse);
    }
  } while (release(block));
}

// Returns the value that each lane of the warp passed. One warp runs at a time, so all can share the
// mailboxes. There are two sets, so that a lane can fill one while others still read the other.
template <class T>
const T* exchange_in_warp(T value) {
  static T mailboxes[2][LANES];
  T* values = mailboxes[current->exchanges++ % 2];
  values[lane()] = value;
  stop(AT_WARP_BARRIER);
  return values;
}

}  // namespace sim
