//! Which of the user's source lines cost most: the floor's bytes and operations, shared out among the lines.
//!
//! An operation belongs to the line that first asks for it. A field's reads are shared evenly among the lines that use
//! it, and its writes among those whose values it gets. The data is unknown, so each mask is taken to skip half of
//! the arithmetic under it. A power weighs what it costs on the target, which may be more than its floor.

use crate::SourceLines;
use bise_ir::{BinaryOp, FieldId, Graph, Node, NodeId, Program, Ty, UnaryOp, bytes};
use bise_plan::{Arithmetic, Machine, Schedule};
use bise_report::units::percent;
use bise_report::words::{clipped, first_few};
use bise_report::{Page, Table, row};
use itertools::Itertools;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const SHOWN: usize = 5;
/// The place of a plain copy, and of all in a program that came without its source.
const NO_LINE: &str = "(no line)";

#[derive(Clone, Default)]
pub struct Ranking(BTreeMap<String, Line>);

#[derive(Clone, Default, Serialize)]
pub struct Line {
    /// Such as `file.py:12`.
    pub place: String,
    pub text: String,
    /// With every branch taken.
    pub operations: f64,
    pub likely_operations: f64,
    pub bytes: f64,
    #[serde(skip)]
    beyond_floor: f64,
    #[serde(skip)]
    is_masked: bool,
    /// Its likely operations by their kind.
    #[serde(skip)]
    kinds: BTreeMap<String, f64>,
    /// Its bytes by their field.
    #[serde(skip)]
    fields: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Arithmetic,
    Bytes,
}

impl Line {
    fn amount(&self, by: By) -> f64 {
        if by == By::Bytes { self.bytes } else { self.likely_operations }
    }

    /// The dearest first.
    fn causes(&self, by: By) -> impl Iterator<Item = String> {
        let causes = if by == By::Bytes { &self.fields } else { &self.kinds };
        causes.iter().sorted_by(|a, b| b.1.total_cmp(a.1)).map(|(name, _)| name.clone())
    }
}

impl Ranking {
    pub fn of(program: &Program, source: &SourceLines, machine: &Machine, schedule: &Schedule) -> (Self, Arithmetic) {
        let mut ranking = Self::default();
        let arithmetic = Arithmetic::watched(program, |graph, id, operations, masks| {
            let kind = match graph[id] {
                Node::Unary(op, _) if operations > 0.0 => op.name(),
                Node::Binary(op, ..) if operations > 0.0 => op.name(),
                _ => return,
            };
            let line = ranking.line(graph.origin(id).unwrap_or(NO_LINE));
            line.operations += operations;
            let weighed = operations * excess(graph, id, machine, schedule);
            line.beyond_floor += weighed - operations;
            let likely = weighed * 0.5f64.powi(masks as i32);
            line.is_masked |= masks > 0;
            line.likely_operations += likely;
            *line.kinds.entry(kind.into()).or_default() += likely;
        });
        for ((field, floor), [readers, writers]) in
            program.fields.iter().zip(bytes::floor_by_field(program)).zip(users(program))
        {
            for (bytes, places) in [(floor.read, readers), (floor.written, writers)] {
                let places = if places.is_empty() { BTreeSet::from([NO_LINE]) } else { places };
                for place in places.iter().filter(|_| bytes > 0) {
                    let (line, share) = (ranking.line(place), bytes as f64 / places.len() as f64);
                    line.bytes += share;
                    *line.fields.entry(field.name.clone()).or_default() += share;
                }
            }
        }
        for line in ranking.0.values_mut() {
            line.text = source.0.get(&line.place).map(|text| text.trim().to_owned()).unwrap_or_default();
        }
        (ranking, arithmetic)
    }

    fn line(&mut self, place: &str) -> &mut Line {
        self.0.entry(place.into()).or_insert_with(|| Line { place: place.into(), ..Line::default() })
    }

    pub(crate) fn add(&mut self, other: &Self, times: f64) {
        for theirs in other.0.values() {
            let line = self.line(&theirs.place);
            line.text.clone_from(&theirs.text);
            line.operations += times * theirs.operations;
            line.likely_operations += times * theirs.likely_operations;
            line.bytes += times * theirs.bytes;
            line.beyond_floor += times * theirs.beyond_floor;
            line.is_masked |= theirs.is_masked;
            for (own, more) in [(&mut line.kinds, &theirs.kinds), (&mut line.fields, &theirs.fields)] {
                more.iter().for_each(|(name, amount)| *own.entry(name.clone()).or_default() += times * amount);
            }
        }
    }

    /// The most arithmetic first.
    pub fn lines(&self) -> Vec<&Line> {
        self.0.values().sorted_by(|a, b| b.likely_operations.total_cmp(&a.likely_operations)).collect()
    }

    /// The operations that powers cost on the target, beyond their part of the floor.
    pub(crate) fn beyond_floor(&self) -> f64 {
        self.0.values().map(|line| line.beyond_floor).sum()
    }

    pub(crate) fn bytes_by_field(&self) -> BTreeMap<String, f64> {
        let shares = self.0.values().flat_map(|line| line.fields.clone());
        shares.into_grouping_map().sum().into_iter().collect()
    }

    /// Each with its share, the largest first.
    fn ranked(&self, by: By) -> Vec<(f64, &Line)> {
        let total: f64 = self.0.values().map(|line| line.amount(by)).sum();
        let lines = self.0.values().filter(|line| line.amount(by) > 0.0);
        lines.map(|line| (line.amount(by) / total, line)).sorted_by(|a, b| b.0.total_cmp(&a.0)).collect()
    }

    /// A table for each measure, beginning with `first`.
    pub(crate) fn write(&self, page: &mut Page, first: By) {
        if self.0.keys().all(|place| place == NO_LINE) {
            return;
        }
        for by in [first, if first == By::Bytes { By::Arithmetic } else { By::Bytes }] {
            let (ranked, mut table) = (self.ranked(by), Table::new([">", "", "", ""]));
            for (share, line) in ranked.iter().take(SHOWN) {
                row!(table, percent(*share), line.place, clipped(&line.text, 60), first_few(line.causes(by), 2));
            }
            if !table.is_empty() {
                page.paragraph(match by {
                    By::Bytes => "Lines by bytes",
                    _ if !self.0.values().any(|line| line.is_masked) => "Lines by arithmetic",
                    _ => "Lines by arithmetic, if each mask skips half of what is under it",
                });
                page.inset(&table);
            }
        }
    }
}

/// How many times its part of the floor an operation takes. The floor has each power in its cheap form, which is that
/// cheap only on a GPU: a CPU's vectors fetch from its table lane by lane.
fn excess(graph: &Graph, id: NodeId, machine: &Machine, schedule: &Schedule) -> f64 {
    let Node::Binary(BinaryOp::Pow, _, exponent) = graph[id] else { return 1.0 };
    let is_root = graph.constant(exponent).is_some_and(|y| bise_opt::ROOT_EXPONENTS.contains(&y.float()));
    if schedule.cheap_powers != 0 && (is_root || (machine.is_gpu() && graph.ty(id) == Ty::F64)) {
        return 1.0;
    }
    f64::from(BinaryOp::Pow.operations()) / f64::from(UnaryOp::Log2Low.operations() + BinaryOp::Exp2Sum.operations())
}

/// For each field, the lines that read it and those whose values it gets.
fn users(program: &Program) -> Vec<[BTreeSet<&str>; 2]> {
    let graph = &program.graph;
    let mut users = vec![[BTreeSet::new(), BTreeSet::new()]; program.fields.len()];
    let loaded = |id| if let Node::Load { field, .. } = graph[id] { Some(field) } else { None };
    for id in graph.reachable(program.stores().map(|store| store.value)) {
        for field in graph.operands(id).into_iter().filter_map(loaded).map(FieldId::index) {
            users[field][0].extend(graph.origin(id));
        }
    }
    for store in program.stores().filter(|store| loaded(store.value).is_none()) {
        users[store.field.index()][1].extend(graph.origin(store.value));
    }
    users
}
