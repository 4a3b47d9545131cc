//! Evaluates expressions: symbols, functions and their application.

use crate::object::{Object, Scope};
use crate::{Call, Dimension, Expr, ExprId, Kind, Name, Source};
use bise_ir::{Axis, AxisDecl, MAX_AXES, Node, NodeId, Program, Result, Ty, Uniforms, Value, error, refuse};

/// Deeper expressions are refused. The compiler's thread has the stack for this many.
const MAX_DEPTH: usize = 100_000;

pub struct Evaluator<'a> {
    pub source: &'a Source,
    pub call: &'a Call<'a>,
    pub program: Program,
    /// The uniform nodes whose values the program depends on.
    pub guards: Vec<(NodeId, Value)>,
    pub line: Option<Name>,
    depth: usize,
}

pub fn element_type(dtype: &str) -> Result<Ty> {
    Ty::from_name(dtype).ok_or_else(|| error!("the element type '{dtype}' is not supported"))
}

impl<'a> Evaluator<'a> {
    pub fn new(source: &'a Source, call: &'a Call<'a>) -> Self {
        let program = Program { name: source.name.clone(), ..Program::default() };
        Self { source, call, program, guards: Vec::new(), line: None, depth: 0 }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.program.graph.add(node)
    }

    pub fn integer(&mut self, ty: Ty, value: i64) -> NodeId {
        self.add(Node::Const(Value::from_int(ty, value.into())))
    }

    pub fn axis(&mut self, dimension: &Dimension) -> Result<Axis> {
        let axis = AxisDecl { name: dimension.axis_name().to_owned(), vertical: dimension.kind == Kind::Vertical };
        let axes = &mut self.program.axes;
        if let Some(known) = axes.iter().position(|known| *known == axis) {
            return Ok(Axis::new(known));
        }
        if axes.len() == MAX_AXES {
            refuse!("a program can use at most {MAX_AXES} dimensions, besides neighbour dimensions");
        }
        axes.push(axis);
        Ok(Axis::new(axes.len() - 1))
    }

    /// The value of a scalar expression in this call. The program is then valid for that value only.
    pub fn decide(&mut self, id: NodeId) -> Result<Value> {
        if let Some(value) = self.program.graph.constant(id) {
            return Ok(value);
        }
        let values = Uniforms::new(&self.program.graph, &[id]).evaluate(|scalar| self.call.scalars[scalar.index()]);
        let Some(&[value]) = values.as_deref() else {
            refuse!("a bound or a condition must be a scalar that is known when the program is called")
        };
        if !self.guards.contains(&(id, value)) {
            self.guards.push((id, value));
        }
        Ok(value)
    }

    pub fn evaluate(&mut self, expr: ExprId, scope: &Scope<'a>) -> Result<Object<'a>> {
        Ok(match &self.source.exprs[expr.0 as usize] {
            Expr::Symbol(name) => scope.get(*name).cloned().unwrap_or(Object::Builtin(self.source.text(*name))),
            Expr::Literal { text, dtype } => {
                let value = Value::parse(element_type(dtype)?, text);
                Object::Node(self.add(Node::Const(value.ok_or_else(|| error!("'{text}' is not a {dtype}"))?)))
            }
            &Expr::Infinity { positive } => Object::Infinity { positive },
            &Expr::Offset(offset) => Object::Offset(offset),
            &Expr::Distance(distance) => Object::Node(self.integer(Ty::I64, distance)),
            Expr::Axis(dimension) if dimension.kind == Kind::Local => Object::Local,
            Expr::Axis(dimension) => Object::Axis(self.axis(dimension)?),
            Expr::CartesianOffset { from, to } => {
                Object::CartesianOffset { from: self.axis(from)?, to: self.axis(to)? }
            }
            Expr::Lambda { parameters, body } => Object::Closure { parameters, body: *body, scope: scope.clone() },
            Expr::Call { function, arguments, line } => {
                self.depth += 1;
                if self.depth > MAX_DEPTH {
                    refuse!("expressions are nested more than {MAX_DEPTH} deep");
                }
                let outer = self.line;
                self.set_line(line.or(outer));
                // After an error the line stays, for the message.
                let result = self.evaluate_call(*function, arguments, scope)?;
                self.set_line(outer);
                self.depth -= 1;
                result
            }
        })
    }

    fn set_line(&mut self, line: Option<Name>) {
        if line != self.line {
            self.line = line;
            self.program.graph.set_origin(line.map(|line| self.source.text(line)));
        }
    }

    fn evaluate_call(&mut self, function: ExprId, arguments: &[ExprId], scope: &Scope<'a>) -> Result<Object<'a>> {
        let function = self.evaluate(function, scope)?;
        if let (Object::Builtin("if_"), &[condition, then, otherwise]) = (&function, arguments) {
            let condition = self.evaluate(condition, scope)?.node()?;
            if self.program.graph.is_uniform(condition) {
                let taken = if self.decide(condition)?.is_true() { then } else { otherwise };
                return self.evaluate(taken, scope);
            }
            let (then, otherwise) = (self.evaluate(then, scope)?, self.evaluate(otherwise, scope)?);
            return self.select(condition, &then, &otherwise);
        }
        let arguments = arguments.iter().map(|&argument| self.evaluate(argument, scope)).collect::<Result<Vec<_>>>()?;
        self.apply(&function, &arguments)
    }

    pub fn apply(&mut self, function: &Object<'a>, arguments: &[Object<'a>]) -> Result<Object<'a>> {
        match function {
            Object::Closure { parameters, body, scope } => {
                if parameters.len() != arguments.len() {
                    refuse!("a function of {} parameters is given {} arguments", parameters.len(), arguments.len());
                }
                let bindings = parameters.iter().zip(arguments);
                let scope = bindings.fold(scope.clone(), |scope, (&name, argument)| scope.with(name, argument.clone()));
                self.evaluate(*body, &scope)
            }
            Object::Builtin(name) => self.builtin(name, arguments),
            Object::Partial(name, first) => self.partial(name, first, arguments),
            other => refuse!("{} cannot be called", other.describe()),
        }
    }
}
