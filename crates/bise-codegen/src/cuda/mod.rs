//! A kernel as CUDA. The text is also C, given the macros of `emulation.rs`.

mod roll;
mod sweep;
mod walk;

use crate::signature::{Parameter, Signature};
use crate::writer::Writer;
use crate::{Argument, Code};
use bise_plan::{Part, Plan, Stagger};
use walk::Walker;

const PRELUDE: &str = include_str!("prelude.cu");

pub fn with_signature(plan: &Plan, number: usize) -> (Code, Signature) {
    let kernel = &plan.kernels[number];
    let (mut w, shape) = (Writer::new(plan, kernel), kernel.shape);
    w.line(format!("const int column = threadIdx.x % {0}, row = threadIdx.x / {0};", shape.columns));
    w.line("unsigned block = blockIdx.x;");
    if plan.kernels.get(number + 1).is_some_and(|next| next.shape.starts_early) {
        w.line("BISE_LET_NEXT_KERNEL_START();");
    }
    if shape.starts_early {
        w.line("BISE_AWAIT_EARLIER_KERNELS();");
    }
    shape.stagger.into_iter().for_each(|stagger| pause(&mut w, stagger));
    if let Some(field) = shape.spilled_tiles {
        let size = w.signature.name("tiles_size", Argument::Integer(shape.tile_bytes as i64 / 8), "long long");
        let memory = w.pointer(field, true);
        w.line(format!("unsigned long long *const tiles = {memory} + {size} * block;"));
    } else if shape.tile_bytes > 0 {
        w.line("BISE_SHARED(tiles);");
    }
    w.parts(part);

    let name = w.kernel_name(number);
    // The compiler takes what a restricted pointer only reads for constant, and may load it before a wait.
    let declare = |(p, argument): (&Parameter, Argument)| {
        let is_own = matches!(argument, Argument::Field(field) if !kernel.awaited.contains(&field));
        format!("    {}{} {}", p.ty, if is_own { "__restrict__" } else { "" }, p.name)
    };
    let parameters = w.signature.parameters().zip(w.signature.arguments()).map(declare).collect::<Vec<_>>().join(",\n");
    let head = format!("BISE_KERNEL({}, {}) void {name}(\n{parameters})", shape.threads(), shape.resident);
    let source = format!("{PRELUDE}{}\n{head}\n{{\n{}}}\n", w.definitions(), w.text);
    (Code { name, source, arguments: w.signature.arguments() }, w.signature)
}

fn part<'a>(w: &mut Writer<'a>, part: &'a Part) {
    let (kernel, shape) = (w.kernel, w.kernel.shape);
    let (blocks, mut strip) = (kernel.blocks(part), "strip".to_owned());
    w.split_block("strip", "strips", blocks.along_lanes);
    if shape.run.is_some() {
        w.split_block("layer", "layers", blocks.along_levels);
        w.split_block("band", "bands", blocks.bands);
        strip = format!("(band * {} + strip)", w.signature.integer("strips", blocks.along_lanes));
    }
    w.outer_coords(part);

    let (lane, [start, end]) = (w.lane(), w.bounds("lane", kernel.lanes(part)));
    let first = w.signature.integer("first_lane", blocks.first_lane);
    let base = w.signature.integer("level", part.levels().start);
    w.line(format!("const int lane = {first} + {strip} * {} + column, base = {base};", shape.columns));
    w.line(format!("const bool inside = lane >= {start} && lane < {end};"));
    if shape.run.is_some() {
        let (rows, run) = (shape.rows, w.signature.integer("run", blocks.run));
        w.line(format!("const int {lane} = lane, from = base + (layer * {rows} + row) * {run}, to = from + {run};"));
        w.block("if (inside)", |w| {
            w.column_values(&part.setups[0]);
            Walker::main(part).walk(w);
        });
    } else if let Some(rolling) = &part.rolling {
        w.line(format!("const int {lane} = lane;"));
        w.block("if (inside)", |w| roll::roll(w, part, rolling));
    } else {
        // Threads outside the part must reach the barriers too.
        w.line(format!("const int {lane} = BISE_CLAMP(lane, {start}, {end} - 1);"));
        whole_columns(w, part);
    }
}

/// The golden ratio spreads any run of blocks evenly over the time.
fn pause(w: &mut Writer, Stagger { blocks, nanoseconds }: Stagger) {
    let blocks = w.signature.name("staggered_blocks", Argument::Integer(blocks), "unsigned");
    let longest = w.signature.name("stagger_nanoseconds", Argument::Integer(nanoseconds), "unsigned long long");
    w.line(format!("if (block < {blocks}) bise_pause((block * 0x9e3779b9u) * {longest} >> 32);"));
}

fn whole_columns(w: &mut Writer, part: &Part) {
    w.declare_tiles(part, "tiles", &w.kernel.shape.columns.to_string());
    w.column_values(&part.setups[0]);
    if !part.prologue.is_empty() {
        w.block("if (inside)", |w| Walker::prologue(part).walk(w));
        w.line("__syncthreads();");
    }
    if !part.sweeps.is_empty() {
        w.block("if (inside && row == 0)", |w| part.sweeps.iter().for_each(|s| w.block("", |w| sweep::sweep(w, s))));
        w.line("__syncthreads();");
    }
    w.block("if (inside)", |w| Walker::main(part).walk(w));
}
