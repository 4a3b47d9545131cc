//! Finds the memory that a script's fields and looks name, and fits a program to arguments that share memory.

use super::script::{Call, Part, Script};
use crate::image::{self, Image};
use bise_gtir::{Array, Dimension, Extent, Kind};
use bise_ir::{Dim, Field, Node, Program, Range, Result, error, refuse};
use bise_runtime::{Arguments, Layout, View};

/// Some points of an array.
pub struct Slice {
    pub array: usize,
    /// With the axes of the arrays' program.
    pub field: Field,
}

/// Two fields of a call, and whether they are the same view.
pub type Sharing = (usize, usize, bool);

/// The array that a program's field is a slice of, unless a call renames it.
pub fn array_of(field: &Field) -> &str {
    field.name.split('_').next().unwrap_or_default()
}

impl Script {
    pub(super) fn slice(&self, part: &Part) -> Result<Slice> {
        let arrays = &self.arrays.program;
        let array = arrays.fields.iter().position(|field| field.name == part.array);
        let array = array.ok_or_else(|| error!("'{}' is no array", part.array))?;
        let mut field = arrays.fields[array].clone();
        for (axis, range) in &part.ranges {
            let fits = |dim: &&mut Dim| arrays.axis_name(dim.axis) == axis && dim.range.covers(*range);
            field.dims.iter_mut().find(fits).ok_or_else(|| error!("'{part}' lies outside its array"))?.range = *range;
        }
        if field.domain().is_empty() {
            refuse!("'{part}' is empty");
        }
        Ok(Slice { array, field })
    }

    /// For each field of the call's program.
    pub(super) fn arguments(&self, call: &Call) -> Result<Vec<Slice>> {
        let program = &self.program(&call.program)?.program;
        let layout = |program: &Program, field: &Field| {
            let dims = field.dims.iter().map(|dim| (program.axes[dim.axis.index()].clone(), dim.range, dim.stride));
            (field.ty, field.slots, dims.collect::<Vec<_>>())
        };
        let argument = |field: &Field| {
            let renamed = call.renames.iter().find(|(old, _)| old == array_of(field));
            let ranges = field.dims.iter().map(|dim| (program.axis_name(dim.axis).into(), dim.range)).collect();
            let slice = self.slice(&Part { array: renamed.map_or(array_of(field), |(_, new)| new).into(), ranges })?;
            if layout(program, field) != layout(&self.arrays.program, &slice.field) {
                refuse!("'{}' of {} does not have the layout of '{}'", field.name, program.name, slice.field.name);
            }
            Ok(slice)
        };
        program.fields.iter().map(argument).collect()
    }
}

impl Slice {
    /// Where its first point is in the image.
    fn start(&self, arrays: &Program, image: &Image) -> usize {
        let elements = self.field.origin_offset().wrapping_sub(arrays.fields[self.array].origin_offset());
        image.starts[self.array].wrapping_add_signed(elements as isize * self.field.ty.bytes() as isize)
    }

    /// The bytes of each element in the image.
    pub fn elements(&self, arrays: &Program, image: &Image) -> Vec<std::ops::Range<usize>> {
        let (start, size) = (self.start(arrays, image), self.field.ty.bytes());
        let places = image::offsets(&self.field).into_iter().map(|offset| start.wrapping_add_signed(offset as isize));
        places.map(|at| at..at + size).collect()
    }

    /// In the copy of the image at `base`.
    pub fn view(&self, arrays: &Program, image: &Image, base: u64, device: Option<i32>) -> Result<View> {
        let extent = |name: &str, kind, range, stride| Extent {
            dimension: Dimension { name: name.into(), kind },
            range,
            stride,
        };
        let (mut extents, slots) = (Vec::new(), self.field.slots);
        for dim in &self.field.dims {
            let kind = if arrays.is_vertical(dim.axis) { Kind::Vertical } else { Kind::Horizontal };
            extents.push(extent(arrays.axis_name(dim.axis), kind, dim.range, dim.stride));
        }
        if slots.count > 1 {
            extents.push(extent("Slot", Kind::Local, Range::new(0, slots.count.into()), slots.stride));
        }
        let layout = Layout { array: Array { ty: self.field.ty, extents, table: None }, device, writable: true };
        View::new(layout, base + self.start(arrays, image) as u64)
    }
}

/// As in the front end, sharing between fields that are only read is left out.
pub fn sharing(program: &Program, views: &[View]) -> Vec<Sharing> {
    let is_written = |field: usize| program.stores().any(|store| store.field.index() == field);
    let aliases = Arguments { views: views.to_vec(), ..Arguments::default() }.aliases();
    let all = aliases.iter().map(|alias| (alias.pair.0, alias.pair.1, alias.twins));
    all.filter(|&(a, b, _)| is_written(a) || is_written(b)).collect()
}

/// The program with twins as one field, and with the other pairs declared.
pub fn specialized(program: &Program, sharing: &[Sharing]) -> Program {
    let pairs = |twins: bool| sharing.iter().filter(move |pair| pair.2 == twins).map(|&(a, b, _)| (a, b));
    let (call, mut program) = (bise_gtir::Call { twins: pairs(true).collect(), ..Default::default() }, program.clone());
    let field_of = |field| call.field_of(field);
    program.overlaps = pairs(false).map(|(a, b)| (field_of(a), field_of(b))).collect();
    program.rewrite(|graph, id| match graph[id] {
        Node::Load { field, slot, ty, axes } => {
            graph.add(Node::Load { field: field_of(field.index()), slot, ty, axes })
        }
        _ => id,
    });
    program.statements.iter_mut().flatten().for_each(|store| store.field = field_of(store.field.index()));
    program
}
