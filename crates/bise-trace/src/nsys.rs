//! Turns the rows of an Nsight Systems export into events. `python/bise/tracing/nsys.py` selects and orders them.

use crate::event::Shape;
use crate::{Detail, Event, Kind, Name, names};
use rustc_hash::FxHashMap;

/// So many of the export's strings are remembered.
const STRINGS: usize = 1 << 16;

/// The table of the export that a row comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Step,
    Range,
    Api,
    Overhead,
    Memory,
    Kernel,
    /// A graph that was traced as a whole.
    Graph,
    Copy,
    Fill,
}

impl Origin {
    /// A row gives its origin by the position in this list.
    pub const ALL: [Self; 9] = {
        use Origin::*;
        [Step, Range, Api, Overhead, Memory, Kernel, Graph, Copy, Fill]
    };
}

pub struct Row {
    pub origin: Origin,
    pub start: i64,
    pub end: i64,
    pub lane: u64,
    pub correlation: Option<u64>,
    pub text: Option<String>,
    /// Without a text, a key of `StringIds`; for a copy its direction, for memory the operation, and for a graph its
    /// number.
    pub number: u64,
    /// For a kernel, its shared memory.
    pub bytes: Option<u64>,
    /// A kernel's blocks, threads in a block, and registers.
    pub launch: Option<[u64; 3]>,
}

type Meaning = (Kind, Name, Option<u32>);

#[derive(Default)]
pub struct Decoder {
    known: FxHashMap<(Origin, u64), Meaning>,
}

impl Decoder {
    /// `string` looks a key up in `StringIds`.
    pub fn event<E>(&mut self, row: Row, string: impl FnOnce(u64) -> Result<String, E>) -> Result<Event, E> {
        let Row { origin, number, .. } = row;
        let (kind, name, variant) = match (row.text, self.known.get(&(origin, number))) {
            (Some(text), _) => of_text(origin, &text),
            (None, Some(meaning)) => meaning.clone(),
            (None, None) => {
                let text = match origin {
                    Origin::Memory => if number == 0 { names::ALLOCATED } else { names::FREED }.into(),
                    Origin::Graph => format!("graph {number}"),
                    Origin::Copy => names::copy(number).into(),
                    Origin::Fill => names::FILL.into(),
                    _ => string(number)?,
                };
                if self.known.len() == STRINGS {
                    self.known.clear();
                }
                self.known.entry((origin, number)).or_insert(of_text(origin, &text)).clone()
            }
        };
        let shared_bytes = row.bytes.unwrap_or(0);
        let shape = row.launch.map(|[blocks, threads, registers]| Shape { blocks, threads, registers, shared_bytes });
        let bytes = row.bytes.filter(|_| kind != Kind::Kernel);
        let detail = Detail { lane: row.lane, correlation: row.correlation, bytes, variant, shape, recorded: false };
        Ok(Event { kind, name, start: row.start, end: row.end, detail })
    }
}

fn of_text(origin: Origin, text: &str) -> Meaning {
    match origin {
        Origin::Step => (Kind::Step, text.into(), None),
        Origin::Range => (Kind::Program, text.into(), names::range(text).1),
        Origin::Api => {
            let (kind, name) = names::api(text);
            (kind, name, None)
        }
        Origin::Overhead => (Kind::Overhead, text.into(), None),
        Origin::Memory => (Kind::Memory, text.into(), None),
        Origin::Kernel | Origin::Graph => (Kind::Kernel, names::kernel(text), None),
        Origin::Copy | Origin::Fill => (Kind::Copy, text.into(), None),
    }
}
