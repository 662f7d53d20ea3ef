// A strict stand-in for libcuda, which runs the source of our kernels on the CPU. docs/gpu.md says
// what it can show, and lists its settings. Every call finishes before it returns, so contexts,
// streams and events are handles with nothing behind them.
#include <cuda.h>  // It checks each signature below, and adds the _v2 suffixes.
#include <link.h>

#include <climits>
#include <csignal>
#include <list>
#include <mutex>
#include <sstream>

#include "device.h"
#include "guarded_memory.h"

// Unless `condition` holds, says so and returns the error CUDA_ERROR_<code>.
#define REQUIRE(condition, code)                                        \
  do {                                                                  \
    if (!(condition)) {                                                 \
      fprintf(stderr, "stand-in: %s needs %s\n", __func__, #condition); \
      return CUDA_ERROR_##code;                                         \
    }                                                                   \
  } while (false)

static size_t setting(const char* variable, size_t otherwise) {
  const char* text = getenv(variable);
  return text ? atoll(text) : otherwise;
}

static std::mutex driver_mutex;  // Guards the memory, the modules and the fibres.
static DeviceMemory device_memory;
static const size_t capacity = setting("STANDIN_MEMORY", 4ull << 30);

// Gives out a handle that is not null, and that nobody looks behind.
template <class Handle>
static CUresult make_empty_handle(Handle* handle) {
  *handle = reinterpret_cast<Handle>(8);
  return CUDA_SUCCESS;
}

// ---- The device

CUresult cuInit(unsigned) {
  REQUIRE(setting("STANDIN_DEVICES", 1), NO_DEVICE);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult, const char** text) {
  *text = "see stderr";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  REQUIRE(ordinal == 0, INVALID_DEVICE);
  *device = 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  snprintf(name, size, "stand-in");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = capacity;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  std::map<CUdevice_attribute, int> known = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 7},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 5},
      // So few that small tests both fill the device and leave it partly idle.
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, setting("STANDIN_POOLS", 1) > 0},
  };
  REQUIRE(known.count(attribute), INVALID_VALUE);
  *value = known[attribute];
  return CUDA_SUCCESS;
}

// ---- Contexts, streams and events

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return make_empty_handle(context);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { return make_empty_handle(context); }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream* stream, unsigned) { return make_empty_handle(stream); }
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent* event, unsigned) { return make_empty_handle(event); }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
CUresult cuEventSynchronize(CUevent) { return CUDA_SUCCESS; }

// ---- Memory. An address on the device is an ordinary pointer.

static char* pointer(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  std::lock_guard hold(driver_mutex);
  REQUIRE(size > 0, INVALID_VALUE);
  REQUIRE(size <= capacity - device_memory.used(), OUT_OF_MEMORY);
  *address = reinterpret_cast<CUdeviceptr>(device_memory.allocate(size));
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  if (!address) return CUDA_SUCCESS;
  std::lock_guard hold(driver_mutex);
  REQUIRE(device_memory.is_allocated(pointer(address)), INVALID_VALUE);
  device_memory.release(pointer(address));
  return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream) {
  *address = 0;
  return size > 0 ? cuMemAlloc(address, size) : CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { return cuMemFree(address); }

CUresult cuMemHostAlloc(void** memory, size_t size, unsigned) {
  REQUIRE(size <= capacity, OUT_OF_MEMORY);
  *memory = malloc(size);
  REQUIRE(*memory, OUT_OF_MEMORY);
  memset(*memory, sim::POISON, size);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  free(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream) {
  if (size == 0) return CUDA_SUCCESS;
  std::lock_guard hold(driver_mutex);
  REQUIRE(device_memory.contains(pointer(to), size), INVALID_VALUE);
  memset(pointer(to), byte, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream) {
  if (size == 0) return CUDA_SUCCESS;
  std::lock_guard hold(driver_mutex);
  REQUIRE(device_memory.contains(pointer(to), size), INVALID_VALUE);
  memcpy(pointer(to), from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream) {
  if (size == 0) return CUDA_SUCCESS;
  std::lock_guard hold(driver_mutex);
  REQUIRE(device_memory.contains(pointer(from), size), INVALID_VALUE);
  memcpy(to, pointer(from), size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) {
  if (size == 0) return CUDA_SUCCESS;
  std::lock_guard hold(driver_mutex);
  REQUIRE(device_memory.contains(pointer(to), size), INVALID_VALUE);
  REQUIRE(device_memory.contains(pointer(from), size), INVALID_VALUE);
  memcpy(pointer(to), pointer(from), size);
  return CUDA_SUCCESS;
}

// ---- Kernels. The PTX is never run. It is read only for the names and the limits of its kernels.

// Makes one thread's work out of the address of a launch's one argument.
using Binder = std::function<std::function<void()>(const void* argument)>;
static std::map<std::string, Binder> compiled_kernels;

template <class Args>
static bool register_kernel(const char* name, void (*kernel)(Args)) {
  compiled_kernels[name] = [kernel](const void* argument) {
    Args args = *static_cast<const Args*>(argument);
    return [kernel, args] { kernel(args); };
  };
  return true;
}

// tests/standin/build writes kernels.inc, which includes each .cu file and lists its kernels.
#define KERNEL(name) static bool is_registered_##name = register_kernel(#name, name);
#include "kernels.inc"

// What cuda.h's CUfunction and CUmodule point to.
struct CUfunc_st {
  std::string name;
  Binder bind;
  size_t max_threads = sim::MAX_THREADS;
};
struct CUmod_st {
  std::string ptx;
  std::list<CUfunc_st> functions;
};

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const char* ptx = static_cast<const char*>(image);
  REQUIRE(strstr(ptx, ".target"), INVALID_PTX);
  *module = new CUmod_st{ptx};
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  std::lock_guard hold(driver_mutex);
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  constexpr size_t MAX_SHARED_BYTES = 48 * 1024;  // CUDA's limit for static shared memory
  std::lock_guard hold(driver_mutex);
  size_t start = module->ptx.find(".entry " + std::string(name) + "(");
  REQUIRE(start != std::string::npos && compiled_kernels.count(name), NOT_FOUND);
  size_t end = module->ptx.find(".entry ", start + 1);
  *function = &module->functions.emplace_back(name, compiled_kernels[name]);

  size_t shared_bytes = 0;
  std::istringstream lines(module->ptx.substr(start, end - start));
  for (std::string line; getline(lines, line);) {
    size_t size;
    // For example: .shared .align 4 .b8 warp_sums[1024];
    if (sscanf(line.c_str(), " .shared %*[^[][%zu]", &size) == 1) shared_bytes += size;
    // What __launch_bounds__ becomes: .maxntid 256, 1, 1
    if (sscanf(line.c_str(), " .maxntid %zu", &size) == 1) (*function)->max_threads = size;
  }
  REQUIRE(shared_bytes <= MAX_SHARED_BYTES, INVALID_PTX);
  return CUDA_SUCCESS;
}

// Fills all shared memory with NaN, so that a thread block cannot rely on what the last one left.
// Shared memory is this library's thread-local segment: the one that holds `marker`.
static void poison_shared_memory() {
  __shared__ char marker;
  auto poison_if_ours = [](dl_phdr_info* library, size_t, void* address) {
    size_t offset = size_t(address) - size_t(library->dlpi_tls_data);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (segment.p_type == PT_TLS && offset < segment.p_memsz) {
        memset(library->dlpi_tls_data, sim::POISON, segment.p_memsz);
        return 1;  // ends the search
      }
    }
    return 0;
  };
  dl_iterate_phdr(poison_if_ours, &marker);
}

// Fibres are started when a launch first needs them, and then kept.
static void start_fibres(unsigned count) {
  constexpr size_t STACK_BYTES = 64 << 10;
  static unsigned started = 0;
  for (; started < count; started++) {
    sim::spawn(sim::threads[started], map_between_guards(STACK_BYTES), STACK_BYTES);
  }
}

// Runs the thread blocks one after another. A fault ends the process, and names the thread.
static void run_grid(unsigned threads) {
  static const bool reverse = setting("STANDIN_REVERSE", 0);
  struct sigaction on_fault = {};
  on_fault.sa_handler = [](int) { sim::die("illegal address"); };
  on_fault.sa_flags = SA_ONSTACK;
  struct sigaction previous;
  sigaction(SIGSEGV, &on_fault, &previous);

  size_t blocks = size_t(gridDim.x) * gridDim.y * gridDim.z;
  for (size_t turn = 0; turn < blocks; turn++) {
    size_t block = reverse ? blocks - 1 - turn : turn;
    blockIdx.x = block % gridDim.x;
    blockIdx.y = block / gridDim.x % gridDim.y;
    blockIdx.z = block / gridDim.x / gridDim.y;
    poison_shared_memory();
    sim::run_block(threads, reverse);
  }
  sigaction(SIGSEGV, &previous, nullptr);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned dynamic_shared_bytes, CUstream, void** arguments, void**) {
  std::lock_guard hold(driver_mutex);
  // The limits are those of a real GPU.
  REQUIRE(grid_x > 0 && grid_y > 0 && grid_z > 0, INVALID_VALUE);
  REQUIRE(grid_x <= INT_MAX && grid_y <= 65535 && grid_z <= 65535, INVALID_VALUE);
  double threads = double(block_x) * block_y * block_z;  // cannot overflow
  REQUIRE(threads > 0 && threads <= function->max_threads && block_z <= 64, INVALID_VALUE);
  REQUIRE(dynamic_shared_bytes == 0, NOT_SUPPORTED);

  sim::kernel_name = function->name;
  sim::kernel_body = function->bind(arguments[0]);
  gridDim = {grid_x, grid_y, grid_z};
  blockDim = {block_x, block_y, block_z};
  start_fibres(threads);
  run_grid(threads);
  REQUIRE(device_memory.margins_are_intact(), ILLEGAL_ADDRESS);
  return CUDA_SUCCESS;
}
