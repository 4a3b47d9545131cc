//! How a stage's pieces run: the order of their values, the form of their loops, and what they tell the caches.

use crate::{Body, Listing, Piece, Share, Streamed, ValueId};
use bise_ir::FieldId;
use std::collections::BTreeMap;

/// What holds for all pieces of a stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    /// The values that are computed once for each column. On a GPU a part's stages share them.
    pub column: Body,
    /// Those of their loads that the CPU starts early for a later column.
    pub prefetched: Vec<ValueId>,
    pub hints: BTreeMap<FieldId, Hint>,
    /// Those that hold before a loop and at a single level, where another thread may have the same elements still to read.
    pub hints_at_ends: BTreeMap<FieldId, Hint>,
    pub streamed: Vec<Streamed>,
}

/// What a GPU's load tells the cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hint {
    LastUse,
    Wide,
    /// The last use of a field that may be written meanwhile. The others go past the coherent cache.
    CoherentLastUse,
}

/// Loads that a GPU's thread makes one level early, so that memory works while it computes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ahead {
    /// They are known at the start of each level, and are no entries of the listing.
    pub loads: Vec<ValueId>,
    /// They are made for the next level after so many of its entries.
    pub after: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loop {
    pub listing: Listing,
    pub form: Form,
    /// For each value, the equal one in [`Setup::column`].
    pub known: Vec<Option<ValueId>>,
    /// The loads that the cache starts for the next level that is not loaded yet, or on the CPU for the next column.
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
    /// A GPU's thread takes a run of levels: its share, if the block has whole columns.
    Walk { share: Option<Share>, unroll: i64, ahead: Ahead },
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
    /// The block's later columns then run in full at once.
    Chunks { width: Width, repeats: bool, hopeful: Listing },
}

/// The points in a vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    Four,
    Float64,
    Float32,
}
