// A strict stand-in for cublasGemmEx, the one product of cuBLAS that jebena calls. As in cuBLAS,
// matrices are stored column after column.
#include <cuda.h>

#include <algorithm>
#include <cstdio>

#include "settings.h"

// The values that cuBLAS's headers give to its constants.
enum Status { SUCCESS = 0, NOT_INITIALIZED = 1, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum DataType { REAL_32 = 0, REAL_64 = 1, REAL_16 = 2 };
enum ComputeType { COMPUTE_32 = 68, PEDANTIC_32 = 69, PEDANTIC_64 = 71 };
constexpr int DEFAULT_ALGORITHM = -1;

namespace {

struct Operand {
  const void* values;
  long leading_dimension;
  bool is_transposed;

  template <class T>
  T at(long row, long col) const {
    long index = is_transposed ? col + row * leading_dimension : row + col * leading_dimension;
    return static_cast<const T*>(values)[index];
  }

  // Whether stored columns do not overlap, if the operand is rows x cols as the product sees it.
  bool fits(int rows, int cols) const {
    return leading_dimension >= std::max(1, is_transposed ? cols : rows);
  }
};

// c = alpha * a * b + beta * c, where c is m x n and the inner dimension is k. The values of a and b
// have the type Input.
template <class T, class Input>
struct Gemm {
  int m, n, k;
  T alpha;
  Operand a, b;
  T beta;
  T* c;
  long ldc;

  void run() const {
    for (int col = 0; col < n; col++) {
      for (int row = 0; row < m; row++) {
        double sum = 0;
        for (int i = 0; i < k; i++) sum += T(a.at<Input>(row, i)) * T(b.at<Input>(i, col));
        T& out = c[row + col * ldc];
        T old = beta == 0 ? 0 : beta * out;
        out = alpha * sum + old;
      }
    }
  }
};

// Puts a product on the default stream. As in cuBLAS, alpha and beta are read at once.
template <class T, class Input>
int enqueue(int m, int n, int k, const void* alpha, Operand a, Operand b, const void* beta, void* c,
            int ldc) {
  auto read = [](const void* scale) { return *static_cast<const T*>(scale); };
  auto* gemm = new Gemm<T, Input>{m, n, k, read(alpha), a, b, read(beta), static_cast<T*>(c), ldc};
  auto run_and_delete = [](void* data) {
    auto* gemm = static_cast<Gemm<T, Input>*>(data);
    gemm->run();
    delete gemm;
  };
  return cuLaunchHostFunc(nullptr, run_and_delete, gemm) == CUDA_SUCCESS ? SUCCESS : NOT_INITIALIZED;
}

bool has_context() {
  CUcontext context;
  return cuCtxGetCurrent(&context) == CUDA_SUCCESS && context;
}

}  // namespace

extern "C" int cublasCreate_v2(void** handle) {
  static char any_address;
  if (settings::prints_counts) fputs("stand-in: cuBLAS has started\n", stderr);
  *handle = &any_address;
  return has_context() ? SUCCESS : NOT_INITIALIZED;
}

// Its caller ignores the status, so a missing context ends the process.
extern "C" int cublasDestroy_v2(void*) {
  if (!has_context()) abort();
  return SUCCESS;
}

// For f32 and f64 it refuses every compute type that a real cuBLAS could turn into TF32.
extern "C" int cublasGemmEx(void* handle, int transa, int transb, int m, int n, int k,
                            const void* alpha, const void* a_values, int a_type, int lda,
                            const void* b_values, int b_type, int ldb, const void* beta, void* c,
                            int c_type, int ldc, int compute_type, int algorithm) {
  Operand a = {a_values, lda, transa != 0};
  Operand b = {b_values, ldb, transb != 0};
  if (!handle || !a.fits(m, k) || !b.fits(k, n) || ldc < std::max(1, m)) return INVALID_VALUE;
  if (algorithm != DEFAULT_ALGORITHM || a_type != b_type) return NOT_SUPPORTED;
  if (compute_type == PEDANTIC_32 && a_type == REAL_32 && c_type == REAL_32) {
    return enqueue<float, float>(m, n, k, alpha, a, b, beta, c, ldc);
  }
  if (compute_type == PEDANTIC_64 && a_type == REAL_64 && c_type == REAL_64) {
    return enqueue<double, double>(m, n, k, alpha, a, b, beta, c, ldc);
  }
  if (compute_type == COMPUTE_32 && a_type == REAL_16 && c_type == REAL_32) {
    return enqueue<float, _Float16>(m, n, k, alpha, a, b, beta, c, ldc);
  }
  return NOT_SUPPORTED;
}
