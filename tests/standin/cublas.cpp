// A strict stand-in for the one product of cuBLAS that we call. Matrices are in columns.
#include <algorithm>

enum { SUCCESS = 0, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };

template <class T, class Rounded>
static void multiply(bool turn_a, bool turn_b, int m, int n, int k, const void* alpha, const void* a, long lda,
                     const void* b, long ldb, const void* beta, void* c, long ldc) {
  auto at = [](const void* values, long ld, bool turn, int row, int col) {
    return T(Rounded(((const T*)values)[turn ? col + row * ld : row + col * ld]));
  };
  for (int col = 0; col < n; col++)
    for (int row = 0; row < m; row++) {
      double sum = 0;
      for (int i = 0; i < k; i++) sum += at(a, lda, turn_a, row, i) * at(b, ldb, turn_b, i, col);
      T &out = ((T*)c)[row + col * ldc], old = *(const T*)beta == 0 ? 0 : *(const T*)beta * out;
      out = *(const T*)alpha * sum + old;
    }
}

extern "C" int cublasCreate_v2(void** handle) { return *handle = (void*)8, SUCCESS; }
extern "C" int cublasDestroy_v2(void*) { return SUCCESS; }

// Of the types of arithmetic it has only those that cannot become TF32: pedantic f32 (69) and f64 (71), and f16 (74).
extern "C" int cublasGemmEx(void* handle, int turn_a, int turn_b, int m, int n, int k, const void* alpha, const void* a,
                            int type_a, int lda, const void* b, int type_b, int ldb, const void* beta, void* c, int type_c,
                            int ldc, int compute, int algorithm) {
  if (!handle || lda < std::max(1, turn_a ? k : m) || ldb < std::max(1, turn_b ? n : k) || ldc < std::max(1, m)) return INVALID_VALUE;
  if (type_a != (compute == 71) || type_b != type_a || type_c != type_a || algorithm != -1) return NOT_SUPPORTED;
  auto run = compute == 69 ? multiply<float, float> : compute == 71 ? multiply<double, double> : compute == 74 ? multiply<float, _Float16> : nullptr;
  if (!run) return NOT_SUPPORTED;
  return run(turn_a, turn_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc), SUCCESS;
}
