//! A program for fixed layouts, ready to run.

use crate::driver::{Launch, Loaded};
use crate::recipe::{Kernel, Recipe, Slot};
use crate::statistics::LAUNCHES;
use crate::{Binary, Cancel, Driver, Engine, Stream, Toolchain};
use bise_ir::{FieldId, Program, Result, Uniforms, Value, error, interpret};
use bise_plan::Schedule;

pub struct Compiled(Form);

enum Form {
    Interpreted(Box<Program>),
    Kernels { kernels: Vec<Ready>, uniforms: Uniforms, scratch_bytes: usize, driver: &'static dyn Driver },
}

struct Ready {
    launch: Launch,
    _loaded: Loaded,
    /// The program, the kernel and its region, for a profiler.
    label: String,
    slots: Vec<Slot>,
}

impl Compiled {
    /// `program` is verified, and passes the range check.
    pub fn new(program: Program, engine: &Engine, schedule: Schedule, cancel: &Cancel) -> Result<Self> {
        let toolchain = match engine {
            Engine::Interpreter => {
                return Ok(Self(Form::Interpreted(Box::new(bise_opt::as_rounded(program, &schedule)))));
            }
            Engine::Cpu | Engine::EmulatedGpu => Toolchain::c()?,
            Engine::Gpu(nvrtc, device) => Toolchain::Cuda(nvrtc.clone(), device.machine),
        };
        let driver = engine.driver();
        let (recipe, binaries) = Recipe::of(program, (engine, &toolchain), schedule, cancel)?;
        let load = |(kernel, binary): (Kernel, Binary)| {
            let Kernel { name, blocks, threads, points, tile_bytes, starts_early, label, slots, .. } = kernel;
            let loaded = driver.load(&name, &binary)?;
            let launch = Launch { function: loaded.function, blocks, threads, points, tile_bytes, starts_early };
            Ok(Ready { launch, _loaded: loaded, label, slots })
        };
        let Recipe { kernels, uniforms, scratch_bytes } = recipe;
        let kernels = kernels.into_iter().zip(binaries).map(load).collect::<Result<_>>()?;
        Ok(Self(Form::Kernels { kernels, uniforms, scratch_bytes, driver }))
    }

    /// On a GPU this returns once the kernels are queued on `stream`.
    ///
    /// # Safety
    /// Each of the program's fields has its first point at its address, with its declared layout, in the engine's
    /// memory. Fields that the program writes are writable, and share memory only as it declares.
    pub unsafe fn run(&self, addresses: &[u64], scalars: &[Value], stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the addresses.
        let mut launch = |scratch| unsafe { self.launch(addresses, scalars, scratch, stream) };
        match self.0 {
            Form::Kernels { scratch_bytes, driver, .. } => driver.with_scratch(stream, scratch_bytes, &mut launch),
            Form::Interpreted(_) => launch(0),
        }
    }

    /// # Safety
    /// As for [`Self::run`], and the driver has lent enough memory at `scratch`.
    pub(crate) unsafe fn launch(
        &self,
        addresses: &[u64],
        scalars: &[Value],
        scratch: u64,
        stream: Stream,
    ) -> Result<()> {
        let (kernels, driver) = match &self.0 {
            Form::Kernels { kernels, driver, .. } => (kernels, driver),
            Form::Interpreted(program) => {
                interpret::run(program, scalars, &mut RawMemory { program, addresses });
                return Ok(());
            }
        };
        for (kernel, mut arguments) in kernels.iter().zip(self.arguments(addresses, scalars, scratch)?) {
            // SAFETY: the values are the plan's, and the caller vouches for the addresses.
            crate::nvtx::within(&kernel.label, || unsafe { driver.launch(&kernel.launch, &mut arguments, stream) })?;
            LAUNCHES.add(1);
        }
        Ok(())
    }

    /// Each kernel's arguments.
    pub(crate) fn arguments(&self, addresses: &[u64], scalars: &[Value], scratch: u64) -> Result<Vec<Vec<u64>>> {
        let Form::Kernels { kernels, uniforms, .. } = &self.0 else { return Ok(Vec::new()) };
        let uniforms = uniforms.evaluate(|scalar| scalars.get(scalar.index()).copied());
        let uniforms = uniforms.ok_or_else(|| error!("a scalar argument is missing"))?;
        let value = |slot: &Slot| match *slot {
            Slot::Fixed(value) => value,
            Slot::Uniform(number) => uniforms[number].bits(),
            Slot::Field { field, offset } => addresses[field].wrapping_add(offset),
            Slot::Scratch { offset } => scratch.wrapping_add(offset),
        };
        Ok(kernels.iter().map(|kernel| kernel.slots.iter().map(value).collect()).collect())
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        if let Form::Kernels { scratch_bytes, .. } = self.0 { scratch_bytes } else { 0 }
    }

    pub(crate) fn launches(&self) -> impl Iterator<Item = Launch> {
        if let Form::Kernels { kernels, .. } = &self.0 { &kernels[..] } else { &[] }.iter().map(|kernel| kernel.launch)
    }
}

/// Made only by [`Compiled::run`], whose caller vouches for the addresses.
struct RawMemory<'a> {
    program: &'a Program,
    addresses: &'a [u64],
}

impl RawMemory<'_> {
    fn element(&self, field: FieldId, offset: i64) -> (*mut u8, usize) {
        let bytes = self.program.field(field).ty.bytes();
        (self.addresses[field.index()].wrapping_add_signed(offset * bytes as i64) as *mut u8, bytes)
    }
}

impl interpret::Memory for RawMemory<'_> {
    fn read(&self, field: FieldId, offset: i64) -> Value {
        let ((address, bytes), mut bits) = (self.element(field, offset), [0; 8]);
        // SAFETY: the interpreter reads only inside a field's ranges.
        unsafe { address.copy_to(bits.as_mut_ptr(), bytes) };
        Value::from_bits(self.program.field(field).ty, u64::from_le_bytes(bits))
    }

    fn write(&mut self, field: FieldId, offset: i64, value: Value) {
        let (address, bytes) = self.element(field, offset);
        // SAFETY: the interpreter writes only inside a field's ranges.
        unsafe { address.copy_from(value.bits().to_le_bytes().as_ptr(), bytes) };
    }
}
