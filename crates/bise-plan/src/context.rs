//! What the passes that lower a phase are given, and what they ask for when they cannot go on.

use crate::{Machine, Schedule};
use bise_ir::{NodeId, Patch, Program, Store, demand};
use std::collections::BTreeSet;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub program: &'a Program,
    pub supports: &'a demand::Supports,
    pub stores: &'a [Store],
    /// What the stores read.
    pub needed: &'a [Patch],
    pub machine: &'a Machine,
    pub schedule: Schedule,
}

/// What must be read from a copy before a phase can be lowered.
#[derive(Default)]
pub struct Copies {
    pub in_scratch: BTreeSet<NodeId>,
    pub in_tiles: BTreeSet<NodeId>,
}
