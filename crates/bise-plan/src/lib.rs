//! The planner: decides which kernels compute a program. [`plan`] in `pipeline.rs` lists its passes.

mod body;
mod cost;
mod drop_unchanged;
mod fuse_statements;
mod group_roots;
mod hazards;
mod inline_gathers;
mod keep_values;
mod kernel;
mod listing;
mod lower;
mod phase;
mod pipeline;
mod print;
mod schedule;
mod scratch;
mod shape;
mod split_regions;
mod tiles;

pub use body::{Body, Inst, Place, TileId, ValueId, Write};
pub use kernel::{Kernel, Part, Piece, Plan, Sweep};
pub use listing::{Listing, Step};
pub use pipeline::plan;
pub use schedule::{Schedule, Target};
pub use shape::{Blocks, Shape};
