//! A body's values, branches and writes as statements, which are the same in CUDA and C.

use crate::signature::{Argument, c_type};
use crate::writer::{Writer, comment};
use crate::{divide, expression, library, literal, maximum};
use bise_ir::{BinaryOp, FieldId, Node, NodeId, Range, Ty};
use bise_plan::{Body, Branch, Entry, Hint, Inst, Merge, Place, Setup, Test, ValueId};

impl Writer<'_> {
    pub fn uniform(&mut self, node: NodeId) -> String {
        let program = &self.plan.program;
        let role = match program.graph[node] {
            Node::Const(value) => return literal::constant(value),
            Node::Scalar(scalar, _) => &program.scalars[scalar.index()].name,
            _ => "uniform",
        };
        self.signature.name(role, Argument::Uniform(node), c_type(program.graph.ty(node)))
    }

    /// A value as an operand. Those that cost nothing have no variable.
    pub fn operand(&mut self, body: &Body, id: ValueId) -> String {
        match body[id] {
            _ if self.spelled.contains_key(&id) => self.spelled[&id].clone(),
            Inst::Const(value) => literal::constant(value),
            Inst::Uniform(node) => self.uniform(node),
            Inst::Bound(bound) => self.signature.integer("bound", bound),
            Inst::Coord { axis, offset: 0 } => self.coord(Some(axis), ""),
            Inst::Coord { axis, offset } => {
                format!("({} {} {})", self.coord(Some(axis), ""), if offset < 0 { '-' } else { '+' }, offset.abs())
            }
            _ => match self.known.get(id.index()) {
                Some(Some(known)) => format!("c{}", known.0),
                _ => format!("{}{}", self.prefix, id.0),
            },
        }
    }

    fn clamp(&mut self, at: &str, range: Range, owner: Option<FieldId>) -> String {
        let owner = owner.map_or("index", |field| &self.plan.program.field(field).name);
        let first = self.signature.integer(&format!("{owner}_first"), range.start);
        let last = self.signature.integer(&format!("{owner}_last"), range.end - 1);
        format!("BISE_CLAMP({at}, {first}, {last})")
    }

    /// What a value is if its branch does not run: zero, or for a coordinate one at which a load is safe.
    pub fn idle(&mut self, body: &Body, id: ValueId) -> String {
        match body[id] {
            Inst::Coord { .. } => self.operand(body, id),
            Inst::Clamp { value, range, owner } => {
                let at = self.idle(body, value);
                self.clamp(&at, range, owner)
            }
            _ => "0".into(),
        }
    }

    pub fn value(&mut self, body: &Body, id: ValueId) {
        let merged = self.merged.remove(&id);
        if self.known.get(id.index()).is_some_and(Option::is_some) {
            return;
        }
        let operands: Vec<_> = body[id].operands().into_iter().map(|operand| self.operand(body, operand)).collect();
        let vectorised = library::function(body, id).filter(|_| !self.plan.machine.is_gpu());
        let expression = match (&body[id], &operands[..]) {
            _ if vectorised.is_some() => {
                let name = vectorised.unwrap_or_default();
                self.helpers.insert(library::definitions(&name, body.ty(id), operands.len()));
                format!("bise_{name}({})", operands.join(", "))
            }
            (&Inst::Clamp { range, owner, .. }, [at]) => self.clamp(at, range, owner),
            (&Inst::Load { field, slot, .. }, coords) => match self.hints.get(&field) {
                Some(Hint::LastUse) => format!("bise_last_use({})", self.element(field, slot, coords)),
                Some(Hint::Wide) => format!("bise_wide({})", self.element(field, slot, coords)),
                Some(Hint::CoherentLastUse) => format!("bise_coherent_last_use({})", self.element(field, slot, coords)),
                None => self.element(field, slot, coords),
            },
            (&Inst::Tile { tile, level: at }, [level]) => {
                self.tile(tile, level, if let Inst::Coord { offset, .. } = body[at] { offset } else { 0 })
            }
            (Inst::Carry(component), _) => format!("carry{component}{}", self.carry_suffix),
            (&Inst::Binary(BinaryOp::Div, _, by), [x, y])
                if self.kernel.shape.own_division && body.ty(id) == Ty::F64 =>
            {
                divide::divide(x, y, &body[by], self.speculates, &mut self.helpers)
            }
            (&Inst::Unary(op, a), [x]) => expression::unary(op, body.ty(a), x, &mut self.helpers),
            (&Inst::Binary(op, a, _), [x, y]) => expression::binary(op, body.ty(a), x, y, &mut self.helpers),
            (&Inst::Cast(ty, a), [x]) => expression::cast(body.ty(a), ty, x),
            // GCC vectorises no loop that selects between truth values.
            (Inst::Select(..), [condition, a, b])
                if merged.is_none() && body.ty(id) == Ty::Bool && !self.plan.machine.is_gpu() =>
            {
                format!("({condition} & {a}) | (!{condition} & {b})")
            }
            (Inst::Select(..), [condition, a, b]) => {
                merged.map_or_else(|| format!("{condition} ? {a} : {b}"), |result| format!("v{}", result.0))
            }
            _ => return,
        };
        let origin = self.plan.program.graph.origin(body.nodes[id.index()]);
        let note = origin.filter(|_| origin != self.origin).map(|line| format!("  // {}", comment(line)));
        self.origin = origin.or(self.origin);
        let ty = if self.declared.contains(&id) { String::new() } else { format!("const {} ", c_type(body.ty(id))) };
        self.line(format!("{ty}{}{} = {expression};{}", self.prefix, id.0, note.unwrap_or_default()));
        if let Inst::Load { field, slot, .. } = body[id]
            && self.fetches_next
            && operands.contains(&self.level())
        {
            let coords: Vec<_> =
                operands.into_iter().map(|at| if at == self.level() { "next".into() } else { at }).collect();
            let element = self.element(field, slot, &coords);
            self.line(format!("BISE_PREFETCH({element});"));
        }
    }

    pub fn values(&mut self, body: &Body, ids: impl IntoIterator<Item = ValueId>) {
        ids.into_iter().for_each(|id| self.value(body, id));
    }

    /// Computes the loads' addresses, and passes each element to the call that starts with `call`.
    pub fn prefetch(&mut self, body: &Body, loads: &[ValueId], call: &str) {
        self.values(body, body.needed_for(loads.iter().flat_map(|&load| body[load].operands())));
        for &load in loads {
            let Inst::Load { field, slot, ref coords } = body[load] else { continue };
            let coords: Vec<_> = coords.iter().map(|&coord| self.operand(body, coord)).collect();
            let element = self.element(field, slot, &coords);
            self.line(format!("{call}{element});"));
        }
    }

    pub fn column_values(&mut self, setup: &Setup) {
        self.prefix = 'c';
        self.values(&setup.column, setup.column.values());
        self.prefix = 'v';
    }

    pub fn entries(&mut self, body: &Body, entries: &[Entry]) {
        for entry in entries {
            match *entry {
                Entry::Value(id) => self.value(body, id),
                Entry::Branch(ref branch) => {
                    let new = self.declare_results(body, branch, &branch.merges);
                    self.declared.extend(&new);
                    let tests = self.tests(body, &branch.tests);
                    match self.speculates && branch.is_rare(body) {
                        true => self.line(format!("doubt |= {tests};")),
                        false => self.block(format!("if {tests}"), |w| w.entries(body, &branch.entries)),
                    }
                    new.iter().for_each(|id| _ = self.declared.remove(id));
                }
            }
        }
    }

    /// Gives a branch's results the value that they have if it does not run, and returns those that this declares.
    pub fn declare_results(&mut self, body: &Body, branch: &Branch, merges: &[Merge]) -> Vec<ValueId> {
        let is_known = |id: &ValueId| self.known.get(id.index()).is_some_and(Option::is_some);
        let new: Vec<_> =
            branch.results.iter().copied().filter(|id| !is_known(id) && !self.declared.contains(id)).collect();
        for &id in &new {
            let merge = merges.iter().find(|merge| merge.result == id);
            let start = match merge {
                Some(merge) => self.operand(body, merge.otherwise),
                None => self.idle(body, id),
            };
            self.line(format!("{} v{} = {start};", c_type(body.ty(id)), id.0));
            self.merged.extend(merge.map(|merge| (merge.select, id)));
        }
        new
    }

    /// Whether all of them hold, in parentheses.
    pub fn tests(&mut self, body: &Body, tests: &[Test]) -> String {
        let test = |test: &Test| format!("{}{}", if test.holds { "" } else { "!" }, self.operand(body, test.condition));
        format!("({})", tests.iter().map(test).collect::<Vec<_>>().join(" & "))
    }

    pub fn writes(&mut self, body: &Body) {
        for write in &body.writes {
            let place = match write.place {
                Place::Field(field, slot) => match self.staged.iter().position(|&known| known == (field, slot)) {
                    Some(number) => format!("staged{number}[{} - base]", self.level()),
                    None => self.own_element(field, slot),
                },
                Place::Maximum(field, slot) => {
                    let ty = body.ty(write.value);
                    self.helpers.insert(maximum::definition(ty));
                    let (element, value) = (self.own_element(field, slot), self.operand(body, write.value));
                    self.line(format!("bise_raise_{ty}(&{element}, {value});"));
                    continue;
                }
                Place::Stop => {
                    let stops = self.operand(body, write.value);
                    self.line(match self.plan.machine.is_gpu() {
                        true => format!("if ({stops}) break;"),
                        false => format!("stopped[step] = {stops} ? 1 : stopped[step];"),
                    });
                    continue;
                }
                Place::Tile(tile) => self.tile(tile, &self.level(), 0),
                Place::Carry(component) => format!("carry{component}{}", self.carry_suffix),
            };
            let value = self.operand(body, write.value);
            let puts_away = self.kernel.shape.hints.put_away && self.plan.machine.is_gpu();
            let may_go = matches!(write.place, Place::Field(field, _) if self.kernel.may_evict(self.plan, field));
            match puts_away && may_go && body.ty(write.value).is_float() {
                true => self.line(format!("BISE_PUT_AWAY({place}, {value});")),
                false => self.line(format!("{place} = {value};")),
            }
        }
    }
}
