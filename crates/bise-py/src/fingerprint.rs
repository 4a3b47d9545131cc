//! Tells quickly whether a field's array is still as it was described.
//!
//! A field is frozen, but a NumPy array can be made read-only, reshaped or moved in place. Asking Python for all that
//! would take longer than the rest of a call, so it is read from the array's C struct.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};
use pyo3::{ffi, intern};
use rustc_hash::FxBuildHasher;
use std::ffi::c_int;
use std::hash::BuildHasher;
use std::ptr::null_mut;

/// The start of `PyArrayObject_fields`, which is part of NumPy's binary interface.
#[repr(C)]
struct NumpyArray {
    head: ffi::PyObject,
    data: usize,
    rank: c_int,
    shape: *const isize,
    strides: *const isize,
    base: usize,
    dtype: usize,
    flags: c_int,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fingerprint {
    array: usize,
    data: usize,
    dtype: usize,
    flags: c_int,
    shape_and_strides: u64,
}

impl Fingerprint {
    /// `None` unless it is one of GT4Py's own fields in memory. A CuPy array is known by its identity alone.
    pub fn of(field: &Bound<PyAny>) -> Option<Self> {
        static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = field.py();
        // Inside a whole step, the attribute itself would launch the work that is pending.
        // SAFETY: the field is a live object, and the call gives a new reference or sets an error.
        let attributes =
            unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyObject_GenericGetDict(field.as_ptr(), null_mut())) };
        let attributes = attributes.ok()?.cast_into::<PyDict>().ok()?;
        let array = attributes.get_item(intern!(py, "_ndarray")).ok()??;
        let numpy = NDARRAY.import(py, "numpy", "ndarray").ok()?;
        // SAFETY: both are live objects, and the second is a type.
        if unsafe { ffi::PyObject_TypeCheck(array.as_ptr(), numpy.as_type_ptr()) } == 0 {
            return Some(Self { array: array.as_ptr() as usize, ..Self::default() });
        }
        // SAFETY: it is a NumPy array, which nothing changes while this thread has the interpreter's lock.
        let fields = unsafe { &*array.as_ptr().cast::<NumpyArray>() };
        // SAFETY: an array with dimensions has a length and a stride for each.
        let each = |numbers| unsafe { std::slice::from_raw_parts(numbers, fields.rank as usize) };
        let extents = (fields.rank > 0).then(|| (each(fields.shape), each(fields.strides)));
        Some(Self {
            array: array.as_ptr() as usize,
            data: fields.data,
            dtype: fields.dtype,
            flags: fields.flags,
            shape_and_strides: FxBuildHasher.hash_one(extents),
        })
    }
}
