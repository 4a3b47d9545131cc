//! What a trace holds. The names of these types' fields and variants are those in the timeline file.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub type Name = Arc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The unit that is measured, such as a time step. Work that is launched outside every step is left out.
    Step,
    /// The host's call of a program, or an NVTX range.
    Program,
    /// Of a kernel or a graph.
    Launch,
    /// The host's call that asks for a copy or a fill.
    CopyCall,
    Allocation,
    Synchronization,
    /// Any other call of CUDA.
    Api,
    /// A halo exchange, from the posting of its messages until the last has arrived. The host may do other things.
    Exchange,
    /// The tracer's own work.
    Overhead,
    /// The instant at which memory is taken or given back.
    Memory,
    Kernel,
    /// A copy or a fill on the device.
    Copy,
}

impl Kind {
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: Kind,
    pub name: Name,
    /// In nanoseconds.
    pub start: i64,
    pub end: i64,
    pub detail: Detail,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// The host's thread, or 0 for none; or the device's stream.
    pub lane: u64,
    /// Shared by work on the device and the host's call that asked for it. A graph's nodes all have the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation: Option<u64>,
    /// Copied, allocated, or for a program those that it must move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// Tells apart the compiled forms of one program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<Shape>,
    /// A whole step only recorded this call, so what is launched meanwhile may be other calls' work.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub recorded: bool,
}

/// How a kernel is launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shape {
    pub blocks: u64,
    pub threads: u64,
    pub registers: u64,
    pub shared_bytes: u64,
}

bise_ir::named!(
    #[derive(Default, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Method {
        #[default]
        Cupti "CUPTI",
        Nsys "Nsight Systems",
        /// One span for each call of a program, between two CUDA events.
        Events "CUDA events",
        /// One span for each call of a program that runs on the host.
        Host "the host's clock",
    }
);

impl Method {
    pub fn sees_kernels(self) -> bool {
        matches!(self, Self::Cupti | Self::Nsys)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct About {
    /// What reports call the trace, such as its backend.
    pub label: String,
    pub device: String,
    pub method: Method,
    /// What ran, such as the grid and the programs.
    pub case: Option<String>,
    /// Bytes read plus bytes written each second.
    pub copy_bandwidth: Option<f64>,
    /// A step's wall time with no tracing.
    pub untraced_seconds: Option<f64>,
    #[serde(default)]
    pub notes: Vec<String>,
}
