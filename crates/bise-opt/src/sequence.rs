//! The optimiser's input and its result.
//!
//! A *buffer* is one view of memory: an address with a layout. A sequence numbers its buffers and its scalars.

use crate::Schedule;
use bise_ir::Program;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A program, and where its arguments come from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unit {
    pub program: Arc<Program>,
    pub schedule: Schedule,
    /// For each field that the program uses, its buffer.
    pub buffers: Vec<Option<usize>>,
    /// For each of the program's scalars, its number in the sequence. Equal numbers have equal values.
    pub scalars: Vec<usize>,
    /// In a plan, the events whose stores it makes. The heaviest comes first.
    pub calls: Vec<usize>,
    /// In a plan, the fields that lie in its own memory, each with its number there.
    pub temporaries: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Call(Arc<Unit>),
    /// Something else may read and write these buffers.
    Look(Vec<usize>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sequence {
    pub events: Vec<Event>,
    /// Pairs of buffers that may share memory. All others are disjoint.
    pub overlaps: Vec<(usize, usize)>,
    /// Those of the pairs that differ in their ranges alone, so that a point is the same element in both.
    /// The lower number comes first.
    pub aligned: Vec<(usize, usize)>,
    /// Events, each with buffers whose contents nothing needs from just before it. The return counts as an event.
    pub deaths: Vec<(usize, Vec<usize>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Planned {
    /// One ends at each look, and the last one follows the return.
    pub stages: Vec<Stage>,
    pub decisions: Vec<Decision>,
}

/// What is launched at one time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// The event after which it is launched. The return counts as one after the last.
    pub after: usize,
    /// A call that is unchanged keeps its own `program`.
    pub units: Vec<Unit>,
    /// For each unit, the earlier ones that must have ended before it starts.
    pub dependencies: Vec<Vec<usize>>,
    /// After this stage, running these in order leaves memory as the calls so far would have left it.
    pub owed: Vec<Unit>,
}

/// A call is named by its event's number, and a field as that call names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Decision {
    /// These calls, the heaviest first, became one program.
    Fused { calls: Vec<usize> },
    /// The call was left out, since what it computes is still in memory.
    Repeated { call: usize },
    /// These calls do the same work on several fields, and became one program.
    Batched { calls: Vec<usize> },
    /// The readers compute the value themselves.
    Recomputed { call: usize, field: String, readers: Vec<usize> },
    /// Nothing reads these bytes before they are overwritten, or before the end if the field is dead then.
    Dropped { call: usize, field: String, bytes: u64, is_scratch: bool },
}

impl Sequence {
    /// The call that is event `number`, if it is one.
    pub fn call(&self, number: usize) -> Option<&Arc<Unit>> {
        if let Event::Call(unit) = self.events.get(number)? { Some(unit) } else { None }
    }
}
