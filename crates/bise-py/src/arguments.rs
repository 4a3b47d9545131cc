//! Reads a call's arguments. A field is described once, and known by its identity while its array stays as it is.

use crate::fingerprint::Fingerprint;
use crate::raise;
use crate::read_gtir::dimension;
use bise_gtir::{Array, Extent, Offset, Shape, Source, Table};
use bise_ir::{Range, Ty, Value};
use bise_runtime::{Arguments, Layout, View};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyTuple, PyWeakrefMethods, PyWeakrefReference};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard};

type Object<'py> = Bound<'py, PyAny>;

/// What `bise.fields.describe` returns.
#[derive(FromPyObject)]
struct Description<'py> {
    dtype: String,
    /// Dimension, start, stop, and stride in bytes.
    extents: Vec<(Object<'py>, i64, i64, i64)>,
    address: u64,
    device: Option<i32>,
    writable: bool,
    codomain: Option<Object<'py>>,
    skip_value: Option<i64>,
}

#[derive(Default)]
struct Known {
    views: FxHashMap<usize, Entry>,
    /// At this size the entries of dead fields are dropped.
    purge_at: usize,
}

struct Entry {
    reference: Py<PyWeakrefReference>,
    fingerprint: Fingerprint,
    view: View,
    /// No other description has it.
    serial: u64,
    /// The serial of the last [`Trust`] that has checked it.
    trusted_by: u64,
}

/// The fields that a whole step has found unchanged, and does not check again. Only a look gives access to their arrays.
pub struct Trust {
    serial: u64,
    /// So that no other object gets their identities.
    fields: Vec<Py<PyAny>>,
}

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

fn known(py: Python) -> MutexGuard<'static, Known> {
    KNOWN.lock_py_attached(py).unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// It is never zero.
fn new_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Default for Trust {
    fn default() -> Self {
        Self { serial: new_serial(), fields: Vec::new() }
    }
}

impl Entry {
    fn describes(&self, field: &Object, fingerprint: Option<Fingerprint>) -> bool {
        fingerprint == Some(self.fingerprint)
            && self.reference.bind(field.py()).upgrade().is_some_and(|alive| alive.is(field))
    }
}

/// Stands for the field's view, if [`view_of`] has one that still holds.
pub fn serial_of(field: &Object, trust: Option<&mut Trust>) -> Option<u64> {
    let (py, identity) = (field.py(), field.as_ptr() as usize);
    if let Some(trust) = &trust
        && let Some(entry) = known(py).views.get(&identity)
        && entry.trusted_by == trust.serial
    {
        return Some(entry.serial);
    }
    let fingerprint = Fingerprint::of(field);
    let mut known = known(py);
    let entry = known.views.get_mut(&identity).filter(|entry| entry.describes(field, fingerprint))?;
    if let Some(trust) = trust {
        entry.trusted_by = trust.serial;
        trust.fields.push(field.clone().unbind());
    }
    Some(entry.serial)
}

pub struct Reader<'a, 'py> {
    pub source: &'a Source,
    /// `bise.fields.describe`.
    pub describe: &'a Object<'py>,
}

/// An error's text continues the argument's name.
pub fn view_of(field: &Object, describe: &Object) -> Result<View, String> {
    let (py, identity) = (field.py(), field.as_ptr() as usize);
    let fingerprint = Fingerprint::of(field);
    if let Some(entry) = known(py).views.get(&identity).filter(|entry| entry.describes(field, fingerprint)) {
        return Ok(entry.view.clone());
    }
    let description = describe.call1((field,)).and_then(|description| description.extract());
    let view = new_view(description.map_err(|fault| fault.value(py).to_string())?)?;
    if let Some(fingerprint) = fingerprint
        && let Ok(reference) = PyWeakrefReference::new(field)
    {
        let mut known = known(py);
        if known.views.len() >= known.purge_at {
            known.views.retain(|_, entry| entry.reference.bind(py).upgrade().is_some());
            known.purge_at = 2 * known.views.len() + 256;
        }
        let reference = reference.unbind();
        let entry = Entry { reference, fingerprint, view: view.clone(), serial: new_serial(), trusted_by: 0 };
        known.views.insert(identity, entry);
    }
    Ok(view)
}

fn new_view(given: Description) -> Result<View, String> {
    let ty = Ty::from_name(&given.dtype).ok_or_else(|| format!("holds {}, which is not supported", given.dtype))?;
    let dimension = |object| dimension(object).map_err(|fault| format!("has a bad dimension: {fault}"));
    let mut extents = Vec::new();
    for &(ref along, start, end, stride) in &given.extents {
        let (range, bytes) = (Range::new(start, end), ty.bytes() as i64);
        if stride % bytes != 0 && range.len() > 1 {
            return Err(format!("is not aligned: it has a stride of {stride} bytes between {bytes}-byte elements"));
        }
        extents.push(Extent { dimension: dimension(along)?, range, stride: stride / bytes });
    }
    let codomain = given.codomain.as_ref().map(dimension).transpose()?;
    let array = Array { ty, extents, table: codomain.map(|codomain| Table { codomain, skip_value: given.skip_value }) };
    View::new(Layout { array, device: given.device, writable: given.writable }, given.address).map_err(|fault| fault.0)
}

pub fn scalar(object: &Object, ty: Ty) -> Option<Value> {
    if ty.is_float() {
        return object.extract().ok().map(|number| Value::from_float(ty, number));
    }
    // Reading 128 bits takes several calls of Python's.
    let number = (object.extract::<i64>().map(i128::from).or_else(|_| object.extract::<i128>()))
        .or_else(|_| object.extract::<bool>().map(i128::from))
        .ok()?;
    let (lowest, highest) = if ty == Ty::Bool { (0, 1) } else { ty.limits() };
    (lowest..=highest).contains(&number).then(|| Value::from_int(ty, number))
}

impl<'py> Reader<'_, 'py> {
    /// `entries` are the offset provider's, one for each of the program's offsets.
    pub fn read(&self, given: &[Object<'py>], entries: &[Option<Object<'py>>]) -> PyResult<Arguments> {
        let fault = |cause: String| raise(format!("{}: {cause}", self.source.name));
        if given.len() != self.source.parameters.len() {
            return Err(fault(format!("takes {} arguments, not {}", self.source.parameters.len(), given.len())));
        }
        let (views, scalars) = (Vec::with_capacity(given.len() + entries.len()), Vec::with_capacity(given.len()));
        let mut arguments = Arguments { views, scalars, offsets: Vec::with_capacity(entries.len()) };
        for (parameter, object) in self.source.parameters.iter().zip(given) {
            let read = self.leaves(&parameter.shape, object, &mut arguments);
            read.map_err(|cause| fault(format!("'{}' {cause}", self.source.text(parameter.name))))?;
        }
        for (name, entry) in self.source.offsets.iter().zip(entries) {
            let offset = self.offset(entry.clone(), &mut arguments.views);
            arguments.offsets.push(offset.map_err(|cause| fault(format!("the offset '{name}' {cause}")))?);
        }
        Ok(arguments)
    }

    /// A table joins `views`.
    pub fn offset(&self, entry: Option<Object<'py>>, views: &mut Vec<View>) -> Result<Offset, String> {
        let Some(entry) = entry else { return Ok(Offset::Missing) };
        match view_of(&entry, self.describe) {
            Ok(view) => views.push(view),
            Err(cause) => return dimension(&entry).map(Offset::Cartesian).map_err(|_| cause),
        }
        Ok(Offset::Table(views.len() - 1))
    }

    fn leaves(&self, shape: &Shape, object: &Object<'py>, arguments: &mut Arguments) -> Result<(), String> {
        match shape {
            Shape::Field { .. } => arguments.views.push(view_of(object, self.describe)?),
            Shape::Scalar { dtype } => {
                let value = Ty::from_name(dtype).and_then(|ty| scalar(object, ty));
                let shown = || object.repr().map(|text| text.to_string()).unwrap_or_default();
                arguments.scalars.push(value.ok_or_else(|| format!("is declared as {dtype}, but is {:.80}", shown()))?);
            }
            Shape::Tuple(shapes) => {
                let items = object.cast::<PyTuple>().ok().filter(|items| items.len() == shapes.len());
                let items = items.ok_or_else(|| format!("must be a tuple of {}", shapes.len()))?;
                shapes.iter().zip(items).try_for_each(|(shape, item)| self.leaves(shape, &item, arguments))?;
            }
        }
        Ok(())
    }
}
