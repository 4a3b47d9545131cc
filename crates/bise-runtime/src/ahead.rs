//! Fills the kernel cache before a program's first call, when GT4Py compiles programs side by side.
//!
//! The fields are not known yet, so their layouts are guessed. Sizes are not part of a kernel's text, so the call
//! usually needs the same kernels. If it does not, it compiles its own.

use crate::cache::{self, Cache};
use crate::{Cancel, Toolchain, build_id};
use bise_gtir::{Array, Call, Dimension, Extent, Kind, Offset, Shape, Source};
use bise_ir::{Program, Range, Result, Ty};
use bise_plan::{Schedule, Target};

/// Stand for sizes that no table gives.
const LEVELS: i64 = 1024;
const POINTS: i64 = 1 << 14;

/// `tables` are those of `offsets`, and `sizes` those of the dimensions that the offset provider's tables start from.
/// `fingerprint` tells sources apart.
pub fn compile_ahead(
    (source, fingerprint): (&Source, &[u8]),
    (offsets, tables, sizes): (Vec<Offset>, Vec<Array>, Vec<Extent>),
    toolchain: &Toolchain,
    schedule: impl FnOnce(&Program) -> Result<Schedule>,
    cancel: &Cancel,
) -> Result<()> {
    let machine = toolchain.machine();
    let inputs = format!("{:?} {offsets:?} {tables:?} {sizes:?} {machine:?} {}", build_id(), toolchain.identity());
    let done = cache::key([b"ahead", fingerprint, inputs.as_bytes()]);
    if Cache::Kernels.get(&done).is_some() {
        return Ok(());
    }
    if let Some(program) = guess(source, offsets, tables, &sizes, machine.target()) {
        let schedule = schedule(&program)?;
        // A fault may be the guess's, so reporting it is left to the call.
        if let Ok(mut plan) = bise_plan::plan(program, &machine, schedule) {
            toolchain.build_plan(&mut plan, cancel)?;
            Cache::Kernels.put(&done, &[])?;
        }
    }
    Ok(())
}

/// `None` if the program depends on what only a call can tell.
fn guess(
    source: &Source,
    offsets: Vec<Offset>,
    tables: Vec<Array>,
    sizes: &[Extent],
    target: Target,
) -> Option<Program> {
    let range = |dimension: &Dimension| match sizes.iter().find(|known| known.dimension == *dimension) {
        Some(known) => Some(known.range),
        None if dimension.kind == Kind::Local => None,
        None => Some(Range::new(0, if dimension.kind == Kind::Vertical { LEVELS } else { POINTS })),
    };
    let (mut arrays, mut scalars) = (Vec::new(), Vec::new());
    for (_, shape) in source.leaves() {
        let Shape::Field { dims, dtype } = shape else {
            scalars.push(None);
            continue;
        };
        let extents = dims.iter().map(|dim| Some(Extent { dimension: dim.clone(), range: range(dim)?, stride: 0 }));
        arrays.push(Array { ty: Ty::from_name(dtype)?, extents: extents.collect::<Option<_>>()?, table: None });
    }
    let fields = arrays.len();
    let offsets = offsets.into_iter().map(|offset| match offset {
        Offset::Table(number) => Offset::Table(fields + number),
        other => other,
    });
    arrays.extend(tables);
    arrays.iter_mut().for_each(|array| lay_out(array, target));
    let call = Call { arrays: arrays.iter().collect(), scalars, offsets: offsets.collect(), ..Call::default() };
    let program = bise_gtir::specialize(source, &call).ok()?.program;
    let is_guessed = |range: Range| range.end == LEVELS || range.end == POINTS;
    let follows_a_guess = program.stores().any(|store| store.domain.iter().any(|(_, range)| is_guessed(range)));
    (!follows_a_guess).then_some(program)
}

fn lay_out(array: &mut Array, target: Target) {
    let mut extents: Vec<_> = array.extents.iter_mut().collect();
    if target == Target::Gpu {
        extents.sort_by_key(|extent| extent.dimension.kind as u8);
    }
    let extents = extents.into_iter().map(|extent| (extent.range.len(), &mut extent.stride));
    allocated_strides(extents.collect(), array.ty, target);
}

/// Sets the strides beside these lengths as Bise's allocators do. The first is the fastest on a GPU, where it is
/// padded, and the last on the CPU.
pub fn allocated_strides(mut extents: Vec<(i64, &mut i64)>, ty: Ty, target: Target) {
    if target == Target::Cpu {
        extents.reverse();
    }
    let mut stride = 1i64;
    for (length, place) in extents {
        *place = stride;
        let alignment = if stride == 1 && target == Target::Gpu { 128 / ty.bytes() } else { 1 };
        stride = stride.saturating_mul((length as u64).next_multiple_of(alignment as u64) as i64);
    }
}
