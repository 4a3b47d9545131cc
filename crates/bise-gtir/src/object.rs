//! What a GTIR expression evaluates to. A field and its value at a point are the same thing: a node.

use crate::{ExprId, Name};
use bise_ir::{Axis, NodeId, Range, Result, refuse};
use std::rc::Rc;

#[derive(Clone)]
pub enum Object<'a> {
    Node(NodeId),
    Tuple(Rc<[Object<'a>]>),
    /// One value for each neighbour.
    List(Rc<[Item<'a>]>),
    /// The same value for each neighbour, however many there are.
    Repeated(Rc<Object<'a>>),
    /// A field, and the steps from the current point to where it is read.
    Iterator(Rc<Object<'a>>, Rc<[Step]>),
    Closure {
        parameters: &'a [Name],
        body: ExprId,
        scope: Scope<'a>,
    },
    Builtin(&'a str),
    /// A builtin such as `reduce`, after its first list of arguments.
    Partial(&'a str, Rc<[Object<'a>]>),
    Offset(usize),
    CartesianOffset {
        from: Axis,
        to: Axis,
    },
    Axis(Axis),
    /// A neighbour dimension, or a range on one.
    Local,
    Infinity {
        positive: bool,
    },
    Set(Rc<Set>),
}

#[derive(Clone)]
pub struct Item<'a> {
    pub value: Object<'a>,
    /// Where the neighbour exists, if it may be missing.
    pub present: Option<NodeId>,
}

#[derive(Clone, Copy)]
pub enum Step {
    Shift { axis: Axis, by: i64 },
    To { axis: Axis, index: NodeId },
}

/// A set of points.
pub enum Set {
    Range(Axis, Range),
    All(Vec<Rc<Set>>),
    Any(Vec<Rc<Set>>),
}

#[derive(Clone, Default)]
pub struct Scope<'a>(Option<Rc<(Name, Object<'a>, Scope<'a>)>>);

impl<'a> Scope<'a> {
    pub fn with(self, name: Name, object: Object<'a>) -> Self {
        Self(Some(Rc::new((name, object, self))))
    }

    pub fn get(&self, wanted: Name) -> Option<&Object<'a>> {
        let mut scope = self;
        while let Some((name, object, outer)) = scope.0.as_deref() {
            if *name == wanted {
                return Some(object);
            }
            scope = outer;
        }
        None
    }
}

impl<'a> Object<'a> {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Node(_) => "a value",
            Self::Tuple(_) => "a tuple",
            Self::List(_) | Self::Repeated(_) => "a list of neighbours",
            Self::Iterator(..) => "an iterator",
            Self::Closure { .. } | Self::Builtin(_) | Self::Partial(..) => "a function",
            Self::Offset(_) | Self::CartesianOffset { .. } => "an offset",
            Self::Axis(_) => "a dimension",
            Self::Local => "a neighbour dimension",
            Self::Infinity { .. } => "an infinite bound",
            Self::Set(_) => "a domain",
        }
    }

    pub fn node(&self) -> Result<NodeId> {
        let Self::Node(id) = self else { refuse!("expected a value, found {}", self.describe()) };
        Ok(*id)
    }

    pub fn axis(&self) -> Result<Axis> {
        let Self::Axis(axis) = self else { refuse!("expected a dimension, found {}", self.describe()) };
        Ok(*axis)
    }

    pub fn items(&self) -> Result<&[Self]> {
        let Self::Tuple(items) = self else { refuse!("expected a tuple, found {}", self.describe()) };
        Ok(items)
    }

    pub fn iterator(field: Self) -> Self {
        Self::Iterator(Rc::new(field), Rc::new([]))
    }

    /// The same tuples and lists around other nodes.
    pub fn map_nodes(&self, new: &mut impl FnMut(NodeId) -> Result<NodeId>) -> Result<Self> {
        Ok(match self {
            Self::Tuple(items) => Self::Tuple(items.iter().map(|item| item.map_nodes(new)).collect::<Result<_>>()?),
            Self::Repeated(value) => Self::Repeated(Rc::new(value.map_nodes(new)?)),
            Self::List(items) => {
                let item = |item: &Item<'a>| {
                    Ok(Item { value: item.value.map_nodes(new)?, present: item.present.map(&mut *new).transpose()? })
                };
                Self::List(items.iter().map(item).collect::<Result<_>>()?)
            }
            other => Self::Node(new(other.node()?)?),
        })
    }

    /// The nodes in the order in which [`Self::map_nodes`] visits them.
    pub fn nodes(&self) -> Result<Vec<NodeId>> {
        let mut nodes = Vec::new();
        self.map_nodes(&mut |id| {
            nodes.push(id);
            Ok(id)
        })?;
        Ok(nodes)
    }
}
