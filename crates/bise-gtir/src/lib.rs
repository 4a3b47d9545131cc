//! The front end: evaluates a GTIR program symbolically, for the arguments of one call, into Bise's graph.
//!
//! Functions, tuples, iterators and neighbour lists exist only here. None of GT4Py's own passes runs.

mod builtins;
mod call;
mod constants;
mod evaluate;
mod neighbours;
mod object;
mod regions;
mod source;
mod statements;

pub use call::{Array, Call, Extent, Offset, Table};
pub use source::{Dimension, Expr, ExprId, Kind, Name, Parameter, Shape, Source, Statement};
pub use statements::{Specialized, specialize};
