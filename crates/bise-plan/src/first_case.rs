//! A body for the points at which each *switch* is zero, if that is much shorter than the whole.
//!
//! A switch is a whole number from the data that is compared with several constants, such as the levels that a parcel
//! crosses. GT4Py has no loops, so a program spells out every case, though nearly all points take the first. The
//! shorter body gives the same bits, and [stops](Place::Stop) at a point where a switch is not zero.

use crate::body::Builder;
use crate::{Body, Inst, Place, ValueId, Write};
use bise_ir::{Axis, BinaryOp, NodeId, Ty, UnaryOp, Value};
use rustc_hash::FxHashMap;

/// A switch decides so many comparisons.
const FEWEST_CASES: usize = 3;
/// The shorter body has at most this share of the operations and loads.
const LARGEST_SHARE: f64 = 0.6;

pub fn of(body: &Body, lane: Option<Axis>) -> Option<Body> {
    let from_data = body.tainted(|inst| matches!(inst, Inst::Load { .. } | Inst::Tile { .. }));
    let varying = body.varying(lane);
    let is_whole = |id: ValueId| match body[id] {
        Inst::Unary(op, _) => matches!(op, UnaryOp::Floor | UnaryOp::Trunc),
        Inst::Cast(ty, from) => ty.is_integer() && body.ty(from).is_float(),
        _ => false,
    };
    let candidates = body.values().filter(|&id| from_data[id.index()] && varying[id.index()] && is_whole(id));
    let (mut switches, mut known) = (Vec::new(), FxHashMap::default());
    for switch in candidates {
        let follows = if_zero(body, switch);
        if follows.keys().filter(|&&id| body.ty(id) == Ty::Bool).count() >= FEWEST_CASES {
            switches.push(switch);
            known.extend(follows);
        }
    }
    if switches.is_empty() {
        return None;
    }

    let (mut builder, mut new) = (Folder::default(), Vec::<ValueId>::new());
    for id in body.values() {
        let inst =
            known.get(&id).map_or_else(|| body[id].map(|operand| new[operand.index()]), |&value| Inst::Const(value));
        new.push(builder.add(inst, body.ty(id), body.nodes[id.index()]));
    }
    let mut stops = builder.add(Inst::Const(Value::bool(false)), Ty::Bool, NodeId(0));
    for switch in switches {
        let (ty, node) = (body.ty(switch), body.nodes[switch.index()]);
        let zero = builder.add(Inst::Const(Value::from_bits(ty, 0)), ty, node);
        let is_other = builder.add(Inst::Binary(BinaryOp::Ne, new[switch.index()], zero), Ty::Bool, node);
        stops = builder.add(Inst::Binary(BinaryOp::Or, stops, is_other), Ty::Bool, node);
    }
    let writes = body.writes.iter().map(|write| Write { value: new[write.value.index()], ..*write });
    builder.0.body.writes = [Write { place: Place::Stop, value: stops }].into_iter().chain(writes).collect();
    let work = |body: &Body| f64::from(body.insts.iter().map(Inst::operations).sum::<u32>()) + body.loads() as f64;
    Some(builder.0.body.pruned()).filter(|shorter| work(shorter) <= LARGEST_SHARE * work(body))
}

/// The values that follow from `switch` being zero, whatever its sign.
fn if_zero(body: &Body, switch: ValueId) -> FxHashMap<ValueId, Value> {
    let [mut positive, negative] = [0.0, -0.0].map(|zero| {
        let ty = body.ty(switch);
        let zero = if ty.is_float() { Value::from_float(ty, zero) } else { Value::from_bits(ty, 0) };
        let mut known = FxHashMap::from_iter([(switch, zero)]);
        for id in body.values().skip(switch.index() + 1) {
            let value =
                |id: ValueId| if let Inst::Const(value) = body[id] { Some(value) } else { known.get(&id).copied() };
            if body[id].operands().iter().any(|operand| known.contains_key(operand)) {
                let found = folded(&body[id], value);
                known.extend(found.map(|found| (id, found)));
            }
        }
        known
    });
    positive.retain(|id, value| *id != switch && negative.get(id) == Some(value));
    positive
}

/// Its value, if its operands have one and every machine rounds it alike.
fn folded(inst: &Inst, value: impl Fn(ValueId) -> Option<Value>) -> Option<Value> {
    let found = match *inst {
        _ if inst.is_slow() => return None,
        Inst::Unary(op, a) => op.apply(value(a)?),
        Inst::Binary(op, a, b) => op.apply(value(a)?, value(b)?),
        Inst::Cast(ty, a) => value(a)?.cast(ty),
        _ => return None,
    };
    (!found.float().is_nan()).then_some(found)
}

/// Makes equal instructions once, and none that a constant decides.
#[derive(Default)]
struct Folder(Builder);

impl Folder {
    fn add(&mut self, mut inst: Inst, ty: Ty, node: NodeId) -> ValueId {
        let body = &self.0.body;
        let value = |id: ValueId| if let Inst::Const(value) = body[id] { Some(value) } else { None };
        let is_zero = |id: ValueId| value(id).is_some_and(|value| value.bits() == 0);
        // Adding zero changes only -0, which a sum with zero never is.
        let is_sum_with_zero =
            |id: ValueId| matches!(body[id], Inst::Binary(BinaryOp::Add, a, b) if is_zero(a) || is_zero(b));
        match inst {
            Inst::Select(condition, a, b) if value(condition).is_some() || a == b => {
                return if value(condition).is_some_and(Value::is_true) { a } else { b };
            }
            Inst::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if ty == Ty::Bool => {
                let (decided, other) = if value(a).is_some() { (a, b) } else { (b, a) };
                if let Some(truth) = value(decided) {
                    return if truth.is_true() == (op == BinaryOp::And) { other } else { decided };
                }
            }
            Inst::Binary(BinaryOp::Add, a, b) if is_zero(b) && is_sum_with_zero(a) => return a,
            _ => inst = folded(&inst, value).map_or(inst.clone(), Inst::Const),
        }
        self.0.add(inst, ty, node)
    }
}
