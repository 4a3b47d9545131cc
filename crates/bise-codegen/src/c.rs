//! A kernel as C. The innermost loop runs along the axis that is contiguous in memory, and is vectorised.

use crate::signature::stored_type;
use crate::writer::Writer;
use crate::{Argument, Code, HOST_ENTRY};
use bise_plan::{Listing, Part, Piece, Plan, Sweep};

pub const PRELUDE: &str = "#include <math.h>\n#include <stdbool.h>\n#define BISE_HELPER static inline\n";

/// Shorter loops stay scalar, which halves the time to compile them.
const SHORTEST_VECTOR_LOOP: i64 = 4;

pub fn entry_head() -> String {
    format!("void {HOST_ENTRY}(const unsigned long long *arguments, long long first, long long end, void *memory)")
}

pub fn c(plan: &Plan, number: usize) -> Code {
    let kernel = &plan.kernels[number];
    let mut w = Writer::new(plan, kernel);
    w.carry_index = "[column]";
    if kernel.shape.tile_bytes > 0 {
        let height = w.signature.integer("tile_levels", kernel.shape.tile_levels);
        let rows = if kernel.shape.levels_inside { "height" } else { "1" };
        w.line(format!("const long long height = {height}, size = {rows} * {};", kernel.shape.columns));
    }
    w.block("for (long long task = first; task < end; ++task)", |w| {
        w.line("unsigned block = task;");
        w.parts(part);
    });
    let name = w.kernel_name(number);
    let (definitions, head, unpacking) = (w.definitions(), entry_head(), w.signature.unpacking());
    let source = format!("// {name}\n{PRELUDE}{definitions}\n{head}\n{{\n{unpacking}{}}}\n", w.text);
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
    let mut strip = "strip".to_owned();
    if kernel.strips(&w.plan.program, part).is_some() {
        let number = kernel.parts.iter().position(|other| std::ptr::eq(other, part)).unwrap_or(0);
        strip =
            format!("({0} ? {0}[strip] : strip)", w.signature.name("order", Argument::Order(number), "const int *"));
    }
    w.line(format!("const int origin = {first} + {strip} * {columns}, base = {base};"));
    w.line(format!("const int left = BISE_MAX({start} - origin, 0), right = BISE_MIN({end} - origin, {columns});"));
    w.declare_tiles(part, "(unsigned long long *)memory", "size");
    stage(w, &part.prologue);
    part.sweeps.iter().for_each(|s| w.block("", |w| sweep(w, s)));
    stage(w, &part.main);
}

fn each_column(w: &mut Writer, inside: impl FnOnce(&mut Writer)) {
    w.block("for (int column = left; column < right; ++column)", |w| {
        w.line(format!("const int {} = origin + column;", w.lane()));
        inside(w);
    });
}

fn stage(w: &mut Writer, pieces: &[Piece]) {
    if !w.kernel.shape.levels_inside {
        pieces.iter().for_each(|piece| across_columns(w, piece, true));
    } else if !pieces.is_empty() {
        each_column(w, |w| pieces.iter().for_each(|piece| along_levels(w, piece)));
    }
}

fn along_levels(w: &mut Writer, Piece { levels, body }: &Piece) {
    let (listing, [start, end]) = (Listing::plain(body, w.kernel.level), w.bounds("level", *levels));
    w.block("", |w| {
        w.values(body, listing.once.iter().copied());
        if levels.len() >= SHORTEST_VECTOR_LOOP {
            w.line("#pragma omp simd");
        }
        w.block(w.level_loop(&start, &end, true), |w| {
            w.steps(body, &listing.each_level);
            w.writes(body);
        });
    });
}

fn across_columns(w: &mut Writer, Piece { levels, body }: &Piece, forward: bool) {
    let (listing, [start, end]) = (Listing::plain(body, w.kernel.lane), w.bounds("level", *levels));
    w.block(w.level_loop(&start, &end, forward), |w| {
        w.values(body, listing.once.iter().copied());
        w.line("#pragma omp simd");
        each_column(w, |w| {
            w.steps(body, &listing.each_level);
            w.writes(body);
        });
    });
}

/// A block's columns advance together, so that their steps overlap.
fn sweep(w: &mut Writer, sweep: &Sweep) {
    let columns = w.kernel.shape.columns;
    for (component, &init) in sweep.inits.iter().enumerate() {
        let (ty, start) = (stored_type(w.plan.program.graph.ty(init)), w.uniform(init));
        w.line(format!("{ty} carry{component}[{columns}];"));
        w.line(format!("for (int column = 0; column < {columns}; ++column) carry{component}[column] = {start};"));
    }
    sweep.in_order().into_iter().for_each(|piece| across_columns(w, piece, sweep.forward));
}
