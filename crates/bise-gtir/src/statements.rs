//! Binds a call's arguments to a program's parameters and runs its statements.

use crate::evaluate::{Evaluator, element_type};
use crate::object::{Item, Object, Scope};
use crate::{Call, Dimension, Kind, Offset, Shape, Source, Statement};
use bise_ir::{
    Dim, Field, Node, NodeId, Program, Result, ScalarDecl, ScalarId, Slots, Store, Value, demand, error, refuse, verify,
};

/// A verified program for one call. Its fields are the call's arrays, and its scalars the call's scalars.
pub struct Specialized {
    pub program: Program,
    /// The program is valid for every call with the same arrays in which these uniform nodes have these values.
    pub guards: Vec<(NodeId, Value)>,
}

pub fn specialize(source: &Source, call: &Call) -> Result<Specialized> {
    let mut evaluator = Evaluator::new(source, call);
    let outcome = evaluator.bind().and_then(|scope| evaluator.run(&source.body, &scope));
    outcome.map_err(|fault| match evaluator.line {
        Some(line) => error!("{fault} ({})", source.text(line)),
        None => fault,
    })?;
    verify(&evaluator.program)?;
    demand::check_ranges(&evaluator.program)?;
    Ok(Specialized { program: evaluator.program, guards: evaluator.guards })
}

fn names<'a>(dims: impl Iterator<Item = &'a Dimension>) -> String {
    dims.map(|dim| dim.name.as_str()).collect::<Vec<_>>().join(", ")
}

impl<'a> Evaluator<'a> {
    fn bind(&mut self) -> Result<Scope<'a>> {
        let mut leaves = Vec::new();
        for (name, shape) in self.source.leaves() {
            match shape {
                Shape::Field { dims, dtype } => {
                    self.check_field(&name, dims, dtype)?;
                    leaves.push((Some(self.program.fields.len()), 0));
                    self.declare_field(name)?;
                }
                Shape::Scalar { dtype } => {
                    leaves.push((None, self.program.scalars.len()));
                    self.program.scalars.push(ScalarDecl { name, ty: element_type(dtype)? });
                }
                Shape::Tuple(_) => {}
            }
        }
        for (name, offset) in self.source.offsets.iter().zip(&self.call.offsets) {
            if matches!(offset, Offset::Table(_)) {
                self.declare_field(name.clone())?;
            }
        }
        let overlaps = self.call.overlaps.iter().map(|&(a, b)| (self.call.field_of(a), self.call.field_of(b)));
        self.program.overlaps = overlaps.collect();

        let mut objects = Vec::new();
        for (array, scalar) in leaves {
            objects.push(match array {
                Some(array) => self.field_object(array)?,
                None => Object::Node(self.add(Node::Scalar(ScalarId::new(scalar), self.program.scalars[scalar].ty))),
            });
        }
        let mut scope = Scope::default();
        for &(name, function) in &self.source.functions {
            scope = scope.clone().with(name, self.evaluate(function, &scope)?);
        }
        let objects = &mut objects.into_iter();
        Ok(self.source.parameters.iter().fold(scope, |scope, p| scope.with(p.name, nest(&p.shape, objects))))
    }

    fn check_field(&self, name: &str, dims: &[Dimension], dtype: &str) -> Result<()> {
        let array = self.call.arrays[self.program.fields.len()];
        let given = || array.extents.iter().map(|extent| &extent.dimension);
        let fits = |(a, b): (&Dimension, &Dimension)| a == b || (a.kind, b.kind) == (Kind::Local, Kind::Local);
        if dims.len() != array.extents.len() || !dims.iter().zip(given()).all(fits) {
            refuse!("'{name}' is declared on ({}), but the argument is on ({})", names(dims.iter()), names(given()));
        }
        if array.ty != element_type(dtype)? {
            refuse!("'{name}' is declared as {dtype}, but the argument holds {}", array.ty);
        }
        Ok(())
    }

    fn declare_field(&mut self, mut name: String) -> Result<()> {
        let array = self.call.arrays[self.program.fields.len()];
        let (local, others): (Vec<_>, Vec<_>) = array.extents.iter().partition(|e| e.dimension.kind == Kind::Local);
        let slots = match local[..] {
            [] => Slots::DENSE,
            [extent] if extent.range.start == 0 && !extent.range.is_empty() => {
                Slots { count: u32::try_from(extent.range.end).unwrap_or(u32::MAX), stride: extent.stride }
            }
            [extent] => refuse!("the neighbours of '{name}' must be numbered from 0, not {}", extent.range),
            _ => refuse!("'{name}' has more than one neighbour dimension"),
        };
        let dims = others.iter().map(|e| Ok(Dim { axis: self.axis(&e.dimension)?, range: e.range, stride: e.stride }));
        let dims = dims.collect::<Result<_>>()?;
        while self.program.fields.iter().any(|field| field.name == name) {
            name.push('_');
        }
        self.program.fields.push(Field { name, ty: array.ty, dims, slots });
        Ok(())
    }

    /// A sparse field lacks the neighbours that the table named like its neighbour dimension lacks.
    fn field_object(&mut self, array: usize) -> Result<Object<'a>> {
        let field = self.call.field_of(array);
        let Some(local) = self.call.arrays[array].extents.iter().find(|e| e.dimension.kind == Kind::Local) else {
            return Ok(Object::Node(self.program.load(field, 0)));
        };
        let offset = self.source.offsets.iter().position(|name| *name == local.dimension.name);
        let table = offset.filter(|&offset| matches!(self.call.offsets[offset], Offset::Table(_)));
        let table = table.map(|offset| self.table(offset)).transpose()?;
        let table =
            table.filter(|table| self.program.field(table.field).axes().is_subset(self.program.field(field).axes()));
        let item = |slot| Item {
            value: Object::Node(self.program.load(field, slot)),
            present: table.as_ref().filter(|table| slot < table.count).and_then(|table| self.presence(table, slot)),
        };
        Ok(Object::List((0..local.range.end as u32).map(item).collect()))
    }

    fn run(&mut self, statements: &'a [Statement], scope: &Scope<'a>) -> Result<()> {
        for statement in statements {
            match *statement {
                Statement::If { condition, ref then, ref otherwise } => {
                    let condition = self.evaluate(condition, scope)?.node()?;
                    let taken = if self.decide(condition)?.is_true() { then } else { otherwise };
                    self.run(taken, scope)?;
                }
                Statement::Set { value, domain, target } => {
                    let (domain, target) = (self.evaluate(domain, scope)?, self.evaluate(target, scope)?);
                    let (value, mut stores) = (self.evaluate(value, scope)?, Vec::new());
                    self.assign(&target, &domain, &value, &mut stores)?;
                    demand::resolve_scan_ranges(&mut self.program, &stores)?;
                    if !stores.is_empty() {
                        self.program.statements.push(stores);
                    }
                }
            }
        }
        Ok(())
    }

    fn assign(
        &mut self,
        target: &Object<'a>,
        domain: &Object<'a>,
        value: &Object<'a>,
        stores: &mut Vec<Store>,
    ) -> Result<()> {
        match (target, domain) {
            (Object::Tuple(targets), _) => {
                let values = value.items()?;
                let domains = domain.items().map_or_else(|_| vec![domain.clone(); targets.len()], <[_]>::to_vec);
                if values.len() != targets.len() || domains.len() != targets.len() {
                    refuse!("{} outputs are given {} values on {} domains", targets.len(), values.len(), domains.len());
                }
                (0..targets.len()).try_for_each(|i| self.assign(&targets[i], &domains[i], &values[i], stores))
            }
            (Object::List(slots), _) => slots.iter().enumerate().try_for_each(|(slot, target)| {
                let value = self.stored(Self::item(value, slot, slots.len())?)?;
                self.assign(&target.value, domain, &value, stores)
            }),
            (_, Object::Set(set)) => {
                let ((field, slot), domain, mut value) = (self.target(target)?, set.as_box()?, value.node()?);
                // A static argument has the type of its Python value.
                if self.program.graph.constant(value).is_some() {
                    value = self.add(Node::Cast(self.program.field(field).ty, value));
                }
                if !domain.is_empty() {
                    stores.push(Store { field, slot, domain, value, is_maximum: false });
                }
                Ok(())
            }
            _ => refuse!("expected the domain of an output, found {}", domain.describe()),
        }
    }
}

fn nest<'a>(shape: &Shape, leaves: &mut impl Iterator<Item = Object<'a>>) -> Object<'a> {
    match shape {
        Shape::Tuple(items) => Object::Tuple(items.iter().map(|item| nest(item, leaves)).collect()),
        _ => leaves.next().unwrap_or(Object::Tuple([].into())),
    }
}
