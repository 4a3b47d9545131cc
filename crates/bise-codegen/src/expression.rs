//! Operations as C expressions that compute exactly what `bise_ir` defines, with no undefined behaviour.
//!
//! An operand may be written more than once, so it must be a name or a constant.

use crate::literal::{constant, suffix};
use crate::power;
use crate::signature::c_type;
use bise_ir::{BinaryOp, Ty, UnaryOp, Value};
use std::collections::BTreeSet;

/// The definitions of the functions that expressions call.
pub type Helpers = BTreeSet<String>;

/// The type in which integer arithmetic wraps.
fn wrapping(ty: Ty) -> &'static str {
    c_type(if ty.bytes() == 8 { Ty::U64 } else { Ty::U32 })
}

pub fn unary(op: UnaryOp, ty: Ty, a: &str, helpers: &mut Helpers) -> String {
    let (f, t) = (suffix(ty), c_type(ty));
    let infinity = constant(Value::from_float(ty, f64::INFINITY));
    match op {
        UnaryOp::Not => format!("!{a}"),
        UnaryOp::Neg if ty.is_float() => format!("-{a}"),
        UnaryOp::Neg => format!("({t})-({}){a}", wrapping(ty)),
        UnaryOp::Abs if ty.is_float() => format!("fabs{f}({a})"),
        UnaryOp::Abs => {
            format!("{a} > 0 || {} ? {a} : {}", !ty.is_signed_integer(), unary(UnaryOp::Neg, ty, a, helpers))
        }
        UnaryOp::IsNan => format!("{a} != {a}"),
        UnaryOp::IsInf => format!("fabs{f}({a}) == {infinity}"),
        UnaryOp::IsFinite => format!("fabs{f}({a}) < {infinity}"),
        UnaryOp::Log2High | UnaryOp::Log2Low => {
            helpers.insert(power::DEFINITIONS.clone());
            format!("bise_{}({a})", op.name())
        }
        UnaryOp::Gamma => format!("tgamma{f}({a})"),
        _ => format!("{}{f}({a})", op.name().replace("arc", "a")),
    }
}

pub fn binary(op: BinaryOp, ty: Ty, a: &str, b: &str, helpers: &mut Helpers) -> String {
    use BinaryOp::*;
    let (f, t, u) = (suffix(ty), c_type(ty), wrapping(ty));
    let mut call = |body: String| {
        let name = format!("bise_{}_{ty}", op.name());
        helpers.insert(format!("BISE_HELPER {t} {name}({t} x, {t} y) {{\n    {}\n}}\n", body.replace('\n', "\n    ")));
        format!("{name}({a}, {b})")
    };
    // The smallest integer divided by -1 traps.
    let by_minus_one = |result: &str| match ty.is_signed_integer() {
        true => format!("if (y == 0) return 0;\nif (y == -1) return {result};\n"),
        false => "if (y == 0) return 0;\n".to_owned(),
    };
    let negated = format!("({t})-({u})x");
    let differs = "rest != 0 && (rest > 0) != (y > 0)";
    let symbol = match op {
        Min if ty.is_float() => return format!("{a} != {a} ? {a} : {a} < {b} ? {a} : {b}"),
        Max if ty.is_float() => return format!("{a} != {a} ? {a} : {a} > {b} ? {a} : {b}"),
        Min => return format!("{a} < {b} ? {a} : {b}"),
        Max => return format!("{a} > {b} ? {a} : {b}"),
        Pow if ty.is_float() => {
            helpers.insert(format!("BISE_ROUTINE {t} bise_power_{ty}({t} x, {t} y) {{ return pow{f}(x, y); }}\n"));
            return format!("bise_power_{ty}({a}, {b})");
        }
        Exp2Sum => {
            helpers.insert(power::DEFINITIONS.clone());
            return format!("bise_exp2_sum({a}, {b})");
        }
        Fmod if ty.is_float() => return format!("fmod{f}({a}, {b})"),
        Mod if ty.is_float() => {
            return call(format!(
                "const {t} rest = fmod{f}(x, y);\nreturn rest == 0 ? copysign{f}(0.0{f}, y) : {differs} ? rest + y : rest;"
            ));
        }
        FloorDiv if ty.is_float() => {
            return call(format!(
                "const {t} rest = fmod{f}(x, y);\nreturn y == 0 ? x / y : copysign{f}(rint{f}((x - rest) / y - ({differs})), x / y);"
            ));
        }
        Div if !ty.is_float() => return call(format!("{}return x / y;", by_minus_one(&negated))),
        Fmod => return call(format!("{}return x % y;", by_minus_one("0"))),
        Mod => {
            return call(format!("{}const {t} rest = x % y;\nreturn {differs} ? rest + y : rest;", by_minus_one("0")));
        }
        FloorDiv => {
            return call(format!("{}const {t} rest = x % y;\nreturn x / y - ({differs});", by_minus_one(&negated)));
        }
        Pow => {
            let fraction = if ty.is_signed_integer() { "if (y < 0 && x != 1 && x != -1) return 0;\n" } else { "" };
            return call(format!(
                "{fraction}{u} power = 1, base = x;\n\
                 for ({u} bits = y; bits; bits >>= 1, base *= base) if (bits & 1) power *= base;\nreturn power;"
            ));
        }
        Add => "+",
        Sub => "-",
        Mul => "*",
        Div => "/",
        Eq => "==",
        Ne => "!=",
        Lt => "<",
        Le => "<=",
        Gt => ">",
        Ge => ">=",
        And => "&",
        Or => "|",
        Xor => "^",
    };
    match op {
        Add | Sub | Mul if !ty.is_float() => format!("({t})(({u}){a} {symbol} ({u}){b})"),
        _ => format!("{a} {symbol} {b}"),
    }
}

pub fn cast(from: Ty, to: Ty, a: &str) -> String {
    if to == Ty::Bool {
        return format!("{a} != 0");
    }
    let plain = format!("({}){a}", c_type(to));
    if !from.is_float() || to.is_float() {
        return plain;
    }
    let (lowest, highest) = to.limits();
    let [low, high] = [lowest, highest + 1].map(|limit| constant(Value::from_int(from, limit)));
    let [lowest, highest] = [lowest, highest].map(|limit| constant(Value::from_int(to, limit)));
    format!("{a} >= {high} ? {highest} : {a} > {low} ? {plain} : {a} == {a} ? {lowest} : 0")
}
