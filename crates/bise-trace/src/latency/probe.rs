//! Times CUDA's driver directly, so that no Python is in the figures.
//!
//! For a device time, a kernel first holds the stream until the host has queued everything. Otherwise the time between
//! two events would be the host's.

use super::{Run, Timing};
use crate::Result;
use bise_cuda::{self as sys, CUresult};
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

const COPY_BYTES: usize = 8;
const WARM_UP: usize = 50;
/// A warm device time is the mean of so many operations in a row.
const BATCH: usize = 16;
/// Before a cold operation.
const PAUSE: Duration = Duration::from_millis(2);
/// In nanoseconds. The next is tried if the host has not queued everything in time.
const HOLDS: [u64; 4] = [250_000, 1_000_000, 4_000_000, 30_000_000];

/// The driver compiles it, so that NVRTC is not needed.
const PTX: &CStr = c"
.version 7.0
.target sm_60
.address_size 64
.visible .entry empty() { ret; }
.visible .entry hold(.param .u64 nanoseconds) {
    .reg .u64 now, until;
    .reg .pred early;
    ld.param.u64 until, [nanoseconds];
    mov.u64 now, %globaltimer;
    add.u64 until, until, now;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 early, now, until;
    @early bra again;
    ret;
}";

/// Calls the driver, and returns from the function if that fails.
macro_rules! cuda {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: `measure` has found the driver. Each handle is the driver's own and lives as long as its struct,
        // and each other pointer is to a local or to `COPY_BYTES` of memory.
        match unsafe { sys::$function($($argument),*) } {
            CUresult::CUDA_SUCCESS => {}
            CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE => {
                return Err("no such GPU is visible; check --device and CUDA_VISIBLE_DEVICES".into());
            }
            status => return Err(format!("{} failed ({status:?}); run 'bise doctor'", stringify!($function))),
        }
    };
}

#[derive(Clone, Copy, Default)]
enum Operation {
    #[default]
    Nothing,
    Launch,
    ToDevice,
    ToHost,
    OnDevice,
    Graph(usize),
}

const OPERATIONS: [(Operation, &str); 7] = [
    (Operation::Launch, "empty launch"),
    (Operation::ToDevice, "8 bytes to the device"),
    (Operation::ToHost, "8 bytes to the host"),
    (Operation::OnDevice, "8 bytes on the device"),
    (Operation::Graph(1), "graph of 1 launch"),
    (Operation::Graph(20), "graph of 20 launches"),
    (Operation::Nothing, "the timers alone"),
];

/// What an operation uses. It is cold until its first use.
#[derive(Default)]
struct Subject {
    operation: Operation,
    module: sys::CUmodule,
    kernel: sys::CUfunction,
    graph: sys::CUgraphExec,
    memory: sys::CUdeviceptr,
    pinned: *mut c_void,
}

impl Subject {
    fn new(operation: Operation, stream: sys::CUstream) -> Result<Self> {
        let mut new = Self { operation, ..Self::default() };
        match operation {
            Operation::Nothing => {}
            Operation::Launch | Operation::Graph(_) => {
                cuda!(cuModuleLoadData(&mut new.module, PTX.as_ptr().cast()));
                cuda!(cuModuleGetFunction(&mut new.kernel, new.module, c"empty".as_ptr()));
            }
            Operation::ToDevice | Operation::ToHost | Operation::OnDevice => {
                cuda!(cuMemAlloc_v2(&mut new.memory, 2 * COPY_BYTES));
                cuda!(cuMemAllocHost_v2(&mut new.pinned, COPY_BYTES));
            }
        }
        if let Operation::Graph(launches) = operation {
            let mut graph = null_mut();
            cuda!(cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
            (0..launches).try_for_each(|_| launch(new.kernel, stream, &mut []))?;
            cuda!(cuStreamEndCapture(stream, &mut graph));
            cuda!(cuGraphInstantiateWithFlags(&mut new.graph, graph, 0));
            cuda!(cuGraphDestroy(graph));
        }
        Ok(new)
    }

    fn queue(&self, stream: sys::CUstream) -> Result<()> {
        match self.operation {
            Operation::Nothing => {}
            Operation::Launch => launch(self.kernel, stream, &mut [])?,
            Operation::ToDevice => cuda!(cuMemcpyHtoDAsync_v2(self.memory, self.pinned, COPY_BYTES, stream)),
            Operation::ToHost => cuda!(cuMemcpyDtoHAsync_v2(self.pinned, self.memory, COPY_BYTES, stream)),
            Operation::OnDevice => {
                cuda!(cuMemcpyDtoDAsync_v2(self.memory + COPY_BYTES as u64, self.memory, COPY_BYTES, stream))
            }
            Operation::Graph(_) => cuda!(cuGraphLaunch(self.graph, stream)),
        }
        Ok(())
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        // SAFETY: each is the driver's own, and is given back once.
        unsafe {
            _ = (!self.graph.is_null()).then(|| sys::cuGraphExecDestroy(self.graph));
            _ = (!self.module.is_null()).then(|| sys::cuModuleUnload(self.module));
            _ = (self.memory != 0).then(|| sys::cuMemFree_v2(self.memory));
            _ = (!self.pinned.is_null()).then(|| sys::cuMemFreeHost(self.pinned));
        }
    }
}

fn launch(kernel: sys::CUfunction, stream: sys::CUstream, arguments: &mut [*mut c_void]) -> Result<()> {
    let arguments = if arguments.is_empty() { null_mut() } else { arguments.as_mut_ptr() };
    cuda!(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, null_mut()));
    Ok(())
}

/// Its handles last as long as the process, which does nothing else.
#[derive(Default)]
struct Timers {
    stream: sys::CUstream,
    hold: sys::CUfunction,
    events: [sys::CUevent; 2],
}

impl Timers {
    fn new() -> Result<Self> {
        let mut module = null_mut();
        let mut new = Self::default();
        cuda!(cuStreamCreate(&mut new.stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32));
        cuda!(cuModuleLoadData(&mut module, PTX.as_ptr().cast()));
        cuda!(cuModuleGetFunction(&mut new.hold, module, c"hold".as_ptr()));
        for event in &mut new.events {
            cuda!(cuEventCreate(event, 0));
        }
        Ok(new)
    }

    /// The seconds of the call, and until its work is done.
    fn on_host(&self, subject: &Subject) -> Result<(f64, f64)> {
        let began = Instant::now();
        subject.queue(self.stream)?;
        let returned = began.elapsed();
        cuda!(cuStreamSynchronize(self.stream));
        Ok((returned.as_secs_f64(), began.elapsed().as_secs_f64()))
    }

    /// None if the hold ended before everything was queued.
    fn on_device(&self, subject: &Subject, count: usize, mut hold: u64) -> Result<Option<f64>> {
        let ([begin, end], mut milliseconds) = (self.events, 0.0);
        launch(self.hold, self.stream, &mut [(&raw mut hold).cast()])?;
        cuda!(cuEventRecord(begin, self.stream));
        (0..count).try_for_each(|_| subject.queue(self.stream))?;
        cuda!(cuEventRecord(end, self.stream));
        // SAFETY: the event is the driver's own.
        let was_held = unsafe { sys::cuEventQuery(begin) } == CUresult::CUDA_ERROR_NOT_READY;
        cuda!(cuStreamSynchronize(self.stream));
        cuda!(cuEventElapsedTime(&mut milliseconds, begin, end));
        Ok(was_held.then_some(f64::from(milliseconds) / 1e3 / count as f64))
    }

    fn cold(&self, operation: Operation) -> Result<Subject> {
        let subject = Subject::new(operation, self.stream)?;
        std::thread::sleep(PAUSE);
        Ok(subject)
    }

    fn time(&self, (operation, name): (Operation, &str), [warm_count, cold_count]: [usize; 2]) -> Result<[Timing; 2]> {
        let timing = |variant: &str, times: Vec<(f64, f64)>, device| {
            let (host, wall) = times.into_iter().unzip();
            Timing { name: name.into(), variant: variant.into(), host, device, wall }
        };
        let used = Subject::new(operation, self.stream)?;
        let times: Result<Vec<_>> = (0..WARM_UP + warm_count).map(|_| self.on_host(&used)).collect();
        let device = held(warm_count.div_ceil(BATCH), |hold| self.on_device(&used, BATCH, hold))?;
        let warm = timing("warm", times?.split_off(WARM_UP), device);

        let times: Result<_> = (0..cold_count).map(|_| self.on_host(&self.cold(operation)?)).collect();
        let device = held(cold_count, |hold| self.on_device(&self.cold(operation)?, 1, hold))?;
        Ok([warm, timing("cold", times?, device)])
    }
}

/// Takes samples with ever longer holds, until there are enough or no hold is long enough.
fn held(count: usize, sample: impl Fn(u64) -> Result<Option<f64>>) -> Result<Vec<f64>> {
    let mut samples = vec![];
    for hold in HOLDS {
        while samples.len() < count
            && let Some(seconds) = sample(hold)?
        {
            samples.push(seconds);
        }
    }
    Ok(samples)
}

/// Takes so many warm and cold samples of each operation.
pub fn measure(ordinal: i32, samples: [usize; 2]) -> Result<Run> {
    if !sys::is_present() {
        return Err("launch latency needs an NVIDIA GPU, and no driver was found (libcuda.so)".into());
    }
    let (mut device, mut context, mut version, mut name) = (0, null_mut(), 0, [0_u8; 256]);
    cuda!(cuInit(0));
    cuda!(cuDeviceGet(&mut device, ordinal));
    cuda!(cuDevicePrimaryCtxRetain(&mut context, device));
    cuda!(cuCtxSetCurrent(context));
    cuda!(cuDriverGetVersion(&mut version));
    cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device));
    let timers = Timers::new()?;
    let timings: Result<Vec<_>> = OPERATIONS.into_iter().map(|operation| timers.time(operation, samples)).collect();
    Ok(Run {
        gpu: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        driver: format!("{}.{}", version / 1000, version % 1000 / 10),
        timings: timings?.concat(),
    })
}
