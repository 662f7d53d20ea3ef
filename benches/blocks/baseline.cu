// Block products with one thread for each element of the result, as Kaldi computes them. They are
// what the benchmark measures against. All matrices are stored row after row.

constexpr long long BASELINE_THREADS = 256;

// The twin of `BaselineArgs` in one_thread_each.rs.
struct BaselineArgs {
  float* out;
  const float* a;
  const float* b;
  long long frames;
  long long blocks;
  long long rows;  // of one block
  long long cols;
};
static_assert(sizeof(BaselineArgs) == 56);

// out[frames][blocks * rows] = a[frames][blocks * cols] * b^T, where b holds the blocks.
// Neighbouring threads take neighbouring frames.
extern "C" __global__ void baseline_by_blocks(BaselineArgs args) {
  long long thread = blockIdx.x * BASELINE_THREADS + threadIdx.x;
  long long frame = thread % args.frames;
  long long output = thread / args.frames;
  if (output >= args.blocks * args.rows) return;
  long long block = output / args.rows;
  const float* input = args.a + (frame * args.blocks + block) * args.cols;
  float sum = 0;
  for (int k = 0; k < args.cols; k++) sum += input[k] * args.b[output * args.cols + k];
  args.out[frame * args.blocks * args.rows + output] = sum;
}

// out = the blocks on the diagonal of a[frames][blocks * rows]^T * b[frames][blocks * cols].
// Neighbouring threads take neighbouring blocks.
extern "C" __global__ void baseline_into_blocks(BaselineArgs args) {
  long long thread = blockIdx.x * BASELINE_THREADS + threadIdx.x;
  long long block = thread % args.blocks;
  long long element = thread / args.blocks;
  if (element >= args.rows * args.cols) return;
  float sum = 0;
  // `part` is frame * blocks + block: the columns of one frame that belong to this block.
  for (long long part = block; part < args.frames * args.blocks; part += args.blocks) {
    float left = args.a[part * args.rows + element / args.cols];
    float right = args.b[part * args.cols + element % args.cols];
    sum += left * right;
  }
  args.out[block * args.rows * args.cols + element] = sum;
}
