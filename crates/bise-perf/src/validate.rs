//! Turns JSON into a record that the other modules can trust: its times are finite and not negative, its results can be
//! told apart, and a wrong result has no time.

use crate::Result;
use crate::record::{FORMAT, Measurement, Record, Source, Status, Timing, VERSION};
use itertools::Itertools;
use serde_json::Value;
use std::collections::HashSet;

impl Record {
    /// A record from the program that measured, which need not name it or withhold a wrong result's times.
    pub fn from_draft(mut json: Value) -> Result<Self> {
        let fields = json.as_object_mut().ok_or("a record must be a JSON object")?;
        let fresh = serde_json::to_value(Record::new(Source::Bench, vec![])).map_err(|fault| fault.to_string())?;
        for key in ["format", "version", "id", "created"] {
            fields.entry(key).or_insert_with(|| fresh[key].clone());
        }
        let mut record = parse(json)?;
        for result in record.cases.iter_mut().flat_map(|case| &mut case.results) {
            if result.check.status == Status::Wrong {
                (result.wall, result.device, result.host, result.mpi, result.programs) = Default::default();
            }
            for timing in [&mut result.wall, &mut result.device, &mut result.host, &mut result.mpi.exchange] {
                timing.take_if(|timing| *timing == Timing::Samples(vec![]));
            }
        }
        record.validate()?;
        Ok(record)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        // The id becomes part of a file's name.
        if !(1..=64).contains(&self.id.len()) || !self.id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(format!("the id {:?} is not 1 to 64 letters and digits", self.id));
        }
        let mut cases = HashSet::new();
        for case in &self.cases {
            let place = format!("{} on {}", case.experiment, case.backend);
            let key = (&case.experiment, &case.backend, case.mode(), case.ranks, &case.precision, case.grid.levels);
            if !cases.insert(key) {
                return Err(format!("the case {place} occurs twice"));
            }
            if case.substeps == Some(0) || case.copy_bandwidth.is_some_and(|bandwidth| bandwidth <= 0.0) {
                return Err(format!("{place}: substeps and copy_bandwidth must be positive"));
            }
            let mut results = HashSet::new();
            for result in &case.results {
                if !results.insert((result.kind, &result.name, &result.variant, &result.bounds)) {
                    return Err(format!("{place}: {} occurs twice in the same variant", result.name));
                }
                let is_plain = |program: &Measurement| program.programs.is_empty();
                if !result.programs.iter().all(is_plain) || !result.programs.iter().map(Measurement::label).all_unique()
                {
                    return Err(format!("{place}: {} has a program twice, or one within another", result.name));
                }
                for each in std::iter::once(result).chain(&result.programs) {
                    check_times(each).map_err(|fault| format!("{place}: {} {fault}", each.name))?;
                }
            }
        }
        Ok(())
    }
}

/// A stored record, which is yet to be validated.
pub(crate) fn parse(json: Value) -> Result<Record> {
    if json["format"] != FORMAT {
        return Err(format!("it is not a record of Bise's, whose \"format\" is \"{FORMAT}\""));
    }
    if json["version"] != VERSION {
        return Err(format!("the record has version {}, and this Bise reads version {VERSION}", json["version"]));
    }
    serde_path_to_error::deserialize(json).map_err(|fault| format!("the record is not valid: {fault}"))
}

fn check_times(result: &Measurement) -> Result<()> {
    for timing in [&result.wall, &result.device, &result.host, &result.mpi.exchange].into_iter().flatten() {
        if result.check.status == Status::Wrong {
            return Err("is wrong, and so must have no time".into());
        }
        let times = match timing {
            Timing::Samples(samples) if samples.is_empty() => return Err("has an empty list of samples".into()),
            Timing::Samples(samples) => samples,
            Timing::Summary(s) if s.mean.or(s.median).is_none() => return Err("has neither mean nor median".into()),
            Timing::Summary(s) => &[s.mean, s.median, s.stddev, s.iqr, s.min, s.max].into_iter().flatten().collect(),
        };
        if let Some(time) = times.iter().find(|time| !(0.0..1e15).contains(*time)) {
            return Err(format!("has the impossible time {time:e} s"));
        }
    }
    Ok(())
}
