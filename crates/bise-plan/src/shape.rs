//! Maps a kernel to blocks: GPU thread blocks, or tasks for the CPU's threads.
//!
//! A block takes some neighbouring columns. On a GPU each thread walks a run of levels in one of them. A block of a
//! kernel with tiles takes whole columns, and so does every block on the CPU.

use crate::scratch::{self, ROW_ALIGNMENT};
use crate::{Hints, Inst, Kernel, Listing, Machine, Part, Piece, Schedule, Stagger, Target, ValueId};
use crate::{first_case, hints};
use bise_ir::{Axis, Dim, Field, FieldId, Program, Range, Result, Slots, Ty, refuse};

const LONG_RUN: i64 = 20;
/// Four divisions, or more loads than 160 registers serve.
const BUSY_ROUTINES: u32 = 48;
const BUSY_LOADS: usize = 80;
/// A busy thread's first level starts no load early, and computes what the others get from the level before.
const BUSY_RUN: i64 = 10;
/// A busy thread waits long for so many before its first level.
const MANY_COEFFICIENTS: usize = 40;
/// Pairs of a first case's most loads, and the threads that leave them enough registers: 96, or 168.
const FIRST_CASE_THREADS: [(usize, i64); 2] = [(24, 640), (48, 384)];

/// Columns in a GPU block with sweeps: one cache line of each level.
const SWEPT_COLUMNS: i64 = 16;
/// A rolling kernel has few threads, and narrow blocks spread them evenly.
const ROLLED_COLUMNS: i64 = 32;
/// Three warps for each scheduler, with 168 registers.
const ROLLED_THREADS: i64 = 384;
/// The loads that each of its threads must have under way to keep memory busy.
const ROLLED_LOADS: i64 = 8;
/// The driver takes so much shared memory in each block.
const RESERVED_BYTES: usize = 1024;

/// The shared memory that a block's tiles may take. Unless the schedule asks for more, two blocks fit together.
fn shared_limit(machine: &Machine, schedule: &Schedule) -> usize {
    let most = machine.shared_bytes as usize;
    let most =
        if schedule.shared == Schedule::default().shared { most.saturating_sub(RESERVED_BYTES) / 2 } else { most };
    most.min(1024 * schedule.shared as usize)
}

/// Whether the parts' tiles leave a GPU's blocks their usual shape.
pub fn has_room(parts: &[Part], machine: &Machine, schedule: &Schedule) -> bool {
    // Beyond this, two blocks' tiles leave too little of the first-level cache for the loads under way.
    let comfortable = (machine.shared_bytes as usize + RESERVED_BYTES) * 8 / 19;
    let comfortable = if schedule.shared == Schedule::default().shared { comfortable } else { usize::MAX };
    let columns = if schedule.columns == 0 { SWEPT_COLUMNS } else { schedule.columns.into() };
    let bytes = |part: &Part| (8 * columns * part.levels().len()) as usize * part.tiles.len();
    parts.iter().all(|part| bytes(part) <= comfortable.min(shared_limit(machine, schedule)))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    /// Columns in a block.
    pub columns: i64,
    /// Threads for each of a block's columns.
    pub rows: i64,
    /// The most levels that a thread walks, unless the block takes whole columns.
    pub run: Option<i64>,
    /// The most blocks along the lanes that take their first levels before any takes its next ones.
    pub band: i64,
    /// Copies of the body in a loop over levels.
    pub unroll: i64,
    /// Whether a thread starts early to fetch its next level, or on the CPU its next column.
    pub prefetch: bool,
    /// How many levels ahead a rolling kernel fetches.
    pub ahead: i64,
    /// Whether a GPU's thread [loads its next level](crate::load_ahead) while it computes.
    pub loads_ahead: bool,
    pub stagger: Option<Stagger>,
    pub hints: Hints,
    /// Whether much of what it writes lies in cache lines that two warps share.
    pub shares_lines: bool,
    /// Whether a GPU divides with Bise's routine, which gives the same bits and is quicker on zeros.
    pub own_division: bool,
    /// Whether offsets have 64 bits.
    pub wide_offsets: bool,
    /// Whether a block's number is split by products. A thread with one level would spend most of its instructions on
    /// dividing, but they cost a heavy kernel registers.
    pub divides_by_products: bool,
    /// Whether blocks may start before the program's earlier kernels have ended.
    pub starts_early: bool,
    /// Blocks that must fit on a multiprocessor together.
    pub resident: i64,
    /// On the CPU: whether the vector loop runs along levels, not across columns.
    pub levels_inside: bool,
    /// Elements in each tile, from one column to the next on the CPU with levels inside.
    pub tile_levels: i64,
    /// The size of one block's tiles.
    pub tile_bytes: usize,
    /// The scratch field that holds the tiles, if shared memory is too small.
    pub spilled_tiles: Option<FieldId>,
}

/// How one part is divided into blocks.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// The first lane of the first block. It is aligned, so it may lie before the part.
    pub first_lane: i64,
    /// In one band.
    pub along_lanes: i64,
    pub bands: i64,
    pub along_levels: i64,
    /// Levels for each thread.
    pub run: i64,
    pub total: i64,
}

/// Rounds up.
pub fn divide(a: i64, b: i64) -> i64 {
    (a + b - 1) / b
}

impl Shape {
    pub fn threads(&self) -> i64 {
        self.columns * self.rows
    }

    pub fn shared_bytes(&self) -> usize {
        if self.spilled_tiles.is_some() { 0 } else { self.tile_bytes }
    }
}

impl Kernel {
    pub(crate) fn fits_in_cache(&self, machine: &Machine) -> bool {
        self.points() <= machine.cached_points()
    }

    /// Whether most of its loads, over all points, are at levels that the data decides.
    pub(crate) fn jumps_between_levels(&self, program: &Program, machine: &Machine) -> bool {
        let mut majority = 0.0;
        for (part, Piece { levels, body, .. }) in self.pieces() {
            let is_computed = body.tainted(|inst| matches!(inst, Inst::Load { .. } | Inst::Tile { .. }));
            for inst in &body.insts {
                let Inst::Load { field, coords, .. } = inst else { continue };
                let along = program.field(*field).dims.iter().position(|dim| Some(dim.axis) == self.level);
                let vote = along.map_or(0.0, |along| if is_computed[coords[along].index()] { 1.0 } else { -1.0 });
                majority += vote * part.columns.volume() as f64 * levels.len() as f64;
            }
        }
        majority > 0.0 && !self.fits_in_cache(machine)
    }

    pub(crate) fn largest_piece(&self) -> Option<(&Part, &Piece)> {
        self.pieces().max_by_key(|(part, piece)| part.columns.volume().saturating_mul(piece.levels.len()))
    }

    /// Whether a thread has so much to do at each level that few run at once, and their loads leave memory idle.
    fn is_busy(&self) -> bool {
        self.has_many_loads() || self.is_led_by_routines() || self.chooses_neighbours()
    }

    fn has_many_loads(&self) -> bool {
        self.largest_piece().is_some_and(|(_, piece)| piece.body.loads() > BUSY_LOADS)
    }

    /// Whether its gathers wait for the loads that say where from.
    fn chooses_neighbours(&self) -> bool {
        let Some((_, Piece { body, .. })) = self.largest_piece() else { return false };
        let varying = body.varying(self.level);
        let is_chosen = |id: ValueId| match body[id] {
            Inst::Select(condition, first, _) => varying[condition.index()] && !varying[first.index()],
            _ => false,
        };
        body.insts.iter().any(|inst| matches!(*inst, Inst::Clamp { value, .. } if is_chosen(value)))
    }

    fn is_led_by_routines(&self) -> bool {
        self.largest_piece()
            .is_some_and(|(_, piece)| piece.body.routines() >= BUSY_ROUTINES.max(2 * piece.body.loads() as u32))
    }

    pub fn lanes(&self, part: &Part) -> Range {
        self.lane.map_or(Range::point(0), |lane| part.columns.range(lane))
    }

    /// The axes besides lane and level. A block has one coordinate on each.
    pub fn outer_axes(&self, part: &Part) -> Vec<(Axis, Range)> {
        part.columns.iter().filter(|&(axis, _)| Some(axis) != self.lane).collect()
    }

    pub fn blocks(&self, part: &Part) -> Blocks {
        let (shape, lanes, levels) = (self.shape, self.lanes(part), part.levels().len());
        let first_lane = lanes.start - lanes.start.rem_euclid(shape.columns.min(ROW_ALIGNMENT));
        let strips = divide(lanes.end - first_lane, shape.columns);
        let bands = if shape.run.is_some() { divide(strips, shape.band) } else { 1 };
        let along_lanes = divide(strips, bands);
        let along_levels = shape.run.map_or(1, |run| divide(levels, run * shape.rows));
        let outer = self.outer_axes(part).iter().fold(1i64, |count, (_, range)| count.saturating_mul(range.len()));
        let total = outer.saturating_mul(along_lanes * bands).saturating_mul(along_levels);
        Blocks { first_lane, along_lanes, bands, along_levels, run: divide(levels, along_levels * shape.rows), total }
    }

    pub fn total_blocks(&self) -> i64 {
        self.parts.iter().fold(0, |total, part| total.saturating_add(self.blocks(part).total))
    }
}

/// Long runs load a column's coefficients less often. Short ones keep the levels under way within the cache, and
/// leave fewer threads idle at the end.
fn run(
    program: &Program,
    kernel: &Kernel,
    machine: &Machine,
    schedule: &Schedule,
    band: i64,
    has_first_case: bool,
) -> i64 {
    let Some((part, piece)) = kernel.largest_piece() else { return 1 };
    let Listing { once, carried, .. } = Listing::walking(&piece.body, kernel.level, schedule);
    let coefficients = once.iter().filter(|&&id| piece.body[id].is_load()).count();
    let accesses = kernel.reads(program, part, piece).into_iter().chain(kernel.writes(part, piece));
    let streams = kernel.streams(accesses).len().max(1);
    let run = |weight: f64| (1.5 + weight * coefficients as f64 / streams as f64) as i64;
    let most = (kernel.points() / machine.resident_threads()).max(1);
    match run(1.5) {
        // Fewer coefficients stay in the cache from one layer to the next.
        _ if kernel.lanes(part).len() > band => run(3.5).clamp(3, 10).min(most),
        _ if kernel.fits_in_cache(machine) => 1,
        // With so few streams, half the threads keep memory busy.
        10.. => LONG_RUN.min(2 * most),
        _ if coefficients >= MANY_COEFFICIENTS && kernel.is_busy() => LONG_RUN.min(2 * most),
        run if kernel.is_busy() && !carried.is_empty() || has_first_case => run.max(BUSY_RUN).min(most),
        run => run.max(3).min(most),
    }
}

/// The threads that should fit together if most points run a first case with few loads. The other cases may then spill.
fn first_case_threads(kernel: &Kernel, schedule: &Schedule) -> Option<i64> {
    let (_, piece) = kernel.largest_piece().filter(|_| schedule.first_case != 0)?;
    let loads = first_case::of(&piece.body, kernel.lane)?.loads();
    FIRST_CASE_THREADS.into_iter().find_map(|(most, threads)| (loads <= most).then_some(threads))
}

/// Whether an offset into it may pass 2³¹.
fn is_far(field: &Field) -> bool {
    let dims = field.dims.iter().map(|dim| (dim.range.start.abs().max(dim.range.end.abs()), dim.stride));
    let reaches = dims.chain([(field.slots.count.into(), field.slots.stride)]);
    reaches.map(|(extent, stride)| i128::from(extent) * i128::from(stride).abs()).sum::<i128>() > i32::MAX.into()
}

pub fn choose(
    program: &mut Program,
    first_scratch: FieldId,
    kernel: &Kernel,
    machine: &Machine,
    schedule: &Schedule,
) -> Result<Shape> {
    let target = machine.target();
    let or = |chosen: u32, default: i64| if chosen == 0 { default } else { chosen.into() };
    let levels = kernel.parts.iter().map(|part| part.levels().len()).max().unwrap_or(1);
    let in_memory = kernel.parts.iter().filter(|part| part.rolling.is_none());
    let tiles = in_memory.map(|part| part.tiles.len() as i64).max().unwrap_or(0);
    // Every tile has room for the widest type.
    let tile_bytes = |columns: i64, levels: i64| (8 * tiles * columns * levels) as usize;
    let mut shape = Shape { rows: 1, tile_levels: levels, ..Shape::default() };
    shape.shares_lines = target == Target::Gpu && kernel.writes_shared_lines(program, machine);
    let is_heavy = kernel.pieces().any(|(_, piece)| piece.body.is_heavy());
    // A light sweep waits for each quotient, and the compiler's own comes a little sooner.
    let has_sweeps = kernel.parts.iter().any(|part| !part.sweeps.is_empty());
    let first_case = first_case_threads(kernel, schedule);
    let divides_much = is_heavy || (!has_sweeps && (kernel.is_led_by_routines() || first_case.is_some()));
    shape.own_division = target == Target::Gpu && schedule.own_division > u32::from(!divides_much);
    let mut resident = 1;
    let mut room = shared_limit(machine, schedule);
    match target {
        Target::Cpu => {
            let fields = kernel.fields(program).map(|field| program.field(field));
            shape.levels_inside =
                kernel.level.is_some() && (kernel.lane.is_none() || scratch::levels_are_contiguous(program, fields));
            let columns = match (shape.levels_inside, tiles) {
                (true, _) if kernel.pieces().all(|(_, piece)| piece.body.is_narrow(kernel.level)) => 16,
                (true, _) => 8,
                (false, 0) => 512,
                (false, _) => 64,
            };
            shape.columns = if kernel.lane.is_none() { 1 } else { or(schedule.columns, columns) };
            shape.tile_levels = (levels + 7) / 8 * 8;
        }
        Target::Gpu if kernel.rolls() => {
            shape.columns = or(schedule.columns, ROLLED_COLUMNS);
            let loads = kernel.pieces().map(|(_, piece)| piece.body.loads() as i64).max().unwrap_or(0);
            shape.ahead = divide(ROLLED_LOADS, loads.max(1));
            resident = ROLLED_THREADS / shape.columns;
        }
        // A narrow band's whole columns stay in the caches, whichever levels the data asks for.
        Target::Gpu if tiles == 0 && kernel.jumps_between_levels(program, machine) => {
            shape.columns = or(schedule.columns, 32);
            shape.rows = or(schedule.rows, 16).min(1024 / shape.columns);
            shape.band = 1024 * or(schedule.band, 1) / shape.columns;
            shape.run = Some(or(schedule.run, 1));
        }
        Target::Gpu if tiles == 0 => {
            // Meshes often number neighbours far apart, and the cache holds a few levels of so many columns.
            let band = 1024 * or(schedule.band, ((machine.cache_bytes >> 20) as i64 * 36 / 25).max(1));
            let run = or(schedule.run, run(program, kernel, machine, schedule, band, first_case.is_some()));
            let columns = match run {
                // A short kernel's time goes into starting blocks.
                _ if kernel.fits_in_cache(machine) => 256,
                // Long runs make few blocks, and narrow ones spread more evenly.
                LONG_RUN.. => 64,
                _ => 128,
            };
            shape.columns = or(schedule.columns, columns);
            shape.rows = or(schedule.rows, 1).min(1024 / shape.columns);
            (shape.band, shape.run) = (band / shape.columns, Some(run));
            resident = first_case.map_or(1, |threads| threads / shape.threads());
        }
        Target::Gpu => {
            let widths = if has_sweeps { [SWEPT_COLUMNS, 8, 4] } else { [32, 16, 8] };
            // A wider block shares fewer lines with its neighbours.
            let wider = (shape.shares_lines && !has_sweeps).then_some(64);
            let fitting = wider.into_iter().chain(widths).find(|&columns| tile_bytes(columns, levels) <= room);
            // Twelve warps have all the registers that they can use. Where tiles leave room for two blocks alone, one
            // of twice the width does better: each warp then reads one row of memory, and one sweep serves both.
            let (doubled, all) = (tile_bytes(2 * SWEPT_COLUMNS, levels), machine.shared_bytes as usize);
            let is_free = schedule.columns == 0 && schedule.shared == Schedule::default().shared;
            let is_doubled =
                has_sweeps && is_free && !kernel.fits_in_cache(machine) && (2 * all / 3..=all).contains(&doubled);
            room = if is_doubled { all } else { room };
            shape.columns = or(schedule.columns, if is_doubled { 2 * SWEPT_COLUMNS } else { fitting.unwrap_or(32) });
            resident = if has_sweeps && !is_doubled { 2 } else { 1 };
            let threads = if has_sweeps { 384 / resident } else { 128 };
            shape.rows = or(schedule.rows, threads / shape.columns).clamp(1, 1024 / shape.columns);
        }
    }
    shape.prefetch = match target {
        Target::Cpu => schedule.prefetch != 0 && shape.levels_inside && kernel.lane.is_some(),
        // With tiles few threads fit, and their own loads are too few to keep memory busy.
        Target::Gpu => {
            schedule.prefetch > u32::from(tiles == 0 && !kernel.rolls() && !kernel.is_busy() && first_case.is_none())
        }
    };
    let waits_long = has_sweeps || (kernel.chooses_neighbours() && !kernel.has_many_loads());
    shape.loads_ahead = target == Target::Gpu && schedule.load_ahead > u32::from(!waits_long || shape.run == Some(1));
    shape.unroll = or(schedule.unroll, 1);
    shape.resident = or(schedule.resident, resident).min(1024 / shape.threads()).clamp(1, 16);
    shape.tile_bytes = tile_bytes(shape.columns, shape.tile_levels);
    shape.hints = hints::choose(program, first_scratch, kernel, &shape, machine, schedule);
    shape.wide_offsets = target == Target::Cpu || kernel.fields(program).any(|field| is_far(program.field(field)));
    shape.divides_by_products = shape.run == Some(1);

    let blocks = Kernel { shape, ..kernel.clone() }.total_blocks();
    if blocks > i32::MAX.into() {
        refuse!("a kernel of {} points needs {blocks} blocks, more than one launch can have", kernel.points());
    }
    if target == Target::Gpu && shape.tile_bytes > room {
        let range = Range::new(0, blocks * shape.tile_bytes as i64 / 8);
        let dims = vec![Dim { axis: kernel.level.unwrap_or(Axis(0)), range, stride: 1 }];
        shape.spilled_tiles = Some(FieldId::new(program.fields.len()));
        program.fields.push(Field { name: "tiles".into(), ty: Ty::U64, dims, slots: Slots::DENSE });
    }
    Ok(shape)
}
