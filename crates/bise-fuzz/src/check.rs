//! Runs one case on each engine, and compares all memory afterwards with what the interpreter leaves.

use crate::image::Image;
use crate::memory::Memory;
use crate::{Case, Foreign};
use bise_ir::{Error, Result, demand, error, refuse};
use bise_plan::Machine;
use bise_runtime::{Cancel, Compiled, Engine, Nvrtc, Stream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// The one documented limit of the planner that a small valid program can meet.
const KNOWN_REFUSAL: &str = "a scan that depends on the index of its column is gathered";

/// What is compared with the interpreter.
#[derive(Clone)]
pub enum Runner {
    Engine(Engine),
    Foreign(Foreign),
    /// Only compiles the CUDA, for an H100 or an A100 by turns, which needs no GPU.
    Nvrtc(Arc<Nvrtc>),
    /// Only writes the code twice, for the CPU or the GPU by turns, and compares the bytes.
    Twice,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Agreed,
    /// The planner refused the program, for a reason that is documented.
    Refused,
    /// Starts with the name of the runner or check at fault, and a colon.
    Failed(String),
}

impl Runner {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Engine(Engine::Cpu) => "cpu",
            Self::Engine(Engine::Gpu(..)) => "gpu",
            Self::Engine(Engine::EmulatedGpu) => "emulated",
            Self::Engine(Engine::Interpreter) => "interpreter",
            Self::Foreign(_) => "foreign",
            Self::Nvrtc(_) => "nvrtc",
            Self::Twice => "twice",
        }
    }

    fn check(&self, case: &Case, image: &Image, expected: &[u8]) -> Result<()> {
        let found = match self {
            Self::Engine(engine) => run(engine, case, image)?,
            Self::Foreign(foreign) => foreign.run(case, image)?,
            Self::Nvrtc(nvrtc) => return compile_cuda(nvrtc, case),
            Self::Twice => return same_code_twice(case),
        };
        image.difference(&case.program, expected, &found).map_or(Ok(()), |difference| Err(error!("{difference}")))
    }
}

/// The image's bytes after the run.
fn run(engine: &Engine, case: &Case, image: &Image) -> Result<Vec<u8>> {
    let compiled = Compiled::new(case.program.clone(), engine, case.schedule, &Cancel::default())?;
    let memory = Memory::new(image, engine)?;
    let addresses: Vec<_> = image.starts.iter().map(|&start| memory.base + start as u64).collect();
    // SAFETY: an image holds each field with its declared layout, and only declared pairs share memory.
    unsafe { compiled.run(&addresses, &image.scalars, Stream::default()) }?;
    memory.read()
}

/// Where the interpreter leaves something else for `other`, which has the same fields, than for `case`.
pub fn interpreted(case: &Case, other: &Case) -> Result<Option<String>> {
    let image = Image::new(case);
    let [expected, found] = [case, other].map(|case| run(&Engine::Interpreter, case, &image));
    Ok(image.difference(&case.program, &expected?, &found?))
}

fn compile_cuda(nvrtc: &Nvrtc, case: &Case) -> Result<()> {
    let capability = if case.data.is_multiple_of(2) { 90 } else { 80 };
    let plan = bise_plan::plan(case.program.clone(), &Machine::of_capability(capability), case.schedule)?;
    let mut codes = (0..plan.kernels.len()).map(|number| bise_codegen::code(&plan, number));
    codes.try_for_each(|code| nvrtc.compile(&code.name, &code.source, capability).map(drop))
}

pub fn check(case: &Case, runners: &[Runner]) -> Outcome {
    let attempt = || -> Result<()> {
        step("validity", || bise_ir::verify(&case.program).and_then(|()| demand::check_ranges(&case.program)))?;
        let image = Image::new(case);
        let expected = step("interpreter", || run(&Engine::Interpreter, case, &image))?;
        runners.iter().try_for_each(|runner| step(runner.name(), || runner.check(case, &image, &expected)))
    };
    match attempt() {
        Ok(()) => Outcome::Agreed,
        Err(fault) => Outcome::of(fault),
    }
}

impl Outcome {
    pub(crate) fn of(fault: Error) -> Self {
        if fault.0.contains(KNOWN_REFUSAL) { Self::Refused } else { Self::Failed(fault.0) }
    }
}

/// Names the step in its errors, and makes a panic one of them.
pub fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        refuse!("panic: {}", text.unwrap_or("no cause given"))
    });
    outcome.map_err(|fault| error!("{name}: {fault}"))
}

fn same_code_twice(case: &Case) -> Result<()> {
    let machine = if case.data.is_multiple_of(2) { &Machine::X86 } else { &Machine::H100 };
    if case.code(machine)? != case.code(machine)? {
        refuse!("the {:?} code differs from one compilation to the next", machine.target());
    }
    Ok(())
}
