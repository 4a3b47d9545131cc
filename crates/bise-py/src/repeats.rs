//! Knows a program's call again by its fields' descriptions and its scalars, and keeps what was worked out for it.

use crate::arguments::{Trust, scalar, serial_of};
use bise_gtir::{Shape, Source};
use bise_ir::{Ty, Value};
use bise_runtime::{Arguments, Mode, Variant};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Object<'py> = Bound<'py, PyAny>;

/// A program keeps so many calls. Then it starts anew.
const MOST_CALLS: usize = 128;

/// A call that is ready to be run or recorded. It keeps no memory alive.
pub struct Prepared {
    pub arguments: Arguments,
    pub variant: Arc<Variant>,
}

pub struct Repeats {
    parameters: Vec<Kind>,
    calls: Mutex<FxHashMap<Key, Arc<Prepared>>>,
}

/// All that a [`Prepared`] depends on.
#[derive(PartialEq, Eq, Hash)]
pub struct Key(Vec<u64>);

enum Kind {
    Field,
    Scalar(Option<Ty>),
    Tuple(Vec<Kind>),
}

/// A call as Python gives it.
pub struct Given<'a, 'py> {
    pub values: &'a Bound<'py, PyTuple>,
    /// The offset provider's, one for each of the program's offsets.
    pub entries: &'a [Option<Object<'py>>],
    pub device: i32,
    pub mode: Mode,
}

impl Kind {
    fn of(shape: &Shape) -> Self {
        match shape {
            Shape::Field { .. } => Self::Field,
            Shape::Scalar { dtype } => Self::Scalar(Ty::from_name(dtype)),
            Shape::Tuple(shapes) => Self::Tuple(shapes.iter().map(Self::of).collect()),
        }
    }
}

impl Repeats {
    pub fn new(source: &Source) -> Self {
        let parameters = source.parameters.iter().map(|parameter| Kind::of(&parameter.shape)).collect();
        Self { parameters, calls: Mutex::default() }
    }

    /// A call has none if it is wrong, or if one of its fields is new or has changed.
    pub fn key(&self, given: &Given, mut trust: Option<&mut Trust>) -> Option<Key> {
        let mut words = Vec::with_capacity(2 + self.parameters.len() + given.entries.len());
        words.extend([given.device as u64, given.mode as u64]);
        add_words(&self.parameters, given.values, &mut trust, &mut words)?;
        for entry in given.entries {
            words.push(entry.as_ref().map_or(Some(0), |table| serial_of(table, trust.as_deref_mut()))?);
        }
        Some(Key(words))
    }

    pub fn find(&self, py: Python, key: &Key) -> Option<Arc<Prepared>> {
        self.calls(py).get(key).cloned()
    }

    pub fn keep(&self, py: Python, key: Key, prepared: Arc<Prepared>) {
        let mut calls = self.calls(py);
        if calls.len() >= MOST_CALLS {
            calls.clear();
        }
        calls.insert(key, prepared);
    }

    fn calls(&self, py: Python) -> MutexGuard<'_, FxHashMap<Key, Arc<Prepared>>> {
        self.calls.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

fn add_words(
    kinds: &[Kind],
    values: &Bound<PyTuple>,
    trust: &mut Option<&mut Trust>,
    words: &mut Vec<u64>,
) -> Option<()> {
    if kinds.len() != values.len() {
        return None;
    }
    for (kind, value) in kinds.iter().zip(values.iter_borrowed()) {
        match kind {
            Kind::Field => words.push(serial_of(&value, trust.as_deref_mut())?),
            Kind::Scalar(ty) => words.push(scalar(&value, (*ty)?).map(Value::bits)?),
            Kind::Tuple(kinds) => add_words(kinds, &*value.cast().ok()?, trust, words)?,
        }
    }
    Some(())
}
