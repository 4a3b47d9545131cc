//! Runs a program that checks its indices, and reads what it found.

use crate::{Device, Stream};
use bise_ir::{IndexCheck, Program, Result, error, refuse};
use cudarc::driver::sys::{self, CUresult};
use std::sync::Once;

/// What `BISE_CHECK` asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Off,
    Refuse,
    Warn,
}

impl Mode {
    pub fn current() -> Result<Self> {
        let text = std::env::var_os("BISE_CHECK").unwrap_or_default();
        Ok(match text.to_str().map(str::trim) {
            Some("" | "0") => Self::Off,
            Some("1") => Self::Refuse,
            Some("warn") => Self::Warn,
            _ => refuse!("BISE_CHECK must be 0, 1 or warn, not {text:?}"),
        })
    }
}

pub struct Checked {
    pub mode: Mode,
    check: IndexCheck,
    name: String,
    device: Option<&'static Device>,
    warning: Once,
}

impl Checked {
    /// Changes `program`, unless the mode is off.
    pub fn new(mode: Mode, program: &mut Program, device: Option<&'static Device>) -> Result<Option<Self>> {
        if mode == Mode::Off {
            return Ok(None);
        }
        let check = IndexCheck::add_to(program)?;
        Ok(Some(Self { mode, check, name: program.name.clone(), device, warning: Once::new() }))
    }

    /// `run` runs the program, with its flag fields at the addresses that it is given. This waits for a GPU.
    pub fn run(&self, stream: Stream, run: impl FnOnce(Vec<u64>) -> Result<()>) -> Result<()> {
        let (count, mut flags) = (self.check.sizes().sum(), Vec::new());
        flags.try_reserve_exact(count).map_err(|_| error!("out of memory: BISE_CHECK needs {count} flags"))?;
        flags.resize(count, 0i64);
        let run_at = |mut next: u64| {
            let address = |size| {
                let after = next + (size * size_of::<i64>()) as u64;
                std::mem::replace(&mut next, after)
            };
            run(self.check.sizes().map(address).collect())
        };
        match self.device.filter(|_| count > 0) {
            Some(device) => through_device(device, stream, &mut flags, run_at)?,
            None => run_at(flags.as_mut_ptr() as u64)?,
        }
        match self.check.first_fault(&flags) {
            Some(fault) if self.mode == Mode::Refuse => refuse!("{fault}"),
            Some(fault) => self.warning.call_once(|| eprintln!("bise: warning: {}: {fault}", self.name)),
            None => {}
        }
        Ok(())
    }
}

/// Lets `work` fill device memory as large as `flags`, and copies it there.
fn through_device(
    device: &Device,
    stream: Stream,
    flags: &mut [i64],
    work: impl FnOnce(u64) -> Result<()>,
) -> Result<()> {
    let check = |status, doing: &str| match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(error!("cannot {doing} the flags of BISE_CHECK on the GPU ({status:?})")),
    };
    let (mut address, bytes) = (0, size_of_val(flags));
    // SAFETY: the device is current while it lends scratch memory, and `address` is a local.
    device.with_scratch(stream, 0, |_| check(unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }, "allocate"))?;
    let outcome = work(address);
    // SAFETY: both buffers hold `bytes`, and the device's is freed after all work that uses it.
    let statuses = unsafe {
        [
            sys::cuStreamSynchronize(stream.0 as sys::CUstream),
            sys::cuMemcpyDtoH_v2(flags.as_mut_ptr().cast(), address, bytes),
            sys::cuMemFree_v2(address),
        ]
    };
    outcome.and(statuses.into_iter().try_for_each(|status| check(status, "read")))
}
