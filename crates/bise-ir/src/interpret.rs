//! The reference interpreter: the definition of what a verified program computes, point by point.

use crate::{Domain, FieldId, MAX_AXES, Node, NodeId, Program, Range, ScanId, Store, Ty, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The fields' memory. `offset` counts elements from a field's first point.
pub trait Memory {
    fn read(&self, field: FieldId, offset: i64) -> Value;
    fn write(&mut self, field: FieldId, offset: i64, value: Value);
}

type Point = [i64; MAX_AXES];

/// How many values the interpreter remembers before it starts afresh.
const REMEMBERED: usize = 1 << 14;

pub fn run(program: &Program, scalars: &[Value], memory: &mut impl Memory) {
    for stores in &program.statements {
        let mut interpreter = Interpreter {
            program,
            scalars,
            memory,
            points: IndexSet::default(),
            values: FxHashMap::default(),
            columns: FxHashMap::default(),
        };
        let mut writes = Vec::new();
        for store in stores {
            for point in points(&store.domain) {
                if interpreter.values.len() > REMEMBERED {
                    interpreter.values.clear();
                    interpreter.points.clear();
                }
                let value = interpreter.at(store.value, point);
                writes.push((store, offset(program, store.field, store.slot, &point), value));
            }
        }
        for (&Store { field, is_maximum, .. }, offset, value) in writes {
            let value = if is_maximum { memory.read(field, offset).larger(value) } else { value };
            memory.write(field, offset, value);
        }
    }
}

fn points(domain: &Domain) -> impl Iterator<Item = Point> + '_ {
    (0..domain.volume()).map(move |mut rest| {
        let mut point = [0; MAX_AXES];
        for (axis, range) in domain.iter() {
            point[axis.index()] = range.start + rest % range.len();
            rest /= range.len();
        }
        point
    })
}

fn offset(program: &Program, field: FieldId, slot: u32, point: &Point) -> i64 {
    let field = program.field(field);
    let along =
        field.dims.iter().map(|dim| (dim.range.nearest(point[dim.axis.index()]) - dim.range.start) * dim.stride);
    along.sum::<i64>() + i64::from(slot) * field.slots.stride
}

struct Interpreter<'a, M> {
    program: &'a Program,
    scalars: &'a [Value],
    memory: &'a M,
    points: IndexSet<Point, FxBuildHasher>,
    values: FxHashMap<(NodeId, usize), Value>,
    /// Each scan's state at each level of a column.
    columns: FxHashMap<(ScanId, Point), Vec<Vec<Value>>>,
}

/// A scan's state before a step, and what has been computed from it.
#[derive(Default)]
struct Step {
    state: Vec<Value>,
    values: FxHashMap<NodeId, Value>,
}

impl<M: Memory> Interpreter<'_, M> {
    fn at(&mut self, id: NodeId, point: Point) -> Value {
        let place = self.points.insert_full(point).0;
        self.value(id, place, &mut Step::default())
    }

    fn value(&mut self, id: NodeId, place: usize, step: &mut Step) -> Value {
        let open = self.program.graph.is_open(id);
        if let Some(&known) = if open { step.values.get(&id) } else { self.values.get(&(id, place)) } {
            return known;
        }
        let value = self.compute(id, place, step);
        if open {
            step.values.insert(id, value);
        } else {
            self.values.insert((id, place), value);
        }
        value
    }

    fn compute(&mut self, id: NodeId, place: usize, step: &mut Step) -> Value {
        let mut point = self.points[place];
        match self.program.graph[id] {
            Node::Const(value) => value,
            Node::Scalar(scalar, _) => self.scalars[scalar.index()],
            Node::Load { field, slot, .. } => self.memory.read(field, offset(self.program, field, slot, &point)),
            Node::Index(axis) => Value::from_int(Ty::I32, point[axis.index()].into()),
            Node::Unary(op, a) => op.apply(self.value(a, place, step)),
            Node::Binary(op, a, b) => op.apply(self.value(a, place, step), self.value(b, place, step)),
            Node::Cast(ty, a) => self.value(a, place, step).cast(ty),
            Node::Select(condition, a, b) => {
                let taken = if self.value(condition, place, step).is_true() { a } else { b };
                self.value(taken, place, step)
            }
            Node::Shift { axis, by, operand } => {
                point[axis.index()] += by;
                self.at(operand, point)
            }
            Node::At { axis, index, operand } => {
                let index = self.value(index, place, step).int();
                point[axis.index()] = index.clamp(Range::INDICES.start.into(), (Range::INDICES.end - 1).into()) as i64;
                self.at(operand, point)
            }
            Node::Region { axis, bound, below, above } => {
                self.value(if point[axis.index()] < bound { below } else { above }, place, step)
            }
            Node::Scan(id, component) => {
                let scan = self.program.graph.scan(id);
                let level = scan.range.nearest(std::mem::take(&mut point[scan.axis.index()])) - scan.range.start;
                if !self.columns.contains_key(&(id, point)) {
                    let column = self.sweep(id, point);
                    self.columns.insert((id, point), column);
                }
                match self.columns[&(id, point)].get(level as usize) {
                    Some(state) => state[component as usize],
                    None => self.at(scan.inits[component as usize], point),
                }
            }
            Node::Carry(component, _) => step.state[component as usize],
        }
    }

    fn sweep(&mut self, id: ScanId, mut point: Point) -> Vec<Vec<Value>> {
        let scan = self.program.graph.scan(id);
        let mut state: Vec<_> = scan.inits.iter().map(|&init| self.at(init, point)).collect();
        let mut column = Vec::new();
        for done in 0..scan.range.len() {
            point[scan.axis.index()] = if scan.forward { scan.range.start + done } else { scan.range.end - 1 - done };
            let place = self.points.insert_full(point).0;
            let mut step = Step { state, values: FxHashMap::default() };
            state = scan.steps.iter().map(|&next| self.value(next, place, &mut step)).collect();
            column.push(state.clone());
        }
        if !scan.forward {
            column.reverse();
        }
        column
    }
}
