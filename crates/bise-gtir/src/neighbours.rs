//! Iterators, shifts and lists of neighbours.

use crate::Offset;
use crate::evaluate::Evaluator;
use crate::object::{Item, Object, Step};
use bise_ir::{Axis, BinaryOp, FieldId, Node, NodeId, Result, Ty, Value, demand, error, refuse};
use itertools::Itertools;
use std::rc::Rc;

/// A neighbour table among the program's fields.
pub struct Neighbours {
    pub field: FieldId,
    pub count: u32,
    codomain: Axis,
    skip_value: Option<i64>,
}

impl<'a> Evaluator<'a> {
    pub fn table(&mut self, offset: usize) -> Result<Neighbours> {
        let name = &self.source.offsets[offset];
        let Offset::Table(array) = self.call.offsets[offset] else {
            refuse!("the offset provider has no neighbour table '{name}'")
        };
        let Some(table) = &self.call.arrays[array].table else { refuse!("'{name}' is not a neighbour table") };
        let field = self.call.field_of(array);
        let count = self.program.field(field).slots.count;
        Ok(Neighbours { field, count, codomain: self.axis(&table.codomain)?, skip_value: table.skip_value })
    }

    /// Where a neighbour exists, if the table may lack it.
    pub fn presence(&mut self, table: &Neighbours, slot: u32) -> Option<NodeId> {
        let skip = self.integer(self.program.field(table.field).ty, table.skip_value?);
        let entry = self.program.load(table.field, slot);
        Some(self.add(Node::Binary(BinaryOp::Ne, entry, skip)))
    }

    pub fn shift(&mut self, offsets: &[Object<'a>], iterator: &Object<'a>) -> Result<Object<'a>> {
        let Object::Iterator(field, steps) = iterator else { refuse!("{} cannot be shifted", iterator.describe()) };
        let mut steps = steps.to_vec();
        for pair in offsets.chunks(2) {
            let [offset, distance] = pair else { refuse!("a shift lacks its distance") };
            steps.push(self.step(offset, distance)?);
        }
        Ok(Object::Iterator(field.clone(), steps.into()))
    }

    fn step(&mut self, offset: &Object<'a>, distance: &Object<'a>) -> Result<Step> {
        let (from, to) = match *offset {
            Object::CartesianOffset { from, to } => (from, to),
            Object::Offset(offset) => match &self.call.offsets[offset] {
                Offset::Cartesian(dimension) => (self.axis(dimension)?, self.axis(dimension)?),
                _ => {
                    let (table, slot) = (self.table(offset)?, self.position(distance)?);
                    if slot >= table.count as usize {
                        let name = &self.source.offsets[offset];
                        refuse!("'{name}' has {} neighbours, so no number {slot}", table.count);
                    }
                    return Ok(Step::To { axis: table.codomain, index: self.program.load(table.field, slot as u32) });
                }
            },
            _ => refuse!("expected an offset, found {}", offset.describe()),
        };
        let distance = distance.node()?;
        if let Some(by) = self.program.graph.constant(distance).filter(|_| from == to) {
            return Ok(Step::Shift { axis: to, by: by.int().clamp(i32::MIN.into(), i32::MAX.into()) as i64 });
        }
        let wide = matches!(self.program.graph.ty(distance), Ty::U32 | Ty::I64 | Ty::U64);
        let ty = if wide { Ty::I64 } else { Ty::I32 };
        let here = self.add(Node::Index(from));
        let (here, distance) = (self.add(Node::Cast(ty, here)), self.add(Node::Cast(ty, distance)));
        Ok(Step::To { axis: to, index: self.add(Node::Binary(BinaryOp::Add, here, distance)) })
    }

    pub fn deref(&mut self, iterator: &Object<'a>) -> Result<Object<'a>> {
        let Object::Iterator(field, steps) = iterator else { refuse!("{} is not an iterator", iterator.describe()) };
        self.follow(field, steps)
    }

    /// The first step starts at the current point, so it is the outermost node.
    fn follow(&mut self, field: &Object<'a>, steps: &[Step]) -> Result<Object<'a>> {
        if steps.is_empty() {
            return Ok(field.clone());
        }
        field.map_nodes(&mut |id| {
            Ok(steps.iter().rev().fold(id, |operand, &step| match step {
                Step::Shift { axis, by } => self.add(Node::Shift { axis, by, operand }),
                Step::To { axis, index } => self.add(Node::At { axis, index, operand }),
            }))
        })
    }

    pub fn neighbours(&mut self, offset: &Object<'a>, iterator: &Object<'a>) -> Result<Object<'a>> {
        let (&Object::Offset(offset), Object::Iterator(field, steps)) = (offset, iterator) else {
            refuse!("'neighbors' takes an offset and an iterator")
        };
        let table = self.table(offset)?;
        let mut items = Vec::new();
        for slot in 0..table.count {
            let last = Step::To { axis: table.codomain, index: self.program.load(table.field, slot) };
            let value = self.follow(field, &[steps, &[last][..]].concat())?;
            let present = self.presence(&table, slot).map(|id| self.follow(&Object::Node(id), steps)?.node());
            items.push(Item { value, present: present.transpose()? });
        }
        Ok(Object::List(items.into()))
    }

    /// One of `count` neighbours' values. What is not a list is the same for all.
    pub fn item(list: &Object<'a>, slot: usize, count: usize) -> Result<Item<'a>> {
        Ok(match list {
            Object::List(items) if items.len() == count => items[slot].clone(),
            Object::List(items) => refuse!("a list of {} neighbours meets one of {count}", items.len()),
            Object::Repeated(value) => Item { value: Object::clone(value), present: None },
            value => Item { value: value.clone(), present: None },
        })
    }

    /// What a sparse output gets. As in embedded execution, a missing neighbour stands for the last point.
    pub fn stored(&mut self, item: Item<'a>) -> Result<Object<'a>> {
        let Some(present) = item.present else { return Ok(item.value) };
        let (value, tests) = (item.value.node()?, self.program.graph.reachable([present]));
        let mut redirected = Vec::new();
        for id in self.program.graph.reachable([value]) {
            if let Node::At { axis, index, operand } = self.program.graph[id]
                && tests.contains(&index)
                && let Some(range) = demand::support(&self.program, operand, axis)
            {
                let last = self.integer(self.program.graph.ty(index), range.end - 1);
                let index = self.add(Node::Select(present, index, last));
                redirected.push((id, self.add(Node::At { axis, index, operand })));
            }
        }
        let new = |id| redirected.iter().find(|(old, _)| *old == id).map_or(id, |&(_, new)| new);
        Ok(Object::Node(self.program.graph.rewrite(&[value], |_, id| new(id))[0]))
    }

    pub fn list_get(&mut self, index: &Object<'a>, list: &Object<'a>) -> Result<Object<'a>> {
        let slot = self.position(index)?;
        match list {
            Object::List(items) => {
                let item = items.get(slot).ok_or_else(|| error!("{} neighbours have no number {slot}", items.len()));
                Ok(item?.value.clone())
            }
            Object::Repeated(value) => Ok(Object::clone(value)),
            _ => refuse!("expected a list of neighbours, found {}", list.describe()),
        }
    }

    /// For each neighbour, a tuple of its values in `lists`. `None` if no list has a length of its own.
    fn rows(&mut self, lists: &[Object<'a>]) -> Result<Option<Vec<Item<'a>>>> {
        let Some(count) = lists.iter().find_map(|l| if let Object::List(items) = l { Some(items.len()) } else { None })
        else {
            return Ok(None);
        };
        let mut rows = Vec::new();
        for slot in 0..count {
            let items = lists.iter().map(|list| Self::item(list, slot, count)).collect::<Result<Vec<_>>>()?;
            let guards = items.iter().filter_map(|item| item.present).sorted().dedup();
            let present = guards.reduce(|a, b| self.add(Node::Binary(BinaryOp::And, a, b)));
            rows.push(Item { value: Object::Tuple(items.into_iter().map(|item| item.value).collect()), present });
        }
        Ok(Some(rows))
    }

    pub fn map_list(&mut self, function: &Object<'a>, lists: &[Object<'a>]) -> Result<Object<'a>> {
        let Some(rows) = self.rows(lists)? else {
            let values = lists.iter().map(|list| Ok(Self::item(list, 0, 1)?.value)).collect::<Result<Vec<_>>>()?;
            return Ok(Object::Repeated(Rc::new(self.apply(function, &values)?)));
        };
        let item = |row: Item<'a>| Ok(Item { value: self.apply(function, row.value.items()?)?, present: row.present });
        Ok(Object::List(rows.into_iter().map(item).collect::<Result<_>>()?))
    }

    /// Folds from the first neighbour to the last. A missing neighbour drops its whole term.
    pub fn reduce(&mut self, function: &Object<'a>, init: &Object<'a>, lists: &[Object<'a>]) -> Result<Object<'a>> {
        let Some(rows) = self.rows(lists)? else { refuse!("a reduction has no neighbours to run over") };
        let infinite = self.infinite_start(function, init, &rows)?;
        let tests: Option<Vec<_>> = rows.iter().map(|row| row.present).collect();
        let mut total = infinite.clone().unwrap_or_else(|| init.clone());
        for row in rows {
            let next = self.apply(function, &[&[total.clone()], row.value.items()?].concat())?;
            total = match row.present {
                Some(present) => self.select(present, &next, &total)?,
                None => next,
            };
        }
        // Without any neighbour, the result is GT4Py's finite start.
        let tests = tests.filter(|_| infinite.is_some()).unwrap_or_default();
        match tests.into_iter().reduce(|a, b| self.add(Node::Binary(BinaryOp::Or, a, b))) {
            Some(has_any) => self.select(has_any, &total, init),
            None => Ok(total),
        }
    }

    /// GT4Py starts `min_over` and `max_over` from the largest finite number, which an infinite neighbour must pass.
    fn infinite_start(
        &mut self,
        function: &Object<'a>,
        init: &Object<'a>,
        rows: &[Item<'a>],
    ) -> Result<Option<Object<'a>>> {
        let (&Object::Node(start), Some(row)) = (init, rows.first()) else { return Ok(None) };
        let Some(known) = self.program.graph.constant(start).filter(|known| known.ty().is_float()) else {
            return Ok(None);
        };
        let largest = if known.ty() == Ty::F32 { f32::MAX.into() } else { f64::MAX };
        if known.float().abs() != largest {
            return Ok(None);
        }
        let Object::Node(first) = self.apply(function, &[std::slice::from_ref(init), row.value.items()?].concat())?
        else {
            return Ok(None);
        };
        let op = if known.float() > 0.0 { BinaryOp::Min } else { BinaryOp::Max };
        let is_extremum =
            matches!(self.program.graph[first], Node::Binary(own, a, b) if own == op && (a == start || b == start));
        let infinity = Value::from_float(known.ty(), f64::INFINITY.copysign(known.float()));
        Ok(is_extremum.then(|| Object::Node(self.add(Node::Const(infinity)))))
    }
}
