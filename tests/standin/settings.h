// The stand-in's settings, which docs/gpu.md lists. Each is a number in an environment variable.
#pragma once
#include <cstdlib>

inline size_t setting(const char* variable, size_t otherwise) {
  const char* text = getenv(variable);
  return text ? atoll(text) : otherwise;
}

namespace settings {

inline const size_t devices = setting("STANDIN_DEVICES", 1);
inline const size_t memory = setting("STANDIN_MEMORY", 4ull << 30);
inline const int capability = setting("STANDIN_CAPABILITY", 75);
// So few that small tests both fill the device and leave it partly idle.
inline const int multiprocessors = setting("STANDIN_MULTIPROCESSORS", 2);
inline const bool has_pools = setting("STANDIN_POOLS", 1);
inline const bool has_compiler = setting("STANDIN_COMPILER", 1);
inline const bool is_reversed = setting("STANDIN_REVERSE", 0);
inline const bool has_wrong_fragments = setting("STANDIN_WRONG_FRAGMENTS", 0);
inline const bool is_costless = setting("STANDIN_COSTLESS", 0);
inline const bool prints_counts = setting("STANDIN_COUNTS", 0);

}  // namespace settings
