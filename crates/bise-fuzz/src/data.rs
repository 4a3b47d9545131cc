//! Random contents for fields and scalars. They depend on the name alone, so shrinking a case changes little of them.

use bise_ir::{FieldId, Node, Program, Range, Ty, Value};
use fastrand::Rng;
use rustc_hash::FxHashMap;

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(0..100) < percent
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(0..choices.len())]
}

/// The random numbers for whatever has this name.
pub fn source(seed: u64, name: &str) -> Rng {
    name.bytes().fold(Rng::with_seed(seed), |mut rng, byte| Rng::with_seed(rng.u64(..) ^ u64::from(byte)))
}

/// How many values in a hundred are extreme. Most cases have none, since NaN hides faults in what it meets.
pub fn percent_extreme(seed: u64) -> u32 {
    pick(&mut source(seed, "extreme"), &[0, 0, 3, 20])
}

pub fn value(rng: &mut Rng, ty: Ty, percent_extreme: u32) -> Value {
    match (chance(rng, percent_extreme), ty.is_float()) {
        _ if ty == Ty::Bool => Value::bool(rng.bool()),
        (false, true) if chance(rng, 15) => Value::from_float(ty, f64::from(rng.i32(-8..=8)) / 2.0),
        (false, true) => Value::from_float(ty, 6.0 * rng.f64() - 3.0),
        (false, false) if ty.is_signed_integer() => Value::from_int(ty, rng.i128(-6..=9)),
        (false, false) => Value::from_int(ty, rng.i128(0..=15)),
        (true, _) if chance(rng, 30) => Value::from_bits(ty, rng.u64(..)),
        (true, true) => {
            let limit = 2f64.powi(pick(rng, &[7, 8, 15, 16, 24, 31, 32, 53, 63, 64]));
            let size = pick(rng, &[0.0, f64::INFINITY, f64::NAN, 1e-42, 1e-310, 3e38, 1e308, limit, limit - 1.0]);
            Value::from_float(ty, if rng.bool() { size } else { -size })
        }
        (true, false) => {
            let (low, high) = ty.limits();
            Value::from_int(ty, pick(rng, &[low, low + 1, high - 1, high, -1, 1 << 31, (1 << 32) + 2]))
        }
    }
}

/// How many times the numbering of a mesh passes over its surface. With none, neighbours are anywhere.
pub fn passes(seed: u64) -> u32 {
    pick(&mut source(seed, "passes"), &[0, 0, 1, 2, 3, 4])
}

/// An entry of a neighbour table: usually a point of `targets`, else the skip value or a bad index.
/// `place` says how far across the surface the entry's own point is, from 0 to 1.
pub fn entry(rng: &mut Rng, ty: Ty, targets: Range, place: Option<f64>, percent_extreme: u32) -> Value {
    let near = place.map(|place| targets.start + (place * targets.len() as f64) as i64);
    let targets = near.map_or(targets, |near| Range::new(near - 1, near + 2).clamped(targets));
    match rng.u8(0..20) {
        _ if chance(rng, percent_extreme) => value(rng, ty, 100),
        0 | 1 => Value::from_int(ty, -1),
        2 => Value::from_int(ty, rng.i64(targets.start - 5..targets.end + 5).into()),
        _ => Value::from_int(ty, rng.i64(targets.start..targets.end).into()),
    }
}

/// The fields that are a gather's index, each with the range that fields have on the gathered axis.
pub fn tables(program: &Program) -> FxHashMap<FieldId, Range> {
    let graph = &program.graph;
    let table = |id| {
        let Node::At { axis, index, .. } = graph[id] else { return None };
        let Node::Load { field, .. } = graph[index] else { return None };
        let dims = program.fields.iter().flat_map(|field| &field.dims).filter(|dim| dim.axis == axis);
        let targets = dims.fold(Range::EMPTY, |targets, dim| targets.hull(dim.range));
        (!targets.is_empty()).then_some((field, targets))
    };
    graph.reachable(program.stores().map(|store| store.value)).into_iter().filter_map(table).collect()
}
