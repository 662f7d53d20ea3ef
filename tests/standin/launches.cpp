// The stand-in driver's modules, launches and graphs. The PTX is never run. It is read only for the
// names and the limits of its kernels, whose source is compiled into this file.
#include <climits>
#include <csignal>
#include <sstream>

#include "device.h"
#include "state.h"

// Makes one thread's work out of the address of a launch's one parameter.
using Binder = std::function<std::function<void()>(const void* parameter)>;
static auto& compiled_kernels = *new std::map<std::string, Binder>;

template <class Args>
static bool register_kernel(const char* name, void (*kernel)(Args)) {
  compiled_kernels[name] = [kernel](const void* parameter) {
    Args args = *static_cast<const Args*>(parameter);
    return [kernel, args] { kernel(args); };
  };
  return true;
}

// tests/standin/build writes kernels.inc, which includes each .cu file and lists its kernels.
#define KERNEL(name) static bool is_registered_##name = register_kernel(#name, name);
#include "kernels.inc"

// ---- Modules

// CUDA's limit on a kernel's shared memory, unless it is allowed more.
constexpr size_t USUAL_SHARED_BYTES = 48 << 10;

// The most that a kernel can be allowed, from the CUDA programming guide.
static size_t most_shared_bytes() {
  if (settings::capability < 80) return 64 << 10;
  if (settings::capability == 80) return 163 << 10;
  return settings::capability == 90 ? 227 << 10 : 99 << 10;
}

// What cuda.h's CUfunction and CUmodule point to.
struct CUfunc_st {
  std::string name;
  Binder bind;
  size_t max_threads = sim::MAX_THREADS;
  size_t static_shared_bytes = 0;
  size_t max_dynamic_shared_bytes = 0;
};
struct CUmod_st {
  std::string ptx;
  std::list<CUfunc_st> functions;
};

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  IN_CONTEXT;
  REQUIRE(settings::has_compiler, JIT_COMPILER_NOT_FOUND);
  const char* ptx = static_cast<const char*>(image);
  const char* target = strstr(ptx, ".target sm_");
  REQUIRE(target && atoi(strchr(target, '_') + 1) <= settings::capability, INVALID_PTX);
  *module = new CUmod_st{ptx};
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  IN_CONTEXT;
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  IN_CONTEXT;
  size_t start = module->ptx.find(".entry " + std::string(name) + "(");
  // A costless device runs nothing, so it can also serve a build of jebena that has other kernels.
  bool is_compiled = compiled_kernels.count(name);
  REQUIRE(start != std::string::npos && (is_compiled || settings::is_costless), NOT_FOUND);
  size_t end = module->ptx.find(".entry ", start + 1);
  CUfunc_st& function = module->functions.emplace_back(name, compiled_kernels[name]);

  std::istringstream lines(module->ptx.substr(start, end - start));
  for (std::string line; getline(lines, line);) {
    size_t size;
    // For example: .shared .align 4 .b8 memory[1024];
    if (sscanf(line.c_str(), " .shared %*[^[][%zu]", &size) == 1) function.static_shared_bytes += size;
    // What __launch_bounds__ becomes: .maxntid 256, 1, 1
    if (sscanf(line.c_str(), " .maxntid %zu", &size) == 1) function.max_threads = size;
  }
  REQUIRE(function.static_shared_bytes <= USUAL_SHARED_BYTES, INVALID_PTX);
  function.max_dynamic_shared_bytes = USUAL_SHARED_BYTES - function.static_shared_bytes;
  *handle = &function;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  IN_CONTEXT;
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, NOT_SUPPORTED);
  REQUIRE(function->static_shared_bytes + value <= most_shared_bytes(), INVALID_VALUE);
  function->max_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

// ---- Launches

// A kernel with its own copy of its parameter.
struct Launch {
  std::string name;
  std::function<void()> body;
  dim3 grid;
  dim3 block;
  size_t dynamic_shared_bytes;

  // Runs the thread blocks one after another. A fault ends the process, and names the thread.
  void operator()() const {
    sim::kernel_name = name;
    sim::kernel_body = body;
    sim::dynamic_shared_bytes = dynamic_shared_bytes;
    gridDim = grid;
    blockDim = block;

    struct sigaction on_fault = {};
    on_fault.sa_handler = [](int) { sim::die("illegal address"); };
    on_fault.sa_flags = SA_ONSTACK;
    struct sigaction previous;
    sigaction(SIGSEGV, &on_fault, &previous);

    size_t blocks = size_t(grid.x) * grid.y * grid.z;
    for (size_t turn = 0; turn < blocks; turn++) {
      size_t index = settings::is_reversed ? blocks - 1 - turn : turn;
      blockIdx.x = index % grid.x;
      blockIdx.y = index / grid.x % grid.y;
      blockIdx.z = index / grid.x / grid.y;
      sim::run_block(block.x * block.y * block.z, settings::is_reversed);
    }
    sigaction(SIGSEGV, &previous, nullptr);
  }
};

// The limits are those of a real GPU.
static CUresult prepare(Launch& launch, const CUDA_KERNEL_NODE_PARAMS& wanted) {
  const CUfunc_st& function = *wanted.func;
  dim3 grid = {wanted.gridDimX, wanted.gridDimY, wanted.gridDimZ};
  dim3 block = {wanted.blockDimX, wanted.blockDimY, wanted.blockDimZ};
  REQUIRE(grid.x > 0 && grid.y > 0 && grid.z > 0, INVALID_VALUE);
  REQUIRE(grid.x <= INT_MAX && grid.y <= 65535 && grid.z <= 65535, INVALID_VALUE);
  double threads = double(block.x) * block.y * block.z;  // cannot overflow
  REQUIRE(threads > 0 && threads <= function.max_threads && block.z <= 64, INVALID_VALUE);
  REQUIRE(wanted.sharedMemBytes <= function.max_dynamic_shared_bytes, INVALID_VALUE);
  if (settings::is_costless) return CUDA_SUCCESS;
  launch = {function.name, function.bind(wanted.kernelParams[0]), grid, block, wanted.sharedMemBytes};
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned dynamic_shared_bytes, CUstream stream, void** parameters, void**) {
  IN_CONTEXT;
  counts.kernel_launches++;
  Launch launch;
  CUresult status = prepare(launch, {function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                     dynamic_shared_bytes, parameters});
  if (status == CUDA_SUCCESS) enqueue(stream, std::move(launch));
  return status;
}

// ---- Graphs. Only a chain is modelled, in which each node waits for the one before it.

struct CUgraphNode_st {
  Launch launch;
};
struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
};
struct CUgraphExec_st : CUgraph_st {};

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  IN_CONTEXT;
  *graph = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t dependency_count, const CUDA_KERNEL_NODE_PARAMS* wanted) {
  IN_CONTEXT;
  bool follows_the_last = graph->nodes.empty()
                              ? dependency_count == 0
                              : dependency_count == 1 && dependencies[0] == &graph->nodes.back();
  REQUIRE(follows_the_last, NOT_SUPPORTED);
  *node = &graph->nodes.emplace_back();
  return prepare((*node)->launch, *wanted);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  IN_CONTEXT;
  counts.graphs++;
  *executable = new CUgraphExec_st{*graph};
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  IN_CONTEXT;
  counts.graph_launches++;
  if (settings::is_costless) return CUDA_SUCCESS;
  for (const CUgraphNode_st& node : executable->nodes) enqueue(stream, node.launch);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  IN_CONTEXT;
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  IN_CONTEXT;
  delete executable;
  return CUDA_SUCCESS;
}
