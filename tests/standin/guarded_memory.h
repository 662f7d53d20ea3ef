// The stand-in's device memory and pinned memory, laid out so that a kernel's mistakes show.
//
//   | guard | margin | buffer | margin of 0 to 15 bytes | guard |
//
// Touching a guard is a fault. The buffer lies as near the upper guard as its alignment allows. It
// and its margins start as NaN, so reading a margin spoils the result, and writing one is found at the
// next wait. The addresses of a freed buffer are never reused, so a later use is a fault too.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "settings.h"

constexpr int POISON = 0xff;      // A float or a double made of this byte is NaN.
constexpr int FAULT_STATUS = 70;  // EX_SOFTWARE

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

class GuardedMemory {
 public:
  size_t used() const { return used_; }

  char* allocate(size_t size) {
    size_t page = getpagesize();
    size_t span = (size + page - 1) / page * page;
    char* low = map_between_guards(span);
    if (!settings::is_costless) memset(low, POISON, span);
    char* start = low + (span - size) / ALIGNMENT * ALIGNMENT;
    buffers_[start] = {low, low + span, size};
    used_ += size;
    return start;
  }

  bool is_allocated(char* start) const { return buffers_.count(start); }

  void release(char* start) {
    if (!settings::is_costless && !is_intact(*buffers_.find(start))) {
      fputs("stand-in: a kernel wrote outside its buffer\n", stderr);
      _Exit(FAULT_STATUS);
    }
    Buffer buffer = buffers_.extract(start).mapped();
    used_ -= buffer.size;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    mmap(buffer.low, buffer.high - buffer.low, PROT_NONE, flags, -1, 0);
  }

  // Whether one buffer holds all `size` bytes from `address` on.
  bool contains(const char* address, size_t size) const {
    auto next = buffers_.upper_bound(address);
    if (next == buffers_.begin()) return false;
    const auto& [start, buffer] = *std::prev(next);
    return address + size <= start + buffer.size;
  }

  bool margins_are_intact() const {
    return std::ranges::all_of(buffers_, [](const auto& entry) { return is_intact(entry); });
  }

 private:
  static constexpr size_t ALIGNMENT = 16;  // the widest load of a kernel

  struct Buffer {
    char* low;   // the start of the lower margin
    char* high;  // the end of the upper margin
    size_t size;
  };

  static bool is_intact(const std::pair<char* const, Buffer>& entry) {
    const auto& [start, buffer] = entry;
    auto is_poison = [](const char* first, const char* end) {
      return first == end || (*first == char(POISON) && memcmp(first, first + 1, end - first - 1) == 0);
    };
    return is_poison(buffer.low, start) && is_poison(start + buffer.size, buffer.high);
  }

  // By their start. It is never destroyed, since a thread may still free memory as the process exits.
  std::map<char*, Buffer, std::less<>>& buffers_ = *new std::map<char*, Buffer, std::less<>>;
  size_t used_ = 0;
};
