//! Makes results of the programs within granules and functions, so that they are compared and charted like any other.
//!
//! They are stored inside their caller's result, since they have few samples and must not decide an exit status.

use crate::record::{Check, Measurement, Record};
use itertools::Itertools;
use std::cmp::Ordering;

impl Record {
    /// Each program follows its caller, as `program[in caller]`. The one that takes longest comes first.
    pub fn with_programs(records: &[Self]) -> Vec<Self> {
        let mut records = records.to_vec();
        for case in records.iter_mut().flat_map(|record| &mut record.cases) {
            case.results = case.results.iter().flat_map(with_programs).collect();
        }
        records
    }
}

fn with_programs(caller: &Measurement) -> Vec<Measurement> {
    let lifted = |program: &Measurement| Measurement {
        variant: Some(program.variant.iter().cloned().chain([format!("in {}", caller.name)]).join(", ")),
        check: Check { status: caller.check.status, ..Check::default() },
        ..program.clone()
    };
    std::iter::once(caller.clone()).chain(caller.programs.iter().sorted_by(longer_first).map(lifted)).collect()
}

fn longer_first(a: &&Measurement, b: &&Measurement) -> Ordering {
    let total = |program: &Measurement| {
        program.device.as_ref().map_or(0.0, |timing| timing.centre(false)) * program.calls.unwrap_or(1.0)
    };
    total(b).total_cmp(&total(a))
}
