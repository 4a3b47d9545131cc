//! The values that a part's pieces need once for each column, collected so that a thread loads them once for all.

use crate::body::Builder;
use crate::{Body, Listing, Piece, Schedule, ValueId};
use bise_ir::Axis;

pub fn of<'a>(pieces: impl IntoIterator<Item = &'a Piece>, level: Option<Axis>, schedule: &Schedule) -> Builder {
    let mut all = Builder::default();
    for Piece { body, .. } in pieces {
        let mut new = vec![ValueId(0); body.insts.len()];
        for id in Listing::walking(body, level, schedule).once {
            new[id.index()] =
                all.add(body[id].map(|operand| new[operand.index()]), body.ty(id), body.nodes[id.index()]);
        }
    }
    all
}

/// For each value of a piece's body, the equal one in `column`.
pub fn find(column: &Builder, body: &Body) -> Vec<Option<ValueId>> {
    let mut found: Vec<Option<ValueId>> = Vec::new();
    for inst in &body.insts {
        let is_known = inst.operands().iter().all(|operand| found[operand.index()].is_some());
        let here = inst.map(|operand| found[operand.index()].unwrap_or(operand));
        found.push(column.ids.get(&here).copied().filter(|_| is_known));
    }
    found
}
