//! The packing and unpacking of a halo exchange's buffers, as programs of their own. `bise_opt`'s `send_ahead.rs` moves
//! the first.

use super::own_routines::OwnRoutines;
use crate::{Engine, Routine, View, spans_meet};
use bise_gtir::{Array, Extent, Kind};
use bise_ir::{Axis, AxisDecl, Dim, Field, FieldId, Node, Program, Range, Slots, Store, Ty};
use bise_plan::Schedule;
use std::sync::Arc;

const SEND: &str = "halo_send";
const RECEIVE: &str = "halo_receive";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// The views are a list of rows, and then pairs of a buffer and a field. Each buffer gets those rows of its field, and
    /// shares no memory with another view.
    Send,
    /// The views are pairs of a buffer and a field. Each field gets its buffer's points.
    Receive,
}

#[derive(Default)]
pub struct Transfers(OwnRoutines<Transfer>);

impl Transfers {
    /// There is no routine for what a program cannot do.
    pub fn find(&self, kind: Transfer, views: &[View], engine: &Engine, schedule: Schedule) -> Option<Arc<Routine>> {
        let is_alone =
            |(at, view): (usize, &View)| !views[..at].iter().any(|other| spans_meet(&other.span, &view.span));
        let is_fit = !views.is_empty()
            && views.iter().skip(1).step_by(2).all(View::is_assignable)
            && (kind == Transfer::Send || views.iter().enumerate().all(is_alone));
        if !is_fit {
            return None;
        }
        let program = |kind, arrays: &[Array]| if kind == Transfer::Send { send(arrays) } else { receive(arrays) };
        self.0.find(kind, views, engine, kept_apart(schedule), program)
    }
}

/// Each stays a statement of its own: a send just before the look at its buffers, and a receipt out of heavy kernels.
fn kept_apart(schedule: Schedule) -> Schedule {
    Schedule { fuse_calls: 0, batch_calls: 0, drop_repeats: 0, recompute: 0, ..schedule }
}

/// What a recorded program gets when all are given `schedule`.
pub fn schedule_for(program: &Program, schedule: Schedule) -> Schedule {
    if [SEND, RECEIVE].contains(&&*program.name) { kept_apart(schedule) } else { schedule }
}

fn levels(array: &Array) -> Vec<Range> {
    array.extents.iter().skip(1).map(|extent| extent.range).collect()
}

fn send(arrays: &[Array]) -> Option<Program> {
    let (rows, pairs) = arrays.split_first()?;
    let [listed] = &rows.extents[..] else { return None };
    let mut program = Program { name: SEND.into(), ..Program::default() };
    program.axes.push(AxisDecl { name: bise_opt::SENT.into(), vertical: false });
    let table = declare(&mut program, "rows".into(), rows, true).filter(|_| rows.ty == Ty::I32)?;
    let (index, mut stores) = (program.load(table, 0), Vec::new());
    for (number, pair) in pairs.chunks(2).enumerate() {
        let [buffer, field] = pair else { return None };
        if buffer.extents.first()?.range != listed.range
            || field.extents.first()?.range.start != 0
            || levels(buffer) != levels(field)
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
    Some(program)
}

fn receive(arrays: &[Array]) -> Option<Program> {
    let mut program = Program { name: RECEIVE.into(), ..Program::default() };
    let mut stores = Vec::new();
    for (number, pair) in arrays.chunks(2).enumerate() {
        let [buffer, field] = pair else { return None };
        let (halo, all) = (buffer.extents.first()?, field.extents.first()?);
        if halo.dimension != all.dimension
            || all.range.start != 0
            || halo.range.start < 0
            || halo.range.end > all.range.end
            || levels(buffer) != levels(field)
        {
            return None;
        }
        let source = declare(&mut program, format!("received{number}"), buffer, false)?;
        let target = declare(&mut program, format!("field{number}"), field, false)?;
        let (domain, value) = (program.field(source).domain(), program.load(source, 0));
        stores.push(Store { field: target, slot: 0, domain, value, is_maximum: false });
    }
    program.statements.push(stores);
    Some(program)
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
