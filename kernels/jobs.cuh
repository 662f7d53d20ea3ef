// How the entries of a table are shared among thread blocks. src/cuda/jobs.rs makes the jobs.
#pragma once

// The work of one thread block. A tile job computes one entry of a table with the tiled multiply.
// An entry of a small matrix would leave most of a tile idle, so a lane job takes up to 32 entries of
// one output each, one for each lane. One launch thus covers matrices of very different sizes.
struct Job {
  int first_entry;
  int lanes;  // the number of entries of a lane job; 0 for a tile job
};
static_assert(sizeof(Job) == 8);
