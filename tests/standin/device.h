// CUDA's device language for g++. Each GPU thread is a fibre that runs alone until its next barrier, so a missing
// barrier gives the same wrong answer every time. Blocks run one after another.
#pragma once
#include <bits/stdc++.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ static thread_local  // nothing else here is thread-local, so the driver can find and poison it
#define threadIdx (sim::self->index)
struct dim3 { unsigned x, y, z; };
inline dim3 gridDim, blockDim, blockIdx;

namespace sim {
enum { Done = -2, AtWarpBarrier = -1, Ready = 0 };  // a positive state is the line of a __syncthreads
struct Thread { dim3 index; int state = Done; jmp_buf resume; char mail[16]; };
inline Thread threads[1024], *self;
inline jmp_buf scheduler;
inline std::string kernel;
inline std::function<void()> body;
inline int lane() { return (self - threads) % 32; }

[[noreturn]] inline void die(const char* why) {
  static char text[256];  // fprintf(stderr) would overflow the small signal stack that Rust sets up
  snprintf(text, sizeof text, "stand-in: %s in %s, block (%u,%u,%u), thread %td\n", why, kernel.c_str(), blockIdx.x,
           blockIdx.y, blockIdx.z, self - threads);
  fputs(text, stderr), _Exit(70);
}
// ucontext only starts a fibre: swapcontext would make a system call at every switch.
[[gnu::noipa]] inline void wait(int state) { self->state = state; if (!_setjmp(self->resume)) _longjmp(scheduler, 1); }
[[gnu::noipa]] inline void resume(Thread& t) { self = &t; if (!_setjmp(scheduler)) _longjmp(t.resume, 1); }
[[gnu::noipa]] inline void spawn(Thread& t, char* stack, size_t size) {
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = stack, .ss_size = size};
  makecontext(&start, [] { for (;; body()) memset(self->mail, 0xff, sizeof self->mail), wait(Done); }, 0);
  self = &t;
  if (!_setjmp(scheduler)) setcontext(&start);
}
inline void run_block(unsigned count, bool reverse) {
  std::span block(threads, count);
  for (unsigned i = 0; i < count; i++)
    block[i].index = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y}, block[i].state = Ready;
  auto release = [](std::span<Thread> group) {  // threads that have returned do not hold a barrier up
    int at = Done;
    for (auto& t : group) if (t.state != Done) {
      if (at != Done && at != t.state) self = &t, die("divergent barrier");
      at = std::exchange(t.state, Ready);
    }
    return at != Done;
  };
  do for (unsigned w = 0, warps = (count + 31) / 32; w < warps; w++) {
    unsigned first = 32 * (reverse ? warps - 1 - w : w), lanes = std::min(32u, count - first);
    auto warp = block.subspan(first, lanes);
    do for (unsigned i = 0; i < lanes; i++) { if (auto& t = warp[reverse ? lanes - 1 - i : i]; t.state == Ready) resume(t); }
    while (std::ranges::count(warp, AtWarpBarrier, &Thread::state) && release(warp));
  } while (release(block));
}
// The value that each lane of the warp passed; NaN for a lane that has returned.
template <class T> std::array<T, 32> gather(unsigned mask, T value) {
  static_assert(sizeof value <= sizeof self->mail);
  if (mask != ~0u) die("unsupported partial warp mask");
  memcpy(self->mail, &value, sizeof value), wait(AtWarpBarrier);
  std::array<T, 32> all;
  for (int i = 0, me = lane(); i < 32; i++) memcpy(&all[i], self[i - me].mail, sizeof value);
  return wait(AtWarpBarrier), all;
}
}  // namespace sim

inline void __syncthreads(int line = __builtin_LINE()) { sim::wait(line); }
template <class T> T __shfl_xor_sync(unsigned m, T v, int bits) { return sim::gather(m, v)[(sim::lane() ^ bits) & 31]; }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float nearest_half(float value) { return _Float16(value); }
inline unsigned pack_halves(float low, float high) { return std::bit_cast<unsigned>(std::array{_Float16(low), _Float16(high)}); }
// mma.m16n8k8 as the PTX manual lays it out: lane 4g + p has columns 2p and 2p + 1 of rows g and g + 8 of the left side
// and of the sums, and rows 2p and 2p + 1 of column g of the right side.
inline void mma_16x8x8(float (&sums)[4], unsigned upper, unsigned lower, unsigned right) {
  auto half = [](unsigned pair, int k) { return float(std::bit_cast<std::array<_Float16, 2>>(pair)[k % 2]); };
  auto lanes = sim::gather(~0u, std::array{upper, lower, right});
  for (int i = 0, g = sim::lane() / 4, p = sim::lane() % 4; i < 4; i++)
    for (int k = 0; k < 8; k++) sums[i] += half(lanes[4 * g + k / 2][i / 2], k) * half(lanes[4 * (2 * p + i % 2) + k / 2][2], k);
}
using std::exp, std::fabs, std::log, std::log1p, std::pow, std::tanh;
