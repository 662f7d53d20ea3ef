// The stand-in's device memory, laid out so that a kernel's mistakes show.
//
//   | guard | margin | buffer | margin of 0 to 15 bytes | guard |
//
// Touching a guard is a fault. The buffer lies as near the upper guard as its alignment allows. It
// and its margins start as NaN, so reading a margin spoils the result, and writing one is found after
// the launch. The addresses of a freed buffer are never reused, so a later use is a fault too.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "fibres.h"

// `size` bytes of fresh memory between two guards.
inline char* map_between_guards(size_t size) {
  constexpr size_t GUARD = 1 << 20;
  void* base = mmap(nullptr, size + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* start = static_cast<char*>(base) + GUARD;
  if (base == MAP_FAILED || mprotect(start, size, PROT_READ | PROT_WRITE) != 0) {
    perror("stand-in: mmap");
    abort();
  }
  return start;
}

class DeviceMemory {
 public:
  size_t used() const { return used_; }

  char* allocate(size_t size) {
    size_t page = getpagesize();
    size_t span = (size + page - 1) / page * page;
    char* low = map_between_guards(span);
    memset(low, sim::POISON, span);
    char* start = low + (span - size) / ALIGNMENT * ALIGNMENT;
    buffers_[start] = {low, low + span, size};
    used_ += size;
    return start;
  }

  bool is_allocated(char* start) const { return buffers_.count(start); }

  void release(char* start) {
    Buffer buffer = buffers_.extract(start).mapped();
    used_ -= buffer.size;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    mmap(buffer.low, buffer.high - buffer.low, PROT_NONE, flags, -1, 0);
  }

  // Whether one buffer holds all `size` bytes from `address` on.
  bool contains(char* address, size_t size) const {
    auto next = buffers_.upper_bound(address);
    if (next == buffers_.begin()) return false;
    const auto& [start, buffer] = *std::prev(next);
    return address + size <= start + buffer.size;
  }

  bool margins_are_intact() const {
    auto is_poison = [](char byte) { return byte == char(sim::POISON); };
    for (const auto& [start, buffer] : buffers_) {
      if (!std::all_of(buffer.low, start, is_poison)) return false;
      if (!std::all_of(start + buffer.size, buffer.high, is_poison)) return false;
    }
    return true;
  }

 private:
  static constexpr size_t ALIGNMENT = 16;  // the widest load of a kernel

  struct Buffer {
    char* low;   // the start of the lower margin
    char* high;  // the end of the upper margin
    size_t size;
  };

  std::map<char*, Buffer> buffers_;  // by their start
  size_t used_ = 0;
};
