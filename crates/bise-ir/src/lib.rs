//! Bise's intermediate representation: a pure, hash-consed graph of fields, and programs that store them.
//!
//! Every bound, range and stride in a [`Program`] is a concrete number: a program is built for one call.

pub mod bytes;
pub mod demand;
mod domain;
mod error;
pub mod footprint;
mod graph;
mod index_check;
pub mod interpret;
mod ops;
mod parse;
pub mod power;
mod print;
mod program;
mod uniform;
mod value;
mod verify;

pub use domain::{Axis, AxisSet, Domain, MAX_AXES, Range};
pub use error::{Error, Result};
pub use footprint::{Footprint, Patch};
pub use graph::{Graph, Node, NodeId, Scan, ScanId};
pub use index_check::IndexCheck;
pub use ops::{BinaryOp, UnaryOp};
pub use parse::parse;
pub use program::{AxisDecl, Dim, Field, FieldId, Program, ScalarDecl, ScalarId, Slots, Store};
pub use uniform::Uniforms;
pub use value::{Ty, Value};
pub use verify::{misused_maximum, verify};

/// Defines an enum whose variants have names.
#[macro_export]
macro_rules! named {
    ($(#[$more:meta])* $kind:ident { $($(#[$own:meta])* $variant:ident $name:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $(#[$more])*
        pub enum $kind { $($(#[$own])* $variant),* }

        impl $kind {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

/// Defines a typed index into a table.
#[macro_export]
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
