//! Lowers one phase to kernels, given the nodes that are stored in scratch fields.
//!
//! Readers are lowered before writers, so each scratch field covers just what is read of it. Lowering may find that
//! more must be stored: a scan that is read in another column, or a field that is overwritten while it is needed.
//! It then starts again.

use crate::choose_tiles::Computed;
use crate::context::{Context, Copies};
use crate::group_roots::{self, Group};
use crate::lower::Sources;
use crate::split_regions::{self, Root};
use crate::{Kernel, Part, Place, Rolling, hazards, keep_values, limit_copies, merge_arms, shape, tiles};
use bise_ir::{Axis, Dim, Field, FieldId, Node, NodeId, Program, Range, Slots, refuse};
use std::collections::{BTreeMap, BTreeSet};

/// A step with two routines keeps the few threads that sweep tiles busy for longer than the loads take. It rolls too,
/// if there are columns for half a wave, enough to keep memory busy with one thread each.
const SLOW_STEP: u32 = 24;

pub struct Phase {
    /// The program's fields, and this phase's scratch fields, whose strides are not set.
    pub fields: Vec<Field>,
    pub kernels: Vec<Kernel>,
    /// The field that holds each stored value.
    pub scratch: BTreeMap<NodeId, FieldId>,
}

pub fn lower(context: Context, stored: BTreeSet<NodeId>) -> bise_ir::Result<Phase> {
    let mut copies = Copies { in_scratch: stored, in_tiles: BTreeSet::new() };
    let graph = &context.program.graph;
    for id in graph.reachable(context.stores.iter().map(|store| store.value)) {
        let must_store = match graph[id] {
            Node::Load { field, .. } => context.stores.iter().any(|store| context.program.overlap(store.field, field)),
            Node::Scan(..) => context.schedule.fuse_scans == 0,
            _ => false,
        };
        copies.in_scratch.extend(must_store.then_some(id));
    }
    limit_copies::run(context, &mut copies.in_scratch)?;
    loop {
        match attempt(context, &copies) {
            Ok(phase) => return Ok(phase),
            Err(more) if more.in_scratch.is_subset(&copies.in_scratch) && more.in_tiles.is_subset(&copies.in_tiles) => {
                refuse!("a scan that depends on the index of its column is gathered, and no field bounds that index")
            }
            Err(more) => {
                let outputs = hazards::outputs_in_place_of(context, &more.in_tiles);
                copies.in_scratch.extend(more.in_scratch);
                copies.in_tiles.extend(if outputs.is_subset(&copies.in_tiles) { more.in_tiles } else { outputs });
            }
        }
    }
}

fn attempt(context: Context, copies: &Copies) -> Result<Phase, Copies> {
    let graph = &context.program.graph;
    let mut declared = Program { fields: context.program.fields.clone(), ..Program::default() };
    let mut scratch = BTreeMap::new();
    for &id in &copies.in_scratch {
        let field = FieldId::new(declared.fields.len());
        let dims = graph.axes(id).iter().map(|axis| Dim { axis, range: Range::EMPTY, stride: 0 }).collect();
        let count = declared.fields.iter().filter(|field| field.name.starts_with("scratch_")).count();
        declared.fields.push(Field { name: format!("scratch_{count}"), ty: graph.ty(id), dims, slots: Slots::DENSE });
        scratch.insert(id, field);
    }

    let (mut kernels, mut needed) = (Vec::new(), BTreeSet::new());
    for group in group_roots::run(context.program, context.stores, &copies.in_scratch).into_iter().rev() {
        let outputs = group.outputs.iter().map(|store| Root {
            place: if store.is_maximum { Place::Maximum } else { Place::Field }(store.field, store.slot),
            value: store.value,
            domain: store.domain.clone(),
        });
        let stored = group.stored.iter().filter(|id| needed.contains(&scratch[id])).map(|id| Root {
            place: Place::Field(scratch[id], 0),
            value: *id,
            domain: declared.field(scratch[id]).domain(),
        });
        let roots: Vec<_> = outputs.chain(stored).collect();
        if roots.is_empty() {
            continue;
        }
        let mut kernel = lower_group(context, &group, &roots, &scratch, copies)?;
        // The CPU's vectors run along the levels, where one index for all of them is a plain load.
        if context.machine.is_gpu() && context.schedule.merge_arms != 0 {
            for piece in kernel.parts.iter_mut().filter(|part| part.tiles.is_empty()).flat_map(|part| &mut part.main) {
                piece.body = merge_arms::run(std::mem::take(&mut piece.body), kernel.level);
            }
        }
        for read in kernel.all_reads(&declared).iter().filter(|read| read.field.index() >= context.program.fields.len())
        {
            needed.insert(read.field);
            for dim in &mut declared.fields[read.field.index()].dims {
                dim.range = dim.range.hull(read.domain.range(dim.axis));
            }
        }
        kernels.insert(0, kernel);
    }
    hazards::check(context, &declared, &kernels, copies)?;
    Ok(Phase { fields: declared.fields, kernels, scratch })
}

fn lower_group(
    context: Context,
    group: &Group,
    roots: &[Root],
    scratch: &BTreeMap<NodeId, FieldId>,
    copies: &Copies,
) -> Result<Kernel, Copies> {
    let program = context.program;
    let mut scratch = scratch.clone();
    scratch.retain(|id, _| !group.stored.contains(id));
    let nodes = program.graph.reachable_until(roots.iter().map(|root| root.value), |id| scratch.contains_key(&id));
    let nodes: Vec<_> = nodes.into_iter().filter(|id| !scratch.contains_key(id)).collect();

    let axis_of = |id: &NodeId| program.graph.scan_axis(*id);
    let sweeps = nodes.iter().rev().filter_map(axis_of).filter(|&axis| group.axes.contains(axis));
    let own_sweep = group.stored.first().and_then(axis_of);
    let vertical = group.axes.iter().filter(|&axis| program.is_vertical(axis) && group.axes.iter().count() > 1);
    let level = own_sweep.into_iter().chain(sweeps).chain(vertical).next();
    let lane = group.axes.iter().filter(|&axis| Some(axis) != level).min_by_key(|&axis| typical_stride(program, axis));

    let values: Vec<_> = roots.iter().map(|root| root.value).collect();
    let computed = Computed::new(&program.graph, &values, &nodes, level);
    let copied = copies.in_tiles.iter().filter(|id| !group.outputs.is_empty() && nodes.binary_search(id).is_ok());
    let sources_with = |mut tiled: BTreeSet<NodeId>| {
        tiled.extend(copied.clone());
        Sources { program, supports: context.supports, level, scratch: &scratch, tiled }
    };
    let lower_parts = |sources: &Sources, reuse: bool| {
        let mut parts = split_regions::run(sources, roots, &context.schedule, context.machine.target())?;
        parts.iter_mut().for_each(|part| tiles::number(&program.graph, part, level, reuse));
        Ok(parts)
    };
    let kernel = |parts, kept| Kernel { lane, level, parts, kept, ..Kernel::default() };

    let may_roll = context.machine.is_gpu() && context.schedule.roll_scans != 0;
    let has_scans = computed.scans().next().is_some();
    let columns = |root: &Root| root.domain.volume() / root.levels(level).len().max(1);
    let is_slow_and_wide =
        computed.serial_routines() >= SLOW_STEP && roots.iter().any(|root| columns(root) >= context.machine.wave() / 2);
    if has_scans && may_roll && (context.schedule.roll_scans == 2 || computed.is_heavy() || is_slow_and_wide) {
        let parts = lower_parts(&sources_with(computed.lazy_sweep_inputs(true)), false)?;
        if let Some(parts) = rolled(program, parts, level, roots) {
            return Ok(kernel(parts, Vec::new()));
        }
        // Each scan can still roll in a kernel of its own.
        let in_scratch: BTreeSet<_> = computed.scans().filter(|id| !group.stored.contains(id)).collect();
        if computed.has_heavy_steps() && !in_scratch.is_subset(&copies.in_scratch) {
            return Err(Copies { in_scratch, ..Copies::default() });
        }
    }
    // The CPU sweeps with whole vectors, so there a step is as good a place for work as the prologue.
    let is_lazy = has_scans && !context.machine.is_gpu() && computed.has_heavy_steps();
    let mut sources = sources_with(if is_lazy { computed.lazy_sweep_inputs(false) } else { computed.sweep_inputs() });
    let lower = |sources: &Sources| lower_parts(sources, true);
    let parts = lower(&sources)?;
    let needed = sources.tiled.clone();
    let kept = keep_values::choose(&sources, roots, &parts, if is_lazy { 0 } else { context.schedule.keep as usize });
    for count in (1..=kept.len()).rev() {
        sources.tiled = needed.iter().chain(&kept[..count]).copied().collect();
        let keeping = lower(&sources)?;
        if !context.machine.is_gpu() || shape::has_room(&keeping, context.machine, &context.schedule) {
            return Ok(kernel(keeping, kept[..count].to_vec()));
        }
    }
    Ok(kernel(parts, Vec::new()))
}

fn rolled(program: &Program, parts: Vec<Part>, level: Option<Axis>, roots: &[Root]) -> Option<Vec<Part>> {
    let field = |root: &Root| if let Place::Field(field, _) = root.place { Some(field) } else { None };
    let written: Vec<_> = roots.iter().filter_map(field).collect();
    let roll = |part: Part| Some(Part { rolling: Some(Rolling::of(program, &part, level?, &written)?), ..part });
    parts.into_iter().map(roll).collect()
}

/// The stride along `axis` of the largest field that has it.
fn typical_stride(program: &Program, axis: Axis) -> i64 {
    let fields = program.fields.iter().filter(|field| field.axes().contains(axis));
    let largest = fields.max_by_key(|field| (field.dims.iter().any(|dim| dim.stride != 0), field.domain().volume()));
    let dim = largest.and_then(|field| field.dims.iter().find(|dim| dim.axis == axis && dim.range.len() > 1));
    dim.map_or(i64::MAX, |dim| dim.stride.abs())
}
