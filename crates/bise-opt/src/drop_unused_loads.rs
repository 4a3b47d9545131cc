//! Replaces loads from fields that no point needs, since such a field may be anywhere or have no address.
//!
//! A kernel would reach them where it selects between regions in place of splitting them.

use crate::Schedule;
use bise_ir::{Node, Program, Value, demand};

pub fn run(program: &mut Program, _: &Schedule) {
    let used = demand::used_fields(program);
    program.rewrite(|graph, id| match graph[id] {
        // Any value will do. An unusual one stays apart from a constant on the region's other side.
        Node::Load { field, ty, .. } if !used.contains(&field) => graph.add(Node::Const(Value::from_int(ty, 113))),
        _ => id,
    });
}
