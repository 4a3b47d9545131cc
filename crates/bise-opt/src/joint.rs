//! One graph for all calls of a sequence, in which a buffer is one field, and the way back to programs of their own.

use crate::copy::Numbering;
use crate::task::{Kind, Task, Tasks};
use crate::{Event, Schedule, Sequence, Unit, windows};
use bise_ir::{Axis, AxisSet, Domain, Field, FieldId, MAX_AXES, Node, Program, ScalarDecl, ScalarId, demand};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

pub struct Joint<'a> {
    pub sequence: &'a Sequence,
    /// It has no statements.
    pub program: Program,
    /// The statements, looks and deaths as they were recorded.
    pub recorded: Tasks,
    /// For each of those, the points that it stores and its [expiry](crate::owed::expiries).
    pub points: Vec<i64>,
    pub expiries: Vec<usize>,
    /// For those that update a field, [what they can store late](crate::owed::late_forms).
    pub late_forms: FxHashMap<usize, Rc<Task>>,
    /// For each event, the number of its statements.
    pub statements: Vec<usize>,
    /// The temporaries, each with the field that it stands in for.
    pub homes: BTreeMap<FieldId, FieldId>,
    /// By their numbers in the sequence.
    scalars: FxHashMap<usize, ScalarId>,
    /// By buffer. A slice has the field of the buffer that it is cut from.
    fields: FxHashMap<usize, FieldId>,
    slices: BTreeMap<usize, usize>,
    /// For each event that is a call, how it is numbered here.
    numberings: FxHashMap<usize, Numbering>,
}

impl<'a> Joint<'a> {
    /// There is none if the calls have too many axes between them. `prepare` changes a copy of each call's program.
    pub fn new(sequence: &'a Sequence, prepare: impl Fn(&mut Program, &Schedule)) -> Option<Self> {
        let (program, recorded, points, expiries, homes, scalars, fields, numberings) = Default::default();
        let (statements, slices) = (vec![0; sequence.events.len()], windows::find(sequence));
        let mut joint = Self {
            sequence,
            program,
            recorded,
            points,
            expiries,
            late_forms: FxHashMap::default(),
            statements,
            homes,
            scalars,
            fields,
            slices,
            numberings,
        };
        // All fields first, since a slice may come before the buffer that gives the field its ranges.
        for number in 0..sequence.events.len() {
            sequence.call(number).map_or(Some(()), |unit| joint.declare(unit, number))?;
        }
        let mut deaths = sequence.deaths.iter().peekable();
        // A model makes the same calls again and again.
        let mut prepared = FxHashMap::default();
        for number in 0..=sequence.events.len() {
            while let Some((_, buffers)) = deaths.next_if(|&&(event, _)| event <= number) {
                let whole = buffers.iter().filter(|buffer| !joint.slices.contains_key(buffer));
                let fields = whole.filter_map(|buffer| joint.fields.get(buffer)).copied();
                joint.recorded.push(Task::on(Kind::Death, &joint.program, fields, number));
            }
            match sequence.events.get(number) {
                Some(Event::Call(unit)) => {
                    let own = prepared.entry((Arc::as_ptr(&unit.program), unit.schedule)).or_insert_with(|| {
                        let mut own = (*unit.program).clone();
                        prepare(&mut own, &unit.schedule);
                        own
                    });
                    joint.add(own, number);
                }
                Some(Event::Look(buffers)) => {
                    let fields = buffers.iter().filter_map(|buffer| joint.fields.get(buffer)).copied();
                    joint.recorded.push(Task::on(Kind::Look, &joint.program, fields, number));
                }
                None => {}
            }
        }
        let field = |buffer: &usize| joint.fields.get(buffer).copied();
        let overlaps = sequence.overlaps.iter().filter_map(|(a, b)| field(a).zip(field(b)));
        joint.program.overlaps = overlaps.filter(|(a, b)| a != b).collect();
        Some(joint)
    }

    fn declare(&mut self, unit: &Unit, event: usize) -> Option<()> {
        let (own, mut numbering, program) = (&unit.program, Numbering::default(), &mut self.program);
        for (number, axis) in own.axes.iter().enumerate() {
            let position = program.axes.iter().position(|known| known == axis).unwrap_or(program.axes.len());
            program.axes.extend((position == program.axes.len()).then(|| axis.clone()));
            numbering.axes.insert(Axis::new(number), (position < MAX_AXES).then(|| Axis::new(position))?);
        }
        for (number, field) in own.fields.iter().enumerate() {
            let mut declare = || {
                program.fields.push(numbering.field(field));
                FieldId::new(program.fields.len() - 1)
            };
            let id = match unit.buffers[number] {
                Some(buffer) => {
                    let widest = self.slices.get(&buffer).copied().unwrap_or(buffer);
                    let id = *self.fields.entry(widest).or_insert_with(declare);
                    if buffer == widest {
                        program.fields[id.index()] = numbering.field(field);
                    }
                    *self.fields.entry(buffer).or_insert(id)
                }
                None => declare(),
            };
            numbering.fields.insert(FieldId::new(number), id);
        }
        for (number, scalar) in own.scalars.iter().enumerate() {
            let id = *self.scalars.entry(unit.scalars[number]).or_insert_with(|| {
                program.scalars.push(scalar.clone());
                ScalarId::new(program.scalars.len() - 1)
            });
            numbering.scalars.insert(ScalarId::new(number), id);
        }
        self.numberings.insert(event, numbering);
        Some(())
    }

    fn add(&mut self, own: &Program, event: usize) {
        let (numbering, program) = (&self.numberings[&event], &mut self.program);
        for stores in own.statements.iter().filter(|stores| !stores.is_empty()) {
            let stores = numbering.stores(own, stores, program);
            self.recorded.push(Task::statement(program, stores, self.recorded.len(), event));
            self.statements[event] += 1;
        }
    }

    /// The memory that the calls use.
    pub fn buffer_bytes(&self) -> usize {
        BTreeSet::from_iter(self.fields.values()).into_iter().filter_map(|&id| self.program.field(id).span()).sum()
    }

    /// The call that leads a statement.
    pub fn call(&self, task: &Task) -> &'a Unit {
        self.sequence.call(task.events[0]).expect("a statement comes from a call")
    }

    /// A new temporary, with the field's layout.
    pub fn temporary_for(&mut self, field: FieldId) -> FieldId {
        let temporary = FieldId::new(self.program.fields.len());
        self.program.fields.push(self.program.field(field).clone());
        self.homes.insert(temporary, field);
        temporary
    }

    /// The field that it stands in for, or else itself.
    pub fn home(&self, field: FieldId) -> FieldId {
        self.homes.get(&field).copied().unwrap_or(field)
    }

    /// The temporaries are the last fields.
    pub fn first_temporary(&self) -> FieldId {
        FieldId::new(self.program.fields.len() - self.homes.len())
    }

    pub fn schedule(&self, task: &Task) -> Schedule {
        self.call(task).schedule
    }

    /// The event that recorded a statement, and its name for a field.
    pub fn source(&self, origin: usize, field: FieldId) -> (usize, String) {
        let task = &self.recorded[origin];
        let field = self.home(field);
        let own = self.numberings[&task.events[0]].fields.iter().filter(|&(_, &id)| id == field).map(|(&own, _)| own);
        (task.events[0], own.min().map(|own| self.call(task).program.field(own).name.clone()).unwrap_or_default())
    }

    /// Whether a call has all these points of the field, and not just a slice without them.
    pub fn has(&self, event: usize, field: FieldId, points: &Domain) -> bool {
        let Some(call) = self.sequence.call(event) else { return false };
        let known = &self.numberings[&event];
        let mut views = known.fields.iter().filter(|&(_, &id)| id == field);
        views.any(|(&own, _)| points.outside([&known.field(call.program.field(own)).domain()]).is_empty())
    }

    /// The events whose stores a task makes.
    pub fn calls(&self, task: &Task) -> Vec<usize> {
        let storing: BTreeSet<_> = task.origins.iter().map(|&origin| self.recorded[origin].ready).collect();
        task.events.iter().copied().filter(|event| storing.contains(event)).collect()
    }

    /// A statement as a program. Order and names are those of its calls, so the same calls give the same text in
    /// every sequence.
    pub fn unit(&self, task: &Task) -> Unit {
        let (fields, scalars, axes) = self.mentioned(task);
        let (lead, mut calls) = (self.call(task), self.calls(task));
        // The lead's own stores may all have been dropped.
        calls.splice(0..0, (calls[0] != task.events[0]).then_some(task.events[0]));
        let suffix = if calls.len() > 1 && !lead.program.name.ends_with("_fused") { "_fused" } else { "" };
        let mut own = Program { name: format!("{}{suffix}", lead.program.name), ..Program::default() };
        let (mut numbering, mut buffers, mut numbers) = (Numbering::default(), Vec::new(), Vec::new());
        for (call, known) in task.events.iter().filter_map(|&e| Some((self.sequence.call(e)?, &self.numberings[&e]))) {
            for (number, axis) in call.program.axes.iter().enumerate() {
                let id = known.axes[&Axis::new(number)];
                if axes.contains(id) && !numbering.axes.contains_key(&id) {
                    numbering.axes.insert(id, Axis::new(own.axes.len()));
                    own.axes.push(axis.clone());
                }
            }
            for (number, field) in call.program.fields.iter().enumerate() {
                let id = known.fields[&FieldId::new(number)];
                if !fields.contains(&id) {
                    continue;
                }
                let new = numbering.field(&known.field(field));
                let own_id = *numbering.fields.entry(id).or_insert_with(|| {
                    let name = unique(&field.name, own.fields.iter().map(|known| &known.name));
                    own.fields.push(Field { name, ..new.clone() });
                    buffers.push(call.buffers[number]);
                    FieldId::new(own.fields.len() - 1)
                });
                // Among slices, the widest one that these calls have.
                if new.domain().volume() > own.field(own_id).domain().volume() {
                    (own.fields[own_id.index()].dims, buffers[own_id.index()]) = (new.dims, call.buffers[number]);
                }
            }
            for (number, scalar) in call.program.scalars.iter().enumerate() {
                let id = known.scalars[&ScalarId::new(number)];
                if scalars.contains(&id) && !numbering.scalars.contains_key(&id) {
                    numbering.scalars.insert(id, ScalarId::new(own.scalars.len()));
                    let name = unique(&scalar.name, own.scalars.iter().map(|known| &known.name));
                    own.scalars.push(ScalarDecl { name, ty: scalar.ty });
                    numbers.push(call.scalars[number]);
                }
            }
        }
        let mut temporaries = Vec::new();
        for &id in fields.iter().filter(|id| self.homes.contains_key(id)) {
            let field = numbering.field(self.program.field(id));
            let name = unique(&field.name, own.fields.iter().map(|known| &known.name));
            numbering.fields.insert(id, FieldId::new(own.fields.len()));
            temporaries.push((own.fields.len(), id.index()));
            own.fields.push(Field { name, ..field });
            buffers.push(None);
        }
        let is_written = |field: &FieldId| task.stores.iter().any(|store| store.field == *field);
        let overlaps = self.program.overlaps.iter().filter(|(a, b)| is_written(a) || is_written(b));
        let field = |id: &FieldId| numbering.fields.get(id).copied();
        own.overlaps = overlaps.filter_map(|(a, b)| field(a).zip(field(b))).collect();
        let stores = numbering.stores(&self.program, &task.stores, &mut own);
        own.statements.push(stores);
        let used = demand::used_fields(&own);
        let buffers = (0..).zip(buffers).map(|(id, buffer)| buffer.filter(|_| used.contains(&FieldId(id)))).collect();
        // The bits of `flip` stand for the gathered values of the call as it was.
        let schedule = Schedule { flip: 0, ..lead.schedule };
        Unit { program: Arc::new(own), schedule, buffers, scalars: numbers, calls, temporaries }
    }

    fn mentioned(&self, task: &Task) -> (BTreeSet<FieldId>, BTreeSet<ScalarId>, AxisSet) {
        let graph = &self.program.graph;
        let mut fields: BTreeSet<_> = task.stores.iter().map(|store| store.field).collect();
        let mut axes = fields.iter().fold(AxisSet::EMPTY, |axes, &field| axes.union(self.program.field(field).axes()));
        let mut scalars = BTreeSet::new();
        for id in graph.reachable(task.stores.iter().map(|store| store.value)) {
            axes = axes.union(graph.axes(id));
            match graph[id] {
                Node::Load { field, .. } => fields.insert(field),
                Node::Scalar(scalar, _) => scalars.insert(scalar),
                _ => false,
            };
        }
        (fields, scalars, axes)
    }
}

fn unique<'a>(name: &str, taken: impl Iterator<Item = &'a String> + Clone) -> String {
    let mut name = name.to_owned();
    while taken.clone().any(|known| *known == name) {
        name.push('_');
    }
    name
}
