//! A GTIR program as GT4Py hands it over, in flat tables so that depth costs no stack.
//!
//! Saved calls hold these types, so a change to them needs a new format number in `bise/checking/recording.py`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Horizontal,
    Vertical,
    /// A neighbour dimension.
    Local,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dimension {
    pub name: String,
    pub kind: Kind,
}

/// An index into [`Source::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(pub u32);

/// An index into [`Source::exprs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExprId(pub u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expr {
    Symbol(Name),
    Literal {
        text: String,
        dtype: String,
    },
    Infinity {
        positive: bool,
    },
    /// An index into [`Source::offsets`].
    Offset(usize),
    Distance(i64),
    Axis(Dimension),
    CartesianOffset {
        from: Dimension,
        to: Dimension,
    },
    Lambda {
        parameters: Vec<Name>,
        body: ExprId,
    },
    /// `line` is the user's file and line.
    Call {
        function: ExprId,
        arguments: Vec<ExprId>,
        line: Option<Name>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Statement {
    Set { value: ExprId, domain: ExprId, target: ExprId },
    If { condition: ExprId, then: Vec<Statement>, otherwise: Vec<Statement> },
}

/// A parameter's type. Element types go by NumPy's names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shape {
    Field { dims: Vec<Dimension>, dtype: String },
    Scalar { dtype: String },
    Tuple(Vec<Shape>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: Name,
    pub shape: Shape,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub names: Vec<String>,
    pub exprs: Vec<Expr>,
    pub functions: Vec<(Name, ExprId)>,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
    /// The offsets that the program names, and the neighbour dimensions of its sparse fields.
    pub offsets: Vec<String>,
    pub scan_axis: Option<Dimension>,
}

impl Dimension {
    /// A staggered dimension and its base never meet in one field, so they share an axis.
    pub fn axis_name(&self) -> &str {
        self.name.strip_prefix("_Staggered").unwrap_or(&self.name)
    }
}

impl Source {
    /// Whether every index is inside its table, and each expression comes after its parts.
    pub fn is_well_formed(&self) -> bool {
        fn roots_exist(statements: &[Statement], exists: &impl Fn(&ExprId) -> bool) -> bool {
            statements.iter().all(|statement| match statement {
                Statement::Set { value, domain, target } => [value, domain, target].into_iter().all(exists),
                Statement::If { condition, then, otherwise } => {
                    exists(condition) && roots_exist(then, exists) && roots_exist(otherwise, exists)
                }
            })
        }
        let is_named = |name: &Name| (name.0 as usize) < self.names.len();
        let exists = |id: &ExprId| (id.0 as usize) < self.exprs.len();
        let is_sound = |(expr, own): (&Expr, u32)| match expr {
            Expr::Symbol(name) => is_named(name),
            Expr::Offset(offset) => *offset < self.offsets.len(),
            Expr::Lambda { parameters, body } => parameters.iter().all(is_named) && body.0 < own,
            Expr::Call { function, arguments, line } => {
                line.iter().all(is_named) && arguments.iter().chain([function]).all(|part| part.0 < own)
            }
            _ => true,
        };
        self.exprs.iter().zip(0..).all(is_sound)
            && self.functions.iter().all(|(name, function)| is_named(name) && exists(function))
            && self.parameters.iter().all(|parameter| is_named(&parameter.name))
            && roots_exist(&self.body, &exists)
    }

    pub fn text(&self, name: Name) -> &str {
        &self.names[name.0 as usize]
    }

    /// The fields and scalars among the parameters, tuples flattened, each with a name such as `out_1`.
    pub fn leaves(&self) -> Vec<(String, &Shape)> {
        fn collect<'a>(name: String, shape: &'a Shape, leaves: &mut Vec<(String, &'a Shape)>) {
            match shape {
                Shape::Tuple(items) => {
                    items.iter().enumerate().for_each(|(i, item)| collect(format!("{name}_{i}"), item, leaves));
                }
                leaf => leaves.push((name, leaf)),
            }
        }
        let mut leaves = Vec::new();
        self.parameters.iter().for_each(|p| collect(self.text(p.name).to_owned(), &p.shape, &mut leaves));
        leaves
    }
}
