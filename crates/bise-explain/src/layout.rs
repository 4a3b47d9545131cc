//! Gives a call's fields the layout that they would have on another machine.

use bise_ir::Program;
use bise_plan::Target;

/// Sets the strides to those of the target's allocator.
pub fn as_allocated(program: &mut Program, target: Target) {
    for field in &mut program.fields {
        let mut dims: Vec<_> = field.dims.iter_mut().filter(|dim| dim.stride != 0).collect();
        dims.sort_by_key(|dim| program.axes[dim.axis.index()].vertical);
        let mut extents: Vec<_> = dims.into_iter().map(|dim| (dim.range.len(), &mut dim.stride)).collect();
        if field.slots.count > 1 {
            // The neighbours follow the first dimension, and a GPU's allocator makes them the slowest.
            let place = if target == Target::Gpu { extents.len() } else { extents.len().min(1) };
            extents.insert(place, (field.slots.count.into(), &mut field.slots.stride));
        }
        bise_runtime::allocated_strides(extents, field.ty, target);
    }
}
