//! A float64 quotient in a heavy GPU kernel.

use crate::expression::Helpers;
use crate::literal::constant;
use bise_ir::Value;
use bise_plan::Inst;

pub fn divide(x: &str, y: &str, divisor: &Inst, is_guess: bool, helpers: &mut Helpers) -> String {
    helpers.insert(include_str!("divide.cu").into());
    let inverse = match *divisor {
        Inst::Const(known) if (1e-100..1e100).contains(&known.float().abs()) => {
            constant(Value::from_float(known.ty(), 1.0 / known.float()))
        }
        _ => format!("bise_inverse({y})"),
    };
    if is_guess {
        format!("bise_guess({x}, {y}, {inverse}, &doubt)")
    } else {
        format!("bise_divide({x}, {y}, {inverse})")
    }
}
