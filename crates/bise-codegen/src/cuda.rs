//! A kernel as CUDA. The text is also C, given the macros of `emulation.rs`.

use crate::Code;
use crate::signature::{Signature, c_type};
use crate::writer::Writer;
use bise_plan::{Listing, Part, Piece, Plan, Sweep};

const PRELUDE: &str = r#"#ifndef BISE_KERNEL
#define BISE_KERNEL(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__)
#define BISE_HELPER static __device__ __forceinline__
#define BISE_SHARED(name) extern __shared__ unsigned long long name[]
#endif
#if __CUDA_ARCH__ >= 900
#define BISE_AWAIT_EARLIER_KERNELS() asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory")
#else
#define BISE_AWAIT_EARLIER_KERNELS()
#endif
"#;

/// A sweep waits for each step, so the next steps' reads should start early.
const SWEEP_UNROLL: u32 = 4;

pub fn cuda(plan: &Plan, number: usize) -> Code {
    with_signature(plan, number).0
}

pub fn with_signature(plan: &Plan, number: usize) -> (Code, Signature) {
    let kernel = &plan.kernels[number];
    let (mut w, shape) = (Writer::new(plan, kernel), kernel.shape);
    w.line(format!("const int column = threadIdx.x % {0}, row = threadIdx.x / {0};", shape.columns));
    w.line("unsigned block = blockIdx.x;");
    if plan.schedule.overlap_launches != 0 {
        w.line("BISE_AWAIT_EARLIER_KERNELS();");
    }
    if shape.tile_bytes > 0 {
        let size = w.signature.integer("tile_size", shape.columns * shape.tile_levels);
        w.line(format!("const int size = {size};"));
        match shape.spilled_tiles {
            Some(field) => {
                let (memory, tiles) =
                    (w.pointer(field, true), shape.tile_bytes as i64 / 8 / (shape.columns * shape.tile_levels));
                w.line(format!("unsigned long long *const tiles = {memory} + {tiles}ll * size * block;"));
            }
            None => w.line("BISE_SHARED(tiles);"),
        }
    }
    w.parts(part);

    let name = w.kernel_name(number);
    let declare = |p: &crate::signature::Parameter| {
        format!("    {}{} {}", p.ty, if p.ty.ends_with('*') { "__restrict__" } else { "" }, p.name)
    };
    let parameters = w.signature.parameters().map(declare).collect::<Vec<_>>().join(",\n");
    let threads = shape.columns * shape.rows;
    let bounds = match i64::from(plan.schedule.resident) {
        0 => threads.to_string(),
        resident => format!("{threads}, {}", resident.min(2048 / threads)),
    };
    let source =
        format!("{PRELUDE}{}\nBISE_KERNEL({bounds}) void {name}(\n{parameters})\n{{\n{}}}\n", w.definitions(), w.text);
    (Code { name, source, arguments: w.signature.arguments() }, w.signature)
}

fn part(w: &mut Writer, part: &Part) {
    let (kernel, shape) = (w.kernel, w.kernel.shape);
    let (blocks, levels) = (kernel.blocks(part), part.levels());
    let mut digits = vec![("strip", "strips", blocks.along_lanes)];
    if shape.run.is_some() {
        digits.insert(usize::from(w.plan.schedule.levels_first == 0), ("layer", "layers", blocks.along_levels));
    }
    digits.into_iter().for_each(|(name, role, count)| w.split_block(name, role, count));
    w.outer_coords(part);

    let (lane, [start, end]) = (w.lane(), w.bounds("lane", kernel.lanes(part)));
    let (first, base) =
        (w.signature.integer("first_lane", blocks.first_lane), w.signature.integer("level", levels.start));
    w.line(format!("const int {lane} = {first} + strip * {} + column, base = {base};", shape.columns));
    w.line(format!("const bool inside = {lane} >= {start} && {lane} < {end};"));
    let rows = shape.rows;
    if shape.run.is_some() {
        let run = w.signature.integer("run", blocks.run);
        w.line(format!("const int from = base + (layer * {rows} + row) * {run}, to = from + {run};"));
    } else {
        let count = w.signature.name("levels", crate::Argument::Integer(levels.len()), "long long");
        w.line(format!("const int from = base + row * {count} / {rows}, to = base + (row + 1) * {count} / {rows};"));
    }
    w.declare_tiles(part, "tiles", "size");

    if !part.prologue.is_empty() {
        w.block("if (inside)", |w| part.prologue.iter().for_each(|piece| walk(w, piece)));
        w.line("__syncthreads();");
    }
    if !part.sweeps.is_empty() {
        w.block("if (inside && row == 0)", |w| part.sweeps.iter().for_each(|s| w.block("", |w| sweep(w, s))));
        w.line("__syncthreads();");
    }
    w.block("if (inside)", |w| part.main.iter().for_each(|piece| walk(w, piece)));
}

/// The thread's own levels of a piece.
fn walk(w: &mut Writer, Piece { levels, body }: &Piece) {
    let listing = Listing::walking(body, w.kernel.level, &w.plan.schedule);
    let [start, end] = w.bounds("level", *levels);
    w.block(format!("if (from < {end} && to > {start} && from < to)"), |w| {
        w.line(format!("const int first = BISE_MAX(from, {start}), end = BISE_MIN(to, {end});"));
        w.values(body, listing.once.iter().copied());
        if !listing.carried.is_empty() {
            listing.carried.iter().for_each(|(id, _)| w.line(format!("{} walked{};", c_type(body.ty(*id)), id.0)));
            w.block("", |w| {
                w.line(format!("const int {} = first;", w.level()));
                w.values(body, listing.first.iter().copied());
                listing.carried.iter().for_each(|(id, _)| w.line(format!("walked{0} = v{0};", id.0)));
            });
        }
        w.line(format!("#pragma unroll {}", w.plan.schedule.unroll.max(1)));
        w.block(w.level_loop("first", "end", true), |w| {
            for (id, _) in &listing.carried {
                w.line(format!("const {} v{1} = walked{1};", c_type(body.ty(*id)), id.0));
            }
            w.steps(body, &listing.each_level);
            w.writes(body);
            listing.carried.iter().for_each(|(id, next)| w.line(format!("walked{} = v{};", id.0, next.0)));
        });
    });
}

fn sweep(w: &mut Writer, sweep: &Sweep) {
    for (component, &init) in sweep.inits.iter().enumerate() {
        let (ty, start) = (c_type(w.plan.program.graph.ty(init)), w.uniform(init));
        w.line(format!("{ty} carry{component} = {start};"));
    }
    for Piece { levels, body } in sweep.in_order() {
        let (listing, [start, end]) = (Listing::plain(body, w.kernel.level), w.bounds("level", *levels));
        w.block("", |w| {
            w.values(body, listing.once.iter().copied());
            w.line(format!("#pragma unroll {}", if levels.len() > 1 { SWEEP_UNROLL } else { 1 }));
            w.block(w.level_loop(&start, &end, sweep.forward), |w| {
                w.steps(body, &listing.each_level);
                w.writes(body);
            });
        });
    }
}
