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
    pub const ALL: [Self; 9] = [
        Self::Step,
        Self::Range,
        Self::Api,
        Self::Overhead,
        Self::Memory,
        Self::Kernel,
        Self::Graph,
        Self::Copy,
        Self::Fill,
    ];
}

pub enum Label {
    Text(String),
    /// A key of `StringIds`; for a copy its direction, for memory the operation, and for a graph its number.
    Number(u64),
}

pub struct Row {
    pub origin: Origin,
    pub start: i64,
    pub end: i64,
    pub lane: u64,
    pub correlation: Option<u64>,
    pub label: Label,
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
        let (kind, name, variant) = match row.label {
            Label::Text(text) => of_text(row.origin, &text),
            Label::Number(number) => match self.known.get(&(row.origin, number)) {
                Some(meaning) => meaning.clone(),
                None => {
                    let meaning = match row.origin {
                        Origin::Memory => {
                            (Kind::Memory, if number == 0 { names::ALLOCATED } else { names::FREED }.into(), None)
                        }
                        Origin::Graph => (Kind::Kernel, format!("graph {number}").into(), None),
                        Origin::Copy => (Kind::Copy, names::copy(number).into(), None),
                        Origin::Fill => (Kind::Copy, names::FILL.into(), None),
                        origin => of_text(origin, &string(number)?),
                    };
                    if self.known.len() == STRINGS {
                        self.known.clear();
                    }
                    self.known.entry((row.origin, number)).or_insert(meaning).clone()
                }
            },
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
