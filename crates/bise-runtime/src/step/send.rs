//! The packing of a halo exchange's messages, as a program of its own. `bise_opt`'s `send_ahead.rs` moves it.

use crate::{Engine, Routine, View, engine, lock};
use bise_gtir::{Array, Extent, Kind};
use bise_ir::{Axis, AxisDecl, Dim, Field, FieldId, Node, Program, Slots, Store, Ty, verify};
use bise_plan::Schedule;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};

/// Slices at ever new places would each get a program, so after so many the rest are not taken.
const MOST_ROUTINES: usize = 256;

type Key = (Vec<Array>, Schedule, engine::Identity);

#[derive(Default)]
pub struct Sends(Mutex<FxHashMap<Key, Option<Arc<Routine>>>>);

impl Sends {
    /// The views are a list of rows, and then pairs of a buffer and a field. Each buffer gets those rows of its field, and
    /// shares no memory with another view. There is no routine for what a program cannot do.
    pub fn find(&self, views: &[View], engine: &Engine, schedule: Schedule) -> Option<Arc<Routine>> {
        let is_fit = views.iter().all(|view| view.layout.device == engine.ordinal())
            && views.iter().skip(1).step_by(2).all(|buffer| buffer.layout.writable);
        if !is_fit {
            return None;
        }
        // It stays a statement of its own, just before the look at its buffers.
        let schedule = Schedule { fuse_calls: 0, batch_calls: 0, drop_repeats: 0, ..schedule };
        let key = (Vec::from_iter(views.iter().map(|view| view.layout.array.clone())), schedule, engine.identity());
        let mut known = lock(&self.0);
        if known.len() >= MOST_ROUTINES && !known.contains_key(&key) {
            return None;
        }
        let new = |(arrays, ..): &Key| Some(Routine::new(program(arrays)?.into(), engine.clone(), schedule));
        known.entry(key).or_insert_with_key(new).clone()
    }
}

fn program(arrays: &[Array]) -> Option<Program> {
    let (rows, pairs) = arrays.split_first()?;
    let [listed] = &rows.extents[..] else { return None };
    let mut program = Program { name: "halo_send".into(), ..Program::default() };
    program.axes.push(AxisDecl { name: bise_opt::SENT.into(), vertical: false });
    let table = declare(&mut program, "rows".into(), rows, true).filter(|_| rows.ty == Ty::I32)?;
    let (index, mut stores) = (program.load(table, 0), Vec::new());
    for (number, pair) in pairs.chunks(2).enumerate() {
        let [buffer, field] = pair else { return None };
        let ranges = |array: &Array| Vec::from_iter(array.extents.iter().skip(1).map(|extent| extent.range));
        if buffer.extents.first()?.range != listed.range
            || field.extents.first()?.range.start != 0
            || ranges(buffer) != ranges(field)
        {
            return None;
        }
        let target = declare(&mut program, format!("sent{number}"), buffer, true)?;
        let source = declare(&mut program, format!("field{number}"), field, false)?;
        let (axis, operand) = (program.field(source).dims[0].axis, program.load(source, 0));
        let value = program.graph.add(Node::At { axis, index, operand });
        stores.push(Store { field: target, slot: 0, domain: program.field(target).domain(), value, is_maximum: false });
    }
    program.statements.push(stores);
    verify(&program).ok().map(|()| program)
}

/// If it `is_listed`, the array's first dimension counts the rows that are sent.
fn declare(program: &mut Program, name: String, array: &Array, is_listed: bool) -> Option<FieldId> {
    let mut dims = Vec::new();
    for Extent { dimension, range, stride } in &array.extents {
        let own = AxisDecl { name: dimension.axis_name().into(), vertical: dimension.kind == Kind::Vertical };
        let known =
            if is_listed && dims.is_empty() { Some(0) } else { program.axes.iter().position(|axis| *axis == own) };
        let number = known.unwrap_or(program.axes.len());
        if dimension.kind == Kind::Local || number == bise_ir::MAX_AXES {
            return None;
        }
        program.axes.extend(known.is_none().then_some(own));
        dims.push(Dim { axis: Axis::new(number), range: *range, stride: *stride });
    }
    program.fields.push(Field { name, ty: array.ty, dims, slots: Slots::DENSE });
    Some(FieldId::new(program.fields.len() - 1))
}
