//! Reads the text form of a program. `docs/architecture.md` shows it; `#` starts a comment and commas are spaces.
//!
//! A field without strides is laid out with its first axis fastest. A comment `#@ file.py:12` gives the source line of
//! the nodes from there on.

use crate::{
    Axis, AxisDecl, BinaryOp, Dim, Field, FieldId, MAX_AXES, Node, NodeId, Program, Range, Result, ScalarDecl,
    ScalarId, Scan, ScanId, Slots, Store, Ty, UnaryOp, Value, error, refuse, verify,
};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// ICON4Py's largest programs have tens of kilobytes, and under a hundred arguments.
const MOST_BYTES: usize = 16 << 20;
/// Fields and scalars are looked up by a walk through them all, here and in later passes.
const MOST_ARGUMENTS: usize = 4096;

pub fn parse(text: &str) -> Result<Program> {
    if text.len() > MOST_BYTES {
        refuse!("the program has {} bytes, and the limit is {} MiB", text.len(), MOST_BYTES >> 20);
    }
    let mut parser = Parser::default();
    for (number, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        if let Some((_, place)) = line.split_once("#@") {
            parser.program.graph.set_origin(Some(place.trim()).filter(|place| !place.is_empty()));
        }
        let line = line.split('#').next().unwrap_or_default().replace(',', " ").replace('[', " [ ").replace(']', " ] ");
        parser.words = line.split_whitespace().map(str::to_owned).collect();
        if !parser.words.is_empty() {
            parser.line().map_err(|fault| error!("line {}: {fault}", number + 1))?;
        }
    }
    parser.program.graph.set_origin(None);
    verify(&parser.program)?;
    Ok(parser.program)
}

#[derive(Default)]
struct Parser {
    program: Program,
    nodes: FxHashMap<String, NodeId>,
    scans: FxHashMap<String, ScanId>,
    words: VecDeque<String>,
}

impl Parser {
    fn word(&mut self) -> Result<String> {
        self.words.pop_front().ok_or_else(|| error!("the line ends too early"))
    }

    fn accept(&mut self, word: &str) -> bool {
        let found = self.words.front().is_some_and(|next| next == word);
        if found {
            self.words.pop_front();
        }
        found
    }

    fn take<T>(&mut self, what: &str, read: impl FnOnce(&Self, &str) -> Option<T>) -> Result<T> {
        let word = self.word()?;
        read(self, &word).ok_or_else(|| error!("expected {what}, found '{word}'"))
    }

    fn expect(&mut self, expected: &str) -> Result<()> {
        self.take(&format!("'{expected}'"), |_, word| (word == expected).then_some(()))
    }

    fn integer(&mut self) -> Result<i64> {
        self.take("an integer", |_, word| word.parse::<i32>().ok().map(i64::from))
    }

    /// A slot or component, which is zero if left out.
    fn position(&mut self) -> u32 {
        let number = self.words.front().and_then(|word| word.parse().ok());
        number.inspect(|_| drop(self.words.pop_front())).unwrap_or(0)
    }

    fn stride(&mut self) -> Option<i64> {
        let stride = self.words.front()?.strip_prefix('*')?.parse().ok()?;
        self.words.pop_front();
        Some(stride)
    }

    fn range(&mut self) -> Result<Range> {
        self.take("a range", |_, word| {
            let (start, end) = word.split_once("..")?;
            Some(Range::new(start.parse::<i32>().ok()?.into(), end.parse::<i32>().ok()?.into()))
        })
    }

    fn ty(&mut self) -> Result<Ty> {
        self.take("a type", |_, word| Ty::from_name(word))
    }

    fn axis(&mut self) -> Result<Axis> {
        self.take("an axis", |p, word| p.program.axes.iter().position(|axis| axis.name == word).map(Axis::new))
    }

    fn field(&mut self) -> Result<FieldId> {
        self.take("a field", |p, word| p.program.fields.iter().position(|field| field.name == word).map(FieldId::new))
    }

    fn node(&mut self) -> Result<NodeId> {
        self.take("an earlier value", |p, word| p.nodes.get(word).copied())
    }

    /// The dimensions in brackets, and the stride that would come next.
    fn dims(&mut self) -> Result<(Vec<Dim>, i64)> {
        self.expect("[")?;
        let (mut dims, mut dense) = (Vec::new(), 1i64);
        while !self.accept("]") {
            let (axis, range) = (self.axis()?, self.range()?);
            dims.push(Dim { axis, range, stride: self.stride().unwrap_or(dense) });
            dense = dense.saturating_mul(range.len());
        }
        Ok((dims, dense))
    }

    fn line(&mut self) -> Result<()> {
        match self.word()?.as_str() {
            "program" => self.program.name = self.word()?,
            "axis" if self.program.axes.len() == MAX_AXES => refuse!("there are more than {MAX_AXES} axes"),
            "axis" => {
                let axis = AxisDecl { name: self.word()?, vertical: self.accept("vertical") };
                self.program.axes.push(axis);
            }
            "field" | "scalar" if self.program.fields.len() + self.program.scalars.len() == MOST_ARGUMENTS => {
                refuse!("there are more than {MOST_ARGUMENTS} fields and scalars")
            }
            "field" => {
                let (name, ty, (dims, dense)) = (self.word()?, self.ty()?, self.dims()?);
                let slots = match self.accept("slots") {
                    true => Slots { count: self.position(), stride: self.stride().unwrap_or(dense) },
                    false => Slots::DENSE,
                };
                self.program.fields.push(Field { name, ty, dims, slots });
            }
            "scalar" => {
                let scalar = ScalarDecl { name: self.word()?, ty: self.ty()? };
                self.program.scalars.push(scalar);
            }
            "overlap" => {
                let pair = (self.field()?, self.field()?);
                self.program.overlaps.push(pair);
            }
            "scan" => self.scan()?,
            "statement" => self.program.statements.push(Vec::new()),
            verb @ ("store" | "maximum") => {
                let (field, slot) = (self.field()?, self.position());
                let domain = self.dims()?.0.iter().map(|dim| (dim.axis, dim.range)).collect();
                let store = Store { field, slot, domain, value: self.node()?, is_maximum: verb == "maximum" };
                self.program.statements.last_mut().ok_or_else(|| error!("a store needs a statement"))?.push(store);
            }
            name if name.starts_with('%') => {
                self.expect("=")?;
                let node = self.definition()?;
                self.nodes.insert(name.to_owned(), self.program.graph.add(node));
            }
            word => refuse!("a line cannot start with '{word}'"),
        }
        self.words.front().map_or(Ok(()), |word| Err(error!("'{word}' is left over")))
    }

    fn scan(&mut self) -> Result<()> {
        let (name, axis, range) = (self.word()?, self.axis()?, self.range()?);
        let forward = self.accept("forward") || self.expect("backward").map(|()| false)?;
        self.expect("from")?;
        let mut inits = Vec::new();
        while !self.accept("step") {
            inits.push(self.node()?);
        }
        let steps = inits.iter().map(|_| self.node()).collect::<Result<_>>()?;
        self.scans.insert(name, self.program.graph.add_scan(Scan { axis, forward, range, inits, steps }));
        Ok(())
    }

    fn definition(&mut self) -> Result<Node> {
        Ok(match self.word()?.as_str() {
            "const" => {
                let ty = self.ty()?;
                Node::Const(self.take("a number", |_, word| Value::parse(ty, word))?)
            }
            "scalar" => self.take("a scalar", |p, word| {
                let found = p.program.scalars.iter().position(|scalar| scalar.name == word)?;
                Some(Node::Scalar(ScalarId::new(found), p.program.scalars[found].ty))
            })?,
            "load" => {
                let (field, slot) = (self.field()?, self.position());
                Node::load(field, self.program.field(field), slot)
            }
            "index" => Node::Index(self.axis()?),
            "cast" => Node::Cast(self.ty()?, self.node()?),
            "select" => Node::Select(self.node()?, self.node()?, self.node()?),
            "shift" => Node::Shift { axis: self.axis()?, by: self.integer()?, operand: self.node()? },
            "at" => Node::At { axis: self.axis()?, index: self.node()?, operand: self.node()? },
            "region" => {
                Node::Region { axis: self.axis()?, bound: self.integer()?, below: self.node()?, above: self.node()? }
            }
            "carry" => Node::Carry(self.position(), self.ty()?),
            "state" => {
                let (scan, component) = (self.take("a scan", |p, word| p.scans.get(word).copied())?, self.position());
                if component as usize >= self.program.graph.scan(scan).inits.len() {
                    refuse!("the scan has no component {component}");
                }
                Node::Scan(scan, component)
            }
            name => match (UnaryOp::from_name(name), BinaryOp::from_name(name)) {
                (Some(op), _) => Node::Unary(op, self.node()?),
                (_, Some(op)) => Node::Binary(op, self.node()?, self.node()?),
                _ => refuse!("'{name}' is not an operation"),
            },
        })
    }
}
