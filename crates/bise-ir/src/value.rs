//! Element types, single values and conversions between them.

use serde::{Deserialize, Serialize};
use std::fmt;

// Each has NumPy's name.
crate::named!(#[derive(Serialize, Deserialize)] Ty {
    Bool "bool", I8 "int8", U8 "uint8", I16 "int16", U16 "uint16", I32 "int32", U32 "uint32", I64 "int64", U64 "uint64",
    F32 "float32", F64 "float64",
});

impl Ty {
    pub fn bytes(self) -> usize {
        [1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8][self as usize]
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The smallest and largest value of an integer type.
    pub fn limits(self) -> (i128, i128) {
        let bits = 8 * self.bytes();
        if self.is_signed_integer() { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }
}

/// A value, compared by its bits: NaN equals itself, and the two zeros differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Value {
    ty: Ty,
    bits: u64,
}

impl Value {
    /// Takes the low bytes of `bits`, as many as the type has.
    pub fn from_bits(ty: Ty, bits: u64) -> Self {
        let bits = bits & (u64::MAX >> (64 - 8 * ty.bytes()));
        Self { ty, bits: if ty == Ty::Bool { u64::from(bits != 0) } else { bits } }
    }

    pub fn bool(value: bool) -> Self {
        Self::from_bits(Ty::Bool, value.into())
    }

    /// Wraps around if `ty` is too narrow.
    pub fn from_int(ty: Ty, value: i128) -> Self {
        match ty {
            Ty::Bool => Self::bool(value != 0),
            Ty::F32 => Self::from_bits(ty, (value as f32).to_bits().into()),
            Ty::F64 => Self::from_bits(ty, (value as f64).to_bits()),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// Towards an integer type, truncates and saturates; NaN gives zero.
    pub fn from_float(ty: Ty, value: f64) -> Self {
        match ty {
            Ty::Bool => Self::bool(value != 0.0),
            Ty::F32 => Self::from_bits(ty, (value as f32).to_bits().into()),
            Ty::F64 => Self::from_bits(ty, value.to_bits()),
            _ => Self::from_int(ty, (value as i128).clamp(ty.limits().0, ty.limits().1)),
        }
    }

    /// Reads a number or a truth value as Python and [`fmt::Display`] write them.
    pub fn parse(ty: Ty, text: &str) -> Option<Self> {
        match text {
            "True" | "true" => Some(Self::from_int(ty, 1)),
            "False" | "false" => Some(Self::from_int(ty, 0)),
            _ => match text.parse::<i128>() {
                Ok(integer) if !ty.is_float() => Some(Self::from_int(ty, integer)),
                _ => text.parse().ok().map(|float| Self::from_float(ty, float)),
            },
        }
    }

    pub fn ty(self) -> Ty {
        self.ty
    }

    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Of two floats. A new NaN is above all, and 0 above -0, so the order in which many meet does not matter.
    pub fn larger(self, other: Self) -> Self {
        let new = if other.float().is_nan() {
            Self::from_bits(self.ty(), u64::MAX >> (65 - 8 * self.ty().bytes()))
        } else {
            other
        };
        if new.float().total_cmp(&self.float()).is_gt() { new } else { self }
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }

    pub fn int(self) -> i128 {
        let unused = 64 - 8 * self.ty.bytes();
        match self.ty {
            Ty::F32 | Ty::F64 => self.float() as i128,
            ty if ty.is_signed_integer() => ((self.bits << unused) as i64 >> unused).into(),
            _ => self.bits.into(),
        }
    }

    pub fn float(self) -> f64 {
        match self.ty {
            Ty::F32 => f32::from_bits(self.bits as u32).into(),
            Ty::F64 => f64::from_bits(self.bits),
            _ => self.int() as f64,
        }
    }

    pub fn cast(self, ty: Ty) -> Self {
        if self.ty.is_float() { Self::from_float(ty, self.float()) } else { Self::from_int(ty, self.int()) }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Ty::Bool => write!(f, "{}", self.is_true()),
            Ty::F32 | Ty::F64 => write!(f, "{:?}", self.float()),
            _ => write!(f, "{}", self.int()),
        }
    }
}
