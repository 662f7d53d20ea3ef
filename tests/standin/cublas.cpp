// A strict stand-in for cublasGemmEx, the one product of cuBLAS that jebena calls. As in cuBLAS,
// matrices are stored column after column.
#include <algorithm>

// The values that cuBLAS's headers give to its constants.
enum Status { SUCCESS = 0, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum DataType { REAL_32 = 0, REAL_64 = 1 };
enum ComputeType { PEDANTIC_32 = 69, PEDANTIC_64 = 71, FAST_16 = 74 };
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

// c = alpha * a * b + beta * c, where c is m x n and the inner dimension is k.
struct Gemm {
  int m, n, k;
  const void* alpha;
  Operand a, b;
  const void* beta;
  void* c;
  long ldc;

  // The values are of type T. Each operand is first rounded to the type Rounded.
  template <class T, class Rounded>
  void run() const {
    T scale = *static_cast<const T*>(alpha);
    T old_scale = *static_cast<const T*>(beta);
    for (int col = 0; col < n; col++) {
      for (int row = 0; row < m; row++) {
        double sum = 0;
        for (int i = 0; i < k; i++) sum += T(Rounded(a.at<T>(row, i))) * T(Rounded(b.at<T>(i, col)));
        T& out = static_cast<T*>(c)[row + col * ldc];
        T old = old_scale == 0 ? 0 : old_scale * out;
        out = scale * sum + old;
      }
    }
  }
};

}  // namespace

extern "C" int cublasCreate_v2(void** handle) {
  static char any_address;
  *handle = &any_address;
  return SUCCESS;
}

extern "C" int cublasDestroy_v2(void*) { return SUCCESS; }

// It refuses every compute type that a real cuBLAS could turn into TF32.
extern "C" int cublasGemmEx(void* handle, int transa, int transb, int m, int n, int k,
                            const void* alpha, const void* a, int a_type, int lda, const void* b,
                            int b_type, int ldb, const void* beta, void* c, int c_type, int ldc,
                            int compute_type, int algorithm) {
  Gemm gemm = {m, n, k, alpha, {a, lda, transa != 0}, {b, ldb, transb != 0}, beta, c, ldc};
  if (!handle || !gemm.a.fits(m, k) || !gemm.b.fits(k, n) || ldc < std::max(1, m)) {
    return INVALID_VALUE;
  }
  int wanted_type = compute_type == PEDANTIC_64 ? REAL_64 : REAL_32;
  if (a_type != wanted_type || b_type != wanted_type || c_type != wanted_type) return NOT_SUPPORTED;
  if (algorithm != DEFAULT_ALGORITHM) return NOT_SUPPORTED;
  switch (compute_type) {
    case PEDANTIC_32:
      gemm.run<float, float>();
      return SUCCESS;
    case PEDANTIC_64:
      gemm.run<double, double>();
      return SUCCESS;
    case FAST_16:
      gemm.run<float, _Float16>();
      return SUCCESS;
    default:
      return NOT_SUPPORTED;
  }
}
