//! The straight-line code for one point. Operands come first, and all reads happen before all writes.

use bise_ir::{Axis, BinaryOp, Domain, FieldId, NodeId, Range, Ty, UnaryOp, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Code with so many operations in routines for each point is *heavy*.
pub const HEAVY_ROUTINES: u32 = 200;

bise_ir::id!(ValueId);
bise_ir::id!(
    /// Storage for one value at each level of a block's columns: shared memory on a GPU.
    TileId
);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Inst {
    Const(Value),
    /// A node that the host evaluates for each call.
    Uniform(NodeId),
    /// A region's bound. Unlike a constant, it is not written into the code.
    Bound(i64),
    /// The point's coordinate plus `offset`.
    Coord {
        axis: Axis,
        offset: i64,
    },
    /// The nearest coordinate inside `range`, as int32. Clamps with equal ranges but different owners stay apart.
    Clamp {
        value: ValueId,
        range: Range,
        owner: Option<FieldId>,
    },
    /// `coords` follow the field's dimensions, and are inside its ranges.
    Load {
        field: FieldId,
        slot: u32,
        coords: SmallVec<[ValueId; 3]>,
    },
    Tile {
        tile: TileId,
        level: ValueId,
    },
    /// One component of the state of the sweep.
    Carry(u32),
    Unary(UnaryOp, ValueId),
    Binary(BinaryOp, ValueId, ValueId),
    Cast(Ty, ValueId),
    Select(ValueId, ValueId, ValueId),
}

/// Where a value goes, at the body's own point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Field(FieldId, u32),
    /// The element keeps the larger value, whichever threads share it.
    Maximum(FieldId, u32),
    Tile(TileId),
    Carry(u32),
    /// If the value is true, the other writes do not hold, and the full code takes over.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Write {
    pub place: Place,
    pub value: ValueId,
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub insts: Vec<Inst>,
    pub types: Vec<Ty>,
    /// The node that each instruction was made for.
    pub nodes: Vec<NodeId>,
    pub writes: Vec<Write>,
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.insts == other.insts && self.writes == other.writes
    }
}

impl Inst {
    pub fn map(&self, mut new: impl FnMut(ValueId) -> ValueId) -> Self {
        match *self {
            Self::Clamp { value, range, owner } => Self::Clamp { value: new(value), range, owner },
            Self::Load { field, slot, ref coords } => {
                Self::Load { field, slot, coords: coords.iter().map(|&coord| new(coord)).collect() }
            }
            Self::Tile { tile, level } => Self::Tile { tile, level: new(level) },
            Self::Unary(op, a) => Self::Unary(op, new(a)),
            Self::Binary(op, a, b) => Self::Binary(op, new(a), new(b)),
            Self::Cast(ty, a) => Self::Cast(ty, new(a)),
            Self::Select(condition, a, b) => Self::Select(new(condition), new(a), new(b)),
            ref leaf => leaf.clone(),
        }
    }

    pub fn operands(&self) -> SmallVec<[ValueId; 3]> {
        let mut operands = smallvec![];
        self.map(|operand| {
            operands.push(operand);
            operand
        });
        operands
    }

    /// Its cost in additions.
    pub fn operations(&self) -> u32 {
        match self {
            Self::Unary(op, _) => op.operations(),
            Self::Binary(op, ..) => op.operations(),
            Self::Cast(..) | Self::Select(..) | Self::Clamp { .. } => 1,
            _ => 0,
        }
    }

    /// Whether it is a *routine*: many instructions, as a division or a function is.
    pub fn is_slow(&self) -> bool {
        self.operations() > 1
    }

    pub fn is_load(&self) -> bool {
        matches!(self, Self::Load { .. })
    }

    /// Whether it is at hand everywhere, without being computed.
    pub fn is_free(&self) -> bool {
        matches!(self, Self::Const(_) | Self::Uniform(_) | Self::Bound(_) | Self::Coord { .. })
    }

    /// Whether this is the body's own coordinate on `axis`.
    pub fn is_own(&self, axis: Axis) -> bool {
        *self == Self::Coord { axis, offset: 0 }
    }
}

impl std::ops::Index<ValueId> for Body {
    type Output = Inst;

    fn index(&self, id: ValueId) -> &Inst {
        &self.insts[id.index()]
    }
}

/// A body in the making, in which equal instructions are one.
#[derive(Default)]
pub struct Builder {
    pub body: Body,
    pub ids: FxHashMap<Inst, ValueId>,
}

impl Builder {
    pub fn add(&mut self, inst: Inst, ty: Ty, node: NodeId) -> ValueId {
        *self.ids.entry(inst).or_insert_with_key(|inst| self.body.push(inst.clone(), ty, node))
    }
}

impl Body {
    pub fn values(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        (0..self.insts.len()).map(ValueId::new)
    }

    pub fn push(&mut self, inst: Inst, ty: Ty, node: NodeId) -> ValueId {
        self.insts.push(inst);
        self.types.push(ty);
        self.nodes.push(node);
        ValueId::new(self.insts.len() - 1)
    }

    pub fn ty(&self, id: ValueId) -> Ty {
        self.types[id.index()]
    }

    pub fn loads(&self) -> usize {
        self.insts.iter().filter(|inst| inst.is_load()).count()
    }

    /// Whether the CPU takes a value from the vector library.
    pub fn is_vector_call(&self, id: ValueId) -> bool {
        matches!(self[id], Inst::Unary(UnaryOp::Exp | UnaryOp::Log, _) | Inst::Binary(BinaryOp::Pow, ..))
            && self.ty(id).is_float()
    }

    /// Whether its arithmetic counts, and not its bytes.
    pub fn is_heavy(&self) -> bool {
        self.routines() >= HEAVY_ROUTINES
    }

    /// The operations in its routines.
    pub fn routines(&self) -> u32 {
        self.insts.iter().filter(|inst| inst.is_slow()).map(Inst::operations).sum()
    }

    /// The values that a coordinate takes for the points of `domain`.
    pub fn interval(&self, id: ValueId, domain: &Domain) -> Range {
        match self[id] {
            Inst::Coord { axis, offset } => domain.range(axis).shifted(offset),
            Inst::Clamp { value, range, .. } => self.interval(value, domain).clamped(range),
            _ => Range::ALL,
        }
    }

    /// The values themselves and all that they are computed from, in order.
    pub fn needed_for(&self, values: impl IntoIterator<Item = ValueId>) -> Vec<ValueId> {
        let mut needed = vec![false; self.insts.len()];
        values.into_iter().for_each(|id| needed[id.index()] = true);
        for id in self.values().rev() {
            if needed[id.index()] {
                self[id].operands().iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        self.values().filter(|id| needed[id.index()]).collect()
    }

    /// Only the values that the writes need.
    pub fn pruned(&self) -> Self {
        let (mut body, mut new) = (Self::default(), vec![ValueId(0); self.insts.len()]);
        for id in self.needed_for(self.writes.iter().map(|write| write.value)) {
            new[id.index()] =
                body.push(self[id].map(|operand| new[operand.index()]), self.ty(id), self.nodes[id.index()]);
        }
        body.writes = self.writes.iter().map(|write| Write { value: new[write.value.index()], ..*write }).collect();
        body
    }

    /// For each value, whether it or anything that it is computed from satisfies `seed`.
    pub fn tainted(&self, seed: impl Fn(&Inst) -> bool) -> Vec<bool> {
        let mut tainted: Vec<bool> = Vec::with_capacity(self.insts.len());
        for inst in &self.insts {
            tainted.push(seed(inst) || inst.operands().iter().any(|operand| tainted[operand.index()]));
        }
        tainted
    }

    /// Whether nothing that changes along `axis` has more than 32 bits, so that a vector holds twice the points.
    pub fn is_narrow(&self, along: Option<Axis>) -> bool {
        self.types.iter().zip(self.varying(along)).all(|(ty, varies)| !varies || ty.bytes() <= 4)
    }

    /// For each value, whether it may change along `axis`.
    pub fn varying(&self, along: Option<Axis>) -> Vec<bool> {
        self.tainted(|inst| match *inst {
            Inst::Coord { axis, .. } => Some(axis) == along,
            Inst::Carry(_) | Inst::Tile { .. } => true,
            _ => false,
        })
    }
}
