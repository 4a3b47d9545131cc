//! Runs a program that checks its indices, and reads what it found.

use crate::memory::Space;
use crate::{Driver, Stream};
use bise_ir::{IndexCheck, Program, Result, refuse};
use std::sync::Once;

const FLAG_BYTES: usize = size_of::<i64>();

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
    driver: &'static dyn Driver,
    warning: Once,
}

impl Checked {
    /// Changes `program`, unless the mode is off.
    pub fn new(mode: Mode, program: &mut Program, driver: &'static dyn Driver) -> Result<Option<Self>> {
        if mode == Mode::Off {
            return Ok(None);
        }
        let check = IndexCheck::add_to(program)?;
        Ok(Some(Self { mode, check, name: program.name.clone(), driver, warning: Once::new() }))
    }

    /// `run` runs the program, with its flag fields at the addresses that it is given. This waits for a GPU.
    pub fn run(&self, stream: Stream, run: impl FnOnce(Vec<u64>) -> Result<()>) -> Result<()> {
        let (space, bytes) = (Space { driver: self.driver, stream }, self.check.sizes().sum::<usize>() * FLAG_BYTES);
        let memory = (bytes > 0).then(|| space.allocate(bytes + FLAG_BYTES)).transpose()?;
        let start = memory.as_ref().map_or(0, |memory| memory.address.next_multiple_of(FLAG_BYTES as u64));
        let mut next = start;
        let address = |size| {
            let after = next + (size * FLAG_BYTES) as u64;
            std::mem::replace(&mut next, after)
        };
        run(self.check.sizes().map(address).collect())?;
        // SAFETY: the span lies in `memory`.
        let flags = if bytes > 0 { unsafe { space.read(start..next) }? } else { Vec::new() };
        let flags: Vec<_> = flags.as_chunks().0.iter().map(|&flag| i64::from_ne_bytes(flag)).collect();
        match self.check.first_fault(&flags) {
            Some(fault) if self.mode == Mode::Refuse => refuse!("{fault}"),
            Some(fault) => self.warning.call_once(|| eprintln!("bise: warning: {}: {fault}", self.name)),
            None => {}
        }
        Ok(())
    }
}
