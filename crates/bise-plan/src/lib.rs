//! The planner: decides which kernels compute a program. [`plan`] in `pipeline.rs` lists its passes.

mod alternatives;
mod body;
mod column_values;
mod cost;
mod drop_unchanged;
mod fuse_statements;
mod group_roots;
mod hazards;
mod inline_gathers;
mod keep_values;
mod kernel;
mod limit_copies;
mod listing;
mod lower;
mod phase;
mod pipeline;
mod print;
mod registers;
mod schedule;
mod scratch;
mod separate_light;
mod shape;
mod shares;
mod split_regions;
mod streams;
mod tiles;

pub use alternatives::alternatives;
pub use body::{Body, Inst, Place, TileId, ValueId, Write};
pub use column_values::ColumnValues;
pub use kernel::{Kernel, Part, Piece, Plan, Sweep};
pub use listing::{Listing, Step};
pub use pipeline::plan;
pub use schedule::{Schedule, Target};
pub use shape::{Blocks, Shape};
pub use shares::Share;
