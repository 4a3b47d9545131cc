//! Evaluates uniform nodes on the host, once for each call.

use crate::{Graph, Node, NodeId, ScalarId, Value};
use serde::{Deserialize, Serialize};

/// A straight-line copy of some uniform nodes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Uniforms {
    steps: Vec<Node>,
    results: Vec<NodeId>,
}

impl Uniforms {
    pub fn new(graph: &Graph, roots: &[NodeId]) -> Self {
        let order = graph.reachable(roots.iter().copied());
        let position = |id: NodeId| NodeId::new(order.partition_point(|&other| other < id));
        Self {
            steps: order.iter().map(|&id| graph[id].map(position)).collect(),
            results: roots.iter().copied().map(position).collect(),
        }
    }

    /// The roots' values, or `None` if one needs a scalar that `scalar` lacks or is not uniform.
    pub fn evaluate(&self, scalar: impl Fn(ScalarId) -> Option<Value>) -> Option<Vec<Value>> {
        let mut values: Vec<Value> = Vec::with_capacity(self.steps.len());
        for &step in &self.steps {
            let of = |id: NodeId| values[id.index()];
            values.push(match step {
                Node::Const(value) => value,
                Node::Scalar(id, _) => scalar(id)?,
                Node::Unary(op, a) => op.apply(of(a)),
                Node::Binary(op, a, b) => op.apply(of(a), of(b)),
                Node::Cast(ty, a) => of(a).cast(ty),
                Node::Select(condition, a, b) => of(if of(condition).is_true() { a } else { b }),
                _ => return None,
            });
        }
        Some(self.results.iter().map(|id| values[id.index()]).collect())
    }
}
