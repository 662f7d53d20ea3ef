// Kaldi's way with block matrices, to measure against: one thread for each element of the result.
struct BaselineArgs { float* out; const float *a, *b; long long frames, blocks, rows, cols; };

// out[frames][blocks * rows] = a[frames][blocks * cols] * blocks^T. Neighbouring threads take neighbouring frames.
extern "C" __global__ void baseline_by_blocks(BaselineArgs args) {
  long long at = blockIdx.x * 256ll + threadIdx.x, frame = at % args.frames, output = at / args.frames;
  if (output >= args.blocks * args.rows) return;
  const float* input = args.a + (frame * args.blocks + output / args.rows) * args.cols;
  float sum = 0;
  for (int k = 0; k < args.cols; k++) sum += input[k] * args.b[output * args.cols + k];
  args.out[frame * args.blocks * args.rows + output] = sum;
}

// blocks = a[frames][blocks * rows]^T * b[frames][blocks * cols]. Neighbouring threads take neighbouring blocks.
extern "C" __global__ void baseline_into_blocks(BaselineArgs args) {
  long long at = blockIdx.x * 256ll + threadIdx.x, block = at % args.blocks, element = at / args.blocks;
  if (element >= args.rows * args.cols) return;
  float sum = 0;
  for (long long first = block; first < args.frames * args.blocks; first += args.blocks)
    sum += args.a[first * args.rows + element / args.cols] * args.b[first * args.cols + element % args.cols];
  args.out[block * args.rows * args.cols + element] = sum;
}
