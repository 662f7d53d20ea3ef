//! A CUDA graph: a sequence of launches that is made once, and then queued with one call.

use std::ptr;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUgraph, CUgraphExec, CUgraphNode};

use super::Stream;
use super::codes::THREADS;
use super::context::Handle;
use super::kernels::Kernel;
use super::stream::Grid;
use crate::error::Result;

/// The launch of a kernel whose one parameter is the address of its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct GraphNode {
    pub kernel: Kernel,
    pub grid: Grid,
    pub args_address: u64,
}

pub(super) struct Graph {
    executable: Handle<CUgraphExec>,
    stream: Stream,
}

/// A graph that is being put together.
struct Draft<'a> {
    graph: CUgraph,
    last_node: Option<CUgraphNode>,
    stream: &'a Stream,
}

impl Graph {
    /// A graph that runs `nodes` one after another.
    ///
    /// It is built node by node and not captured from the stream, since a capture fails if any
    /// other thread of the process waits for the device meanwhile.
    pub fn new(stream: &Stream, nodes: &[GraphNode]) -> Result<Self> {
        let mut draft = Draft::new(stream)?;
        for &node in nodes {
            draft.append(node)?;
        }
        let no_flags = sys::CUgraphInstantiate_flags_enum(0);
        // SAFETY: the graph is alive, and the executable does not depend on it.
        let executable =
            stream.call(|_| unsafe { result::graph::instantiate(draft.graph, no_flags) })?;
        Ok(Self {
            executable: Handle(executable),
            stream: stream.clone(),
        })
    }

    /// # Safety
    /// When the stream comes to it, the arguments of each node are as [`Stream::launch`] demands.
    pub unsafe fn launch(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        let launch = |stream| unsafe { result::graph::launch(self.executable.0, stream) };
        self.stream.call(launch)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. The driver lets a queued launch finish.
        let destroy = || unsafe { result::graph::exec_destroy(self.executable.0) };
        self.stream.gpu.context.free(destroy);
    }
}

impl<'a> Draft<'a> {
    fn new(stream: &'a Stream) -> Result<Self> {
        let mut graph = ptr::null_mut();
        // SAFETY: the call only writes the handle.
        stream.call(|_| unsafe { sys::cuGraphCreate(&mut graph, 0) }.result())?;
        Ok(Self {
            graph,
            last_node: None,
            stream,
        })
    }

    fn append(&mut self, mut node: GraphNode) -> Result<()> {
        let (x, y, z) = node.grid.dimensions();
        let mut parameters = [(&raw mut node.args_address).cast()];
        let description = sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.stream.gpu.code().function(node.kernel)?,
            gridDimX: x,
            gridDimY: y,
            gridDimZ: z,
            blockDimX: THREADS as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: node.kernel.dynamic_shared_bytes(),
            kernelParams: parameters.as_mut_ptr(),
            extra: ptr::null_mut(),
            // The driver reads these two only if there is no `func`.
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        };
        let earlier = self.last_node.as_ref();
        let dependency = earlier.map_or(ptr::null(), ptr::from_ref);
        let dependency_count = earlier.iter().len();
        let mut added = ptr::null_mut();
        // SAFETY: the driver copies the description and the parameter before it returns.
        self.stream.call(|_| unsafe {
            let graph = self.graph;
            sys::cuGraphAddKernelNode_v2(
                &mut added,
                graph,
                dependency,
                dependency_count,
                &description,
            )
            .result()
        })?;
        self.last_node = Some(added);
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        let destroy = || unsafe { result::graph::destroy(self.graph) };
        self.stream.gpu.context.free(destroy);
    }
}
