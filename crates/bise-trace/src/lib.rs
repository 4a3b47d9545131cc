//! Timelines of host and device activity, and their comparison.
//!
//! A trace is a stream of [`Event`]s in order of their start. It comes from [`cupti`], from an [`nsys`] export or from
//! a timeline file, and passes once through a [`Pipeline`], whose memory does not grow with the stream's length:
//!
//! 1. `attribute` puts each event under its step and its program's call;
//! 2. `sweep` gives each nanosecond of the steps to one kernel, one copy or one cause of idleness;
//! 3. `tally` adds these up to a [`Summary`], in which `anomalies` finds what stands out;
//! 4. `timeline` writes the file that Perfetto opens.

mod anomalies;
mod attribute;
mod compare;
pub mod cupti;
mod event;
mod exchanges;
pub mod latency;
mod names;
pub mod nsys;
mod pipeline;
pub mod ranks;
mod reload;
mod report;
mod start_up;
mod summary;
mod sweep;
mod tally;
mod timeline;

pub use compare::{Comparison, compare};
pub use event::{About, Detail, Event, Kind, Method, Name};
pub use pipeline::Pipeline;
pub use reload::read_timeline;
pub use summary::Summary;

pub type Result<T> = std::result::Result<T, String>;
