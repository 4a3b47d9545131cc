//! A program for fixed layouts and one engine, which is compiled when it is first needed.

use crate::{Cancel, Compiled, Engine, in_background};
use bise_ir::{Program, Result, demand};
use bise_plan::Schedule;
use std::sync::{Arc, OnceLock};

pub struct Routine {
    pub program: Arc<Program>,
    pub schedule: Schedule,
    pub engine: Engine,
    /// The number of each field that it uses, and whether it writes it.
    pub used: Vec<(usize, bool)>,
    compiled: OnceLock<Compiled>,
}

impl Routine {
    /// `program` is verified, and passes the range check.
    pub fn new(program: Arc<Program>, engine: Engine, schedule: Schedule) -> Arc<Self> {
        let is_written = |field| program.stores().any(|store| store.field == field);
        let used = demand::used_fields(&program).into_iter().map(|field| (field.index(), is_written(field))).collect();
        Arc::new(Self { program, schedule, engine, used, compiled: OnceLock::new() })
    }

    /// For the compiler's thread.
    pub fn compile(&self, cancel: &Cancel) -> Result<&Compiled> {
        if let Some(compiled) = self.compiled.get() {
            return Ok(compiled);
        }
        let compiled = Compiled::new((*self.program).clone(), &self.engine, self.schedule, cancel)?;
        Ok(self.compiled.get_or_init(|| compiled))
    }

    /// For any thread. Nothing interrupts it, since the caller has work that must not be lost.
    pub fn compiled(self: &Arc<Self>) -> Result<&Compiled> {
        if self.compiled.get().is_none() {
            let routine = self.clone();
            in_background(move |cancel| routine.compile(cancel).map(drop), || false)?;
        }
        self.compile(&Cancel::default())
    }
}
