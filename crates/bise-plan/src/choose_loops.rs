//! Fills in each stage's [`Setup`] and each piece's [`Loop`], once the kernels have their shapes.

use crate::body::Builder;
use crate::{Ahead, Share, ValueId, Width, column_values, first_case, load_ahead};
use crate::{Body, Entry, Form, Hint, Inst, Kernel, Listing, Loop, Part, Piece, Place, Plan, Schedule, Setup};
use bise_ir::{Axis, FieldId};
use std::collections::{BTreeMap, BTreeSet};

/// How many values a sweep holds in registers ahead of their use.
const SWEEP_INPUTS: usize = 16;
/// A smaller share of the fields frees too little of the cache to pay for the hint's registers.
const FEWEST_LAST_USES: f64 = 0.25;

pub fn run(plan: &mut Plan) {
    for number in 0..plan.kernels.len() {
        if plan.kernels[number].shape.starts_early {
            plan.kernels[number].awaited = plan.written_before(number);
        }
        for index in 0..plan.kernels[number].parts.len() {
            let kernel = &plan.kernels[number];
            let chooser = Chooser { plan, kernel, part: &kernel.parts[index] };
            let (setups, loops): (_, Vec<_>) = if plan.machine.is_gpu() { chooser.on_gpu() } else { chooser.on_cpu() };
            let part = &mut plan.kernels[number].parts[index];
            part.setups = setups;
            part.pieces_mut().zip(loops.into_iter().flatten()).for_each(|(piece, runs)| piece.runs = runs);
        }
    }
}

struct Chooser<'a> {
    plan: &'a Plan,
    kernel: &'a Kernel,
    part: &'a Part,
}

impl Chooser<'_> {
    fn is_sweep(&self, stage: usize) -> bool {
        (1..=self.part.sweeps.len()).contains(&stage)
    }

    fn worth_prefetching(&self, body: &Body, listing: &Listing) -> Vec<ValueId> {
        self.kernel.worth_prefetching(&self.plan.program, body, listing)
    }

    fn on_gpu(&self) -> (Vec<Setup>, Vec<Vec<Loop>>) {
        let Self { plan, kernel, part } = *self;
        let sharing: Vec<_> = match part.tiles.is_empty() {
            _ if part.rolling.is_some() => part.pieces().collect(),
            // Few threads reach the short pieces, so only the longest one counts.
            true => part.main.iter().max_by_key(|piece| piece.levels.len()).into_iter().collect(),
            false => part.prologue.iter().chain(&part.main).collect(),
        };
        let column = column_values::of(sharing, kernel.level, &plan.schedule);
        let stage = |(stage, pieces): (usize, &[Piece])| {
            if part.rolling.is_none() && self.is_sweep(stage) {
                return (Setup::default(), pieces.iter().map(|piece| self.batches(piece)).collect());
            }
            let is_shared = kernel.shape.run.is_none() && part.rolling.is_none();
            let mut shares = if is_shared { kernel.shape.shares(pieces) } else { Vec::new() }.into_iter();
            let each = |piece: &Piece| {
                let runs = if part.rolling.is_some() {
                    self.turn(piece)
                } else {
                    self.walk(piece, shares.next(), &plan.schedule)
                };
                let first_case = self.first_case(piece, &column).map(Box::new);
                Loop { known: column_values::find(&column, &piece.body), first_case, ..runs }
            };
            let hints = self.hints(stage);
            let mut hints_at_ends = hints.clone();
            hints_at_ends.retain(|_, hint| !is_shared || *hint == Hint::Wide);
            let setup = Setup { column: column.body.clone(), hints, hints_at_ends, ..Setup::default() };
            (setup, pieces.iter().map(each).collect())
        };
        part.stages().enumerate().map(stage).unzip()
    }

    fn hints(&self, stage: usize) -> BTreeMap<FieldId, Hint> {
        let (program, allowed) = (&self.plan.program, self.kernel.shape.hints);
        let written = self.kernel.all_writes().into_iter().map(|write| write.field);
        let changing: BTreeSet<_> = written.chain(self.kernel.awaited.iter().copied()).collect();
        let streams = self.kernel.streams(self.kernel.all_reads(program));
        // A hint would keep the compiler from moving a coefficient's load into the branch that needs it.
        let is_coefficient = |field| self.kernel.level.is_some() && !streams.contains(&field);
        let mut reads = self.kernel.last_reads(program, self.part, stage);
        reads.retain(|&field, _| !is_coefficient(field) && program.field(field).ty.is_float());
        let are_many =
            FEWEST_LAST_USES * reads.len() as f64 <= reads.values().filter(|&&is_last| is_last).count() as f64;
        let may_go = |field| are_many && allowed.last_use && self.kernel.may_evict(self.plan, field);
        let hint = |(field, is_last)| match (is_last && may_go(field), changing.contains(&field)) {
            (true, false) => Some((field, Hint::LastUse)),
            // Only with tiles does other data wait in the cache for a second use.
            (true, true) => (self.kernel.shape.tile_bytes > 0).then_some((field, Hint::CoherentLastUse)),
            (false, false) => allowed.wide.then_some((field, Hint::Wide)),
            (false, true) => None,
        };
        reads.into_iter().filter_map(hint).collect()
    }

    fn walk(&self, Piece { levels, body, .. }: &Piece, share: Option<Share>, schedule: &Schedule) -> Loop {
        let shape = &self.kernel.shape;
        let is_loop = levels.len() > 1;
        let mut listing = Listing::walking(body, self.kernel.level, schedule);
        if !is_loop && !listing.carried.is_empty() {
            listing = Listing::stepping(body, self.kernel.level, schedule);
        }
        let prefetched = (shape.prefetch && is_loop).then(|| self.worth_prefetching(body, &listing));
        let ahead = match shape.loads_ahead && is_loop {
            true => load_ahead::take(&self.plan.program, self.kernel, body, &mut listing),
            false => Ahead::default(),
        };
        let form = Form::Walk { share, unroll: if is_loop { shape.unroll } else { 1 }, ahead };
        Loop { listing, form, prefetched, ..Loop::default() }
    }

    fn shortened(&self, Piece { levels, body, .. }: &Piece) -> Option<Piece> {
        if self.plan.schedule.first_case == 0
            || self.part.rolling.is_some()
            || (levels.len() == 1 && self.plan.machine.is_gpu())
        {
            return None;
        }
        Some(Piece { levels: *levels, body: first_case::of(body, self.kernel.lane)?, runs: Loop::default() })
    }

    fn first_case(&self, piece: &Piece, column: &Builder) -> Option<Piece> {
        let (schedule, quick) = (self.plan.schedule, self.shortened(piece)?);
        // Without branches more is carried from level to level.
        let lazy_loads = schedule.lazy_loads * u32::from(quick.body.is_heavy());
        let runs = Loop {
            known: column_values::find(column, &quick.body),
            ..self.walk(&quick, None, &Schedule { lazy_loads, ..schedule })
        };
        Some(Piece { runs, ..quick })
    }

    fn batches(&self, Piece { levels, body, .. }: &Piece) -> Loop {
        let lazy = Listing::stepping(body, self.kernel.level, &self.plan.schedule);
        if lazy.has_branches() {
            return Loop { listing: lazy, ..Loop::default() };
        }
        let varying = body.varying(self.kernel.level);
        let serial = body.tainted(|inst| matches!(inst, Inst::Carry(_)));
        let is_input = |id: &ValueId| {
            matches!(body[*id], Inst::Tile { .. } | Inst::Load { .. }) && varying[id.index()] && !serial[id.index()]
        };
        let inputs: Vec<_> = body.values().filter(is_input).collect();
        let steps = (SWEEP_INPUTS / inputs.len().max(1)).min(8);
        let form = if levels.len() > 1 && steps > 1 { Form::Batches { inputs, steps } } else { Form::Points };
        Loop { listing: Listing::plain(body, self.kernel.level), form, ..Loop::default() }
    }

    fn turn(&self, Piece { levels, body, .. }: &Piece) -> Loop {
        let is_loop = levels.len() > 1;
        let form = Form::Turn {
            fetches_ahead: is_loop && self.kernel.shape.prefetch && body.loads() > 0,
            speculates: is_loop && self.plan.schedule.speculate != 0 && body.is_heavy(),
        };
        Loop { listing: Listing::stepping(body, self.kernel.level, &self.plan.schedule), form, ..Loop::default() }
    }

    fn on_cpu(&self) -> (Vec<Setup>, Vec<Vec<Loop>>) {
        let Self { plan, kernel, part } = *self;
        let stage = |(stage, pieces): (usize, &[Piece])| {
            if !kernel.shape.levels_inside || self.is_sweep(stage) {
                return (Setup::default(), pieces.iter().map(|piece| self.across_columns(piece)).collect());
            }
            let column = column_values::of(pieces, kernel.level, &plan.schedule);
            let own =
                |piece: &Piece| Loop { known: column_values::find(&column, &piece.body), ..self.along_levels(piece) };
            let each = |piece: &Piece| {
                let runs = own(piece);
                // The full code then writes the whole piece again.
                let can_repeat = keeps_its_inputs(&piece.body)
                    && !piece.body.writes.iter().any(|write| matches!(write.place, Place::Maximum(..)));
                let quick = self.shortened(piece).filter(|_| can_repeat);
                Loop { first_case: quick.map(|quick| Box::new(Piece { runs: own(&quick), ..quick })), ..runs }
            };
            let loops = pieces.iter().map(each).collect();
            // A column's slots lie side by side.
            let mut rows = BTreeSet::new();
            let is_new = |id: &ValueId| match &column.body[*id] {
                Inst::Load { field, coords, .. } => rows.insert((*field, coords.clone())),
                _ => false,
            };
            let prefetched = column.body.values().filter(is_new).collect();
            let streamed = kernel.streamed(plan, pieces);
            (Setup { column: column.body, prefetched, streamed, ..Setup::default() }, loops)
        };
        part.stages().enumerate().map(stage).unzip()
    }

    /// The listing for vectors along `axis`, unless one plain loop does as well.
    fn in_lanes(&self, body: &Body, axis: Option<Axis>) -> Option<Listing> {
        let listing = Listing::in_lanes(body, axis, &self.plan.schedule);
        let is_call = |entry: &Entry| matches!(*entry, Entry::Value(id) if body.is_vector_call(id));
        (axis.is_some() && (listing.has_branches() || listing.each_level.iter().any(is_call))).then_some(listing)
    }

    fn across_columns(&self, Piece { levels, body, .. }: &Piece) -> Loop {
        let lane = self.kernel.lane;
        let lanes = self.in_lanes(body, lane);
        let width = width(body, lane, self.kernel.shape.columns).unwrap_or(Width::Four);
        let form = match lanes {
            // Vector code for each boundary level would take most of the time to compile.
            _ if levels.len() == 1 && self.kernel.pieces().any(|(_, piece)| piece.levels.len() > 1) => Form::Points,
            Some(_) => Form::Lanes { width, repeats: false },
            None => Form::Simd,
        };
        Loop { listing: lanes.unwrap_or_else(|| Listing::plain(body, lane)), form, ..Loop::default() }
    }

    fn along_levels(&self, Piece { levels, body, .. }: &Piece) -> Loop {
        let (level, schedule) = (self.kernel.level, self.plan.schedule);
        let lanes = self.in_lanes(body, level);
        let has_lanes = lanes.is_some();
        let listing = lanes.unwrap_or_else(|| Listing::plain(body, level));
        let Some(width) = width(body, level, levels.len()) else { return Loop { listing, ..Loop::default() } };
        let repeats = keeps_its_inputs(body);
        let lazy = Schedule { lazy_loads: schedule.lazy_loads * u32::from(repeats), early_loads: 0, ..schedule };
        let hopeful = (!has_lanes).then(|| Listing::stepping(body, level, &lazy));
        let usual = hopeful.as_ref().unwrap_or(&listing);
        let prefetched = self.kernel.shape.prefetch.then(|| self.worth_prefetching(body, usual));
        let form = hopeful.map_or(Form::Lanes { width, repeats }, |hopeful| Form::Chunks { width, repeats, hopeful });
        Loop { listing, form, prefetched, ..Loop::default() }
    }
}

fn keeps_its_inputs(body: &Body) -> bool {
    let is_written = |field| body.writes.iter().any(|write| matches!(write.place, Place::Field(to, _) if to == field));
    !body.insts.iter().any(|inst| matches!(*inst, Inst::Load { field, .. } if is_written(field)))
}

/// The widest vector that `count` points fill on any processor.
fn width(body: &Body, axis: Option<Axis>, count: i64) -> Option<Width> {
    let widths = [(16, Width::Float32), (8, Width::Float64), (4, Width::Four)];
    let mut widths = widths.into_iter().skip(usize::from(!body.is_narrow(axis)));
    widths.find(|&(most, _)| most <= count).map(|(_, width)| width)
}
