//! Pointwise operations and what they compute. Generated code follows these definitions.
//!
//! They agree with NumPy: integers wrap, `mod` and `floordiv` round down, an integer divided by zero is zero,
//! and `minimum` and `maximum` pass NaN on.

use crate::{Ty, Value, power};
use serde::{Deserialize, Serialize};

// Each has GTIR's name, if that has the operation.
crate::named!(#[derive(Serialize, Deserialize)] UnaryOp {
    Neg "neg", Not "not_", Abs "abs", Floor "floor", Ceil "ceil", Trunc "trunc",
    IsFinite "isfinite", IsInf "isinf", IsNan "isnan",
    Sqrt "sqrt", Cbrt "cbrt", Exp "exp", Log "log", Gamma "gamma",
    Sin "sin", Cos "cos", Tan "tan", Asin "arcsin", Acos "arccos", Atan "arctan",
    Sinh "sinh", Cosh "cosh", Tanh "tanh", Asinh "arcsinh", Acosh "arccosh", Atanh "arctanh",
    Log2High "log2_high", Log2Low "log2_low",
});

crate::named!(#[derive(Serialize, Deserialize)] BinaryOp {
    Add "plus", Sub "minus", Mul "multiplies", Div "divides", Mod "mod", FloorDiv "floordiv", Fmod "fmod",
    Min "minimum", Max "maximum", Pow "power", Exp2Sum "exp2_sum",
    Eq "eq", Ne "not_eq", Lt "less", Le "less_equal", Gt "greater", Ge "greater_equal",
    And "and_", Or "or_", Xor "xor_",
});

impl UnaryOp {
    pub fn accepts(self, ty: Ty) -> bool {
        match self {
            Self::Not => ty == Ty::Bool,
            Self::Neg | Self::Abs => ty != Ty::Bool,
            Self::Log2High | Self::Log2Low => ty == Ty::F64,
            _ => ty.is_float(),
        }
    }

    /// Its cost in additions.
    pub fn operations(self) -> u32 {
        match self {
            Self::Neg | Self::Not | Self::Abs | Self::Floor | Self::Ceil | Self::Trunc => 1,
            Self::IsFinite | Self::IsInf | Self::IsNan | Self::Log2High => 1,
            Self::Sqrt | Self::Log2Low => 12,
            Self::Exp => 25,
            Self::Log => 36,
            _ => 50,
        }
    }

    /// Whether a machine's maths library computes it, so that its last bits may differ between machines.
    pub fn is_library(self) -> bool {
        self.operations() > Self::Sqrt.operations()
    }

    pub fn result(self, operand: Ty) -> Ty {
        if matches!(self, Self::IsFinite | Self::IsInf | Self::IsNan) { Ty::Bool } else { operand }
    }

    pub fn apply(self, a: Value) -> Value {
        let (ty, x) = (a.ty(), a.float());
        let float = match self {
            Self::Not => return Value::bool(!a.is_true()),
            Self::IsFinite => return Value::bool(x.is_finite()),
            Self::IsInf => return Value::bool(x.is_infinite()),
            Self::IsNan => return Value::bool(x.is_nan()),
            Self::Neg if !ty.is_float() => return Value::from_int(ty, -a.int()),
            Self::Abs if !ty.is_float() => return Value::from_int(ty, a.int().abs()),
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Floor => x.floor(),
            Self::Ceil => x.ceil(),
            Self::Trunc => x.trunc(),
            Self::Sqrt => x.sqrt(),
            Self::Cbrt => x.cbrt(),
            Self::Exp => x.exp(),
            Self::Log => x.ln(),
            Self::Gamma => libm::tgamma(x),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan => x.atan(),
            Self::Sinh => x.sinh(),
            Self::Cosh => x.cosh(),
            Self::Tanh => x.tanh(),
            Self::Asinh => libm::asinh(x),
            Self::Acosh => libm::acosh(x),
            Self::Atanh => libm::atanh(x),
            Self::Log2High => power::log2_high(x),
            Self::Log2Low => power::log2_low(x),
        };
        Value::from_float(ty, float)
    }
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    pub fn accepts(self, ty: Ty) -> bool {
        match self {
            Self::And | Self::Or | Self::Xor => !ty.is_float(),
            Self::Min | Self::Max => true,
            Self::Exp2Sum => ty == Ty::F64,
            _ => self.is_comparison() || ty != Ty::Bool,
        }
    }

    /// Its cost in additions.
    pub fn operations(self) -> u32 {
        match self {
            Self::Div => 12,
            Self::Exp2Sum => 20,
            Self::Mod | Self::FloorDiv | Self::Fmod => 50,
            Self::Pow => 100,
            _ => 1,
        }
    }

    pub fn result(self, operands: Ty) -> Ty {
        if self.is_comparison() { Ty::Bool } else { operands }
    }

    /// Both operands have the same type.
    pub fn apply(self, a: Value, b: Value) -> Value {
        let ty = a.ty();
        match (self.is_comparison(), ty.is_float()) {
            (true, true) => Value::bool(self.compare(a.float(), b.float())),
            (true, false) => Value::bool(self.compare(a.int(), b.int())),
            (false, true) => Value::from_float(ty, self.on_floats(ty, a.float(), b.float())),
            (false, false) => Value::from_int(ty, self.on_integers(a.int(), b.int())),
        }
    }

    fn compare<T: PartialOrd>(self, x: T, y: T) -> bool {
        match self {
            Self::Eq => x == y,
            Self::Ne => x != y,
            Self::Lt => x < y,
            Self::Le => x <= y,
            Self::Gt => x > y,
            _ => x >= y,
        }
    }

    /// A float64 result rounded to float32 is the float32 result for all four basic operations.
    fn on_floats(self, ty: Ty, x: f64, y: f64) -> f64 {
        let round = |value| Value::from_float(ty, value).float();
        match self {
            Self::Add => x + y,
            Self::Sub => x - y,
            Self::Mul => x * y,
            Self::Div => x / y,
            Self::Fmod => x % y,
            Self::Mod => match x % y {
                0.0 => 0f64.copysign(y),
                rest if (rest < 0.0) != (y < 0.0) => rest + y,
                rest => rest,
            },
            Self::FloorDiv if y == 0.0 => x / y,
            Self::FloorDiv => {
                let rest = x % y;
                let below = f64::from(rest != 0.0 && (rest < 0.0) != (y < 0.0));
                round(round(round(x - rest) / y) - below).round_ties_even().copysign(x / y)
            }
            Self::Min if x < y || x.is_nan() => x,
            Self::Max if x > y || x.is_nan() => x,
            Self::Min | Self::Max => y,
            Self::Pow => x.powf(y),
            Self::Exp2Sum => power::exp2_sum(x, y),
            _ => f64::NAN,
        }
    }

    fn on_integers(self, x: i128, y: i128) -> i128 {
        match self {
            Self::Add => x + y,
            Self::Sub => x - y,
            Self::Mul => x.wrapping_mul(y),
            Self::Div | Self::Mod | Self::FloorDiv | Self::Fmod if y == 0 => 0,
            Self::Div => x / y,
            Self::Fmod => x % y,
            Self::Mod => (x % y + y) % y,
            Self::FloorDiv => (x - (x % y + y) % y) / y,
            Self::Min => x.min(y),
            Self::Max => x.max(y),
            Self::Pow if y < 0 && x.abs() != 1 => 0,
            Self::Pow => (0..64).rev().fold(1, |power: i128, bit| {
                power.wrapping_mul(power).wrapping_mul(if y >> bit & 1 == 1 { x } else { 1 })
            }),
            Self::And => x & y,
            Self::Or => x | y,
            _ => x ^ y,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_operations_agree_with_numpy() {
        use BinaryOp::*;
        let int = |x| Value::from_int(Ty::I32, x);
        let cases = [(Mod, -7, 3, 2), (Mod, 7, -3, -2), (FloorDiv, -7, 2, -4), (Fmod, -7, 3, -1), (Mod, 5, 0, 0)];
        for (op, x, y, expected) in cases.into_iter().chain([(Pow, -3, 5, -243), (Add, 0x7fff_ffff, 1, -1 << 31)]) {
            assert_eq!(op.apply(int(x), int(y)), int(expected), "{x} {} {y}", op.name());
        }
    }

    #[test]
    fn float_operations_agree_with_numpy() {
        let float = |x| Value::from_float(Ty::F64, x);
        assert_eq!(BinaryOp::Mod.apply(float(-7.5), float(2.0)), float(0.5));
        assert_eq!(BinaryOp::FloorDiv.apply(float(1.0), float(0.1)), float(9.0));
        assert!(BinaryOp::Min.apply(float(f64::NAN), float(1.0)).float().is_nan());
        assert!(BinaryOp::Max.apply(float(1.0), float(f64::NAN)).float().is_nan());
    }
}
