//! The memory of a case: all its fields in one block of bytes, with noise and unused pages between them.
//!
//! Each field touches an unused page with its lowest or its highest element. On the host those pages fault, so a
//! stray read shows as well as a stray write.

use crate::{Case, data};
use bise_ir::{Field, FieldId, Program, Range, Ty, Value};
use rustc_hash::FxHashMap;

pub struct Image {
    pub bytes: Vec<u8>,
    /// Where each field's first point is.
    pub starts: Vec<usize>,
    /// Where each unused page is.
    pub fences: Vec<usize>,
    pub scalars: Vec<Value>,
}

pub fn page_bytes() -> usize {
    // SAFETY: `sysconf` only reads a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The length and the stride in bytes of each dimension, with the slots last.
fn steps(field: &Field) -> impl Iterator<Item = (i64, i64)> {
    let dims = field.dims.iter().map(|dim| (dim.range.len(), dim.stride));
    let all = dims.chain([(field.slots.count.into(), field.slots.stride)]);
    all.map(|(length, stride)| (length, stride * field.ty.bytes() as i64))
}

/// Each element's distance in bytes from the first point, with the first dimension changing slowest.
pub fn offsets(field: &Field) -> Vec<i64> {
    steps(field).fold(vec![0], |outer, (length, stride)| {
        outer.into_iter().flat_map(|offset| (0..length).map(move |step| offset + step * stride)).collect()
    })
}

/// The bytes from the lowest element up to the first point, and up to the end of the highest element.
fn span(field: &Field) -> (usize, usize) {
    let reaches = || steps(field).map(|(length, stride)| (length - 1).max(0) * stride);
    let below = -reaches().filter(|&reach| reach < 0).sum::<i64>();
    (below as usize, reaches().map(i64::abs).sum::<i64>() as usize + field.ty.bytes())
}

impl Image {
    pub fn new(case: &Case) -> Self {
        Self::with_tables(case, &data::tables(&case.program))
    }

    /// The `tables` hold indices into their ranges.
    pub fn with_tables(case: &Case, tables: &FxHashMap<FieldId, Range>) -> Self {
        let (program, extreme) = (&case.program, data::percent_extreme(case.data));
        let scalars = program.scalars.iter();
        let scalars = scalars.map(|s| data::value(&mut data::source(case.data, &s.name), s.ty, extreme)).collect();
        let (starts, fences) = place(case);
        let mut bytes = vec![0; fences[fences.len() - 1] + page_bytes()];
        data::source(case.data, "noise").fill(&mut bytes);

        let passes = data::passes(case.data);
        for (number, field) in program.fields.iter().enumerate() {
            let mut rng = data::source(case.data, &field.name);
            let offsets = offsets(field);
            for (position, &offset) in offsets.iter().enumerate() {
                let place = (passes > 0).then(|| (f64::from(passes) * position as f64 / offsets.len() as f64).fract());
                let bits = match tables.get(&FieldId::new(number)) {
                    Some(&targets) => data::entry(&mut rng, field.ty, targets, place, extreme).bits(),
                    // Any byte but zero is true.
                    None if field.ty == Ty::Bool && extreme > 0 && rng.bool() => rng.u64(0..256),
                    None => data::value(&mut rng, field.ty, extreme).bits(),
                };
                let (at, size) = (starts[number].wrapping_add_signed(offset as isize), field.ty.bytes());
                bytes[at..at + size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
        Self { bytes, starts, fences, scalars }
    }

    /// Describes the first difference between two results. Every bit counts, except that all NaNs are one value, and
    /// so are all true bytes: processors disagree on the former, and a store that is dropped keeps the latter.
    pub fn difference(&self, program: &Program, expected: &[u8], found: &[u8]) -> Option<String> {
        if expected == found {
            return None;
        }
        let mut rest = found.to_vec();
        for (field, start) in program.fields.iter().zip(&self.starts) {
            for (number, offset) in offsets(field).into_iter().enumerate() {
                let at = start.wrapping_add_signed(offset as isize);
                let place = at..at + field.ty.bytes();
                let [right, wrong] = [expected, found].map(|bytes| {
                    let bits = bytes[place.clone()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    Value::from_bits(field.ty, bits)
                });
                if right != wrong && !(right.float().is_nan() && wrong.float().is_nan()) {
                    return Some(format!("{} is {wrong}, not {right}", element_name(program, field, number)));
                }
                rest[place.clone()].copy_from_slice(&expected[place]);
            }
        }
        let at = rest.iter().zip(expected).position(|(a, b)| a != b)?;
        let (field, start) = program.fields.iter().zip(&self.starts).min_by_key(|(_, start)| start.abs_diff(at))?;
        Some(format!("a stray write lies {} bytes from the first point of {}", at as i64 - *start as i64, field.name))
    }
}

/// The fields' first points and the unused pages. Fields share memory in pairs at most.
fn place(case: &Case) -> (Vec<usize>, Vec<usize>) {
    let (program, page) = (&case.program, page_bytes());
    let (mut starts, mut fences) = (vec![None; program.fields.len()], vec![0]);
    for (number, field) in program.fields.iter().enumerate() {
        if starts[number].is_some() {
            continue;
        }
        let mut rng = data::source(!case.data, &field.name);
        let is_partner = |&other: &usize| program.overlap(FieldId::new(number), FieldId::new(other));
        let partner = (number + 1..starts.len()).filter(|&other| starts[other].is_none()).find(is_partner);
        let mut members = vec![(number, 0)];
        if let Some(other) = partner {
            let unit = field.ty.bytes().max(program.fields[other].ty.bytes());
            let distance = unit * rng.usize(0..4).min(span(field).1 / unit / 2);
            members =
                if rng.bool() { vec![(number, 0), (other, distance)] } else { vec![(number, distance), (other, 0)] };
        }
        let ends = members.iter().map(|&(member, distance)| distance + span(&program.fields[member]).1);
        let alignment = members.iter().map(|&(member, _)| program.fields[member].ty.bytes()).max().unwrap_or(1);
        let size = ends.max().unwrap_or(0).next_multiple_of(alignment);
        let first = fences[fences.len() - 1] + page;
        let end = first + size.next_multiple_of(page);
        let lowest = if rng.bool() { first } else { end - size };
        for (member, distance) in members {
            starts[member] = Some(lowest + distance + span(&program.fields[member]).0);
        }
        fences.push(end);
    }
    (starts.into_iter().flatten().collect(), fences)
}

/// As in `f[Cell 3, K 0]`, for a position in [`offsets`].
fn element_name(program: &Program, field: &Field, number: usize) -> String {
    let count = i64::from(field.slots.count);
    let (mut rest, slot) = (number as i64 / count, number as i64 % count);
    let mut coords: Vec<_> = (count > 1).then(|| format!("slot {slot}")).into_iter().collect();
    for dim in field.dims.iter().rev() {
        coords.insert(0, format!("{} {}", program.axis_name(dim.axis), dim.range.start + rest % dim.range.len()));
        rest /= dim.range.len();
    }
    format!("{}[{}]", field.name, coords.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_changed_bit_shows_except_within_a_nan() {
        let case = Case::parse("axis I\nfield f float64 [I 3..5 *-2]").unwrap();
        let image = Image::new(&case);
        let with = |offset: isize, value: f64| {
            let mut bytes = image.bytes.clone();
            bytes[image.starts[0].wrapping_add_signed(offset)..][..8].copy_from_slice(&value.to_le_bytes());
            bytes
        };
        let difference = |offset, a, b| image.difference(&case.program, &with(offset, a), &with(offset, b));
        assert_eq!(difference(-16, 0.0, -0.0).unwrap(), "f[I 4] is -0.0, not 0.0");
        assert_eq!(difference(0, f64::NAN, 1.0).unwrap(), "f[I 3] is 1.0, not NaN");
        assert_eq!(difference(0, f64::NAN, -f64::NAN), None);
        assert_eq!(
            difference(-8, f64::NAN, -f64::NAN).unwrap(),
            "a stray write lies -1 bytes from the first point of f"
        );
    }
}
