// A strict stand-in for libcuda. Every call finishes before it returns; streams and events are empty handles.
#include <cuda.h>  // checks each signature below and adds the _v2 suffixes
#include <link.h>
#include <sys/mman.h>
#include "device.h"

#define API(name, params, ...) \
  CUresult name params { std::lock_guard hold(lock); __VA_ARGS__; return CUDA_SUCCESS; }
#define REQUIRE(ok, code) \
  if (!(ok)) return fprintf(stderr, "stand-in: %s needs %s\n", __func__, #ok), CUDA_ERROR_##code
static std::recursive_mutex lock;
static size_t setting(const char* name, size_t otherwise) { return getenv(name) ? atoll(getenv(name)) : otherwise; }

// A buffer lies between two guard regions, as near the upper one as 16-byte alignment allows. All of it starts as NaN.
struct Buffer { char *low, *high; size_t size; };
static std::map<CUdeviceptr, Buffer> buffers;
static size_t used, capacity = setting("STANDIN_MEMORY", 4ull << 30), page = getpagesize();
static char* guarded(size_t size) {
  size_t guard = 1 << 20;
  auto base = (char*)mmap(0, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED || mprotect(base + guard, size, PROT_READ | PROT_WRITE)) perror("stand-in: mmap"), abort();
  return base + guard;
}
static bool on_device(CUdeviceptr p, size_t n) {
  auto b = buffers.upper_bound(p);
  return b != buffers.begin() && (--b, p + n <= b->first + b->second.size);
}
static bool margins_intact(CUdeviceptr p, Buffer b) {
  auto poison = [](char c) { return c == '\xff'; };
  return std::all_of(b.low, (char*)p, poison) && std::all_of((char*)p + b.size, b.high, poison);
}
static int poison_shared(dl_phdr_info* object, size_t, void* inside) {
  for (auto& h : std::span(object->dlpi_phdr, object->dlpi_phnum))
    if (h.p_type == PT_TLS && size_t(inside) - size_t(object->dlpi_tls_data) < h.p_memsz)
      return memset(object->dlpi_tls_data, 0xff, h.p_memsz), 1;
  return 0;
}

// The one argument is unpacked by the kernel's own signature. tests/standin/build lists the kernels in kernels.inc.
template <class Args> static std::function<void(void**)> binder(void (*kernel)(Args)) {
  return [=](void** raw) { sim::body = [kernel, args = *(Args*)raw[0]] { kernel(args); }; };
}
struct CUfunc_st { std::string name; std::function<void(void**)> bind; size_t max_threads = 1024; };
struct CUmod_st { std::string ptx; std::list<CUfunc_st> functions; };
static std::map<std::string, std::function<void(void**)>> kernels;
#define KERNEL(name) static bool has_##name = kernels.emplace(#name, binder(name)).second;
#include "kernels.inc"

API(cuInit, (unsigned), REQUIRE(setting("STANDIN_DEVICES", 1), NO_DEVICE))
API(cuGetErrorString, (CUresult, const char** text), *text = "see stderr")
API(cuDeviceGetCount, (int* count), *count = 1)
API(cuDeviceGet, (CUdevice* device, int ordinal), REQUIRE(ordinal == 0, INVALID_DEVICE); *device = 0)
API(cuDeviceGetName, (char* name, int size, CUdevice), snprintf(name, size, "stand-in"))
API(cuDeviceTotalMem, (size_t* bytes, CUdevice), *bytes = capacity)
API(cuDeviceGetAttribute, (int* value, CUdevice_attribute key, CUdevice),
    std::map<int, int> known{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 7}, {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 5},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2}, {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, setting("STANDIN_POOLS", 1) > 0}};
    REQUIRE(known.count(key), INVALID_VALUE); *value = known[key])
API(cuDevicePrimaryCtxRetain, (CUcontext* context, CUdevice), *context = CUcontext(8))
API(cuDevicePrimaryCtxRelease, (CUdevice))
API(cuCtxGetCurrent, (CUcontext* context), *context = CUcontext(8))
API(cuCtxSetCurrent, (CUcontext))
API(cuCtxSynchronize, ())
API(cuStreamCreate, (CUstream* stream, unsigned), *stream = CUstream(8))
API(cuStreamDestroy, (CUstream))
API(cuStreamSynchronize, (CUstream))
API(cuStreamWaitEvent, (CUstream, CUevent, unsigned))
API(cuEventCreate, (CUevent* event, unsigned), *event = CUevent(8))
API(cuEventDestroy, (CUevent))
API(cuEventRecord, (CUevent, CUstream))
API(cuEventSynchronize, (CUevent))
API(cuMemAlloc, (CUdeviceptr* p, size_t n), REQUIRE(n > 0, INVALID_VALUE); REQUIRE(n <= capacity - used, OUT_OF_MEMORY);
    size_t span = (n + page - 1) / page * page; char* low = (char*)memset(guarded(span), 0xff, span);
    *p = CUdeviceptr(low + span - n) & ~15ull; buffers[*p] = {low, low + span, n}; used += n)
API(cuMemFree, (CUdeviceptr p), if (!p) return CUDA_SUCCESS; REQUIRE(buffers.count(p), INVALID_VALUE);
    Buffer b = buffers.extract(p).mapped(); used -= b.size;  // the addresses stay reserved, so a later use faults
    mmap(b.low, b.high - b.low, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))
API(cuMemAllocAsync, (CUdeviceptr* p, size_t n, CUstream), *p = 0; if (n) return cuMemAlloc(p, n))
API(cuMemFreeAsync, (CUdeviceptr p, CUstream), return cuMemFree(p))
API(cuMemHostAlloc, (void** p, size_t n, unsigned), REQUIRE(n <= capacity, OUT_OF_MEMORY); *p = memset(malloc(n), 0xff, n))
API(cuMemFreeHost, (void* p), free(p))
#define RANGE(p) if (!n) return CUDA_SUCCESS; REQUIRE(on_device(p, n), INVALID_VALUE)
API(cuMemsetD8Async, (CUdeviceptr to, unsigned char byte, size_t n, CUstream), RANGE(to); memset((void*)to, byte, n))
API(cuMemcpyHtoDAsync, (CUdeviceptr to, const void* from, size_t n, CUstream), RANGE(to); memcpy((void*)to, from, n))
API(cuMemcpyDtoHAsync, (void* to, CUdeviceptr from, size_t n, CUstream), RANGE(from); memcpy(to, (void*)from, n))
API(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream), RANGE(to); return cuMemcpyDtoHAsync((void*)to, from, n, 0))
API(cuModuleLoadData, (CUmodule* m, const void* ptx), REQUIRE(strstr((char*)ptx, ".target"), INVALID_PTX); *m = new CUmod_st{(char*)ptx})
API(cuModuleUnload, (CUmodule m), delete m)

CUresult cuModuleGetFunction(CUfunction* f, CUmodule m, const char* name) {
  std::lock_guard hold(lock);
  size_t entry = m->ptx.find(".entry " + std::string(name) + "("), shared = 0, n;
  REQUIRE(entry != m->ptx.npos && kernels.count(name), NOT_FOUND);
  *f = &m->functions.emplace_back(name, kernels[name]);
  std::istringstream text(m->ptx.substr(entry, m->ptx.find(".entry ", entry + 1) - entry));
  for (std::string line; getline(text, line);) {
    if (sscanf(line.c_str(), " .shared %*[^[][%zu]", &n) == 1) shared += n;
    sscanf(line.c_str(), " .maxntid %zu", &(*f)->max_threads);  // from __launch_bounds__
  }
  REQUIRE(shared <= 48 * 1024, INVALID_PTX);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned dynamic_shared, CUstream, void** args, void**) {
  std::lock_guard hold(lock);
  REQUIRE(gx && gy && gz && gx <= INT_MAX && gy <= 65535 && gz <= 65535, INVALID_VALUE);
  REQUIRE(bx && by && bz && bz <= 64 && 1.0 * bx * by * bz <= f->max_threads, INVALID_VALUE);
  REQUIRE(dynamic_shared == 0, NOT_SUPPORTED);
  f->bind(args);
  static unsigned fibres = 0, stack = 64 << 10, reverse = setting("STANDIN_REVERSE", 0);
  while (fibres < bx * by * bz) sim::spawn(sim::threads[fibres++], guarded(stack), stack);
  sim::kernel = f->name, gridDim = {gx, gy, gz}, blockDim = {bx, by, bz};
  struct sigaction before, fault = {};
  fault.sa_handler = [](int) { sim::die("illegal address"); }, fault.sa_flags = SA_ONSTACK;
  sigaction(SIGSEGV, &fault, &before);
  __shared__ char anchor;
  for (size_t i = 0, blocks = size_t(gx) * gy * gz; i < blocks; i++) {
    size_t b = reverse ? blocks - 1 - i : i;
    blockIdx = {unsigned(b % gx), unsigned(b / gx % gy), unsigned(b / gx / gy)};
    dl_iterate_phdr(poison_shared, &anchor);
    sim::run_block(bx * by * bz, reverse);
  }
  sigaction(SIGSEGV, &before, nullptr);
  for (auto [p, buffer] : buffers) REQUIRE(margins_intact(p, buffer), ILLEGAL_ADDRESS);
  return CUDA_SUCCESS;
}
