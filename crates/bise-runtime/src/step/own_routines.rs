//! Routines whose programs Bise writes itself, each made once for its views' layouts.

use crate::{Engine, Routine, View, engine, lock};
use bise_gtir::Array;
use bise_ir::{Program, verify};
use bise_plan::Schedule;
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

/// Slices at ever new places would each get a program, so after so many the rest are not taken.
const MOST_ROUTINES: usize = 256;

type Key<K> = (K, Vec<Array>, Schedule, engine::Identity);

/// `K` says what a routine does.
pub struct OwnRoutines<K>(Mutex<FxHashMap<Key<K>, Option<Arc<Routine>>>>);

impl<K> Default for OwnRoutines<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Copy + Eq + Hash> OwnRoutines<K> {
    /// There is none if a view lies on another device, or if `write` gives no valid program.
    pub fn find(
        &self,
        kind: K,
        views: &[View],
        engine: &Engine,
        schedule: Schedule,
        write: fn(K, &[Array]) -> Option<Program>,
    ) -> Option<Arc<Routine>> {
        if views.iter().any(|view| view.layout.device != engine.ordinal()) {
            return None;
        }
        let arrays = Vec::from_iter(views.iter().map(|view| view.layout.array.clone()));
        let (mut known, key) = (lock(&self.0), (kind, arrays, schedule, engine.identity()));
        if known.len() >= MOST_ROUTINES && !known.contains_key(&key) {
            return None;
        }
        let new = |(_, arrays, ..): &Key<K>| {
            let program = write(kind, arrays).filter(|program| verify(program).is_ok())?;
            Some(Routine::new(program.into(), engine.clone(), schedule))
        };
        known.entry(key).or_insert_with_key(new).clone()
    }
}
