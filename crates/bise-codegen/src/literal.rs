//! Constants as C literals.

use crate::signature::c_type;
use bise_ir::{Ty, Value};

/// The suffix of the C library's functions for this type.
pub fn suffix(ty: Ty) -> &'static str {
    if ty == Ty::F32 { "f" } else { "" }
}

pub fn constant(value: Value) -> String {
    let (ty, float) = (value.ty(), value.float());
    let f = suffix(ty);
    let text = match ty {
        Ty::F32 | Ty::F64 if float.is_nan() => return format!("(0.0{f} / 0.0{f})"),
        Ty::F32 | Ty::F64 if float.is_infinite() => return format!("({:?}{f} / 0.0{f})", float.signum()),
        Ty::F32 => format!("{:?}f", float as f32),
        Ty::F64 | Ty::Bool => value.to_string(),
        Ty::I32 if value.int() != i32::MIN.into() => value.to_string(),
        _ => return format!("(({}){:#x}ull)", c_type(ty), value.bits()),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}
