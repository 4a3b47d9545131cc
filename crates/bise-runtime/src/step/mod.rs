//! Whole steps: records a function's calls, and runs them by plans that are made once for each sequence.

mod assignment;
mod buffers;
pub mod counts;
mod group;
mod halos;
mod own_routines;
mod plans;
mod recording;
mod run;
mod shadow;
mod stored_plans;

pub use assignment::{Assignment, Assignments};
pub use halos::{Transfer, Transfers, schedule_for};
pub use plans::Steps;
pub use recording::{Ending, Recording, Unplanned};

use crate::{Routine, Stream, View};
use bise_ir::Value;
use std::sync::Arc;

/// The views follow the routine's fields, and the scalars its scalars.
pub struct Call<'a> {
    pub routine: &'a Arc<Routine>,
    pub views: &'a [View],
    pub scalars: &'a [Value],
    pub stream: Stream,
}
