//! The optimiser, from graph to graph. `pipeline.rs` lists its passes.
//!
//! It takes a sequence of calls. One call is a sequence of length one, in which the passes across calls find nothing.
//!
//! The result for a longer one is followed while the calls are still coming in, and the next one may be another than it
//! expects. So each of its stages says what it still owes: the stores of the calls so far that it has put off or left out.

mod area;
mod batch_calls;
mod cheap_powers;
mod copy;
mod drop_dead;
mod drop_repeats;
mod drop_unchanged;
pub mod drop_unread_state;
mod drop_unused_loads;
mod forward;
mod from_memory;
mod fuse_calls;
mod fuse_statements;
mod joint;
mod owed;
mod pace;
mod pipeline;
mod placement;
mod price;
mod recompute;
mod rename;
mod schedule;
mod send_ahead;
mod separate_updates;
mod sequence;
mod share_values;
mod stages;
mod task;
mod windows;

pub use cheap_powers::ROOT_EXPONENTS;
pub use pipeline::{as_rounded, call_passes, optimise_call, optimise_sequence};
pub use placement::Place;
pub use price::{Price, Pricer, Prices};
pub use schedule::Schedule;
pub use send_ahead::SENT;
pub use sequence::{Decision, Event, Planned, Sequence, Stage, Unit};
