//! The CUDA driver. Everything happens in a device's primary context, which CuPy uses too.

mod arenas;
mod graph;
mod status;
mod streams;

use crate::driver::{Driver, Launch, Loaded, Ordered, Replay, Stream};
use crate::{Binary, cache};
use bise_cuda::{self as sys, CUresult};
use bise_ir::{Result, error, refuse};
use bise_machine::{Attributes, Machine};
use rustc_hash::FxHashMap;
use status::check;
use std::ffi::{CString, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;
use streams::beside_captures;

/// The bytes of a kernel's parameters before CUDA 12.1.
const OLD_PARAMETER_BYTES: usize = 4096;

pub struct Device {
    pub ordinal: i32,
    pub machine: Machine,
    context: usize,
    process: u32,
    functions: Mutex<FxHashMap<cache::Key, usize>>,
    arenas: Mutex<Vec<arenas::Arena>>,
}

/// A kernel's arguments as the driver takes them.
fn pointers_to(arguments: &mut [u64]) -> Vec<*mut c_void> {
    arguments.iter_mut().map(|slot| std::ptr::from_mut(slot).cast()).collect()
}

impl Device {
    pub fn get(ordinal: i32) -> Result<&'static Self> {
        static DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());
        let mut devices = crate::lock(&DEVICES);
        if let Some(device) = devices.iter().find(|device| device.ordinal == ordinal) {
            return Ok(device);
        }
        let device = &*Box::leak(Box::new(Self::open(ordinal)?));
        devices.push(device);
        Ok(device)
    }

    fn open(ordinal: i32) -> Result<Self> {
        let (mut version, mut device, mut context) = (0, 0, null_mut());
        // SAFETY: the library is there before any function of it is called, and each pointer is to a local.
        unsafe {
            if !sys::is_present() {
                refuse!("no NVIDIA driver was found (libcuda.so.1); install one, or use bise.cpu");
            }
            check(sys::cuDriverGetVersion(&mut version), "ask the NVIDIA driver for its version")?;
            if version < 12000 {
                refuse!("the NVIDIA driver is for CUDA {}; update it to one for CUDA 12 or later", version / 1000);
            }
            check(sys::cuInit(0), "start CUDA")?;
            check(sys::cuDeviceGet(&mut device, ordinal), &format!("open GPU {ordinal}"))?;
            check(sys::cuDevicePrimaryCtxRetain(&mut context, device), &format!("open GPU {ordinal}"))?;
        }
        use sys::CUdevice_attribute::*;
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is a valid place for the result.
            check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) }, "query the GPU")?;
            Ok(value as u32)
        };
        let machine = Machine::of_gpu(Attributes {
            capability: 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            cache_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            clock_khz: attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            memory_clock_khz: attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?,
            memory_bus_bits: attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
        });
        let (functions, arenas) = Default::default();
        Ok(Self { ordinal, machine, context: context as usize, process: crate::fork::process(), functions, arenas })
    }

    /// Makes the device this thread's current one.
    fn enter(&self) -> Result<()> {
        if self.process != crate::fork::process() {
            return check(CUresult::CUDA_ERROR_NOT_INITIALIZED, "use the GPU");
        }
        // SAFETY: the context is retained for good.
        check(unsafe { sys::cuCtxSetCurrent(self.context as sys::CUcontext) }, "use the GPU")
    }

    /// Runs `work` between all that the stream has done and all that it will do.
    fn alone(&self, stream: Stream, doing: &str, work: impl FnOnce() -> CUresult) -> Result<()> {
        if self.is_capturing(stream)? {
            refuse!("BISE_CHECK waits for the GPU, so it cannot be on while the stream is captured");
        }
        // SAFETY: the device is current, and the stream is the caller's.
        let wait = || check(unsafe { sys::cuStreamSynchronize(stream.0 as sys::CUstream) }, "wait for the GPU");
        let _no_launches = crate::lock(&self.arenas);
        wait().and_then(|()| check(work(), doing)).and_then(|()| wait())
    }
}

impl Driver for Device {
    fn machine(&self) -> Machine {
        self.machine
    }

    /// Kernels stay loaded, since a launch may be pending at any time.
    fn load(&self, name: &str, binary: &Binary) -> Result<Loaded> {
        self.enter()?;
        if let Some(&function) = crate::lock(&self.functions).get(&binary.key) {
            return Ok(Loaded { function, _library: None });
        }
        let doing = format!("load {name}");
        let symbol = CString::new(name).map_err(|_| error!("a kernel's name holds a zero byte"))?;
        let (mut module, mut function) = (null_mut(), null_mut());
        let dynamic_shared = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let _beside = beside_captures();
        // SAFETY: the image is a whole cubin, and each other pointer is to a local.
        unsafe {
            check(sys::cuModuleLoadData(&mut module, binary.image.as_ptr().cast()), &doing)?;
            check(sys::cuModuleGetFunction(&mut function, module, symbol.as_ptr()), &doing)?;
            check(sys::cuFuncSetAttribute(function, dynamic_shared, self.machine.shared_bytes as i32), &doing)?;
        }
        crate::lock(&self.functions).insert(binary.key, function as usize);
        Ok(Loaded { function: function as usize, _library: None })
    }

    /// No other call launches in the meantime.
    fn with_scratch(&self, stream: Stream, bytes: usize, work: &mut dyn FnMut(u64) -> Result<()>) -> Result<()> {
        self.enter()?;
        arenas::lend(&mut crate::lock(&self.arenas), stream, bytes, work)
    }

    unsafe fn launch(&self, launch: &Launch, arguments: &mut [u64], stream: Stream) -> Result<()> {
        // Not every driver takes an early start into a captured graph.
        let starts_early = launch.starts_early && !stream.is_capturing()?;
        let mut pointers = pointers_to(arguments);
        // SAFETY: an attribute is plain numbers, for which zero is valid.
        let mut early: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        early.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        early.value.programmaticStreamSerializationAllowed = 1;
        let config = sys::CUlaunchConfig {
            gridDimX: launch.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: launch.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: launch.tile_bytes as u32,
            hStream: stream.0 as sys::CUstream,
            attrs: &mut early,
            numAttrs: starts_early.into(),
        };
        // SAFETY: the driver copies the arguments before it returns, and the caller vouches for their values.
        let status = unsafe { sys::cuLaunchKernelEx(&config, launch.function as _, pointers.as_mut_ptr(), null_mut()) };
        if status == CUresult::CUDA_ERROR_NOT_SUPPORTED && size_of_val(arguments) > OLD_PARAMETER_BYTES {
            refuse!("a kernel has over {OLD_PARAMETER_BYTES} bytes of parameters, which needs a driver for CUDA 12.1");
        }
        check(status, "launch a kernel")
    }

    fn replay(&self, launches: Vec<Ordered>) -> Option<Box<dyn Replay>> {
        (launches.len() > 1).then(|| graph::replay(launches))
    }

    /// Makes the device the current one.
    fn is_capturing(&self, stream: Stream) -> Result<bool> {
        self.enter()?;
        stream.is_capturing()
    }

    fn require_no_capture(&self, stream: Stream, used: Stream) -> Result<()> {
        streams::require_no_capture(stream, self, used)
    }

    fn on_behalf_of(&self, stream: Stream, used: Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        streams::on_behalf_of(stream, self, used, work)
    }

    fn allocate(&self, bytes: usize, stream: Stream) -> Result<u64> {
        let mut address = 0;
        // SAFETY: `address` is a valid place for the result.
        self.alone(stream, "allocate memory for BISE_CHECK", || unsafe { sys::cuMemAlloc_v2(&mut address, bytes) })?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64, stream: Stream) {
        // SAFETY: the caller vouches for the address, and the work that uses it has ended.
        self.alone(stream, "free memory", || unsafe { sys::cuMemFree_v2(address) }).ok();
    }

    unsafe fn copy(&self, from: Range<u64>, to: u64, stream: Stream) -> Result<()> {
        let bytes = (from.end - from.start) as usize;
        // SAFETY: the caller vouches for the places.
        self.alone(stream, "copy a field", || unsafe {
            sys::cuMemcpyDtoDAsync_v2(to, from.start, bytes, stream.0 as _)
        })
    }

    unsafe fn read(&self, from: u64, to: &mut [u8], stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the span.
        self.alone(stream, "read from the GPU", || unsafe {
            sys::cuMemcpyDtoH_v2(to.as_mut_ptr().cast(), from, to.len())
        })
    }
}
