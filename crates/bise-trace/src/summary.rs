//! Where a trace's time went. Every time is in seconds, and every time and count is the mean over the steps.

use crate::About;
use crate::event::{Name, Shape};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub about: About,
    pub steps: u64,
    /// The programs' `kernel_seconds`, the copies and the idle time sum to this.
    pub wall_seconds: f64,
    /// Each step's wall time, or a random choice where there are many.
    pub step_seconds: Vec<f64>,
    /// The slowest comes first.
    pub programs: Vec<Program>,
    /// By direction, where no kernel hides them.
    pub copies: Vec<Copies>,
    pub idle: Vec<Waiting>,
    pub allocations: f64,
    pub synchronizations: f64,
    /// In the order of their first start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Exchange>,
    pub anomalies: Vec<Anomaly>,
}

impl Summary {
    pub(crate) fn over_programs(&self, quantity: fn(&Program) -> f64) -> f64 {
        self.programs.iter().fold(0.0, |sum, program| sum + quantity(program))
    }
}

/// A kernel that is launched outside every program stands for itself, with no calls.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Program {
    pub name: Name,
    pub calls: f64,
    pub launches: f64,
    /// Those of its kernels that are nodes of a graph.
    pub launches_in_graphs: f64,
    /// Those that also do lighter programs' work, in a whole step.
    pub fused_launches: f64,
    pub kernel_seconds: f64,
    /// The time to move its bytes at the copy bandwidth.
    pub floor_seconds: Option<f64>,
    /// From its calls until they return.
    pub host_seconds: f64,
    /// The part of the summary's idle time in which the host was in its calls.
    pub idle_seconds: f64,
    /// The part of the summary's copies that it asked for.
    pub copy_seconds: f64,
    /// Calls that take or give back memory.
    pub allocations: f64,
    pub synchronizations: f64,
    /// The slowest comes first.
    pub kernels: Vec<Kernel>,
}

impl Program {
    pub fn over_floor(&self) -> Option<f64> {
        self.floor_seconds.filter(|floor| *floor > 0.0).map(|floor| self.kernel_seconds / floor)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Kernel {
    pub name: Name,
    pub shape: Option<Shape>,
    pub launches: f64,
    /// Kernels that run side by side share that time.
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Copies {
    pub name: Name,
    pub count: f64,
    pub bytes: f64,
    pub seconds: f64,
}

/// The halo exchanges of one name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exchange {
    pub name: Name,
    pub count: f64,
    /// Those that the rank receives.
    pub bytes: f64,
    pub seconds: f64,
    pub hidden_seconds: f64,
}

impl Exchange {
    pub fn sum(all: &[Self]) -> Self {
        let sum = |figure: fn(&Self) -> f64| all.iter().map(figure).sum();
        Self {
            name: "all".into(),
            count: sum(|one| one.count),
            bytes: sum(|one| one.bytes),
            seconds: sum(|one| one.seconds),
            hidden_seconds: sum(|one| one.hidden_seconds),
        }
    }

    pub fn hidden_percent(&self) -> String {
        if self.seconds > 0.0 { format!("{:.0}", 100.0 * self.hidden_seconds / self.seconds) } else { "-".into() }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    pub cause: Cause,
    pub seconds: f64,
}

bise_ir::named!(
    /// Why the device is idle. All but the last are waits on the host.
    #[derive(Serialize)]
    #[serde(rename_all = "snake_case")]
    Cause {
        InPrograms "host code in programs' calls",
        BetweenPrograms "host code outside programs",
        Launches "launch calls",
        CopyCalls "copy calls",
        Allocations "allocations",
        Synchronizations "returning from synchronisations",
        OtherCalls "other CUDA calls",
        StartUp "CUDA's start-up",
        Tracer "the tracer itself",
        Queued "gaps before work already launched",
    }
);

/// A stretch in which the device is idle.
pub struct Gap {
    pub start: i64,
    pub end: i64,
    /// Outside the steps, a gap counts for nothing.
    pub step: Option<u64>,
    pub cause: Cause,
    /// The one whose call the host was in.
    pub program: Option<Name>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Anomaly {
    pub kind: AnomalyKind,
    pub program: Option<Name>,
    /// The time beyond the floor or the usual, over the number of steps.
    pub excess_seconds: f64,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnomalyKind {
    FarFromFloor,
    SlowKernels,
    SlowHost,
    SlowStep,
    LateStarts,
}
