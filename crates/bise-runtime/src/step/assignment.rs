//! Copies, fills and maxima between a step's programs, as programs of their own.

use super::own_routines::OwnRoutines;
use crate::{Engine, Layout, Routine, View};
use bise_gtir::{Array, Extent, Kind};
use bise_ir::{Axis, AxisDecl, Dim, Field, FieldId, Node, Program, ScalarDecl, ScalarId, Slots, Store};
use bise_plan::Schedule;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Assignment {
    /// From a field, or else from a scalar.
    Value,
    /// The target keeps the largest of itself and the source's points, along the dimensions that it lacks.
    Maximum,
}

#[derive(Default)]
pub struct Assignments(OwnRoutines<Assignment>);

impl Assignments {
    /// The routine and its views. There is none for what a program cannot do, or would do otherwise than an array library.
    pub fn find(
        &self,
        kind: Assignment,
        target: &View,
        source: Option<&View>,
        engine: &Engine,
        schedule: Schedule,
    ) -> Option<(Arc<Routine>, Vec<View>)> {
        let is_fit = target.is_assignable();
        let target = if kind == Assignment::Maximum { spread(target, source?)? } else { target.clone() };
        let views: Vec<_> = [target].into_iter().chain(source.cloned()).collect();
        if !is_fit || source.is_some_and(|source| crate::spans_meet(&source.span, &views[0].span)) {
            return None;
        }
        Some((self.0.find(kind, &views, engine, schedule, program)?, views))
    }
}

/// The target with the source's dimensions, and a stride of zero along those that it lacks.
fn spread(target: &View, source: &View) -> Option<View> {
    let (own, mut found) = (&target.layout.array.extents, 0);
    let extent = |wanted: &Extent| {
        let same = own.iter().find(|own| (&own.dimension, own.range) == (&wanted.dimension, wanted.range));
        found += usize::from(same.is_some());
        Extent { stride: same.map_or(0, |own| own.stride), ..wanted.clone() }
    };
    let array =
        Array { extents: source.layout.array.extents.iter().map(extent).collect(), ..target.layout.array.clone() };
    View::new(Layout { array, ..*target.layout }, target.address).ok().filter(|_| found == own.len())
}

fn program(kind: Assignment, arrays: &[Array]) -> Option<Program> {
    let (target, mut program) = (&arrays[0], Program::default());
    let points = |array: &Array| Vec::from_iter(array.extents.iter().map(|own| (own.dimension.clone(), own.range)));
    if arrays.iter().any(|array| points(array) != points(target))
        || points(target).iter().any(|(dim, _)| dim.kind == Kind::Local)
    {
        return None;
    }
    for Extent { dimension, .. } in &target.extents {
        program.axes.push(AxisDecl { name: dimension.axis_name().into(), vertical: dimension.kind == Kind::Vertical });
    }
    let mut axes = program.axes.iter().enumerate();
    if program.axes.len() > bise_ir::MAX_AXES || axes.any(|(number, axis)| program.axes[..number].contains(axis)) {
        return None;
    }
    for (array, name) in arrays.iter().zip(["target", "source"]) {
        let dim =
            |(number, own): (usize, &Extent)| Dim { axis: Axis::new(number), range: own.range, stride: own.stride };
        let dims = array.extents.iter().enumerate().map(dim).collect();
        program.fields.push(Field { name: name.into(), ty: array.ty, dims, slots: Slots::DENSE });
    }
    let is_maximum = kind == Assignment::Maximum;
    let (name, value) = if arrays.len() > 1 {
        (if is_maximum { "maximum" } else { "copy" }, program.load(FieldId(1), 0))
    } else {
        program.scalars.push(ScalarDecl { name: "value".into(), ty: target.ty });
        ("fill", program.graph.add(Node::Scalar(ScalarId(0), target.ty)))
    };
    program.name = name.into();
    program.statements.push(vec![Store {
        field: FieldId(0),
        slot: 0,
        domain: program.fields[0].domain(),
        value,
        is_maximum,
    }]);
    Some(program)
}
