//! Runs one case on each engine, and compares all memory afterwards with what the interpreter leaves.

use crate::image::Image;
use crate::{Case, Foreign, memory};
use bise_ir::{Result, demand, error, refuse};
use bise_plan::Target;
use bise_runtime::{Cancel, Compiled, Engine};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The one documented limit of the planner that a small valid program can meet.
const KNOWN_REFUSAL: &str = "a scan that depends on the index of its column is gathered";

/// What is compared with the interpreter.
#[derive(Clone)]
pub enum Runner {
    Engine(Engine),
    Foreign(Foreign),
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
    /// The CPU code and the emulated CUDA.
    pub fn on_host() -> [Self; 2] {
        [Engine::Cpu, Engine::EmulatedGpu].map(Self::Engine)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Engine(Engine::Cpu) => "cpu",
            Self::Engine(Engine::Gpu(..)) => "gpu",
            Self::Engine(Engine::EmulatedGpu) => "emulated",
            Self::Engine(Engine::Interpreter) => "interpreter",
            Self::Foreign(_) => "foreign",
        }
    }

    fn run(&self, case: &Case, image: &Image) -> Result<Vec<u8>> {
        let engine = match self {
            Self::Engine(engine) => engine,
            Self::Foreign(foreign) => return foreign.run(case, image),
        };
        let compiled = Compiled::new(case.program.clone(), engine, case.schedule, &Cancel::default())?;
        // SAFETY: the image and the code are made from one case, and the memory is the engine's.
        unsafe {
            match engine.ordinal() {
                Some(ordinal) => memory::run_on_gpu(&compiled, image, ordinal),
                None => memory::run_on_host(&compiled, image),
            }
        }
    }
}

pub fn check(case: &Case, runners: &[Runner]) -> Outcome {
    let attempt = || -> Result<()> {
        step("validity", || bise_ir::verify(&case.program).and_then(|()| demand::check_ranges(&case.program)))?;
        let image = Image::new(case);
        let expected = step("interpreter", || Runner::Engine(Engine::Interpreter).run(case, &image))?;
        for runner in runners {
            step(runner.name(), || match image.difference(&case.program, &expected, &runner.run(case, &image)?) {
                Some(difference) => refuse!("{difference}"),
                None => Ok(()),
            })?;
        }
        step("determinism", || same_code_twice(case))
    };
    match attempt() {
        Ok(()) => Outcome::Agreed,
        Err(fault) if fault.0.contains(KNOWN_REFUSAL) => Outcome::Refused,
        Err(fault) => Outcome::Failed(fault.0),
    }
}

/// Names the step in its errors, and makes a panic one of them.
fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        refuse!("panic: {}", text.unwrap_or("no cause given"))
    });
    outcome.map_err(|fault| error!("{name}: {fault}"))
}

/// Planning is a good part of a case's time, so each case checks one target.
fn same_code_twice(case: &Case) -> Result<()> {
    let target = if case.data.is_multiple_of(2) { Target::Cpu } else { Target::Gpu };
    if case.code(target)? != case.code(target)? {
        refuse!("the {target:?} code differs from one compilation to the next");
    }
    Ok(())
}
