//! Computes what other ranks need before the rest, so that the rest runs while it travels.
//!
//! A *send* gathers some columns of fields into buffers, at which an exchange then looks. Those columns may lie anywhere,
//! so their writer is not cut. The send computes them a second time from the writer's inputs, and moves ahead of it
//! together with the look.

use crate::joint::Joint;
use crate::price::Pricer;
use crate::task::{Kind, Task, Tasks};
use crate::{Unit, forward, owed};
use bise_ir::footprint::meet;
use bise_ir::{Axis, BinaryOp, Footprint, Graph, Node, NodeId, Patch, Program, Scan, ScanId, Store, Value};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The axis along which a send's buffers hold their columns. It tells a send from other statements.
pub const SENT: &str = "_Sent";
/// A send moves ahead of at most so many statements, since they wait until it has been recorded.
const MOST_PASSED: usize = 3;
/// A writer must have so many columns for each one that is computed twice.
const LEAST_RATIO: i64 = 6;

pub fn is_send(call: &Unit) -> bool {
    call.program.axes.iter().any(|axis| axis.name == SENT)
}

pub fn run(joint: &mut Joint, tasks: &mut Tasks, pricer: &mut Pricer) {
    let Some(sent) = joint.program.axes.iter().position(|axis| axis.name == SENT).map(Axis::new) else { return };
    for look in 0..tasks.len() {
        // The deaths of temporaries stand just before a look.
        let Some(position) = tasks[..look].iter().rposition(|task| task.kind != Kind::Death) else { continue };
        let (send, deaths) = (&tasks[position], &tasks[position + 1..look]);
        if tasks[look].is_look()
            && send.is_statement()
            && send.stores.iter().all(|store| store.domain.axes().contains(sent))
            && joint.schedule(send).send_ahead != 0
            && !deaths.iter().any(|death| death.must_precede(&tasks[look], &joint.program))
        {
            tasks[position + 1..=look].rotate_right(1);
            hoist(joint, tasks, position, sent, pricer);
        }
    }
}

/// A send on its way.
struct Send {
    /// Each value is still one gather.
    stores: Vec<(Store, usize)>,
    /// What it reads for other statements' values. These reads may leave their fields, so they are not forwarded.
    borrowed: Vec<Patch>,
    /// A writer must have so many columns.
    least_columns: i64,
}

fn hoist(joint: &mut Joint, tasks: &mut Tasks, mut position: usize, sent: Axis, pricer: &mut Pricer) {
    let first = &tasks[position];
    let ratio = if joint.schedule(first).send_ahead == 2 { 0 } else { LEAST_RATIO };
    let mut send = Send {
        stores: first.with_origins().collect(),
        borrowed: if first.is_changed { first.footprint.reads.clone() } else { Vec::new() },
        least_columns: ratio * first.stores[0].domain.range(sent).len(),
    };
    let (mut passed, mut origins) = (0, Vec::new());
    while position > 0 && passed < MOST_PASSED {
        let [earlier, mut task, look] = [position - 1, position, position + 1].map(|number| tasks[number].clone());
        // A temporary does not outlive a look.
        let mut touched = earlier.footprint.reads.iter().chain(&earlier.footprint.writes);
        let has_temporaries = earlier.is_statement() && touched.any(|patch| joint.homes.contains_key(&patch.field));
        if has_temporaries || earlier.is_look() || earlier.must_precede(&look, &joint.program) {
            return;
        }
        if earlier.must_precede(&task, &joint.program) {
            let new = send.through(&mut joint.program, &earlier, &task);
            let Some(new) = new.filter(|new| pricer.of(joint, new).is_some()) else { return };
            task = new;
        }
        passed += usize::from(earlier.is_statement());
        origins.extend(&earlier.origins);
        let mut trial = tasks.clone();
        trial.splice(position - 1..=position + 1, [task, look, earlier]);
        if !owed::is_recoverable(joint, &trial, &origins) {
            return;
        }
        *tasks = trial;
        position -= 1;
    }
}

impl Send {
    /// Its task as it must be to run before `writer`.
    fn through(&mut self, program: &mut Program, writer: &Task, task: &Task) -> Option<Rc<Task>> {
        let is_read = |store: &&Store| meet(program, &[Patch::of(store)], &task.footprint.reads);
        let stored: Vec<_> = writer.stores.iter().filter(is_read).cloned().collect();
        let columns = |store: &Store| -> i64 {
            store.domain.iter().filter(|&(axis, _)| !program.is_vertical(axis)).map(|(_, range)| range.len()).product()
        };
        if !stored.iter().any(|store| columns(store) >= self.least_columns)
            || stored.iter().any(|store| store.is_maximum || program.is_aliased(store.field))
            || meet(program, &writer.footprint.writes, &self.borrowed)
        {
            return None;
        }
        self.borrowed.extend(Footprint::of(program, &stored).reads);
        forward::run(program, &stored, &mut self.stores);
        let (mut stores, mut gathers) = (self.stores.clone(), FxHashMap::default());
        for (store, _) in &mut stores {
            if let Node::At { axis, index, operand } = program.graph[store.value] {
                let columns = gathers.entry((axis, index)).or_insert_with(|| Columns::new(axis, index));
                store.value = columns.at(&mut program.graph, operand);
            }
        }
        program.graph.set_origin(None);
        task.changed(program, stores, &writer.events)
    }
}

/// Pushes a gather down to the loads. A scan then runs over the gathered columns alone.
struct Columns {
    axis: Axis,
    index: NodeId,
    nodes: FxHashMap<NodeId, NodeId>,
    scans: FxHashMap<ScanId, ScanId>,
}

impl Columns {
    fn new(axis: Axis, index: NodeId) -> Self {
        Self { axis, index, nodes: FxHashMap::default(), scans: FxHashMap::default() }
    }

    fn at(&mut self, graph: &mut Graph, id: NodeId) -> NodeId {
        if !graph.axes(id).contains(self.axis) {
            return id;
        }
        if let Some(&known) = self.nodes.get(&id) {
            return known;
        }
        let gathered = Node::At { axis: self.axis, index: self.index, operand: id };
        let node = match graph[id] {
            Node::Load { .. } | Node::Index(_) => gathered,
            Node::Shift { axis, .. } if axis == self.axis => gathered,
            Node::Scan(scan, _) if graph.scan(scan).axis == self.axis => gathered,
            Node::Scan(scan, component) => Node::Scan(self.scan(graph, scan), component),
            Node::At { axis, index, operand } if axis == self.axis => {
                Node::At { axis, index: self.at(graph, index), operand }
            }
            Node::Region { axis, bound, below, above } if axis == self.axis => {
                let bound = graph.add(Node::Const(Value::from_int(graph.ty(self.index), bound.into())));
                let is_below = graph.add(Node::Binary(BinaryOp::Lt, self.index, bound));
                Node::Select(is_below, self.at(graph, below), self.at(graph, above))
            }
            node => node.map(|operand| self.at(graph, operand)),
        };
        let origin = graph.origin(id).map(str::to_owned);
        graph.set_origin(origin.as_deref());
        let new = graph.add(node);
        self.nodes.insert(id, new);
        new
    }

    fn scan(&mut self, graph: &mut Graph, id: ScanId) -> ScanId {
        if let Some(&known) = self.scans.get(&id) {
            return known;
        }
        let scan = graph.scan(id).clone();
        let steps = scan.steps.iter().map(|&step| self.at(graph, step)).collect();
        let new = graph.add_scan(Scan { steps, ..scan });
        self.scans.insert(id, new);
        new
    }
}
