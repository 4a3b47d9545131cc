//! Plans a sequence of program calls as a whole. [`plan`] in `pipeline.rs` lists its passes.
//!
//! A plan is followed while the calls are still coming in, and the next one may be another than it expects. So each
//! of its stages says what it still owes: the stores of the calls so far that it has put off or left out.

mod copy;
mod drop_dead;
mod footprint;
mod forward;
mod fuse;
mod joint;
mod owed;
mod pipeline;
mod price;
mod recompute;
mod sequence;
mod stages;
mod task;
mod windows;

pub use footprint::{Footprint, Patch};
pub use pipeline::plan;
pub use price::Prices;
pub use sequence::{Decision, Event, Planned, Sequence, Stage, Unit};
