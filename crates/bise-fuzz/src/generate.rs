//! Makes a random case from a seed: axes, outputs, statements and a schedule.
//!
//! Fields get their ranges last, from what is read and written of them, so that most have no room to spare.

use crate::data::{chance, pick};
use crate::expressions::Builder;
use crate::{Case, layouts};
use bise_ir::{Axis, AxisDecl, AxisSet, BinaryOp, Domain, FieldId, Node, Program, Range, Store, Ty, demand};
use bise_plan::Schedule;
use fastrand::Rng;

/// Of [`inlined_size`]. The few programs beyond it would take most of a run's time.
pub const LARGEST: u64 = 1500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    /// Tens of points for most programs, and a few thousand at most.
    Small,
    /// Enough points for a kernel to use several of the CPU's threads.
    Large,
}

pub fn generate(seed: u64, size: Size) -> Case {
    let mut rng = Rng::with_seed(seed).fork();
    loop {
        if let Some(program) = program(&mut rng, size) {
            let mut schedule = schedule(&mut rng);
            // The engines' libraries differ in the last bits of a power.
            let graph = &program.graph;
            let is_power = |id| matches!(graph[id], Node::Binary(BinaryOp::Pow, ..)) && graph.ty(id).is_float();
            schedule.cheap_powers |=
                u32::from(graph.reachable(program.stores().map(|store| store.value)).into_iter().any(is_power));
            return Case { program, schedule, data: seed };
        }
    }
}

pub fn schedule(rng: &mut Rng) -> Schedule {
    let percent = pick(rng, &[0, 10, 25, 50]);
    let mut settings = Vec::new();
    for (name, allowed) in Schedule::OPTIONS {
        let (low, high) = (*allowed.start(), *allowed.end());
        // Small sizes put block boundaries inside small fields.
        let magnitude = 1 << rng.u32(0..=high.max(1).ilog2());
        let value = match rng.u8(0..3) {
            _ if high < 8 => rng.u32(low..=high),
            0 => rng.u32(low..=high),
            1 => magnitude,
            _ => rng.u32(0..=magnitude),
        };
        if chance(rng, if high == 1 { 2 * percent } else { percent }) {
            settings.push(format!("{name}={}", value.clamp(low, high)));
        }
    }
    Schedule::default().changed(&settings.join(",")).expect("each value is in its option's range")
}

/// The axes, and the axes that each kind of field has.
fn grid(rng: &mut Rng) -> (Vec<AxisDecl>, Vec<AxisSet>) {
    let is_mesh = chance(rng, 65);
    let horizontal = match is_mesh {
        true => &["Cell", "Edge", "Vertex"][..pick(rng, &[1, 2, 2, 3])],
        false => &["I", "J", "M"][..pick(rng, &[0, 1, 2, 2, 2, 3])],
    };
    let vertical = &["K", "L"][..pick(rng, &[0, 1, 1, 1, 1, 1, 1, 1, 1, 2])];
    let names = horizontal.iter().map(|name| (name, false)).chain(vertical.iter().map(|name| (name, true)));
    let mut axes: Vec<_> = names.map(|(name, vertical)| AxisDecl { name: (*name).into(), vertical }).collect();
    if chance(rng, 30) {
        rng.shuffle(&mut axes);
    }
    let all = || (0..axes.len()).map(Axis::new);
    let levels: AxisSet = all().filter(|axis| axes[axis.index()].vertical).collect();
    let kinds = match is_mesh {
        true => all().filter(|&axis| !levels.contains(axis)).map(|axis| levels.with(axis)).collect(),
        false => vec![all().collect()],
    };
    (axes, kinds)
}

/// The range on each axis in which stores lie.
fn extents(rng: &mut Rng, axes: &[AxisDecl], kinds: &[AxisSet], size: Size) -> Vec<Range> {
    let limit = if size == Size::Large { 60_000 } else { pick(rng, &[60, 60, 60, 200, 200, 200, 200, 1500]) };
    let mut lengths: Vec<i64> = (axes.iter())
        .map(|axis| match (axis.vertical, rng.u8(0..10)) {
            (true, 0) => rng.i64(40..=191),
            (true, _) => rng.i64(1..=14),
            (false, _) if size == Size::Large => rng.i64(3000..9000),
            (false, 0 | 1) => rng.i64(20..300),
            (false, _) => rng.i64(1..=12),
        })
        .collect();
    for kind in kinds {
        while kind.iter().map(|axis| lengths[axis.index()]).product::<i64>() > limit {
            // Tall columns are rare, so they are the last to be cut.
            let weight = |axis: &Axis| lengths[axis.index()].min(if axes[axis.index()].vertical { 14 } else { limit });
            let longest = kind.iter().max_by_key(weight).map_or(0, Axis::index);
            let tall = axes[longest].vertical && lengths[longest] >= 40;
            if tall && kind.iter().map(|axis| lengths[axis.index()]).product::<i64>() < 3000 {
                break;
            }
            lengths[longest] = (lengths[longest] + 1) / 2;
        }
    }
    let (far, is_shifted) = (if chance(rng, 4) { rng.i64(-(1 << 29)..1 << 29) } else { 0 }, chance(rng, 50));
    let range = |length| Range::new(0, length).shifted(far + if is_shifted { rng.i64(-40..40) } else { 0 });
    lengths.into_iter().map(range).collect()
}

/// A builder for a random grid, and so many fields to write. They come first, so that any statement may read them.
pub fn begin(rng: &mut Rng, size: Size, outputs: &[usize]) -> (Builder, Vec<FieldId>) {
    let (axes, kinds) = grid(rng);
    let extents = extents(rng, &axes, &kinds, size);
    let mut types = vec![if chance(rng, 60) { pick(rng, &[Ty::F64, Ty::F64, Ty::F32]) } else { pick(rng, &Ty::ALL) }];
    types.extend([types[0]; 3]);
    (0..rng.u8(0..3)).for_each(|_| types.push(pick(rng, &Ty::ALL)));
    let program = Program { name: "random".into(), axes, ..Program::default() };
    let mut builder = Builder::new(rng.fork(), program, extents, types);
    let usual = pick(rng, &kinds);
    let outputs: Vec<_> = (0..pick(rng, outputs))
        .map(|_| {
            let (ty, kind) = (builder.any_type(), if chance(rng, 70) { usual } else { pick(rng, &kinds) });
            let axes = builder.most_of(kind);
            builder.new_field(ty, axes, pick(rng, &[1, 1, 1, 1, 1, 1, 2, 3]))
        })
        .collect();
    (builder, outputs)
}

fn program(rng: &mut Rng, size: Size) -> Option<Program> {
    let (mut builder, outputs) = begin(rng, size, &[1, 2, 2, 3, 4]);
    let statements = pick(rng, &[1, 1, 1, 2, 2, 3, 5]);
    let budget = pick(rng, &[6, 12, 12, 20, 20, 30, 60]);
    for _ in 0..statements {
        let count = pick(rng, &[1, 1, 2, 2, 3]);
        let share = (budget / (statements * count)).max(2);
        let stores = (0..count).map(|_| store(&mut builder, pick(rng, &outputs), share)).collect();
        builder.program.statements.push(stores);
    }
    if inlined_size(&builder.program) > LARGEST {
        return None;
    }
    finish(rng, builder)
}

/// The program that was built, with ranges for its scans and layouts for its fields.
pub fn finish(rng: &mut Rng, builder: Builder) -> Option<Program> {
    let Builder { mut program, extents, scans_follow_demand, .. } = builder;
    if scans_follow_demand {
        for stores in program.statements.clone() {
            demand::resolve_scan_ranges(&mut program, &stores).ok()?;
        }
    }
    layouts::choose(rng, &mut program, &extents);
    Some(program)
}

/// About how many operations there are if every shift and gather makes a copy of its operand.
pub fn inlined_size(program: &Program) -> u64 {
    let graph = &program.graph;
    // The copies for pointwise uses, which share theirs, and for all others.
    let mut copies = vec![(1u64, 0u64); graph.len()];
    let mut total = 0u64;
    for id in graph.reachable(program.stores().map(|store| store.value)).into_iter().rev() {
        let count = copies[id.index()].0.saturating_add(copies[id.index()].1);
        total = total.saturating_add(count);
        for operand in graph.operands(id) {
            let (shared, own) = &mut copies[operand.index()];
            match graph[id] {
                Node::Shift { operand: moved, .. } | Node::At { operand: moved, .. } if moved == operand => {
                    *own = own.saturating_add(count);
                }
                _ => *shared = count.max(*shared),
            }
        }
    }
    total
}

pub fn store(builder: &mut Builder, field: FieldId, budget: u32) -> Store {
    let declared = builder.program.field(field);
    let (ty, axes, slot) = (declared.ty, declared.axes(), builder.rng.u32(0..declared.slots.count));
    let domain: Domain = axes.iter().map(|axis| (axis, builder.range(axis))).collect();
    let mut value = builder.value(ty, axes, budget);
    // `out = concat_where(region, new, out)`
    for axis in axes.iter() {
        if chance(&mut builder.rng, 10) {
            let (old, bound) = (builder.program.load(field, slot), builder.bound(axis));
            let (below, above) = if builder.rng.bool() { (old, value) } else { (value, old) };
            value = builder.program.graph.add(Node::Region { axis, bound, below, above });
        }
    }
    Store { field, slot, domain, value, is_maximum: false }
}
