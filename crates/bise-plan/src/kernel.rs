//! The planner's result, which holds every choice: printing it as code decides nothing.
//!
//! A kernel runs over columns: points of all its axes but the level axis. Its parts cover disjoint points. Within a
//! part, a column's prologue, sweeps and main stage run in that order, and different columns are independent.

use crate::{Body, Gathered, Inst, Loop, Machine, Place, Rolling, Schedule, Setup, Shape};
use bise_ir::{Axis, Domain, FieldId, NodeId, Program, Range, Ty};
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The program's declarations and graph. Scratch fields follow the call's own.
    pub program: Program,
    pub machine: Machine,
    pub schedule: Schedule,
    pub kernels: Vec<Kernel>,
    /// The first scratch field.
    pub first_scratch: FieldId,
    /// Where each scratch field starts in the scratch memory, in bytes.
    pub scratch_offsets: Vec<usize>,
    /// A multiple of the fields' alignment, so another plan's scratch memory may follow at once.
    pub scratch_bytes: usize,
    /// The value in each scratch field.
    pub stored: BTreeMap<FieldId, NodeId>,
    pub gathered: Vec<Gathered>,
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The axis along which neighbouring columns lie closest in memory.
    pub lane: Option<Axis>,
    pub level: Option<Axis>,
    pub parts: Vec<Part>,
    pub shape: Shape,
    /// The values that are in tiles only so that their inputs are read once.
    pub kept: Vec<NodeId>,
    /// If it starts early, the fields whose memory the kernels before it may still be writing.
    pub awaited: Vec<FieldId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    pub columns: Domain,
    pub tiles: Vec<Ty>,
    /// The values that the tiles hold, some of them in turn.
    pub held: Vec<NodeId>,
    /// Fills tiles. Its levels are independent.
    pub prologue: Vec<Piece>,
    pub sweeps: Vec<Sweep>,
    /// Writes fields. Its levels are independent.
    pub main: Vec<Piece>,
    /// Whether the stages take turns level by level, with the tiles in registers. All parts of a kernel agree in that.
    pub rolling: Option<Rolling>,
    /// One for each of [`Self::stages`].
    pub setups: Vec<Setup>,
}

/// A scan, from tiles to tiles.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub forward: bool,
    /// Uniform nodes.
    pub inits: Vec<NodeId>,
    pub pieces: Vec<Piece>,
}

/// The code for some levels. Without a level axis there is the one level 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Piece {
    pub levels: Range,
    pub body: Body,
    pub runs: Loop,
}

/// A read or a write of a field by all points of a piece.
pub struct Access {
    pub field: FieldId,
    pub slot: u32,
    pub domain: Domain,
    /// Whether each point accesses its own column.
    pub own_column: bool,
    pub own_level: bool,
}

impl Plan {
    /// The box around a kernel's points, as `[Cell 0..10, K 0..5]`.
    pub fn region(&self, kernel: &Kernel) -> String {
        let boxes = kernel.parts.iter().map(|part| points(&part.columns, kernel.level, part.levels()));
        self.program.describe(&boxes.reduce(|a, b| a.hull(&b)).unwrap_or_default())
    }

    /// The fields whose memory the kernels before this one may change.
    pub fn written_before(&self, kernel: usize) -> Vec<FieldId> {
        let writes: Vec<_> = self.kernels[..kernel].iter().flat_map(Kernel::all_writes).collect();
        let is_changed =
            |&id: &FieldId| writes.iter().any(|write| write.field == id || self.program.overlap(write.field, id));
        (0..self.program.fields.len()).map(FieldId::new).filter(is_changed).collect()
    }
}

impl Part {
    /// The prologue, each sweep, and the main stage.
    pub fn stages(&self) -> impl Iterator<Item = &[Piece]> {
        let sweeps = self.sweeps.iter().map(|sweep| &sweep.pieces[..]);
        [&self.prologue[..]].into_iter().chain(sweeps).chain([&self.main[..]])
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.stages().flatten()
    }

    pub fn pieces_mut(&mut self) -> impl Iterator<Item = &mut Piece> {
        let sweeps = self.sweeps.iter_mut().flat_map(|sweep| &mut sweep.pieces);
        self.prologue.iter_mut().chain(sweeps).chain(&mut self.main)
    }

    pub fn levels(&self) -> Range {
        self.pieces().fold(Range::EMPTY, |levels, piece| levels.hull(piece.levels))
    }
}

/// The points of some columns at some levels.
pub fn points(columns: &Domain, level: Option<Axis>, levels: Range) -> Domain {
    level.map_or_else(|| columns.clone(), |level| columns.with(level, levels))
}

impl Kernel {
    pub fn pieces(&self) -> impl Iterator<Item = (&Part, &Piece)> {
        self.parts.iter().flat_map(|part| part.pieces().map(move |piece| (part, piece)))
    }

    pub fn rolls(&self) -> bool {
        self.parts.iter().any(|part| part.rolling.is_some())
    }

    pub fn points(&self) -> i64 {
        let points = self.parts.iter().map(|part| part.columns.volume().saturating_mul(part.levels().len()));
        points.fold(0, i64::saturating_add)
    }

    pub fn reads(&self, program: &Program, part: &Part, piece: &Piece) -> Vec<Access> {
        let (body, points) = (&piece.body, points(&part.columns, self.level, piece.levels));
        let access = |inst: &Inst| {
            let &Inst::Load { field, slot, ref coords } = inst else { return None };
            let along = || program.field(field).dims.iter().map(|dim| dim.axis).zip(coords.iter().copied());
            let is_own = |level| along().all(|(axis, at)| (Some(axis) == self.level) != level || body[at].is_own(axis));
            let domain = along().map(|(axis, at)| (axis, body.interval(at, &points))).collect();
            Some(Access { field, slot, domain, own_column: is_own(false), own_level: is_own(true) })
        };
        body.insts.iter().filter_map(access).collect()
    }

    pub fn writes(&self, part: &Part, piece: &Piece) -> Vec<Access> {
        let domain = points(&part.columns, self.level, piece.levels);
        let access = |place| {
            let (Place::Field(field, slot) | Place::Maximum(field, slot)) = place else { return None };
            Some(Access { field, slot, domain: domain.clone(), own_column: true, own_level: true })
        };
        piece.body.writes.iter().filter_map(|write| access(write.place)).collect()
    }

    pub fn all_reads(&self, program: &Program) -> Vec<Access> {
        self.pieces().flat_map(|(part, piece)| self.reads(program, part, piece)).collect()
    }

    /// The field of each read and each write.
    pub fn fields(&self, program: &Program) -> impl Iterator<Item = FieldId> + use<> {
        self.all_reads(program).into_iter().chain(self.all_writes()).map(|access| access.field)
    }

    pub fn all_writes(&self) -> Vec<Access> {
        self.pieces().flat_map(|(part, piece)| self.writes(part, piece)).collect()
    }
}

impl Sweep {
    /// The pieces in the order in which they run.
    pub fn in_order(&self) -> Vec<&Piece> {
        if self.forward { self.pieces.iter().collect() } else { self.pieces.iter().rev().collect() }
    }
}
