//! The stored form of one run: what one process, or one MPI job, measured.
//!
//! Times are seconds for one call, and sizes are bytes. Unknown keys are refused, so that a misspelt one is not
//! silently lost; `extra` takes whatever has no place. `docs/results.md` is the reference.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

pub const FORMAT: &str = "bise-record";
pub const VERSION: u64 = 1;
/// The experiment of a file that names none.
pub const UNNAMED: &str = "unnamed";

/// Declares a part of the record. Its optional fields are not written while they are empty.
macro_rules! part {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$required_doc:meta])* $required:ident: $required_type:ty,)*
        ; $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$required_doc])* pub $required: $required_type,)*
            $($(#[$optional_doc])*
            #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
            pub $optional: $optional_type,)*
        }
    };
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn or_default<'de, D: serde::Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

part!(Record {
    format: String,
    version: u64,
    id: String,
    created: DateTime<Utc>,
    #[serde(default)]
    source: Source,
    cases: Vec<Case>,
    ;
    label: Option<String>,
    /// By project.
    commits: BTreeMap<String, Commit>,
    versions: BTreeMap<String, String>,
    machine: Machine,
    extra: BTreeMap<String, Value>,
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    #[default]
    Bench,
    /// A function, a script or a capture, which has no grid that Bise knows.
    Function,
    IconLog,
    PytestBenchmark,
    Bencher,
    Command,
}

part!(Commit { id: String, ; branch: Option<String>, dirty: bool, });

part!(Machine {
    ;
    runner: Option<String>,
    system: Option<String>,
    host: Option<String>,
    os: Option<String>,
    cpu: Option<String>,
    cores: Option<u64>,
    threads: Option<u64>,
    memory_bytes: Option<u64>,
    gpu: Option<String>,
    gpu_memory_bytes: Option<u64>,
    load: Load,
    extra: BTreeMap<String, Value>,
});

part!(
    /// What others did on the machine meanwhile.
    Load { ; average: Option<f64>, other_cores: Option<f64>, gpu_processes: Option<u64>, gpu_utilization: Option<f64>, }
);

part!(
    /// One experiment on one backend.
    Case {
        experiment: String,
        backend: String,
        ;
        /// `plain` if absent.
        mode: Option<String>,
        device: Option<String>,
        precision: Option<String>,
        ranks: Option<u64>,
        substeps: Option<u64>,
        time_step: Option<f64>,
        grid: Grid,
        options: BTreeMap<String, Value>,
        /// The options that a partial namelist left out.
        defaulted: Vec<String>,
        copy_bandwidth: Option<f64>,
        arithmetic_rate: Option<f64>,
        setup_seconds: Option<f64>,
        compile_seconds: Option<f64>,
        peak_memory_bytes: Option<u64>,
        estimated_memory_bytes: Option<u64>,
        failure: Option<String>,
        results: Vec<Measurement>,
        extra: BTreeMap<String, Value>,
    }
);

part!(Grid {
    ;
    name: Option<String>,
    id: Option<String>,
    cells: Option<u64>,
    edges: Option<u64>,
    vertices: Option<u64>,
    levels: Option<u64>,
    limited_area: Option<bool>,
    stand_in: bool,
    extra: BTreeMap<String, Value>,
});

part!(Measurement {
    kind: Kind,
    name: String,
    #[serde(default, deserialize_with = "or_default")]
    check: Check,
    ;
    variant: Option<String>,
    bounds: Option<String>,
    granule: Option<String>,
    /// In one time step; for a timer, in the whole run.
    calls: Option<f64>,
    wall: Option<Timing>,
    device: Option<Timing>,
    host: Option<Timing>,
    compile_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    floor_bytes: Option<f64>,
    floor_operations: Option<f64>,
    launches: Option<f64>,
    failure: Option<String>,
    mpi: Mpi,
    compiled: Option<Compiled>,
    /// Those that a granule or a function calls, as timed within it. Their `calls` are those in one of its own.
    programs: Vec<Measurement>,
    extra: BTreeMap<String, Value>,
});

part!(
    /// What Bise made of a program. Amounts are for one call, and a GPU's resources are the worst kernel's.
    Compiled {
        /// A hash of the kernels.
        code: String,
        /// What the kernels move.
        bytes: f64,
        ;
        registers: Option<u64>,
        spilled_bytes: Option<u64>,
        occupancy: Option<f64>,
        /// Each one's part of the floor's bytes.
        fields: BTreeMap<String, f64>,
        /// Those with arithmetic.
        lines: Vec<Line>,
    }
);

part!(Line { place: String, ; text: String, operations: f64, });

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Function,
    Granule,
    #[default]
    Stencil,
    Timer,
    Command,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Timing {
    /// In the order in which they were taken.
    Samples(Vec<f64>),
    Summary(Summary),
}

// Serde's own reading of an untagged enum would not say what is wrong.
impl<'de> Deserialize<'de> for Timing {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let timing = match Value::deserialize(from)? {
            summary @ Value::Object(_) => Summary::deserialize(summary).map(Timing::Summary),
            samples => Vec::deserialize(samples).map(Timing::Samples),
        };
        timing.map_err(serde::de::Error::custom)
    }
}

part!(
    /// What is known of a time whose samples were not kept.
    Summary {
        ;
        mean: Option<f64>,
        median: Option<f64>,
        stddev: Option<f64>,
        iqr: Option<f64>,
        min: Option<f64>,
        max: Option<f64>,
        /// Bounds of unstated meaning, as Bencher keeps them.
        lower: Option<f64>,
        upper: Option<f64>,
        count: Option<u64>,
        /// The size of the mean's last printed digit.
        resolution: Option<f64>,
        /// Worked out from a machine's rates, and not measured.
        estimated: bool,
    }
);

part!(Check {
    #[serde(default)]
    status: Status,
    ;
    against: Option<String>,
    detail: Option<String>,
    error: Option<f64>,
    fields: Vec<FieldVerdict>,
});

part!(FieldVerdict {
    name: String,
    ;
    /// Unknown against a reference without checksums.
    identical: Option<bool>,
    /// The largest, as a share of the field's largest magnitude. Absent if it is not finite.
    difference: Option<f64>,
    /// Such as `at point 3, level 2`.
    place: String,
    limit: f64,
    wrong: bool,
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    #[default]
    Unchecked,
    Wrong,
}

part!(
    /// The measurement's own times are those of the slowest rank.
    Mpi {
        ;
        slowest_rank: Option<u64>,
        /// The slowest rank's time over the ranks' mean, less one.
        imbalance: Option<f64>,
        rank_seconds: Vec<f64>,
        exchange: Option<Timing>,
    }
);

impl Record {
    pub fn new(source: Source, cases: Vec<Case>) -> Self {
        let id = format!("{:012x}", fresh_bits() >> 16);
        Self { format: FORMAT.into(), version: VERSION, id, created: Utc::now(), source, cases, ..Self::default() }
    }

    /// The commit under test.
    pub fn commit(&self) -> Option<&Commit> {
        ["function", "icon4py", "bise"]
            .iter()
            .find_map(|project| self.commits.get(*project))
            .or(self.commits.values().next())
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is a string") + "\n"
    }
}

/// Differs between processes too, also after a fork.
fn fresh_bits() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()))
}
