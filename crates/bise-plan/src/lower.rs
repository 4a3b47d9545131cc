//! Lowers nodes to the body for a box of points.
//!
//! A node is inlined wherever it is used, at that use's coordinates, unless it lives in a scratch field or a tile.
//! Equal instructions are made once.

use crate::body::Builder;
use crate::{Body, Inst, Place, TileId, ValueId, Write};
use bise_ir::{Axis, BinaryOp, Domain, FieldId, MAX_AXES, Node, NodeId, Program, Range, Ty, Value, demand};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::{BTreeMap, BTreeSet};

/// Where a kernel's values come from.
pub struct Sources<'a> {
    pub program: &'a Program,
    pub supports: &'a demand::Supports,
    pub level: Option<Axis>,
    /// The nodes that earlier kernels have stored.
    pub scratch: &'a BTreeMap<NodeId, FieldId>,
    /// The nodes that the prologue computes. Until [`crate::tiles::number`], a tile has its node's number.
    pub tiled: BTreeSet<NodeId>,
}

/// Why a box could not be lowered.
pub enum Obstacle {
    /// A region's bound runs through the box.
    Cut(Axis, i64),
    /// A scan is read outside the column that this kernel could sweep.
    Scan(NodeId),
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub read_tiles: bool,
    /// Whether to report a region's bound on the level axis, rather than select.
    pub cut_levels: bool,
    pub cut_columns: bool,
    /// Whether the levels that read past a field's edge get code of their own.
    pub cut_edges: bool,
}

/// The coordinate on each axis, where it is not the body's own.
type Position = [Option<ValueId>; MAX_AXES];

pub struct Lowering<'a> {
    sources: &'a Sources<'a>,
    domain: &'a Domain,
    options: Options,
    made: Builder,
    positions: IndexSet<Position, FxBuildHasher>,
    lowered: FxHashMap<(NodeId, usize), ValueId>,
    /// The index that each confined coordinate comes from. A clamp can take it as it is, which costs less.
    unconfined: FxHashMap<ValueId, ValueId>,
    current: NodeId,
}

impl<'a> Lowering<'a> {
    pub fn new(sources: &'a Sources<'a>, domain: &'a Domain, options: Options) -> Self {
        let positions = [[None; MAX_AXES]].into_iter().collect();
        let (made, lowered, unconfined) = Default::default();
        Self { sources, domain, options, made, positions, lowered, unconfined, current: NodeId(0) }
    }

    pub fn write(&mut self, place: Place, node: NodeId) -> Result<(), Obstacle> {
        let value = self.node(node, 0)?;
        self.made.body.writes.push(Write { place, value });
        Ok(())
    }

    /// Each node that was lowered, and whether that was in the body's own column.
    pub fn visited(&self) -> impl Iterator<Item = (NodeId, bool)> {
        self.lowered.keys().map(|&(node, position)| (node, self.is_own_column(node, position)))
    }

    /// The instructions that the writes need.
    pub fn finish(self) -> Body {
        self.made.body.pruned()
    }

    fn add(&mut self, inst: Inst, ty: Ty) -> ValueId {
        self.made.add(inst, ty, self.current)
    }

    fn ty(&self, value: ValueId) -> Ty {
        self.made.body.ty(value)
    }

    fn cast(&mut self, value: ValueId, ty: Ty) -> ValueId {
        if self.ty(value) == ty { value } else { self.add(Inst::Cast(ty, value), ty) }
    }

    fn interval(&self, coord: ValueId) -> Range {
        self.made.body.interval(coord, self.domain)
    }

    fn coord(&mut self, axis: Axis, position: usize) -> ValueId {
        self.positions[position][axis.index()].unwrap_or_else(|| self.add(Inst::Coord { axis, offset: 0 }, Ty::I32))
    }

    /// A gather's index as an int32 within [`Range::INDICES`], so that no shift of it wraps around.
    fn confined(&mut self, index: ValueId) -> ValueId {
        if self.interval(index).is_bounded() {
            return index;
        }
        let (ty, mut coord) = (self.ty(index), index);
        for (op, limit) in [(BinaryOp::Min, Range::INDICES.end - 1), (BinaryOp::Max, Range::INDICES.start)] {
            if (ty.limits().0..=ty.limits().1).contains(&limit.into()) {
                let limit = self.add(Inst::Const(Value::from_int(ty, limit.into())), ty);
                coord = self.add(Inst::Binary(op, coord, limit), ty);
            }
        }
        let coord = self.cast(coord, Ty::I32);
        self.unconfined.extend(matches!(ty, Ty::I32 | Ty::I64).then_some((coord, index)));
        coord
    }

    fn shifted(&mut self, coord: ValueId, by: i64) -> ValueId {
        let ty = self.ty(coord);
        let (base, by) = match self.made.body[coord] {
            Inst::Coord { axis, offset } => return self.add(Inst::Coord { axis, offset: offset + by }, ty),
            Inst::Binary(BinaryOp::Add, base, more) => match self.made.body[more] {
                Inst::Const(more) => (base, i128::from(by) + more.int()),
                _ => (coord, by.into()),
            },
            _ => (coord, by.into()),
        };
        let distance = self.add(Inst::Const(Value::from_int(ty, by)), ty);
        if by == 0 { base } else { self.add(Inst::Binary(BinaryOp::Add, base, distance), ty) }
    }

    /// The position for `operand`, with a new coordinate on `axis` and none on the axes that it lacks.
    fn moved(&mut self, position: usize, axis: Axis, coord: ValueId, operand: NodeId) -> usize {
        let (mut new, axes) = (self.positions[position], self.sources.program.graph.axes(operand));
        new[axis.index()] = Some(coord).filter(|&coord| !self.made.body[coord].is_own(axis));
        (0..MAX_AXES).filter(|&other| !axes.contains(Axis::new(other))).for_each(|other| new[other] = None);
        self.positions.insert_full(new).0
    }

    fn is_own_column(&self, node: NodeId, position: usize) -> bool {
        let mut axes = self.sources.program.graph.axes(node).iter();
        axes.all(|axis| Some(axis) == self.sources.level || self.positions[position][axis.index()].is_none())
    }

    /// `coord`, or the nearest coordinate in `range`.
    fn clamp(&mut self, coord: ValueId, axis: Axis, range: Range, field: Option<FieldId>) -> ValueId {
        if range.covers(self.interval(coord)) {
            return coord;
        }
        // Whether two fields have equally many levels is not known ahead of the call, so the code must not show it.
        let owner = field.filter(|_| self.sources.program.is_vertical(axis));
        let value = self.unconfined.get(&coord).copied().unwrap_or(coord);
        self.add(Inst::Clamp { value, range, owner }, Ty::I32)
    }

    /// A coordinate at which to read a stored node. The store will cover it, if it has bounds.
    fn stored_coord(&mut self, node: NodeId, axis: Axis, position: usize, field: Option<FieldId>) -> Option<ValueId> {
        let coord = self.coord(axis, position);
        if self.interval(coord).is_bounded() && !matches!(self.sources.program.graph[node], Node::Load { .. }) {
            return Some(coord);
        }
        let support = demand::support_among(self.sources.program, self.sources.supports, node, axis)?;
        Some(self.clamp(coord, axis, support, field))
    }

    fn node(&mut self, id: NodeId, position: usize) -> Result<ValueId, Obstacle> {
        if let Some(&known) = self.lowered.get(&(id, position)) {
            return Ok(known);
        }
        let outer = std::mem::replace(&mut self.current, id);
        let value = match self.stored(id, position) {
            Some(value) => value,
            None => self.inline(id, position)?,
        };
        self.current = outer;
        self.lowered.insert((id, position), value);
        Ok(value)
    }

    fn stored(&mut self, id: NodeId, position: usize) -> Option<ValueId> {
        let (graph, sources) = (&self.sources.program.graph, self.sources);
        if let Some(&field) = sources.scratch.get(&id) {
            let coords = graph.axes(id).iter().map(|axis| self.stored_coord(id, axis, position, Some(field)));
            let coords = coords.collect::<Option<_>>()?;
            return Some(self.add(Inst::Load { field, slot: 0, coords }, graph.ty(id)));
        }
        if self.options.read_tiles && sources.tiled.contains(&id) && self.is_own_column(id, position) {
            let level = self.stored_coord(id, sources.level?, position, None)?;
            return Some(self.add(Inst::Tile { tile: TileId(id.0), level }, graph.ty(id)));
        }
        None
    }

    fn inline(&mut self, id: NodeId, position: usize) -> Result<ValueId, Obstacle> {
        let program = self.sources.program;
        let inst = match program.graph[id] {
            Node::Const(value) => Inst::Const(value),
            Node::Scalar(..) => Inst::Uniform(id),
            _ if program.graph.is_uniform(id) => Inst::Uniform(id),
            Node::Load { field, slot, .. } => {
                let coords = program.field(field).dims.iter().map(|dim| {
                    let coord = self.coord(dim.axis, position);
                    self.clamp(coord, dim.axis, dim.range, Some(field))
                });
                Inst::Load { field, slot, coords: coords.collect() }
            }
            Node::Index(axis) => {
                let coord = self.coord(axis, position);
                return Ok(self.cast(coord, Ty::I32));
            }
            Node::Unary(op, a) => Inst::Unary(op, self.node(a, position)?),
            Node::Binary(op, a, b) => {
                let (a, b) = (self.node(a, position)?, self.node(b, position)?);
                if let Some(decided) = self.decided(op, a, b).or_else(|| self.decided(op, b, a)) {
                    return Ok(decided);
                }
                Inst::Binary(op, a, b)
            }
            Node::Cast(ty, a) => Inst::Cast(ty, self.node(a, position)?),
            Node::Select(condition, a, b) => {
                let (condition, a, b) =
                    (self.node(condition, position)?, self.node(a, position)?, self.node(b, position)?);
                let is = |id: ValueId, truth| self.made.body[id] == Inst::Const(Value::bool(truth));
                match self.made.body[condition] {
                    Inst::Const(known) => return Ok(if known.is_true() { a } else { b }),
                    _ if a == b => return Ok(a),
                    _ if is(a, true) && is(b, false) => return Ok(condition),
                    _ => Inst::Select(condition, a, b),
                }
            }
            Node::Shift { axis, by, operand } => {
                let coord = self.coord(axis, position);
                let coord = self.shifted(coord, by);
                let position = self.moved(position, axis, coord, operand);
                return self.node(operand, position);
            }
            Node::At { axis, index, operand } => {
                let coord = self.node(index, position)?;
                let coord = self.confined(coord);
                let position = self.moved(position, axis, coord, operand);
                return self.node(operand, position);
            }
            Node::Region { axis, bound, below, above } => return self.region(axis, bound, [below, above], position),
            Node::Scan(scan, component) => {
                let scan = program.graph.scan(scan);
                if scan.range.is_empty() {
                    return self.node(scan.inits[component as usize], position);
                }
                if !self.options.read_tiles
                    || Some(scan.axis) != self.sources.level
                    || !self.is_own_column(id, position)
                {
                    return Err(Obstacle::Scan(id));
                }
                let level = self.coord(scan.axis, position);
                Inst::Tile { tile: TileId(id.0), level: self.clamp(level, scan.axis, scan.range, None) }
            }
            Node::Carry(component, _) => Inst::Carry(component),
        };
        Ok(self.add(inst, program.graph.ty(id)))
    }

    /// The operand that `and` or `or` comes to if `known` is a constant, as a region's arm often is.
    fn decided(&self, op: BinaryOp, known: ValueId, other: ValueId) -> Option<ValueId> {
        let Inst::Const(value) = self.made.body[known] else { return None };
        let is_logical = matches!(op, BinaryOp::And | BinaryOp::Or) && self.ty(known) == Ty::Bool;
        is_logical.then(|| if value.is_true() == (op == BinaryOp::Or) { known } else { other })
    }

    fn region(&mut self, axis: Axis, bound: i64, arms: [NodeId; 2], position: usize) -> Result<ValueId, Obstacle> {
        let [below, above] = arms;
        let coord = self.coord(axis, position);
        let (low, high) = self.interval(coord).split(bound);
        if low.is_empty() || high.is_empty() {
            return self.node(if low.is_empty() { above } else { below }, position);
        }
        if let Inst::Coord { axis, offset } = self.made.body[coord]
            && if Some(axis) == self.sources.level { self.options.cut_levels } else { self.options.cut_columns }
        {
            return Err(Obstacle::Cut(axis, bound - offset));
        }
        let (below, above) = (self.node(below, position)?, self.node(above, position)?);
        let bound = self.add(Inst::Bound(bound), Ty::I32);
        let bound = self.cast(bound, self.ty(coord));
        let is_below = self.add(Inst::Binary(BinaryOp::Lt, coord, bound), Ty::Bool);
        Ok(if below == above { below } else { self.add(Inst::Select(is_below, below, above), self.ty(below)) })
    }
}
