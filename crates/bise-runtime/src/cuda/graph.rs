//! Kernels as a CUDA graph, which is replayed with new arguments. The device's context is current throughout.
//!
//! Time levels swap in short cycles, so each set of addresses gets an instance of its own, up to a limit. A replay then
//! updates only the kernels whose scalars have changed, and if none has, their arguments are not even worked out.

use super::pointers_to;
use super::status::check;
use crate::driver::{Launch, Ordered, Replay, Stream};
use bise_cuda::{self as sys, CUgraph, CUgraphExec, CUgraphNode};
use bise_ir::Result;
use std::ffi::c_void;
use std::ptr::null_mut;

const INSTANCES: usize = 8;

struct Graphs {
    launches: Vec<Ordered>,
    /// The one that was used last comes last.
    instances: Vec<Instance>,
}

/// The handles are addresses.
struct Instance {
    graph: usize,
    executable: usize,
    nodes: Vec<usize>,
    key: Vec<u64>,
    places: Vec<u64>,
    arguments: Vec<Vec<u64>>,
    process: u32,
}

/// From the port that `griddepcontrol.launch_dependents` triggers, with the programmatic type.
const EARLY_EDGE: sys::EdgeData = [1, 0, 1, 0, 0, 0, 0, 0];

impl Launch {
    fn parameters(&self, pointers: &mut [*mut c_void]) -> sys::CUDA_KERNEL_NODE_PARAMS {
        // SAFETY: these are plain numbers and pointers, for which zero is valid.
        let mut parameters: sys::CUDA_KERNEL_NODE_PARAMS = unsafe { std::mem::zeroed() };
        parameters.func = self.function as sys::CUfunction;
        [parameters.gridDimX, parameters.blockDimX, parameters.sharedMemBytes] =
            [self.blocks, self.threads, self.tile_bytes as u32];
        [parameters.gridDimY, parameters.gridDimZ, parameters.blockDimY, parameters.blockDimZ] = [1; 4];
        parameters.kernelParams = pointers.as_mut_ptr();
        parameters
    }
}

pub fn replay(launches: Vec<Ordered>) -> Box<dyn Replay> {
    Box::new(Graphs { launches, instances: Vec::new() })
}

impl Replay for Graphs {
    unsafe fn launch(
        &mut self,
        key: Vec<u64>,
        places: Vec<u64>,
        mut arguments: Vec<Vec<u64>>,
        stream: Stream,
    ) -> Result<()> {
        let known = self.instances.iter().position(|instance| instance.places == places);
        let mut instance = match known.or((self.instances.len() == INSTANCES).then_some(0)) {
            Some(position) => self.instances.remove(position),
            None => Instance::new(&self.launches, &mut arguments)?,
        };
        let executable = instance.executable as CUgraphExec;
        for (number, new) in
            arguments.iter_mut().enumerate().filter(|(number, new)| instance.arguments[*number] != **new)
        {
            let (mut pointers, node) = (pointers_to(new), instance.nodes[number] as CUgraphNode);
            let parameters = self.launches[number].0.parameters(&mut pointers);
            // SAFETY: the driver copies the arguments, and launches that are under way keep theirs.
            check(unsafe { sys::cuGraphExecKernelNodeSetParams_v2(executable, node, &parameters) }, "update a graph")?;
        }
        (instance.places, instance.arguments) = (places, arguments);
        instance.key = key;
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.start(instance, stream) }
    }

    unsafe fn repeat(&mut self, key: &[u64], stream: Stream) -> Result<bool> {
        let Some(position) = self.instances.iter().position(|instance| instance.key == key) else { return Ok(false) };
        let instance = self.instances.remove(position);
        // SAFETY: the key decides the arguments, for which the caller vouches.
        unsafe { self.start(instance, stream) }.map(|()| true)
    }
}

impl Graphs {
    /// # Safety
    /// As for [`Replay::launch`].
    unsafe fn start(&mut self, instance: Instance, stream: Stream) -> Result<()> {
        let executable = instance.executable as CUgraphExec;
        self.instances.push(instance);
        // SAFETY: the caller vouches for the arguments.
        check(unsafe { sys::cuGraphLaunch(executable, stream.0 as sys::CUstream) }, "launch a graph")
    }
}

impl Instance {
    fn new(launches: &[Ordered], arguments: &mut [Vec<u64>]) -> Result<Self> {
        let (doing, mut graph, mut executable) = ("build a graph", null_mut(), null_mut());
        // SAFETY: `graph` is a valid place for the result.
        check(unsafe { sys::cuGraphCreate(&mut graph, 0) }, doing)?;
        let (nodes, key, places) = Default::default();
        let process = crate::fork::process();
        let mut new =
            Self { graph: graph as usize, executable: 0, nodes, key, places, arguments: arguments.to_vec(), process };
        let has_early_edges = sys::has("cuGraphAddDependencies_v2");
        for ((launch, after), arguments) in launches.iter().zip(arguments) {
            let after: Vec<_> = after.iter().map(|&earlier| new.nodes[earlier] as CUgraphNode).collect();
            let (mut node, mut pointers) = (null_mut(), pointers_to(arguments));
            let parameters = launch.parameters(&mut pointers);
            let is_early = has_early_edges && launch.starts_early && after.len() == 1;
            let count = if is_early { 0 } else { after.len() };
            let first = if count == 0 { std::ptr::null() } else { after.as_ptr() };
            // SAFETY: the nodes are this graph's, and the driver copies all that it is given.
            unsafe {
                check(sys::cuGraphAddKernelNode_v2(&mut node, graph, first, count, &parameters), doing)?;
                if is_early {
                    check(sys::cuGraphAddDependencies_v2(graph, after.as_ptr(), &node, &EARLY_EDGE, 1), doing)?;
                }
            }
            new.nodes.push(node as usize);
        }
        // SAFETY: the graph is complete, and `executable` is a valid place for the result.
        check(unsafe { sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0) }, doing)?;
        new.executable = executable as usize;
        Ok(new)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.process != crate::fork::process() {
            return;
        }
        // SAFETY: the handles are this instance's alone. The driver frees a graph that is under way when it ends.
        unsafe {
            if self.executable != 0 {
                sys::cuGraphExecDestroy(self.executable as CUgraphExec);
            }
            sys::cuGraphDestroy(self.graph as CUgraph);
        }
    }
}
