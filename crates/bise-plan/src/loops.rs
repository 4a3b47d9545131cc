//! How a stage's pieces run: the order of their values, the form of their loops, and what they tell the caches.

use crate::{Body, Listing, Piece, Share, Streamed, ValueId};
use bise_ir::FieldId;
use std::collections::BTreeMap;

/// What holds for all pieces of a stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    /// The values that are computed once for each column. On a GPU a part's stages share them.
    pub column: Body,
    /// Those of their loads that start early for a later column.
    pub prefetched: Vec<ValueId>,
    pub hints: BTreeMap<FieldId, Hint>,
    pub streamed: Vec<Streamed>,
}

/// What a GPU's load tells the cache. Both go past the coherent one, so nothing may be writing their field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hint {
    LastUse,
    Wide,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loop {
    pub listing: Listing,
    pub form: Form,
    /// For each value, the equal one in [`Setup::column`].
    pub known: Vec<Option<ValueId>>,
    /// The loads that start early for the next level, or on the CPU for the next column.
    pub prefetched: Option<Vec<ValueId>>,
    /// [Shorter code](crate::first_case) that a thread runs until it stops, from where this loop takes over.
    /// On the CPU it runs to its end, and this loop follows if it should have stopped.
    pub first_case: Option<Box<Piece>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Form {
    /// One point after the other.
    #[default]
    Points,
    /// A GPU's thread takes a run of levels: its share, if the block has whole columns. While the block sweeps, it
    /// starts `first_loads` for the first of them.
    Walk { share: Option<Share>, unroll: i64, first_loads: Vec<ValueId> },
    /// A GPU's sweep. Each step waits for the one before, so the `inputs` of `steps` of them are read together first.
    Batches { inputs: Vec<ValueId>, steps: usize },
    /// A turn in a rolling kernel. It may run without the branches for extreme numbers first, since those keep routines
    /// from overlapping.
    Turn { fetches_ahead: bool, speculates: bool },
    /// One loop across columns, which the C compiler vectorises.
    Simd,
    /// Vectors in stretches between branches and calls. With `repeats`, the last one takes some levels again.
    Lanes { width: Width, repeats: bool },
    /// Vectors of levels that follow `hopeful` and skip its branches, and run again in full if one was to be taken.
    Chunks { width: Width, repeats: bool, hopeful: Listing },
}

/// The points in a vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    Four,
    Float64,
    Float32,
}
