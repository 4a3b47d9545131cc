//! One vector of points, in code that has branches or calls the vector library.
//!
//! The straight stretches between those are vector loops, and a value that outlives its stretch is an array. A branch
//! runs for all lanes if any lane takes it.

use super::vector_loop;
use crate::library;
use crate::signature::c_type;
use crate::writer::Writer;
use bise_ir::{Axis, Ty};
use bise_plan::{Body, Branch, Entry, Listing, Piece, ValueId, Width};
use std::collections::{BTreeMap, BTreeSet};

pub struct Lanes<'a> {
    body: &'a Body,
    listing: &'a Listing,
    axis: Option<Axis>,
    /// The number of lanes, as a constant expression.
    width: &'static str,
    /// The type of a truth value in an array. It is as wide as the other values, so that it fills the same vector.
    mask: &'static str,
    lasting: BTreeSet<ValueId>,
}

impl<'a> Lanes<'a> {
    pub fn new(piece: &'a Piece, axis: Option<Axis>, width: Width) -> Self {
        let (body, listing) = (&piece.body, &piece.runs.listing);
        let mask = if body.is_narrow(axis) { "int" } else { "long long" };
        let mut stretches = Stretches { body, current: 0, made_in: BTreeMap::new(), lasting: BTreeSet::new() };
        stretches.walk(&listing.each_level);
        body.writes.iter().for_each(|write| stretches.uses(write.value));
        Self { body, listing, axis, width: super::spelled(width), mask, lasting: stretches.lasting }
    }

    /// `point` declares the coordinates of the lane `step`.
    pub fn write(&self, w: &mut Writer, point: &str) {
        for &id in &self.lasting {
            let ty = if self.body.ty(id) == Ty::Bool { self.mask } else { c_type(self.body.ty(id)) };
            w.line(format!("{ty} lanes{}[{}];", id.0, self.width));
        }
        self.entries(w, point, &self.listing.each_level, 0, &|w| w.writes(self.body));
        w.spelled.clear();
    }

    /// The lanes that take the enclosing branch are in `taken` with its `depth`. `last` ends the last stretch.
    fn entries(&self, w: &mut Writer, point: &str, entries: &[Entry], depth: usize, last: &dyn Fn(&mut Writer)) {
        let mut values = Vec::new();
        for entry in entries {
            match *entry {
                Entry::Value(id) => match library::function(self.body, id) {
                    Some(name) => self.call(w, point, &std::mem::take(&mut values), (id, &name), depth),
                    None => values.push(id),
                },
                Entry::Branch(ref branch) => self.branch(w, point, &std::mem::take(&mut values), branch, depth),
            }
        }
        if !values.is_empty() || depth == 0 {
            self.stretch(w, point, &values, last);
        }
    }

    fn stretch(&self, w: &mut Writer, point: &str, values: &[ValueId], last: &dyn Fn(&mut Writer)) {
        let head = format!("for (long long step = 0; step < {}; ++step)", self.width);
        vector_loop(w, (self.body, &self.listing.once), self.axis, &head, "step", |w| {
            w.line(point);
            for &id in values {
                w.value(self.body, id);
                if self.lasting.contains(&id) {
                    let value = w.operand(self.body, id);
                    let truth = if self.body.ty(id) == Ty::Bool { " ? -1 : 0" } else { "" };
                    w.line(format!("lanes{}[step] = {value}{truth};", id.0));
                }
            }
            last(w);
        });
        values.iter().filter(|id| self.lasting.contains(id)).for_each(|&id| self.respell(w, id));
    }

    fn respell(&self, w: &mut Writer, id: ValueId) {
        let element = format!("lanes{}[step]", id.0);
        w.spelled.insert(id, if self.body.ty(id) == Ty::Bool { format!("({element} != 0)") } else { element });
    }

    fn call(&self, w: &mut Writer, point: &str, before: &[ValueId], (id, name): (ValueId, &str), depth: usize) {
        let (ty, operands) = (self.body.ty(id), self.body[id].operands());
        let arrays: Vec<_> = (0..operands.len()).map(|number| format!("argument{number}of{}", id.0)).collect();
        arrays.iter().for_each(|array| w.line(format!("{} {array}[{}];", c_type(ty), self.width)));
        self.stretch(w, point, before, &|w| {
            for (array, &operand) in arrays.iter().zip(&operands) {
                let value = w.operand(self.body, operand);
                // The library is slow on the zeros and NaNs that idle lanes may hold.
                let value = if depth == 0 { value } else { format!("taken{depth}[step] ? {value} : 1") };
                w.line(format!("{array}[step] = {value};"));
            }
        });
        w.helpers.insert(library::definitions(name, ty, operands.len()));
        w.line(format!("bise_{name}_lanes({}, lanes{}, {});", self.width, id.0, arrays.join(", ")));
        self.respell(w, id);
    }

    fn branch(&self, w: &mut Writer, point: &str, before: &[ValueId], branch: &Branch, depth: usize) {
        let (width, taken) = (self.width, format!("taken{}", depth + 1));
        w.block("", |w| {
            w.line(format!("{} {taken}[{width}], any = 0;", self.mask));
            self.stretch(w, point, before, &|w| {
                let outer = if depth == 0 { "-1".to_owned() } else { format!("taken{depth}[step]") };
                let tests = w.tests(self.body, &branch.tests);
                w.line(format!("{taken}[step] = {tests} ? {outer} : 0;"));
            });
            w.line("#pragma omp simd reduction(|:any)");
            w.line(format!("for (int step = 0; step < {width}; ++step) any |= {taken}[step];"));
            w.block("if (any)", |w| self.entries(w, point, &branch.entries, depth + 1, &|_| ()));
            w.block("else", |w| {
                self.stretch(w, point, &[], &|w| {
                    for &id in &branch.results {
                        let idle = w.idle(self.body, id);
                        w.line(format!("lanes{}[step] = {idle};", id.0));
                    }
                });
            });
        });
    }
}

/// Finds the values that outlive their stretch.
struct Stretches<'a> {
    body: &'a Body,
    current: usize,
    made_in: BTreeMap<ValueId, usize>,
    lasting: BTreeSet<ValueId>,
}

impl Stretches<'_> {
    fn uses(&mut self, id: ValueId) {
        if self.made_in.get(&id).is_some_and(|&stretch| stretch != self.current) {
            self.lasting.insert(id);
        }
    }

    fn walk(&mut self, entries: &[Entry]) {
        for entry in entries {
            match *entry {
                Entry::Value(id) if self.body[id].is_free() => {}
                Entry::Value(id) => {
                    self.body[id].operands().into_iter().for_each(|operand| self.uses(operand));
                    self.made_in.insert(id, self.current);
                    self.current += usize::from(self.body.is_vector_call(id));
                }
                Entry::Branch(ref branch) => {
                    branch.tests.iter().for_each(|test| self.uses(test.condition));
                    self.current += 1;
                    self.walk(&branch.entries);
                    self.current += 1;
                }
            }
        }
    }
}
