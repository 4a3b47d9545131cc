//! A kernel as C. The innermost loop runs along the axis that is contiguous in memory, and is vectorised.

mod column;
mod lanes;
mod streaming;

use crate::signature::stored_type;
use crate::writer::Writer;
use crate::{Code, HOST_ENTRY};
use bise_ir::{Axis, Ty};
use bise_plan::{Body, Form, Part, Piece, Plan, Setup, Sweep, ValueId, Width};
use lanes::Lanes;
use std::collections::BTreeSet;

pub const PRELUDE: &str =
    "#include <math.h>\n#include <stdbool.h>\n#define BISE_HELPER static inline __attribute__((always_inline))\n";

/// Doubles in a vector.
const LANES: &str = "#ifdef __AVX512F__\n#define BISE_LANES 8\n#else\n#define BISE_LANES 4\n#endif\n";
const EACH_COLUMN: &str = "for (int column = left; column < right; ++column)";

pub fn entry_head() -> String {
    format!("void {HOST_ENTRY}(const unsigned long long *arguments, long long first, long long end, void *memory)")
}

pub fn c(plan: &Plan, number: usize) -> Code {
    let kernel = &plan.kernels[number];
    let mut w = Writer::new(plan, kernel);
    w.carry_suffix = "[column]".into();
    if kernel.shape.tile_bytes > 0 {
        let height = w.signature.integer("tile_levels", kernel.shape.tile_levels);
        let rows = if kernel.shape.levels_inside { "height" } else { "1" };
        w.line(format!("const long long height = {height}, size = {rows} * {};", kernel.shape.columns));
    }
    if kernel.shape.levels_inside {
        // Once a column has taken a branch, the block's others will most likely take one too.
        w.line("bool branching;");
    }
    w.block("for (long long task = first; task < end; ++task)", |w| {
        w.line("unsigned block = task;");
        w.parts(part);
    });
    let mut definitions = w.definitions();
    if kernel.parts.iter().flat_map(|part| &part.setups).any(|setup| !setup.streamed.is_empty()) {
        w.line("BISE_FENCE();");
        definitions += streaming::DEFINITIONS;
    }
    let name = w.kernel_name(number);
    let (head, unpacking) = (entry_head(), w.signature.unpacking());
    let source = format!("// {name}\n{PRELUDE}{LANES}{definitions}\n{head}\n{{\n{unpacking}{}}}\n", w.text);
    Code { name, source, arguments: w.signature.arguments() }
}

fn part(w: &mut Writer, part: &Part) {
    let (kernel, columns) = (w.kernel, w.kernel.shape.columns);
    let blocks = kernel.blocks(part);
    w.split_block("strip", "strips", blocks.along_lanes);
    w.outer_coords(part);
    let [start, end] = w.bounds("lane", kernel.lanes(part));
    let (first, base) =
        (w.signature.integer("first_lane", blocks.first_lane), w.signature.integer("level", part.levels().start));
    w.line(format!("const int origin = {first} + strip * {columns}, base = {base};"));
    w.line(format!("const int left = BISE_MAX({start} - origin, 0), right = BISE_MIN({end} - origin, {columns});"));
    w.declare_tiles(part, "(unsigned long long *)memory", "size");
    stage(w, part, &part.setups[0], &part.prologue);
    part.sweeps.iter().for_each(|s| w.block("", |w| sweep(w, s)));
    stage(w, part, &part.setups[part.sweeps.len() + 1], &part.main);
}

fn each_column(w: &mut Writer, inside: impl FnOnce(&mut Writer)) {
    w.block(EACH_COLUMN, |w| {
        w.line(format!("const int {} = origin + column;", w.lane()));
        inside(w);
    });
}

fn stage(w: &mut Writer, part: &Part, setup: &Setup, pieces: &[Piece]) {
    if !w.kernel.shape.levels_inside {
        pieces.iter().for_each(|piece| across_columns(w, piece, true));
    } else if !pieces.is_empty() {
        w.line("branching = false;");
        each_column(w, |w| {
            if w.kernel.shape.prefetch {
                let [_, end] = w.bounds("lane", w.kernel.lanes(part));
                w.line(format!("const int coming = BISE_MIN(origin + column + 1, {end} - 1);"));
            }
            w.column_values(setup);
            if w.kernel.shape.prefetch {
                w.block("", |w| {
                    w.line(format!("const int {} = coming;", w.lane()));
                    w.prefetch(&setup.column, &setup.prefetched, "__builtin_prefetch(&");
                });
            }
            streaming::around(w, &setup.streamed, |w| {
                for piece in pieces {
                    w.block("", |w| column::piece(w, piece));
                    w.known.clear();
                }
            });
        });
    }
}

/// A loop along `axis` that the compiler must vectorise. `counter` is its variable.
fn vector_loop(
    w: &mut Writer,
    (body, once): (&Body, &[ValueId]),
    axis: Option<Axis>,
    head: &str,
    counter: &str,
    inside: impl FnOnce(&mut Writer),
) {
    // GCC cannot combine a vector of truth values with a single one, so the single one is made to look like a vector.
    let varying = body.varying(axis);
    let logic =
        body.values().filter(|&id| varying[id.index()] && body.ty(id) == Ty::Bool).flat_map(|id| body[id].operands());
    let is_single = |id: &ValueId| body.ty(*id) == Ty::Bool && !varying[id.index()] && once.contains(id);
    let singles: BTreeSet<_> = logic.filter(is_single).collect();
    let is_scoped = !singles.is_empty();
    if is_scoped {
        w.line("{");
    }
    for &id in &singles {
        let truth = w.operand(body, id);
        w.line(format!(
            "long long limit{0} = {truth} ? 1ll << 40 : -(1ll << 40); __asm__(\"\" : \"+r\"(limit{0}));",
            id.0
        ));
        w.spelled.insert(id, format!("({counter} < limit{})", id.0));
    }
    w.line("#pragma omp simd");
    w.block(head, inside);
    singles.iter().for_each(|id| _ = w.spelled.remove(id));
    if is_scoped {
        w.line("}");
    }
}

/// As a constant expression.
fn spelled(width: Width) -> &'static str {
    match width {
        Width::Four => "4",
        Width::Float64 => "BISE_LANES",
        Width::Float32 => "(2 * BISE_LANES)",
    }
}

fn across_columns(w: &mut Writer, piece: &Piece, forward: bool) {
    let (body, listing) = (&piece.body, &piece.runs.listing);
    let (lane, [start, end]) = (w.kernel.lane, w.bounds("level", piece.levels));
    let coordinate = format!("const int {} = origin + column;", w.lane());
    let point = |w: &mut Writer| {
        w.line(&coordinate);
        w.entries(body, &listing.each_level);
        w.writes(body);
    };
    w.block(w.level_loop(&start, &end, forward), |w| {
        w.values(body, listing.once.iter().copied());
        match piece.runs.form {
            Form::Simd => vector_loop(w, (body, &listing.once), lane, EACH_COLUMN, "column", point),
            Form::Lanes { width, .. } => {
                let lanes = Lanes::new(piece, lane, width);
                w.line("long long from = left;");
                w.block(format!("for (; from + {0} <= right; from += {0})", spelled(width)), |w| {
                    lanes.write(w, &format!("const long long column = from + step, {} = origin + column;", w.lane()));
                });
                w.block("for (int column = from; column < right; ++column)", point);
            }
            _ => w.block(EACH_COLUMN, point),
        }
    });
}

/// A block's columns advance together, so that their steps overlap.
fn sweep(w: &mut Writer, sweep: &Sweep) {
    let columns = w.kernel.shape.columns;
    for (component, &init) in sweep.inits.iter().enumerate() {
        let (ty, start) = (stored_type(w.plan.program.graph.ty(init)), w.uniform(init));
        // Left to itself, GCC 12 takes a small array for aligned without aligning the stack.
        w.line(format!("{ty} carry{component}[{columns}] __attribute__((aligned(64)));"));
        w.line(format!("for (int column = 0; column < {columns}; ++column) carry{component}[column] = {start};"));
    }
    sweep.in_order().into_iter().for_each(|piece| across_columns(w, piece, sweep.forward));
}
